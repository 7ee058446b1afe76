"""One detector rereads what another suspects."""

from typing import Self

import numpy as np
import polars as pl

from sparseshield.detect.detector import Detector, gathered
from sparseshield.detect.scores import Scores, leave_pending, overwrite


class SecondOpinion(Detector):
    """Lets a second detector decide about the posts that a first one flags or suspects.

    The second sees no other post, so it may be far slower. Until it answers, a post is suspected and has the scores of
    the first. The pair has the threshold of the second and the review threshold of the first, so read `Scores.flagged`
    and do not compare scores with them.

    Args:
        first: The detector that reads every post.
        second: The detector that has the last word.

    Examples:
        >>> import sparseshield as ss
        >>> lenient = ss.load_detector(lambda texts: [0.1] * len(texts))
        >>> pair = ss.SecondOpinion(ss.load_detector("compact"), lenient)
        >>> pair.score(["Immigrants are vermin"]).flagged.tolist()
        [False]
    """

    def __init__(self, first: Detector, second: Detector) -> None:
        super().__init__(f"{first.name}, then {second.name}", second.threshold, review_threshold=first.review_threshold)
        self.first = first
        self.second = second

    @property
    def is_slow(self) -> bool:
        return self.first.is_slow or self.second.is_slow

    @property
    def can_suspect(self) -> bool:
        return True

    @property
    def reads_languages(self) -> bool:
        return self.first.reads_languages or self.second.reads_languages

    def with_thresholds(self, threshold: float | None = None, review_threshold: float | None = None) -> Self:
        return type(self)(self.first.with_thresholds(None, review_threshold), self.second.with_thresholds(threshold))

    def explain(self, text: str, *, threads: int | None = 1) -> list[str]:
        return self.first.explain(text, threads=threads)

    def _opinion(self, texts: pl.Series, languages: pl.Series | None, threads: int, *, wait: bool) -> Scores:
        scores = self.first._opinion(texts, languages, threads, wait=wait)
        rows = np.flatnonzero(scores.flagged | scores.suspected)
        if len(rows):
            codes = None if languages is None else gathered(languages, rows)
            answers = self.second._opinion(gathered(texts, rows), codes, threads, wait=wait)
            leave_pending(scores, rows)
            scores.pending[rows] = answers.pending
            overwrite(scores, rows, answers, kept=~answers.unscored)
        return scores
