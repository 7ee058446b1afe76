"""Scoring other tools' texts, in one thread of its own, so that events and feeds never wait for it."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from sparseshield.detect import Detector
from sparseshield.detect.fault_tolerant import FaultTolerantDetector
from sparseshield.service.canary import is_working
from sparseshield.service.health import DETECTOR, Health

MAX_TEXTS = 10_000  # in one request
MAX_TEXT_BYTES = 200_000
# What may be waiting at once.
MAX_REQUESTS = 256
MAX_CHARACTERS = 16_000_000
# What one request gets scored before the next has its turn.
_TEXTS_A_TURN = 64
_CHARACTERS_A_TURN = 20_000
_LINK_OR_HANDLE = re.compile(r"https?://\S+|www\.\S+|@[\w.@-]+")


def has_words(text: str) -> bool:
    """Tell whether a text has any letter outside its links and handles.

    >>> has_words("+1"), has_words("@ann https://example.org/a"), has_words("はい")
    (False, False, True)
    """
    return any(map(str.isalpha, _LINK_OR_HANDLE.sub("", text)))


class Score(NamedTuple):
    """One text's scores. All are None if it is unscored, except `suspected` if an endpoint left it unanswered."""

    hate: float | None
    offensive: float | None
    flagged: bool | None
    suspected: bool | None


Scoring = Callable[[Sequence[str | None]], Awaitable[list[Score]]]


class BusyError(Exception):
    """Too many texts are waiting."""


class BrokenDetectorError(Exception):
    """The detector cannot score even a plain sentence."""


class Scorer:
    """Scores requests in turns, so a long list does not hold up a single text. Only the event loop calls it."""

    def __init__(self, detector: Detector, health: Health) -> None:
        self._detector = detector
        self._health = health
        self._thread = ThreadPoolExecutor(1, "scoring")
        self._request_count = 0
        self._character_count = 0

    async def score(self, texts: Sequence[str | None]) -> list[Score]:
        size = sum(map(len, filter(None, texts)))
        if self._request_count >= MAX_REQUESTS or self._character_count + size > MAX_CHARACTERS:
            raise BusyError("too many texts are waiting to be scored; send fewer requests at once")
        self._request_count += 1
        self._character_count += size
        try:
            scores: list[Score] = []
            for turn in _turns(texts):
                scores += await asyncio.wrap_future(self._thread.submit(self._turn, turn))
            return scores
        finally:
            self._request_count -= 1
            self._character_count -= size

    def _turn(self, texts: Sequence[str | None]) -> list[Score]:
        try:
            scores = self._detector.score(texts, threads=1)
        except Exception as error:
            self._check(error)
            scores = FaultTolerantDetector(self._detector).score(texts, threads=1)
        if scores.unscored.all():
            self._check(None)
        self._health.resolve(DETECTOR)
        rows = scores.to_polars().with_columns(suspected=scores.suspected).rows()
        return [_unless_unscored(Score(*row)) for row in rows]

    def _check(self, error: Exception | None) -> None:
        if not is_working(self._detector, self._health, error):
            raise BrokenDetectorError("the detector is failing; see /health")


def _unless_unscored(score: Score) -> Score:
    if score.hate is not None:
        return score
    return Score(None, None, None, score.suspected or None)


def _turns(texts: Sequence[str | None]) -> Iterator[Sequence[str | None]]:
    first = size = 0
    for count, text in enumerate(texts, 1):
        size += len(text or "")
        if count == len(texts) or count - first == _TEXTS_A_TURN or size >= _CHARACTERS_A_TURN:
            yield texts[first:count]
            first = count
            size = 0
