"""Telling a broken detector from a post that breaks it."""

from sparseshield.detect import Detector
from sparseshield.service.health import DETECTOR, Health

_CANARY = "Thank you all for a lovely day in the garden."


def is_working(detector: Detector, health: Health, error: Exception | None) -> bool:
    """Tell whether the detector scores a plain sentence. If not, report that, with the `error` that led here."""
    try:
        scores = detector.first_opinion([_CANARY], threads=1)
        if scores.pending[0] or not scores.unscored[0]:
            return True
    except Exception as canary_error:
        error = canary_error
    if error:
        health.report_error(DETECTOR, error)
    else:
        health.report(DETECTOR, "it leaves even a plain English sentence unscored")
    return False
