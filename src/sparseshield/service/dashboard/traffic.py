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
# The box of a sparkline, as in overview.html.
_WIDTH = 100
_HEIGHT = 20


class _Sample(NamedTuple):
    time: float
    events: dict[str, float]
    lags: dict[str, float]


class SourceTraffic(NamedTuple):
    """One source's counts since the start, with its rate and lag now and at each sample."""

    name: str
    event_count: int
    skipped_count: int
    rate: float  # events a second
    lag: float | None
    quiet_seconds: float  # for which no event has come, at least
    rates: list[float]
    lags: list[float | None]


class Traffic:
    """Keeps samples of the metrics, from which rates are worked out."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self.started_at = time.monotonic()
        self._samples = deque([self._reading()], _SAMPLES_KEPT)

    @property
    def seconds(self) -> float:
        """How far back the history goes."""
        return time.monotonic() - self._samples[0].time

    def sample(self) -> None:
        if time.monotonic() - self._samples[-1].time >= 1:
            self._samples.append(self._reading())

    def by_source(self, configured: Sequence[str] = ()) -> list[SourceTraffic]:
        """Describe these sources, and any other that has sent something."""
        samples = list(self._samples)
        recent = samples[-_SAMPLES_IN_A_RATE:][0]
        now = self._reading()
        skipped = readings(self._metrics.skipped)
        sources = []
        for name in sorted({*configured, *now.events, *skipped}):
            count = now.events.get(name, 0)
            quiet_since = next((sample.time for sample in samples if sample.events.get(name, 0) == count), now.time)
            sources.append(
                SourceTraffic(
                    name,
                    event_count=int(count),
                    skipped_count=int(skipped.get(name, 0)),
                    rate=_rate(name, recent, now),
                    lag=now.lags.get(name),
                    quiet_seconds=now.time - quiet_since,
                    rates=[_rate(name, before, after) for before, after in pairwise(samples)],
                    lags=[sample.lags.get(name) for sample in samples[1:]],
                )
            )
        return sources

    def _reading(self) -> _Sample:
        return _Sample(time.monotonic(), readings(self._metrics.events), readings(self._metrics.lag))


def sparkline(values: Sequence[float | None]) -> str:
    """Return the points of an SVG line through the values, with zero at the bottom.

    >>> sparkline([None, 0, 4])
    '50.0,20.0 100.0,0.0'
    """
    top = max(filter(None, values), default=1)
    step = _WIDTH / max(len(values) - 1, 1)
    points = ((place * step, _HEIGHT * (1 - value / top)) for place, value in enumerate(values) if value is not None)
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _rate(source: str, before: _Sample, after: _Sample) -> float:
    return (after.events.get(source, 0) - before.events.get(source, 0)) / max(after.time - before.time, 1)
