"""The default detector reads a post whole, or a long one in overlapping stretches of several sentences."""

import numpy as np

from sparseshield.detect.scores import Rows
from sparseshield.detect.text.cleaning import SPACE, Bytes, CleanText, Offsets
from sparseshield.detect.text.passages import QUOTE, Passages, ends_sentence
from sparseshield.jit import inline, kernel

LONGEST_STRETCH = 420  # bytes of clean text, or about 80 words
_SHORTEST = 200  # a stretch ends with a sentence if one ends after this many bytes
_OVERLAP = 120  # at most; it is less than the shortest stretch, so every step moves on
_SHORTEST_SENTENCE = 25  # a shorter one stays with its neighbour


def split_stretches(text: CleanText) -> Passages:
    return Passages(text, *_split(text.data, text.starts))


def split_sentences(stretches: Passages, rows: Rows) -> tuple[Passages, Offsets]:
    """The sentences of these stretches, and for each sentence its stretch's place in `rows`."""
    spans, owners = _split_sentences(stretches.text.data, stretches.spans[rows])
    return Passages(stretches.text, spans, stretches.posts[rows][owners]), owners


@kernel
def _split_sentences(data: Bytes, stretches: Offsets) -> tuple[Offsets, Offsets]:
    most = len(stretches) * (1 + LONGEST_STRETCH // _SHORTEST_SENTENCE)
    spans = np.empty((most, 2), np.int64)
    owners = np.empty(most, np.int64)
    count = 0
    for stretch in range(len(stretches)):
        start, end = stretches[stretch]
        in_quote = False
        for at in range(start, end - _SHORTEST_SENTENCE):
            in_quote ^= data[at] == QUOTE  # a quotation stays with the sentence that frames it
            if ends_sentence(data[at]) and not in_quote and at >= start + _SHORTEST_SENTENCE:
                spans[count] = start, at + 2
                owners[count] = stretch
                count += 1
                start = at + 2
        spans[count] = start, end
        owners[count] = stretch
        count += 1
    return spans[:count], owners[:count]


@kernel
def _split(data: Bytes, starts: Offsets) -> tuple[Offsets, Offsets]:
    most = len(starts) + len(data) // (_SHORTEST - _OVERLAP)
    spans = np.empty((most, 2), np.int64)
    posts = np.empty(most, np.int64)
    count = 0
    for post in range(len(starts) - 1):
        start, end = starts[post], starts[post + 1]
        while start < end:
            stop, following = end, end
            if end - start > LONGEST_STRETCH:
                stop, following = _cut(data, start)
            spans[count, 0], spans[count, 1], posts[count] = start, stop, post
            count += 1
            start = following
    return spans[:count], posts[:count]


@inline
def _cut(data: Bytes, start: int) -> tuple[int, int]:
    """Where this stretch stops, and where the next starts: a short last sentence is read in both."""
    limit = start + LONGEST_STRETCH
    stop, last_sentence, in_quote = start, start, False
    for at in range(start, limit - 1):
        in_quote ^= data[at] == QUOTE  # a quotation stays with the sentence that frames it
        if ends_sentence(data[at]) and not in_quote:
            last_sentence, stop = stop, at + 2
    if stop >= start + _SHORTEST:
        return stop, last_sentence if stop - last_sentence <= _OVERLAP else stop
    stop = _word_start(data, limit, start + _SHORTEST)
    return stop, _word_start(data, stop - _OVERLAP // 2, stop - _OVERLAP)


@inline
def _word_start(data: Bytes, latest: int, earliest: int) -> int:
    for at in range(latest, earliest, -1):
        if data[at - 1] == SPACE:
            return at
    return latest
