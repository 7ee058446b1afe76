"""The base of detectors that read text as it was written, a window of words at a time."""

from abc import abstractmethod
from itertools import islice

import numpy as np
import polars as pl

from sparseshield.detect.detector import Detector
from sparseshield.detect.scores import Floats
from sparseshield.detect.text.windows import overlapping_windows

_WINDOW_WORDS = 60
_OVERLAP_WORDS = 20
_WINDOWS_AT_ONCE = 1024


class WindowedDetector(Detector):
    """A long post takes the scores of its worst window."""

    @abstractmethod
    def _score_windows(self, texts: list[str], threads: int) -> Floats:
        """Return a row of hate and offensive for each text, or one column that stands for both."""

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        found = np.full((len(texts), 2), np.nan)
        pending = ((row, window) for row, text in enumerate(texts) for window in _windows(text))
        while part := list(islice(pending, _WINDOWS_AT_ONCE)):
            rows, windows = zip(*part, strict=True)
            np.fmax.at(found, list(rows), self._score_windows(list(windows), threads))
        return found


def _windows(text: str) -> list[str]:
    words = text.split()
    if len(words) <= _WINDOW_WORDS:
        return [text]
    return [" ".join(window) for window in overlapping_windows(words, _WINDOW_WORDS, _OVERLAP_WORDS)]
