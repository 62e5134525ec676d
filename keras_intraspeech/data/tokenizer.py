"""Text to token ids and back, with SentencePiece. Bytes spell whatever has no piece."""

import base64
import io
import os
import reprlib
import string
from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

import keras
import numpy as np
import sentencepiece
from numpy.typing import ArrayLike, NDArray
from sentencepiece import sentencepiece_model_pb2

from keras_intraspeech.data.text import STOP_WORDS, plain_texts, words_of
from keras_intraspeech.presets.configs import Reader
from keras_intraspeech.tokens import END, PAD, START, UNKNOWN

_NUM_RESERVED = 4 + 256
_WORD_START = "▁"
_UNLISTED = STOP_WORDS | frozenset(
    """
    red orange yellow green cyan blue purple pink brown white gray grey black
    see sees look looks looking holding carrying picked room
    """.split()
)
"""The stored format defines these as the stop words of a tokenizer that lists none."""


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class Tokenizer:
    """A SentencePiece model that can write any text.

    Text is NFKC-normalised and lower-cased, and runs of white space become one space.

    Args:
        proto: A serialised SentencePiece model, as `train` and `from_words` make.
        stop_words: The words that name no thing. By default, common English ones.

    Example:
        >>> tokenizer = Tokenizer.from_words(["a", "red", "drum"])
        >>> tokenizer.decode(tokenizer.encode(["A red kazoo"], length=12))
        ['a red kazoo']
    """

    def __init__(self, proto: bytes, stop_words: Iterable[str] | None = None) -> None:
        self.proto = proto
        self.stop_words = _single_words(STOP_WORDS if stop_words is None else stop_words)
        self._model = sentencepiece.SentencePieceProcessor()
        try:
            self._model.LoadFromSerializedProto(proto)
        except (RuntimeError, ValueError) as error:
            raise ValueError("These bytes are not a SentencePiece model.") from error
        model = self._model
        special = (model.pad_id(), model.bos_id(), model.eos_id(), model.unk_id())
        if special != (PAD, START, END, UNKNOWN):
            raise ValueError(f"The pad, start, end and unknown ids must be 0 to 3, not {special}.")

    @classmethod
    def train(
        cls,
        texts: Iterable[str],
        vocabulary_size: int = 1024,
        stop_words: Iterable[str] | None = None,
    ) -> Self:
        """Learns byte-pair pieces. The same texts, in any order, give the same tokenizer.

        Args:
            texts: The corpus.
            vocabulary_size: The most pieces to keep, counting 4 special tokens and 256 bytes.
            stop_words: See the class.
        """
        if vocabulary_size < _NUM_RESERVED + 4:
            raise ValueError(
                f"vocabulary_size must be at least {_NUM_RESERVED + 4}, since bytes and special "
                f"tokens take {_NUM_RESERVED} pieces. Got {vocabulary_size}."
            )
        corpus = sorted(plain_texts(texts))
        counts = Counter(letter for text in corpus for letter in text if letter != " ")
        if not counts:
            raise ValueError("There is no text to train a tokenizer on.")
        # SentencePiece fails when the alphabet outgrows the vocabulary, as Chinese does, so the
        # rarest characters are left to the bytes.
        rare = counts.most_common()[(vocabulary_size - _NUM_RESERVED) // 2 :]
        blanks = {ord(letter): " " for letter, _ in rare}
        proto = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(text.translate(blanks) for text in corpus),
            model_writer=proto,
            model_type="bpe",
            vocab_size=vocabulary_size,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=1 << 16,
            pad_id=PAD,
            bos_id=START,
            eos_id=END,
            unk_id=UNKNOWN,
            num_threads=1,
            minloglevel=2,
        )
        return cls(proto.getvalue(), stop_words)

    @classmethod
    def from_words(cls, words: Iterable[str], stop_words: Iterable[str] | None = None) -> Self:
        """Makes each word one piece, beside 287 others: special tokens, bytes, space and a to z.

        Args:
            words: Single words. Their order, letter case and repeats do not matter.
            stop_words: See the class.
        """
        vocabulary = _single_words(words)
        proto = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        proto.trainer_spec.model_type = proto.trainer_spec.UNIGRAM
        proto.trainer_spec.byte_fallback = True
        proto.normalizer_spec.name = "identity"
        kind = proto.SentencePiece
        for piece in ("<pad>", "<s>", "</s>"):
            proto.pieces.add(piece=piece, type=kind.CONTROL)
        proto.pieces.add(piece="<unk>", type=kind.UNKNOWN)
        for byte in range(256):
            proto.pieces.add(piece=f"<0x{byte:02X}>", type=kind.BYTE)
        # With equal scores the best segmentation is the shortest, so a word stays whole.
        for piece in (_WORD_START, *string.ascii_lowercase, *(_WORD_START + w for w in vocabulary)):
            proto.pieces.add(piece=piece, score=-1.0)
        return cls(proto.SerializeToString(deterministic=True), stop_words)

    @classmethod
    def from_preset(
        cls, preset: str | os.PathLike[str], revision: str | None = None, token: str | None = None
    ) -> Self:
        """Loads a preset's tokenizer. The arguments are those of a model's `from_preset`."""
        return Reader(preset, False, revision, token).tokenizer()

    @classmethod
    def bytes_only(cls) -> Self:
        """Returns a tokenizer that knows no word, and spells everything out."""
        return cls.from_words([])

    def with_words(self, words: Iterable[str], letters: Iterable[str] = ()) -> Self:
        """Returns a tokenizer in which each word and letter is one piece. Old ids stay."""
        proto = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        proto.ParseFromString(self.proto)
        # Byte pairs reach a piece only by merges, unless it is user-defined.
        is_bpe = proto.trainer_spec.model_type == proto.trainer_spec.BPE
        kind = proto.SentencePiece.USER_DEFINED if is_bpe else proto.SentencePiece.NORMAL
        for word in _single_words(words):
            if self._model.piece_to_id(_WORD_START + word) == UNKNOWN:
                proto.pieces.add(piece=_WORD_START + word, score=-1.0, type=kind)
        for letter in _single_words(letters):
            if self._model.piece_to_id(letter) == UNKNOWN:
                proto.pieces.add(piece=letter, score=-1.0)
        return type(self)(proto.SerializeToString(deterministic=True), self.stop_words)

    @property
    def vocabulary_size(self) -> int:
        """The number of token ids."""
        return self._model.get_piece_size()

    def piece_bytes(self) -> list[bytes]:
        """Returns what each id adds to a decoded text, in UTF-8. A special token adds nothing."""

        def piece(token: int) -> bytes:
            text = self._model.id_to_piece(token)
            if self._model.is_byte(token):
                return bytes.fromhex(text[3:-1])
            return b"" if token <= UNKNOWN else text.replace(_WORD_START, " ").encode()

        return [piece(token) for token in range(self.vocabulary_size)]

    def count(self, text: str) -> int:
        """Returns the number of pieces in `text`. `encode` needs one more, for the end token."""
        return len(self._model.encode(plain_texts([text])[0]))

    def encode(
        self, texts: Iterable[str], length: int, punctuation: bool = True, truncate: bool = False
    ) -> NDArray[np.int32]:
        """Returns ids `[N, length]`: each text's pieces, then `END`, then `PAD`.

        Args:
            texts: N strings.
            length: The row length. A text that does not fit, with its end token, is refused.
            punctuation: False reads punctuation and symbols as spaces.
            truncate: Cut such a text instead. It keeps its end token.
        """
        if length < 1:
            raise ValueError(f"length must be at least 1, for the end token. Got {length}.")
        rows = plain_texts(texts)
        ids = np.full((len(rows), length), PAD, np.int32)
        # An episode repeats its instruction at every step.
        encoded = {
            text: self._model.encode(text if punctuation else " ".join(words_of(text)))
            for text in set(rows)
        }
        for row, text in zip(ids, rows, strict=True):
            if len(encoded[text]) >= length and not truncate:
                most = max(map(len, encoded.values())) + 1
                raise ValueError(
                    f"{reprlib.repr(text)} is too long: it has {len(encoded[text])} tokens, and "
                    f"this model takes {length - 1}. A word that it does not know is spelled in "
                    f"several. Use fewer words, or a model with sequence_length={most}, such as "
                    f"model.with_words([], length={most})."
                )
            pieces = [*encoded[text][: length - 1], END]
            row[: len(pieces)] = pieces
        return ids

    def decode(self, ids: ArrayLike) -> list[str]:
        """Returns each row's text up to its first `END`, without special tokens.

        Args:
            ids: Integers `[N, L]`.
        """
        rows = np.asarray(ids)
        if rows.shape == (0,):
            return []
        if rows.ndim != 2 or not np.issubdtype(rows.dtype, np.integer):
            raise ValueError(f"Expected integer ids [N, L], but got {rows.dtype} {rows.shape}.")
        if ((rows < 0) | (rows >= self.vocabulary_size)).any():
            raise ValueError(f"Token ids must lie between 0 and {self.vocabulary_size - 1}.")
        spoken = (np.cumsum(rows == END, axis=1) == 0) & (rows > UNKNOWN)
        texts = (self._model.decode(r[keep].tolist()) for r, keep in zip(rows, spoken, strict=True))
        return [" ".join(text.split()) for text in texts]

    def get_config(self) -> dict[str, Any]:
        own = {} if set(self.stop_words) == _UNLISTED else {"stop_words": self.stop_words}
        return {"proto": base64.b64encode(self.proto).decode("ascii"), **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(base64.b64decode(config["proto"]), config.get("stop_words", _UNLISTED))


def _single_words(words: Iterable[str]) -> list[str]:
    vocabulary = sorted(set(plain_texts(words)))
    for word in vocabulary:
        if not word or " " in word:
            raise ValueError(f"Expected single words, but got {word!r}.")
    return vocabulary
