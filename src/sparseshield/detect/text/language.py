"""Tell English from other languages, so that an English model does not guess at them."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.detect.text.cleaning import LOWER_A, SPACE, Bytes, Offsets, clean
from sparseshield.detect.text.features import FEATURE_COUNT, WORD_SEED, bucket, extend
from sparseshield.detect.text.passages import Passages
from sparseshield.jit import inline, kernel

_UNKNOWN, _ENGLISH, _FOREIGN, _SHARED = range(4)
_LETTERS_PER_WORD = 4  # so many letters of another script count as one foreign word
_SETTLING_RUN = 3  # English words in a row
_MAX_UNKNOWN_WORDS = 3  # in a passage without any English word that still passes for English


def word_table(english: Iterable[str], foreign: Iterable[str], shared: Iterable[str]) -> Bytes:
    """Build a table of what each hashed word says about the language. `shared` words, such as "no", say nothing."""
    table = np.full(FEATURE_COUNT, _UNKNOWN, np.uint8)
    for words, kind in ((foreign, _FOREIGN), (english, _ENGLISH), (shared, _SHARED)):
        text = clean(pl.Series(list(words), dtype=pl.String))
        _mark(text.data, table, kind)
    return table


def is_english(passages: Passages, table: Bytes) -> NDArray[np.bool_]:
    """Say which passages are English.

    Three English words in a row settle it, so padding with another language hides nothing. Otherwise the majority does.
    """
    other_script = -(-passages.text.foreign_letters[passages.posts] // _LETTERS_PER_WORD)
    return _is_english(passages.text.data, passages.spans, other_script, table)


@inline
def _next_word(data: Bytes, at: int, stop: int) -> tuple[np.uint64, int]:
    word = WORD_SEED
    while at < stop and data[at] != SPACE:
        word = extend(word, data[at])
        at += 1
    return bucket(word), at + 1


@kernel
def _mark(data: Bytes, table: Bytes, kind: int) -> None:
    at = 0
    while at < len(data):
        word, at = _next_word(data, at, len(data))
        table[word] = kind


@kernel
def _is_english(data: Bytes, spans: Offsets, other_script: NDArray[np.int32], table: Bytes) -> NDArray[np.bool_]:
    answers = np.empty(len(spans), np.bool_)
    for row in range(len(spans)):
        at, stop = spans[row]
        words = english = unknown = english_run = 0
        foreign = np.int64(other_script[row])
        while at < stop and english_run < _SETTLING_RUN:
            starts_with_letter = data[at] >= LOWER_A
            word, at = _next_word(data, at, stop)
            if not starts_with_letter:
                continue
            words += 1
            if table[word] == _ENGLISH:
                english += 1
                english_run += 1
            elif table[word] == _FOREIGN:
                foreign += 1
                english_run = 0
            elif table[word] == _UNKNOWN:
                unknown += 1
                english_run = 0
        if english:
            looks_foreign = bool(foreign > 0 and foreign + unknown > english)
        else:
            looks_foreign = bool(foreign > 0 or unknown > _MAX_UNKNOWN_WORDS)
        answers[row] = english_run >= _SETTLING_RUN or (words > 0 and not looks_foreign)
    return answers
