"""What share of flags to expect to be wrong."""

from sqlite3 import Connection
from typing import NamedTuple

from sparseshield.detect import Detector
from sparseshield.detect.metrics import Measurement, share
from sparseshield.engine.case import Verdict
from sparseshield.ledger.views import latest_verdicts

MAX_VERDICTS = 500


class WrongFlags(NamedTuple):
    measured: Measurement | None  # on real posts, when the detector was made
    reversed_count: int
    judged_count: int
    judged: Measurement


def wrong_flags(db: Connection, detector: Detector) -> WrongFlags:
    """Estimate the share of wrong flags. Verdicts count only on flags of this detector at this threshold."""
    verdicts = latest_verdicts(db, detector.name, detector.threshold, MAX_VERDICTS)
    reversed_count = verdicts.count(Verdict.REVERSED)
    flags = detector.right_flags
    measured = share(flags.flag_count - flags.right_count, flags.flag_count) if flags else None
    return WrongFlags(measured, reversed_count, len(verdicts), share(reversed_count, len(verdicts)))
