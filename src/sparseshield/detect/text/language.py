"""Tell English from other languages, so that an English model does not guess at them."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.detect.text.cleaning import SPACE, Bytes, Offsets, clean
from sparseshield.detect.text.features import FEATURE_COUNT, WORD_SEED, bucket, extend
from sparseshield.detect.text.passages import Passages
from sparseshield.jit import inline, kernel

_UNKNOWN, _ENGLISH, _FOREIGN, _SHARED = range(4)
_LETTERS_PER_WORD = 4
_LOWER_A = ord("a")


def word_table(english: Iterable[str], foreign: Iterable[str], shared: Iterable[str]) -> Bytes:
    """What each hashed word says about the language. `shared` words, such as "no" and "die", say nothing."""
    table = np.full(FEATURE_COUNT, _UNKNOWN, np.uint8)
    for words, kind in ((foreign, _FOREIGN), (english, _ENGLISH), (shared, _SHARED)):
        text = clean(pl.Series(list(words), dtype=pl.String))
        _mark(text.data, table, kind)
    return table


def is_english(passages: Passages, table: Bytes) -> NDArray[np.bool_]:
    """Three English words in a row settle it, so padding with another language hides nothing. Else most words do."""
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
    verdicts = np.empty(len(spans), np.bool_)
    for row in range(len(spans)):
        at, stop = spans[row, 0], spans[row, 1]
        english, foreign, unknown, words, run = 0, np.int64(other_script[row]), 0, 0, 0
        while at < stop and run < 3:
            is_word = data[at] >= _LOWER_A
            words += is_word
            word, at = _next_word(data, at, stop)
            if is_word and table[word] != _SHARED:
                english += table[word] == _ENGLISH
                foreign += table[word] == _FOREIGN
                unknown += table[word] == _UNKNOWN
                run = run + 1 if table[word] == _ENGLISH else 0
        looks_foreign = foreign + unknown > english and foreign > 0 if english else foreign > 0 or unknown >= 4
        verdicts[row] = run >= 3 or (words > 0 and not looks_foreign)
    return verdicts
