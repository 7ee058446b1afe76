"""A user's Python function as a detector."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sparseshield.detect.detector import Detector
from sparseshield.detect.scores import Floats
from sparseshield.errors import InputError

_PATIENCE = 20  # failures in a row, after which the rest of a batch is given up
_CONTRACT = "a detector function takes a list of texts and returns a score from 0 to 1, or None, for each"


@dataclass(eq=False)
class FunctionDetector(Detector):
    """The function returns a score for each text, or `{"hate": scores, "offensive": scores}`. None is unscored."""

    function: Callable[[list[str]], Any]

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        try:
            answer = self.function(texts.to_list())
        except Exception as error:
            return self._one_at_a_time(texts, error)
        return self._checked(answer, len(texts))

    def _one_at_a_time(self, texts: pl.Series, error: Exception) -> Floats:
        """One post that breaks the function must not cost its whole batch."""
        found = np.full((len(texts), 2), np.nan)
        failures_in_a_row = 0
        to_retry = texts.to_list() if len(texts) > 1 else []  # a single post has just had its try
        for row, text in enumerate(to_retry):
            try:
                answer = self.function([text])
            except Exception:
                failures_in_a_row += 1
                if failures_in_a_row == _PATIENCE:
                    break
            else:
                found[row] = self._checked(answer, 1)[0]
                failures_in_a_row = 0
        count = np.isnan(found[:, 0]).sum()
        logging.getLogger(__name__).warning("%s raised %r; posts left unscored: %d", self.name, error, count)
        return found

    def _checked(self, answer: Any, count: int) -> Floats:
        try:
            hate = offensive = answer
            if isinstance(answer, Mapping):
                hate = answer["hate"]
                offensive = answer.get("offensive", hate)
            scores = np.array((hate, offensive), dtype=np.float64).T
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self.name} did not return scores ({error}); {_CONTRACT}") from error
        if scores.shape != (count, 2):
            raise InputError(f"{self.name} returned shape {np.shape(hate)} for {count} texts; {_CONTRACT}")
        wrong = scores[(scores < 0) | (scores > 1)]
        if wrong.size:
            raise InputError(f"{self.name} returned {wrong[0]:g}; {_CONTRACT}")
        return scores
