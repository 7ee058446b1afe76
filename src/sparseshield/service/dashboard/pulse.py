"""The recent history of each source's rate and lag."""

import time
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from sparseshield.service.metrics import Metrics, readings

SAMPLE_SECONDS = 5
_SAMPLES_KEPT = 180
_SAMPLES_IN_A_RATE = 3


class _Sample(NamedTuple):
    time: float
    events: dict[str, float]
    lags: dict[str, float]


class Flow(NamedTuple):
    source: str
    event_count: int
    skipped_count: int
    rate: float  # events a second
    lag: float | None
    quiet_seconds: float  # for which no event has come, at least
    rates: list[float]
    lags: list[float | None]


class Pulse:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics, self.started_at = metrics, time.monotonic()
        self._samples = deque([self._reading()], _SAMPLES_KEPT)

    @property
    def seconds(self) -> float:
        """How far back the history goes."""
        return time.monotonic() - self._samples[0].time

    def sample(self) -> None:
        if time.monotonic() - self._samples[-1].time >= 1:
            self._samples.append(self._reading())

    def flows(self, configured: Sequence[str] = ()) -> list[Flow]:
        """Of these sources, and of any other that has sent something."""
        samples, now, skipped = list(self._samples), self._reading(), readings(self._metrics.skipped)
        flows = []
        for source in sorted({*configured, *now.events, *skipped}):
            count, recent = now.events.get(source, 0), samples[-_SAMPLES_IN_A_RATE:][0]
            quiet_since = next((s.time for s in samples if s.events.get(source, 0) == count), now.time)
            flows.append(
                Flow(
                    source,
                    int(count),
                    int(skipped.get(source, 0)),
                    _rate(source, recent, now),
                    now.lags.get(source),
                    now.time - quiet_since,
                    [_rate(source, *pair) for pair in pairwise(samples)],
                    [sample.lags.get(source) for sample in samples[1:]],
                )
            )
        return flows

    def _reading(self) -> _Sample:
        return _Sample(time.monotonic(), readings(self._metrics.events), readings(self._metrics.lag))


def sparkline(values: Sequence[float | None]) -> str:
    """The points of a line in a box of 100 by 20, with zero at the bottom.

    >>> sparkline([None, 0, 4])
    '50.0,20.0 100.0,0.0'
    """
    top, step = max(filter(None, values), default=1), 100 / max(len(values) - 1, 1)
    return " ".join(f"{x * step:.1f},{20 - 20 * y / top:.1f}" for x, y in enumerate(values) if y is not None)


def _rate(source: str, before: _Sample, after: _Sample) -> float:
    return (after.events.get(source, 0) - before.events.get(source, 0)) / max(after.time - before.time, 1)
