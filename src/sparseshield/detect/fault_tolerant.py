"""A detector that one post cannot break."""

import logging

import numpy as np
import polars as pl

from sparseshield.detect.detector import Detector
from sparseshield.detect.scores import Scores, overwrite

_log = logging.getLogger(__name__)


class FaultTolerantDetector(Detector):
    """Asks `detector` about one post at a time, and leaves a post unscored if it raises an error."""

    def __init__(self, detector: Detector) -> None:
        super().__init__(detector.name, detector.threshold, review_threshold=detector.review_threshold)
        self._detector = detector

    @property
    def reads_languages(self) -> bool:
        return self._detector.reads_languages

    def _opinion(self, texts: pl.Series, languages: pl.Series | None, threads: int, *, wait: bool) -> Scores:
        scores = Scores.blank(len(texts))
        errors = []
        for row in range(len(texts)):
            codes = None if languages is None else languages.slice(row, 1)
            try:
                found = self._detector._opinion(texts.slice(row, 1), codes, threads, wait=wait)
            except Exception as error:
                errors.append(type(error).__name__)
            else:
                overwrite(scores, np.array([row]), found)
        if errors:
            _log.warning("%s raised %s; posts left unscored: %d", self.name, errors[0], len(errors))
        return scores
