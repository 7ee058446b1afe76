"""Long posts are read in overlapping passages and take their worst one's score, so harm cannot be diluted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sparseshield.detect.scores import Floats
from sparseshield.detect.text.cleaning import SPACE, Bytes, CleanText, Offsets
from sparseshield.jit import inline, kernel

WHOLE_BYTES = 240  # a post up to this length is one passage
_SHORTEST, _LONGEST = 30, 160  # a piece is a sentence; short ones are joined, and long ones cut
_STOP, _QUESTION, _BANG, QUOTE = map(ord, '.?!"')


@dataclass(frozen=True)
class Passages:
    text: CleanText
    spans: Offsets  # rows of start and stop in `text.data`
    posts: Offsets  # the post that each belongs to, ascending

    def strings(self, rows: NDArray[np.intp]) -> list[str]:
        data = self.text.data
        return [data[start:stop].tobytes().decode().rstrip() for start, stop in self.spans[rows].tolist()]

    def worst(self, scores: Floats) -> Floats:
        """Each post's highest scores. NaN for a post with no scored passage."""
        found = np.full((len(self.text.starts) - 1, scores.shape[1]), np.nan)
        for column in range(scores.shape[1]):
            np.fmax.at(found[:, column], self.posts, scores[:, column])
        return found


@dataclass(frozen=True)
class LengthPenalty:
    """A long post has more chances to look hateful by accident, so its logits fall by `slope` for each doubling.

    The fall stops at `most`, so that padding cannot hide plain hate.
    """

    from_bytes: float = 1
    slope: float = 0
    most: float = 0

    def of(self, passages: Passages) -> Floats:
        starts = passages.text.starts
        lengths = starts[passages.posts + 1] - starts[passages.posts]
        return np.minimum(self.slope * np.log2(np.maximum(lengths / self.from_bytes, 1)), self.most)


def split_passages(text: CleanText) -> Passages:
    """A short post whole; of a long one, each sentence and each two neighbours."""
    return Passages(text, *_split(text.data, text.starts))


@kernel
def _split(data: Bytes, starts: Offsets) -> tuple[Offsets, Offsets]:
    most = 2 * (len(starts) + len(data) // _SHORTEST)
    spans, posts, count = np.empty((most, 2), np.int64), np.empty(most, np.int64), 0
    for post in range(len(starts) - 1):
        start, end = starts[post], starts[post + 1]
        is_whole, previous = end - start <= WHOLE_BYTES, -1
        while start < end:
            stop = end if is_whole else _piece_end(data, start, end)
            for first in (start, previous):
                if first >= 0:
                    spans[count, 0], spans[count, 1], posts[count] = first, stop, post
                    count += 1
            previous, start = start, stop
    return spans[:count], posts[:count]


@inline
def ends_sentence(character: int) -> bool:
    return character in (_STOP, _QUESTION, _BANG)


@inline
def _piece_end(data: Bytes, start: int, end: int) -> int:
    limit, in_quote = min(end, start + _LONGEST), False
    for at in range(start, limit):
        in_quote ^= data[at] == QUOTE  # a quotation stays with the sentence that frames it
        if ends_sentence(data[at]) and not in_quote and at >= start + _SHORTEST:
            return at + 2
    for stop in range(limit, start + _SHORTEST, -1):
        if data[stop - 1] == SPACE:
            return stop
    return limit
