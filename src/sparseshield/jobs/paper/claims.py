"""The paper's claims, and the checks that it leaves out, each as a ratio between two rows of a comparison."""

from collections.abc import Mapping
from typing import NamedTuple

from sparseshield.jobs.comparison.result import Comparison
from sparseshield.jobs.paper.studies import Scale

_SHIELD = "sparse-shield"
_PLUS = "sparse-shield-plus"
_SEEDLESS = "sparse-shield-seedless"
_MEASURE_NAMES = {
    "seconds": "time",
    "cpu_seconds": "CPU time",
    "peak_mb": "memory",
    "saved": "saved",
    "feeds_touched": "feeds touched",
}


class Finding(NamedTuple):
    """One ratio that bears on a claim."""

    claim: str
    measure: str
    ratios: dict[str, float | None]  # by graph; None after a refusal, or for a division by zero


class _Ratio(NamedTuple):
    """A measure of one method in a study, over the same measure of another method or at another budget."""

    study: str
    measure: str
    numerator: str
    denominator: str
    budget: int
    denominator_budget: int | None = None  # if it differs

    def value_in(self, result: Comparison) -> float | None:
        above = getattr(result.row(self.numerator, self.budget), self.measure)
        below = getattr(result.row(self.denominator, self.denominator_budget or self.budget), self.measure)
        return above / below if above is not None and below else None

    def in_words(self) -> str:
        measure = _MEASURE_NAMES[self.measure]
        if self.denominator_budget:
            return f"{measure}, {self.numerator} at {self.budget} / at {self.denominator_budget}"
        return f"{measure}, {self.numerator} / {self.denominator} at {self.budget}"


def findings(studies: Mapping[str, Mapping[str, Comparison]], scale: Scale) -> list[Finding]:
    """Work out every ratio whose study was run."""
    return [
        Finding(claim, ratio.in_words(), {name: ratio.value_in(found) for name, found in studies[ratio.study].items()})
        for claim, ratios in _claims(scale).items()
        for ratio in ratios
        if ratio.study in studies
    ]


def _claims(scale: Scale) -> dict[str, list[_Ratio]]:
    usual = scale.budget
    few = scale.timed_budgets[0]
    many = scale.timed_budgets[-1]
    return {
        "Sparse Shield needs less time and memory than NetShield (Figure 2)": [
            _Ratio("dense", measure, "netshield", _SHIELD, usual) for measure in ("seconds", "cpu_seconds", "peak_mb")
        ],
        "It is faster than DAVA, and slower than Degree (Figure 3)": [
            _Ratio("time", "seconds", method, _SHIELD, many) for method in ("dava", "degree", "min-spread")
        ],
        "Its time does not grow with the budget; DAVA's does (Figure 4)": [
            _Ratio("growth", "seconds", method, method, many, denominator_budget=few) for method in (_SHIELD, "dava")
        ],
        "With hubs as sources DAVA nearly matches it, and beats its variants (Figure 5)": [
            _Ratio("hubs", "saved", "dava", _SHIELD, usual),
            _Ratio("hubs", "feeds_touched", "dava", _SHIELD, usual),
            _Ratio("hubs", "saved", "dava", _SEEDLESS, usual),
            _Ratio("hubs", "saved", "min-spread", "dava", usual),
        ],
        "DAVA is better at small budgets, and Sparse Shield at high ones (Figures 6 and 7)": [
            _Ratio("budgets", "saved", first, second, budget)
            for first, second in (("dava", _SEEDLESS), ("min-spread", "dava"), ("min-spread (preventive)", _SHIELD))
            for budget in (scale.small_budgets[-1], scale.high_budgets[-1])
        ],
        "Sparse Shield saves the most from the top hub, and DAVA comes next (Figure 8)": [
            _Ratio("hub", "saved", _SHIELD, "dava", usual),
            _Ratio("hub", "feeds_touched", _SHIELD, "dava", usual),
            _Ratio("hub", "saved", _SHIELD, "degree (preventive)", usual),
            *(_Ratio("hub", "saved", "dava", method, usual) for method in (_SEEDLESS, "degree", "min-spread")),
        ],
        "Plus beats Seedless on small graphs, and loses on large ones (Figure 8)": [
            _Ratio("hub", "saved", _PLUS, _SEEDLESS, usual)
        ],
    }
