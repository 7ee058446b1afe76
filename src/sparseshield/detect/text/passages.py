"""Splits clean text into passages. A long post takes the score of its worst one, so padding cannot dilute harm.

A model must be given passages of the size that it was trained and calibrated on, so there are three sizes:

- `split_sentence_pairs` for the compact detector, whose n-grams would drown in a longer text;
- `split_stretches` for the default detector, whose networks need the context of several sentences;
- `split_sentences` for the default's closer look at a stretch that seems hateful.

All three find the ends of sentences and words in the same way.
"""

from dataclasses import dataclass

import numpy as np

from sparseshield.detect.scores import Floats, Rows
from sparseshield.detect.text.cleaning import SPACE, Bytes, CleanText, Offsets
from sparseshield.jit import inline, kernel

# All lengths are in bytes of clean text.
WHOLE_BYTES = 240  # a post up to this length is not split into sentence pairs
_SHORTEST_IN_PAIR = 30  # a shorter sentence is joined to the next
_LONGEST_IN_PAIR = 160  # a longer sentence is cut between words

LONGEST_STRETCH = 420  # about 80 words
_SHORTEST_STRETCH = 200  # a stretch ends with a sentence if one ends after this many bytes
_LONGEST_OVERLAP = 120  # less than the shortest stretch, so every step moves on
_SHORTEST_SENTENCE = 25  # within a stretch, a shorter one stays with its neighbour

_FULL_STOP = ord(".")
_QUESTION_MARK = ord("?")
_EXCLAMATION_MARK = ord("!")
_QUOTATION_MARK = ord('"')
_MARK_BYTES = 2  # a punctuation mark and the space after it
_NOT_FOUND = -1


@dataclass(frozen=True)
class Passages:
    """The parts of some posts that a model scores one by one."""

    text: CleanText
    spans: Offsets  # rows of start and stop in `text.data`
    posts: Offsets  # the post that each passage belongs to, ascending

    def strings(self, rows: Rows) -> list[str]:
        data = self.text.data
        return [data[start:stop].tobytes().decode().rstrip() for start, stop in self.spans[rows].tolist()]

    def worst(self, scores: Floats) -> Floats:
        """Return each post's highest scores, or NaN for a post with no scored passage."""
        highest = np.full((len(self.text.starts) - 1, scores.shape[1]), np.nan)
        for column in range(scores.shape[1]):
            np.fmax.at(highest[:, column], self.posts, scores[:, column])
        return highest


@dataclass(frozen=True)
class LengthPenalty:
    """A long post has more chances to look hateful by accident, so its logits fall by `slope` for each doubling.

    The fall starts at `from_bytes`, and stops at `most` so that padding cannot hide plain hate.
    """

    from_bytes: float = 1
    slope: float = 0
    most: float = 0

    def of(self, passages: Passages) -> Floats:
        starts = passages.text.starts
        post_lengths = starts[passages.posts + 1] - starts[passages.posts]
        doublings = np.log2(np.maximum(post_lengths / self.from_bytes, 1))
        return np.minimum(self.slope * doublings, self.most)


def split_sentence_pairs(text: CleanText) -> Passages:
    """Keep a short post whole, and split a long one into each sentence and each two neighbouring sentences."""
    return Passages(text, *_split_sentence_pairs(text.data, text.starts))


def split_stretches(text: CleanText) -> Passages:
    """Keep a short post whole, and split a long one into overlapping stretches of several sentences."""
    return Passages(text, *_split_stretches(text.data, text.starts))


def split_sentences(stretches: Passages, rows: Rows) -> tuple[Passages, Offsets]:
    """Return the sentences of these stretches, and for each sentence its stretch's place in `rows`."""
    spans, owners = _split_sentences(stretches.text.data, stretches.spans[rows])
    return Passages(stretches.text, spans, stretches.posts[rows][owners]), owners


@inline
def _sentence_mark(data: Bytes, start: int, earliest: int, limit: int) -> int:
    """Find the first mark from `earliest` up to `limit` that ends a sentence, reading from `start`.

    A mark inside a quotation ends nothing, so that the quotation stays with the sentence that frames it.
    """
    in_quotation = False
    for at in range(start, limit):
        if data[at] == _QUOTATION_MARK:
            in_quotation = not in_quotation
        elif data[at] in (_FULL_STOP, _QUESTION_MARK, _EXCLAMATION_MARK) and not in_quotation and at >= earliest:
            return at
    return _NOT_FOUND


