"""Deciding which open cases are still flagged after the detector or its threshold has changed."""

from sparseshield.detect import Detector
from sparseshield.engine.case import Case, Origin


def still_flagged(cases: list[Case], detector: Detector, threads: int) -> list[bool]:
    """Tell for each case whether the detector in use would flag it.

    A detector's flag is scored again from its text if it came from another detector, or is below the new threshold.
    A sender's own score is kept, and only has to reach the threshold.
    """
    is_flagged = {case.id: not _is_below_threshold(case, detector) for case in cases}
    to_rescore = [
        case
        for case in cases
        if case.text and case.origin == Origin.DETECTOR and (case.detector != detector.name or not is_flagged[case.id])
    ]
    texts = [case.text for case in to_rescore]
    languages = [case.language for case in to_rescore]
    scores = detector.first_opinion(texts, languages=languages, threads=threads)
    for case, flagged, is_pending in zip(to_rescore, scores.flagged.tolist(), scores.pending, strict=True):
        if not is_pending:  # the start does not wait for an endpoint
            is_flagged[case.id] = flagged
    return list(is_flagged.values())


def _is_below_threshold(case: Case, detector: Detector) -> bool:
    """Compare the stored score with the threshold, where the two are on one scale."""
    has_new_threshold = case.detector == detector.name and case.threshold != detector.threshold
    is_comparable = case.origin == Origin.SENDER or has_new_threshold
    return is_comparable and (case.hate or 0) < detector.threshold
