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
_SAYS_NOTHING = ("", "und", "unk", "zxx", "mul")


class LanguageRouter(Detector):
    """A post that declares one of `languages` goes to that detector: "pt-BR" to "pt-br" if it is there, else to "pt".

    With `other`, that one takes the posts that declare any further language but English, and those that `default`
    cannot read. `default` takes the rest, and its thresholds stand for the router's. Each detector applies its own,
    so read `Scores.flagged` and do not compare scores with them.
    """

    def __init__(self, languages: Mapping[str, Detector], default: Detector, other: Detector | None = None) -> None:
        self.languages = {_plain(code): detector for code, detector in languages.items()}
        if strangers := [code for code in self.languages if not _CODE.fullmatch(code)]:
            raise InputError(f"{strangers[0]!r} is not a language's code, such as de or pt-BR")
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
        """They are set for `default` alone, since each detector has its own scale."""
        return type(self)(self.languages, self.default.with_thresholds(threshold, review_threshold), self.other)

    @property
    def _members(self) -> list[Detector]:
        return [detector for detector in (self.default, *self.languages.values(), self.other) if detector is not None]

    def _opinion(self, texts: pl.Series, languages: pl.Series | None, threads: int, *, wait: bool) -> Scores:
        scores = Scores.blank(len(texts))

        def ask(detector: Detector, rows: Rows) -> None:
            codes = None if languages is None else gathered(languages, rows)
            overwrite(scores, rows, detector._opinion(gathered(texts, rows), codes, threads, wait=wait))

        for detector, rows in self._routes([None] * len(texts) if languages is None else languages.to_list()).items():
            ask(detector, rows)
            if detector is self.default and self.other is not None:
                unread = rows[scores.unscored[rows] & ~scores.pending[rows]]
                ask(self.other, unread)
        return scores

    def _routes(self, codes: list[str | None]) -> dict[Detector, Rows]:
        detectors = {code: self._detector_for(_plain(code or "")) for code in set(codes)}
        rows: dict[Detector, list[int]] = {}
        for row, code in enumerate(codes):
            rows.setdefault(detectors[code], []).append(row)
        return {detector: np.array(found, np.intp) for detector, found in rows.items()}

    def _detector_for(self, code: str) -> Detector:
        language = code.partition("-")[0]
        for known in (code, language):
            if known in self.languages:
                return self.languages[known]
        if self.other is None or language == "en" or language in _SAYS_NOTHING:
            return self.default
        return self.other


def _plain(code: str) -> str:
    return code.strip().lower().replace("_", "-")
