"""A detector for each language."""

import re
from collections.abc import Mapping
from typing import Self

import numpy as np
import polars as pl

from sparseshield.detect.detector import Detector, gathered
from sparseshield.detect.scores import Rows, Scores, overwrite
from sparseshield.errors import InputError

_CODE = re.compile("[a-z]{2,3}(-[a-z0-9]{1,8})*")
_UNDETERMINED = ("", "und", "unk", "zxx", "mul")


class LanguageRouter(Detector):
    """Sends each post to the detector for the language that it declares.

    Each detector applies its own thresholds, so read `Scores.flagged` and do not compare scores with the router's,
    which are those of `default`. A post costs one scoring, or two if `default` cannot read it and there is an `other`.

    Args:
        languages: A detector for each code. A post in "pt-BR" goes to "pt-br" if that is there, and else to "pt".
        default: The detector for English, for posts that declare no language, and without `other` for all the rest.
        other: The detector for every further language, and for the posts that `default` cannot read.

    Examples:
        >>> import sparseshield as ss
        >>> german = ss.load_detector(lambda texts: [0.9] * len(texts))
        >>> router = ss.LanguageRouter({"de": german}, ss.load_detector("compact"))
        >>> router.score(["Guten Morgen", "Good morning"], languages=["de", "en"]).flagged.tolist()
        [True, False]
    """

    def __init__(self, languages: Mapping[str, Detector], default: Detector, other: Detector | None = None) -> None:
        self.languages = {_normalised(code): detector for code, detector in languages.items()}
        for code in self.languages:
            if not _CODE.fullmatch(code):
                raise InputError(f"{code!r} is not a language's code, such as de or pt-BR")
        self.default = default
        self.other = other
        routes = [f"{code}: {detector.name}" for code, detector in self.languages.items()]
        if other is not None:
            routes.append(f"other: {other.name}")
        name = "; ".join([default.name, *routes])
        super().__init__(name, default.threshold, review_threshold=default.review_threshold)

    @property
    def is_slow(self) -> bool:
        return any(detector.is_slow for detector in self._members)

    @property
    def can_suspect(self) -> bool:
        return any(detector.can_suspect for detector in self._members)

    @property
    def reads_languages(self) -> bool:
        return True

    def with_thresholds(self, threshold: float | None = None, review_threshold: float | None = None) -> Self:
        """Return a copy in which only `default` has these thresholds, since each detector has its own scale."""
        return type(self)(self.languages, self.default.with_thresholds(threshold, review_threshold), self.other)

    @property
    def _members(self) -> list[Detector]:
        return [detector for detector in (self.default, *self.languages.values(), self.other) if detector is not None]

    def _opinion(self, texts: pl.Series, languages: pl.Series | None, threads: int, *, wait: bool) -> Scores:
        scores = Scores.blank(len(texts))

        def ask(detector: Detector, rows: Rows) -> None:
            codes = None if languages is None else gathered(languages, rows)
            overwrite(scores, rows, detector._opinion(gathered(texts, rows), codes, threads, wait=wait))

        declared = [None] * len(texts) if languages is None else languages.to_list()
        for detector, rows in self._routes(declared).items():
            ask(detector, rows)
            if detector is self.default and self.other is not None:
                unread = rows[scores.unscored[rows] & ~scores.pending[rows]]
                ask(self.other, unread)
        return scores

    def _routes(self, codes: list[str | None]) -> dict[Detector, Rows]:
        detectors = {code: self._detector_for(_normalised(code or "")) for code in set(codes)}
        rows: dict[Detector, list[int]] = {}
        for row, code in enumerate(codes):
            rows.setdefault(detectors[code], []).append(row)
        return {detector: np.array(found, np.intp) for detector, found in rows.items()}

    def _detector_for(self, code: str) -> Detector:
        language = code.partition("-")[0]
        for known in (code, language):
            if known in self.languages:
                return self.languages[known]
        if self.other is None or language == "en" or language in _UNDETERMINED:
            return self.default
        return self.other


def _normalised(code: str) -> str:
    return code.strip().lower().replace("_", "-")
