"""Words as numbers, for the paper's BiLSTMs and ensembles."""

import html
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

PADDING = 0
UNKNOWN = 1
_RESERVED = ("<padding>", "<unknown>")
_LINKS_AND_NAMES = re.compile(r"https?://\S+|\B@\w+")
_TOKEN = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+|[^\w\s]")  # a character at a time in scripts without spaces
_MAX_WORDS = 50_000
_MAX_TOKENS = 400


def tokenize(text: str) -> list[str]:
    """Split a text into lower-case words and marks, without links and handles.

    >>> tokenize("@ann Nice &amp; warm!")
    ['nice', '&', 'warm', '!']
    """
    return _TOKEN.findall(_LINKS_AND_NAMES.sub(" ", html.unescape(text)).lower())


class Vocabulary:
    """Numbers the words that a model knows."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(words)
        self._numbers = {word: number for number, word in enumerate(self.words)}

    @classmethod
    def of_texts(cls, texts: Iterable[str]) -> "Vocabulary":
        """Collect the words that occur twice or more, commonest first."""
        counts = Counter(word for text in texts for word in tokenize(text))
        return cls([*_RESERVED, *(word for word, count in counts.most_common(_MAX_WORDS) if count > 1)])

    @classmethod
    def from_array(cls, array: NDArray[Any]) -> "Vocabulary":
        return cls(array.tobytes().decode().split("\n"))

    def to_array(self) -> NDArray[np.uint8]:
        return np.frombuffer("\n".join(self.words).encode(), np.uint8)

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, text: str) -> list[int]:
        """Return the number of each word. A text without words gives `UNKNOWN`, so the list is never empty."""
        return [self._numbers.get(word, UNKNOWN) for word in tokenize(text)[:_MAX_TOKENS]] or [UNKNOWN]
