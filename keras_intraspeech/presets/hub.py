"""Addresses on the Hugging Face Hub, downloading from it, and what its errors mean.

The client takes a while to import, and `--help` imports this module, so functions import it.
"""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from keras_intraspeech.presets import folders

HUB = "hf://"

# The client makes a path of a revision, and a stranger's preset chooses its tower's.
_REVISION = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*")
_WEIGHTS = (".safetensors", ".h5")
_LOG_IN = "set HF_TOKEN, or run `hf auth login`"


def split_address(address: object, revision: object = None) -> tuple[str, str | None]:
    """Returns the "owner/repo" of "hf://owner/repo[@revision]", and `revision` or else its own."""
    from huggingface_hub.utils import validate_repo_id

    malformed = (
        f"{address!r} is no address on the Hub. Write {HUB}owner/repo or {HUB}owner/repo@revision."
    )
    if not isinstance(address, str) or not address.startswith(HUB):
        raise ValueError(malformed)
    repository, at, own = address.removeprefix(HUB).partition("@")
    repository = repository.removesuffix("/")
    if repository.count("/") != 1:
        raise ValueError(malformed)
    try:
        validate_repo_id(repository)
    except ValueError as error:
        raise ValueError(f"{malformed} {error}") from error
    if revision is None and not at:
        return repository, None
    revision = own if revision is None else revision
    if not isinstance(revision, str) or not _REVISION.fullmatch(revision):
        raise ValueError(f"The revision {revision!r} of {address} is no branch, tag or commit.")
    return repository, revision


def download(address: str, revision: str | None, patterns: Sequence[str] | None = None) -> Path:
    """Returns the cached folder of "hf://owner/repo", with the files that fit `patterns`.

    The folder is named after the commit. Any failure is a `ValueError` or an `OSError`.
    """
    repository, revision = split_address(address, revision)
    with _fetching(repository, revision, patterns):
        return _snapshot(repository, revision, patterns, _has_config_and_weights)


def download_preset(address: str, revision: str | None) -> Path:
    """Returns the cached folder of a preset. Of any other model, only the metadata is fetched."""
    _, own = split_address(address)
    if own and revision not in (None, own):
        raise ValueError(f"{address} names a revision, and revision={revision!r} names another.")
    repository, revision = split_address(address, revision)

    def fetch(revision: str | None, needed: Sequence[str], *optional: str) -> Path:
        def is_whole(folder: Path) -> bool:
            return all((folder / name).is_file() for name in needed)

        return _snapshot(repository, revision, [*needed, *optional], is_whole)

    with _fetching(repository, revision, folders.FILES):
        folder = fetch(revision, [folders.METADATA])
        try:
            listed = folders.read_metadata(folder)["checksums"]
        except ValueError as error:
            raise ValueError(str(error).replace(str(folder), address)) from error
        return fetch(folder.name, [n for n in folders.MODEL_FILES if n in listed], folders.CARD)


@contextmanager
def explained(repository: str, revision: str | None, verb: str) -> Iterator[None]:
    """Turns whatever the client raises or logs into one error.

    Args:
        repository, revision: What is being reached.
        verb: What is being done to it: "read" or "write to".
    """
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx, logging

    address, level = HUB + repository, logging.get_verbosity()
    # Someone who has raised HF_HUB_VERBOSITY wants to hear of each retry.
    logging.set_verbosity(logging.ERROR if level == logging.WARNING else level)
    try:
        yield
    except errors.RevisionNotFoundError as error:
        raise ValueError(f"{address} has no branch, tag or commit {revision!r}.") from error
    except errors.GatedRepoError as error:
        raise PermissionError(
            f"{address} is gated. Accept its terms on the Hub, then {_LOG_IN}."
        ) from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        # To a reader without a token, a missing repository and a private one look alike.
        is_stranger = status == 401 and "authorization" not in error.response.request.headers
        if isinstance(error, errors.RepositoryNotFoundError) or (is_stranger and verb == "read"):
            raise FileNotFoundError(
                f"The Hub has no repository {address} that you may {verb}. Check the name. If it "
                f"is private, it needs a token: {_LOG_IN}."
            ) from error
        said = f"status {status}" + (f", {error.server_message}" if error.server_message else "")
        if status in (401, 403):
            raise PermissionError(
                f"The Hub refused the token, or got none ({said}). For one that may {verb} "
                f"{address}, {_LOG_IN}."
            ) from error
        raise OSError(f"The Hub would not let you {verb} {address} ({said}).") from error
    except errors.OfflineModeIsEnabled as error:
        raise ConnectionError(f"Cannot {verb} {address} while HF_HUB_OFFLINE is set.") from error
    except (httpx.HTTPError, errors.XetDownloadError, RuntimeError) as error:
        # The client wraps a failed transfer in a RuntimeError. Its text may quote the token.
        raise ConnectionError(
            f"The connection to the Hub failed or was cut ({type(error).__name__}), so could not "
            f"{verb} {address}. Check the network and try again."
        ) from error
    finally:
        logging.set_verbosity(level)


@contextmanager
def _fetching(
    repository: str, revision: str | None, patterns: Sequence[str] | None
) -> Iterator[None]:
    from huggingface_hub import errors, is_offline_mode

    with explained(repository, revision, "read"):
        try:
            yield
        except (errors.LocalEntryNotFoundError, errors.RevisionResolutionError) as error:
            cause = error.__cause__
            if isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code < 500:
                raise cause from None
            why = "HF_HUB_OFFLINE is set" if is_offline_mode() else "the Hub cannot be reached"
            revision = revision or "main"
            command = ["hf", "download", repository, "--revision", revision]
            command += [word for pattern in patterns or () for word in ("--include", pattern)]
            raise FileNotFoundError(
                f"{HUB}{repository} at revision {revision} is not in the cache, or not all of it, "
                f"and {why}. Where there is a network, download it with:\n\n"
                f"  {shlex.join(command)}\n\n"
                "If that is another machine, copy its ~/.cache/huggingface/hub to this one."
            ) from error
        except OSError as error:
            if not str(error).startswith("Consistency check failed"):
                raise
            raise ConnectionError(
                f"The download of {HUB}{repository} was cut short. Check the network and try again."
            ) from error


def _snapshot(
    repository: str,
    revision: str | None,
    patterns: Sequence[str] | None,
    is_whole: Callable[[Path], bool],
) -> Path:
    """`is_whole` judges a cached snapshot that lacks the list of its commit's files."""
    from huggingface_hub import HfApi, errors, get_cached_repo_tree, snapshot_download

    commit = HfApi().resolve_revision(repository, revision=revision).resolved
    wanted = None if patterns is None else list(patterns)

    def fetch(cached: bool) -> Path:
        return Path(
            snapshot_download(
                repository, revision=commit, allow_patterns=wanted, local_files_only=cached
            )
        )

    def is_listed() -> bool:
        try:
            get_cached_repo_tree(repository, revision=commit)
        except errors.CachedRepoTreeNotFoundError:
            return False
        return True

    # Asked in the usual way, the client draws progress bars even for files that it has.
    if is_listed():
        with suppress(errors.LocalEntryNotFoundError):
            return fetch(cached=True)
    folder = fetch(cached=False)
    if not is_listed() and not is_whole(folder):
        raise errors.LocalEntryNotFoundError(f"{folder} is incomplete.")
    return folder


def _has_config_and_weights(folder: Path) -> bool:
    weights = (path for path in folder.iterdir() if path.suffix in _WEIGHTS)
    return (folder / folders.CONFIG).is_file() and any(map(Path.is_file, weights))
