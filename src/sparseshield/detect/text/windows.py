"""Splits text as it was written into overlapping windows, for a reader that knows nothing of clean text."""

from typing import TypeVar

_Text = TypeVar("_Text", str, list[str])


def overlapping_windows(text: _Text, size: int, overlap: int) -> list[_Text]:
    """Cover the characters of a string, or a list of words, with one or more windows of at most `size`.

    >>> overlapping_windows("abcdefg", 4, 2)
    ['abcd', 'cdef', 'efg']
    """
    starts = range(0, max(len(text) - overlap, 1), size - overlap)
    return [text[start : start + size] for start in starts]