@inline
def _word_start(data: Bytes, latest: int, earliest: int) -> int:
    """Find the last start of a word after `earliest` and up to `latest`. Without one, return `latest`."""
    for at in range(latest, earliest, -1):
        if data[at - 1] == SPACE:
            return at
    return latest


@kernel
def _split_sentence_pairs(data: Bytes, starts: Offsets) -> tuple[Offsets, Offsets]:
    capacity = 2 * (len(starts) + len(data) // _SHORTEST_IN_PAIR)
    spans = np.empty((capacity, 2), np.int64)
    posts = np.empty(capacity, np.int64)
    count = 0
    for post in range(len(starts) - 1):
        start = starts[post]
        end = starts[post + 1]
        is_whole = end - start <= WHOLE_BYTES
        previous_start = _NOT_FOUND
        while start < end:
            stop = end if is_whole else _sentence_stop(data, start, end)
            for first in (start, previous_start):
                if first != _NOT_FOUND:
                    spans[count] = first, stop
                    posts[count] = post
                    count += 1
            previous_start = start
            start = stop
    return spans[:count], posts[:count]


@inline
def _sentence_stop(data: Bytes, start: int, end: int) -> int:
    limit = min(end, start + _LONGEST_IN_PAIR)
    mark = _sentence_mark(data, start, start + _SHORTEST_IN_PAIR, limit)
    if mark == _NOT_FOUND:
        return _word_start(data, limit, start + _SHORTEST_IN_PAIR)
    return mark + _MARK_BYTES


@kernel
def _split_stretches(data: Bytes, starts: Offsets) -> tuple[Offsets, Offsets]:
    capacity = len(starts) + len(data) // (_SHORTEST_STRETCH - _LONGEST_OVERLAP)
    spans = np.empty((capacity, 2), np.int64)
    posts = np.empty(capacity, np.int64)
    count = 0
    for post in range(len(starts) - 1):
        start = starts[post]
        end = starts[post + 1]
        while start < end:
            stop = next_start = end
            if end - start > LONGEST_STRETCH:
                stop, next_start = _cut_stretch(data, start)
            spans[count] = start, stop
            posts[count] = post
            count += 1
            start = next_start
    return spans[:count], posts[:count]


@inline
def _cut_stretch(data: Bytes, start: int) -> tuple[int, int]:
    """Return where this stretch stops and where the next starts. A short last sentence is read in both."""
    limit = start + LONGEST_STRETCH
    stop = last_sentence = start
    mark = _sentence_mark(data, start, start, limit - 1)
    while mark != _NOT_FOUND:
        last_sentence = stop
        stop = mark + _MARK_BYTES
        mark = _sentence_mark(data, mark + 1, start, limit - 1)
    if stop < start + _SHORTEST_STRETCH:
        stop = _word_start(data, limit, start + _SHORTEST_STRETCH)
        return stop, _word_start(data, stop - _LONGEST_OVERLAP // 2, stop - _LONGEST_OVERLAP)
    if stop - last_sentence <= _LONGEST_OVERLAP:
        return stop, last_sentence
    return stop, stop


@kernel
def _split_sentences(data: Bytes, stretches: Offsets) -> tuple[Offsets, Offsets]:
    capacity = len(stretches) * (1 + LONGEST_STRETCH // _SHORTEST_SENTENCE)
    spans = np.empty((capacity, 2), np.int64)
    owners = np.empty(capacity, np.int64)
    count = 0
    for stretch in range(len(stretches)):
        start, end = stretches[stretch]
        while start < end:
            mark = _sentence_mark(data, start, start + _SHORTEST_SENTENCE, end - _SHORTEST_SENTENCE)
            stop = end if mark == _NOT_FOUND else mark + _MARK_BYTES
            spans[count] = start, stop
            owners[count] = stretch
            count += 1
            start = stop
    return spans[:count], owners[:count]
