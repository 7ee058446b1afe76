"""Hashed n-grams: the one featuriser behind training and scoring."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from sparseshield.detect.text.cleaning import APOSTROPHE, SPACE, Bytes, Offsets
from sparseshield.hashing import GOLDEN_RATIO
from sparseshield.jit import inline, kernel

FEATURE_BITS = 18
FEATURE_COUNT = 1 << FEATURE_BITS
FEATURES_PER_BYTE = 4  # an upper bound, for sizing buffers

Features = NDArray[np.uint32]

# Saved weights are indexed by these hashes, so none of the constants may change.
_PAIR = np.uint64(0xC2B2AE3D27D4EB4F)  # combines a word with the next, and a letter with its word
_SKIP = np.uint64(0x165667B19E3779F9)  # combines a word with the next but one
_SHIFT = np.uint64(64 - FEATURE_BITS)
_BYTE_BITS = np.uint64(8)
_LAST_3_BYTES = np.uint64(0xFF_FFFF)
_LAST_4_BYTES = np.uint64(0xFFFF_FFFF)
_LAST_5_BYTES = np.uint64(0xFF_FFFF_FFFF)
WORD_SEED = np.uint64(0xCBF29CE484222325)  # the hash of an empty word
_NO_WORD = np.uint64(1)  # stands for the words before the first
_GROUP = np.uint64(2)  # stands for any of the words below, so that what is learnt about one group holds for all
_GROUP_SLOTS = 2003  # a size at which no two of them share a slot
GROUP_WORDS = """
    african arab asian atheist autistic bisexual black buddhist catholic chinese christian disabled female foreigner gay
    girl hindu hispanic homosexual immigrant indian jew jewish korean latina latino lesbian lgbt lgbtq mexican migrant
    muslim nonbinary pakistani queer refugee roma sikh somali trans transgender white woman women
"""


def quantised(weights: NDArray[np.floating]) -> tuple[NDArray[np.int8], NDArray[np.floating]]:
    """Round n-gram weights to bytes for saving. Return those, and the step of each column that restores them."""
    step = np.maximum(np.abs(weights).max(axis=0), 1e-9) / np.iinfo(np.int8).max
    return np.round(weights / step).astype(np.int8), step


def _group_hashes() -> NDArray[np.uint64]:
    """Build a table in which each group word's hash, and its plural's, stands in its own slot."""
    table = np.zeros(_GROUP_SLOTS, np.uint64)
    for word in (stem + ending for ending in ("s", "") for stem in GROUP_WORDS.split()):
        value = int(WORD_SEED)
        for character, _ in groupby(word.encode()):
            value = (value ^ character) * int(_PAIR) % 2**64
        assert table[value % _GROUP_SLOTS] in (0, value), word
        table[value % _GROUP_SLOTS] = value
    return table


_GROUP_HASHES = _group_hashes()


@inline
def bucket(value: np.uint64) -> np.uint64:
    return value * GOLDEN_RATIO >> _SHIFT


@inline
def extend(word: np.uint64, character: np.uint8) -> np.uint64:
    """Return the hash of a word with one more character."""
    return (word ^ np.uint64(character)) * _PAIR


@inline
def hash_features(text: Bytes, out: Features) -> int:
    """Write the buckets of words, of pairs up to one word apart, and of 3 to 5 characters in a word. Return how many.

    Apostrophes and doubled letters are ignored, so "kiill" is "kill" and "dont" is "don't". In a passage that
    names a group, words and pairs count a second time, in other buckets: "vermin" means more there.
    """
    count = 0
    names_group = False
    word = WORD_SEED
    last = second_last = _NO_WORD
    recent = np.uint64(SPACE)  # the latest characters, one in each byte
    size = 1  # how many of those belong to this word, with the space before it
    previous = np.uint8(SPACE)
    for character in text:
        if character == previous or character == APOSTROPHE:  # noqa: SIM109
            continue
        previous = character
        recent = recent << _BYTE_BITS | np.uint64(character)
        size += 1
        # Each n-gram is always written, and counted only if the word is long enough. That spares three branches.
        out[count] = bucket(recent & _LAST_3_BYTES)
        count += size >= 3
        out[count] = bucket(recent & _LAST_4_BYTES)
        count += size >= 4
        out[count] = bucket(recent & _LAST_5_BYTES)
        count += size >= 5
        if character == SPACE:
            out[count] = bucket(word)
            if _GROUP_HASHES[word % np.uint64(_GROUP_SLOTS)] == word:
                word = _GROUP
                names_group = True
            out[count + 1] = bucket(last * _PAIR + word)
            out[count + 2] = bucket(second_last * _SKIP + word)
            count += 3
            second_last = last
            last = word
            word = WORD_SEED
            size = 1
        else:
            word = extend(word, character)
    if names_group:
        word = WORD_SEED
        last = _NO_WORD
        for character in text:
            if character == SPACE:
                out[count] = bucket(word + _SKIP)
                out[count + 1] = bucket(last * _PAIR + word + _SKIP)
                count += 2
                last = word
                word = WORD_SEED
            elif character != previous and character != APOSTROPHE:
                word = extend(word, character)
            previous = character
    return count


@inline
def feature_buffer(spans: Offsets) -> Features:
    """Allocate room for the features of the longest span."""
    longest = 0
    for row in range(len(spans)):
        longest = max(longest, spans[row, 1] - spans[row, 0])
    return np.empty(FEATURES_PER_BYTE * longest + 8, np.uint32)


@inline
def weigh(features: Features, weights: NDArray[np.float32]) -> tuple[float, float]:
    """Return both logits without their bias. Dividing by the root of the count keeps all lengths on one scale."""
    hate = offensive = np.float32(0)
    for feature in features:
        hate += weights[feature, 0]
        offensive += weights[feature, 1]
    scale = 1 / np.sqrt(max(len(features), 1))
    return hate * scale, offensive * scale


@kernel
def linear_logits(data: Bytes, spans: Offsets, weights: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return a row of hate and offensive logits, without their bias, for each span of clean text."""
    logits = np.empty((len(spans), 2))
    features = feature_buffer(spans)
    for row in range(len(spans)):
        count = hash_features(data[spans[row, 0] : spans[row, 1]], features)
        logits[row, 0], logits[row, 1] = weigh(features[:count], weights)
    return logits
