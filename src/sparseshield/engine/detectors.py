"""The detector that a policy describes."""

from sparseshield.detect import Detector, LanguageRouter, SecondOpinion, load_detector
from sparseshield.detect.loading import DetectorSource
from sparseshield.engine.policy import Policy

_OTHER = "other"  # in place of a language's code


def detector_for(policy: Policy, source: DetectorSource = None, threshold: float | None = None) -> Detector:
    """Load the policy's detector. A given `source` or `threshold` takes the place of the policy's."""
    detector = load_detector(policy.detector if source is None else source)
    if policy.second_opinion:
        detector = SecondOpinion(detector, load_detector(policy.second_opinion))
    if policy.languages:
        members = {code: load_detector(member) for code, member in policy.languages.items()}
        other = members.pop(_OTHER, None)
        detector = LanguageRouter(members, detector, other)
    if threshold is None:
        threshold = policy.threshold
    return load_detector(detector, threshold=threshold, review_threshold=policy.review_threshold)
