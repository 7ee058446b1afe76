"""Detectors behind a URL."""

from sparseshield.detect.remote.detector import RemoteDetector

__all__ = ["RemoteDetector"]
