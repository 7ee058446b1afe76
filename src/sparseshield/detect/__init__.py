"""Detectors of hateful and offensive posts."""

from sparseshield.detect.detector import Detector, RightFlags
from sparseshield.detect.loading import load_detector
from sparseshield.detect.routing import LanguageRouter
from sparseshield.detect.scores import Scores
from sparseshield.detect.second_opinion import SecondOpinion

__all__ = ["Detector", "LanguageRouter", "RightFlags", "Scores", "SecondOpinion", "load_detector"]
