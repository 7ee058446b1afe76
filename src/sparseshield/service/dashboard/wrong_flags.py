"""What share of flags to expect to be wrong."""

from functools import cache
from sqlite3 import Connection
from typing import NamedTuple

import msgspec

from sparseshield.detect import Detector
from sparseshield.detect.folder import MANIFEST, Manifest
from sparseshield.detect.loading import MODELS
from sparseshield.detect.metrics import Estimate, share
from sparseshield.engine.case import Verdict
from sparseshield.ledger.views import latest_verdicts

STATED_RATES = {
    "default": 0.003,
    "compact": 0.006,
}  # of ordinary posts flagged: the model card's, which a test compares
FEWEST_FLAGS, MOST_VERDICTS = 20, 500


class WrongFlags(NamedTuple):
    stated_rate: float | None
    expected: float | None  # by that rate
    reversed_count: int
    judged_count: int
    judged: Estimate


def wrong_flags(db: Connection, detector: Detector, scored: int, flagged: int) -> WrongFlags:
    """Verdicts count only if they were on flags of this detector at this threshold."""
    verdicts, rate = latest_verdicts(db, detector.name, detector.threshold, MOST_VERDICTS), stated_rate(detector)
    counts = verdicts.count(Verdict.REVERSED), len(verdicts)
    return WrongFlags(rate, rate and expected_share(rate, scored, flagged), *counts, share(*counts))


def stated_rate(detector: Detector) -> float | None:
    is_as_shipped = detector.name in STATED_RATES and detector.threshold == _shipped_threshold(detector.name)
    return STATED_RATES[detector.name] if is_as_shipped else None


def expected_share(rate: float, scored: int, flagged: int) -> float | None:
    """Taking the posts that passed as ordinary, `rate / (1 - rate)` were wrongly flagged for each of them.

    >>> expected_share(0.2, 140, 60), expected_share(0.2, 1000, 60), expected_share(0.2, 140, 3)
    (0.3333333333333333, 1.0, None)
    """
    return min(rate / (1 - rate) * max(scored - flagged, 0) / flagged, 1.0) if flagged >= FEWEST_FLAGS else None


@cache
def _shipped_threshold(name: str) -> float:
    return msgspec.json.decode((MODELS / name / MANIFEST).read_bytes(), type=Manifest).threshold
