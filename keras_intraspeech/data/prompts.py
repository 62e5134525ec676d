"""Typed text that an image transformer is to draw."""

from typing import Any

from keras_intraspeech.data.text import words_of

MAX_CHARACTERS = 1000


def read_prompt(text: str) -> str:
    """Returns the words to draw, without punctuation."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    if not (words := words_of(text)):
        raise ValueError('The text has no word to draw. Try "a red drum".')
    return " ".join(words)


def doubts_about(prompt: str, preprocessor: Any) -> list[str]:
    """Says which of a prompt's words a model may not know, or will not read."""
    tokenizer, room, doubts = preprocessor.tokenizer, preprocessor.sequence_length - 1, []
    if strange := [word for word in dict.fromkeys(prompt.split()) if tokenizer.count(word) > 1]:
        doubts.append(f"It has no token for: {', '.join(strange)}. It may not know them.")
    if tokenizer.count(prompt) > room:
        doubts.append(f"It reads only the first {room} tokens of the text.")
    return doubts
