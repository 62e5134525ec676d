"""Addresses on the Hugging Face Hub, downloading from it, and what its errors mean.

The client takes a while to import, and `--help` imports this module, so functions import it.
"""

import errno
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from keras_intraspeech.files import file_digest
from keras_intraspeech.presets import folders

HUB = "hf://"

# The client makes a path of a revision, and a stranger's preset chooses its tower's.
_REVISION = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*")
_TOWER_CONFIGS = ("config.json", "preprocessor_config.json", "image_converter.json")
_TOWER_WEIGHTS = ("model.safetensors", "model.weights.h5")
_TOWER_INDEXES = ("model.safetensors.index.json", "model.weights.json")
_SHARD = re.compile(r"\w[\w.-]*\.(safetensors|h5)")
_LOG_IN = "pass token=, set HF_TOKEN, or run `hf auth login`"


def split_address(address: object, revision: object = None) -> tuple[str, str | None]:
    """Splits "hf://[models/]owner/repo[@revision]" in two. `revision` wins over its own."""
    from huggingface_hub.utils import validate_repo_id

    malformed = (
        f"{address!r} is no address on the Hub. Write {HUB}owner/repo or {HUB}owner/repo@revision."
    )
    if not isinstance(address, str) or not address.startswith(HUB):
        raise ValueError(malformed)
    repository, at, own = address.removeprefix(HUB).partition("@")
    repository = repository.removesuffix("/")
    if repository.count("/") == 2:
        repository = repository.removeprefix("models/")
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


def download_preset(address: str, revision: str | None, token: str | None = None) -> Path:
    """Returns the cached folder of a preset. Of any other model, only the metadata is fetched."""
    _, own = split_address(address)
    if own and revision not in (None, own):
        raise ValueError(f"{address} names a revision, and revision={revision!r} names another.")
    repository, revision = split_address(address, revision)
    with _fetching(repository, revision, folders.FILES):
        folder = _snapshot(repository, revision, token, [folders.METADATA])
        try:
            listed = folders.read_metadata(folder)["checksums"]
        except ValueError as error:
            raise ValueError(str(error).replace(str(folder), address)) from error
        needed = [name for name in folders.MODEL_FILES if name in listed]
        return _snapshot(repository, folder.name, token, needed, [folders.CARD])


def download_tower(address: str, revision: str | None, token: str | None = None) -> Path:
    """Returns the cached folder, named after its commit, of a tower's configs and weights."""
    repository, revision = split_address(address, revision)
    weights = _TOWER_WEIGHTS + _TOWER_INDEXES
    with _fetching(repository, revision, _TOWER_CONFIGS + weights):
        folder = _snapshot(
            repository,
            revision,
            token,
            _TOWER_CONFIGS[:1],
            _TOWER_CONFIGS[1:] + weights,
            lambda folder: any((folder / name).is_file() for name in weights),
        )
    shards: set[str] = set()
    for index in filter(Path.is_file, (folder / name for name in _TOWER_INDEXES)):
        try:
            for names in json.loads(index.read_bytes())["weight_map"].values():
                shards.update(names if isinstance(names, list) else [names])
            if not all(map(_SHARD.fullmatch, shards)):
                raise ValueError("it may name only files of weights that lie beside it")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"The {index.name} of {address} is refused: {error}.") from error
    if shards:
        with _fetching(repository, folder.name, sorted(shards)):
            _snapshot(repository, folder.name, token, sorted(shards))
    return folder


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
def _fetching(repository: str, revision: str | None, names: Sequence[str]) -> Iterator[None]:
    from huggingface_hub import constants, errors, is_offline_mode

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
            command += [word for name in names for word in ("--include", name)]
            raise FileNotFoundError(
                f"{HUB}{repository} at revision {revision} is not in the cache, or not all of it, "
                f"and {why}. Where there is a network, download it with:\n\n"
                f"  {shlex.join(command)}\n\n"
                "If that is another machine, copy its ~/.cache/huggingface/hub to this one."
            ) from error
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise OSError(
                    f"There is no room for {HUB}{repository} in {constants.HF_HUB_CACHE}. Free "
                    "some, or set HF_HUB_CACHE to a folder on another disk."
                ) from error
            if not str(error).startswith("Consistency check failed"):
                raise
            raise ConnectionError(
                f"The download of {HUB}{repository} was cut short. Check the network and try again."
            ) from error


def _snapshot(
    repository: str,
    revision: str | None,
    token: str | None,
    needed: Sequence[str],
    optional: Sequence[str] = (),
    is_enough: Callable[[Path], bool] = Path.is_dir,
) -> Path:
    """Returns the cached folder of a commit, with those of the named files that the commit has.

    An older client cached no list of a commit's files. Without the Hub, its folder counts as whole
    if it has all that are `needed`, and `is_enough` accepts it.
    """
    from huggingface_hub import HfApi, errors, get_cached_repo_tree

    api, names = HfApi(token=token), [*needed, *optional]
    try:
        commit = api.resolve_revision(repository, revision=revision).resolved
    except errors.HfHubHTTPError as error:
        # The client falls back on its cache when the Hub is down, but not when it is busy.
        if error.response.status_code != 429:
            raise
        try:
            commit = api.resolve_revision(
                repository, revision=revision, local_files_only=True
            ).resolved
        except errors.RevisionResolutionError:
            raise error from None

    def fetch(names: list[str], **options: Any) -> Path:
        return Path(
            api.snapshot_download(repository, revision=commit, allow_patterns=names, **options)
        )

    def is_listed() -> bool:
        with suppress(errors.CachedRepoTreeNotFoundError):
            return get_cached_repo_tree(repository, revision=commit) is not None
        return False

    try:
        # Asked in the usual way, the client draws progress bars even for files that it has.
        folder = fetch(names, local_files_only=is_listed())
    except errors.LocalEntryNotFoundError:
        if not is_listed():
            raise
        folder = fetch(names)
    if not (is_listed() or (all((folder / n).is_file() for n in needed) and is_enough(folder))):
        raise errors.LocalEntryNotFoundError(f"{folder} is incomplete.")
    for name in names:
        if _is_damaged(folder / name):
            try:
                api.hf_hub_download(repository, name, revision=commit, force_download=True)
            except (ValueError, OSError) as error:
                raise OSError(
                    f"{folder / name} is damaged, and could not be downloaded again. Check the "
                    "network and try again."
                ) from error
    return folder


def _is_damaged(path: Path) -> bool:
    """The cache keeps a large file under the name of its SHA-256, and never checks it."""
    blob = Path(os.readlink(path)).name if path.is_symlink() else ""
    return len(blob) == 64 and file_digest(path) != blob
