"""Adapting the default detector to a community's own labels."""

from sparseshield.detect.adapting.adaptation import adapt_detector
from sparseshield.detect.adapting.result import Adaptation

__all__ = ["Adaptation", "adapt_detector"]
