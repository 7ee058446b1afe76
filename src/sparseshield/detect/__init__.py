"""Detectors of hateful and offensive posts."""

from sparseshield.detect.detector import Detector, Scores
from sparseshield.detect.loading import load_detector

__all__ = ["Detector", "Scores", "load_detector"]
