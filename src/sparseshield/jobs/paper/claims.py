"""The paper's claims, and the checks that it leaves out, each as a ratio between two rows of a comparison."""

from collections.abc import Mapping
from typing import NamedTuple

from sparseshield.jobs.comparison.result import Comparison
from sparseshield.jobs.paper.studies import Scale

_SHIELD, _BLIND_DEGREE = "sparse-shield", "degree (preventive)"
_PLUS, _SEEDLESS = "sparse-shield-plus", "sparse-shield-seedless"


class Finding(NamedTuple):
    claim: str
    measure: str
    ratios: dict[str, float | None]  # by graph; None after a refusal, or for a division by zero


def findings(studies: Mapping[str, Mapping[str, Comparison]], scale: Scale) -> list[Finding]:
    """Those that the studies at hand can speak to."""
    usual, small, high = scale.budget, scale.small_budgets[-1], scale.high_budgets[-1]
    few, many = scale.timed_budgets[0], scale.timed_budgets[-1]
    claims = {  # study, measure, the method above the line, the method below it, and the budget of each
        "Sparse Shield needs less time and memory than NetShield (Figure 2)": [
            ("dense", measure, "netshield", _SHIELD, usual, usual) for measure in ("seconds", "cpu_seconds", "peak_mb")
        ],
        "It is faster than DAVA, and slower than Degree (Figure 3)": [
            ("time", "seconds", method, _SHIELD, many, many) for method in ("dava", "degree", "min-spread")
        ],
        "Its time does not grow with the budget; DAVA's does (Figure 4)": [
            ("growth", "seconds", method, method, many, few) for method in (_SHIELD, "dava")
        ],
        "With hubs as sources DAVA nearly matches it, and beats its variants (Figure 5)": [
            ("hubs", "saved", "dava", _SHIELD, usual, usual),
            ("hubs", "feeds_touched", "dava", _SHIELD, usual, usual),
            ("hubs", "saved", "dava", _SEEDLESS, usual, usual),
            ("hubs", "saved", "min-spread", "dava", usual, usual),
        ],
        "DAVA is better at small budgets, and Sparse Shield at high ones (Figures 6 and 7)": [
            ("budgets", "saved", first, second, budget, budget)
            for first, second in (("dava", _SEEDLESS), ("min-spread", "dava"), ("min-spread (preventive)", _SHIELD))
            for budget in (small, high)
        ],
        "Sparse Shield saves the most from the top hub, and DAVA comes next (Figure 8)": [
            ("hub", "saved", _SHIELD, "dava", usual, usual),
            ("hub", "feeds_touched", _SHIELD, "dava", usual, usual),
            ("hub", "saved", _SHIELD, _BLIND_DEGREE, usual, usual),
            *(("hub", "saved", "dava", method, usual, usual) for method in (_SEEDLESS, "degree", "min-spread")),
        ],
        "Plus beats Seedless on small graphs, and loses on large ones (Figure 8)": [
            ("hub", "saved", _PLUS, _SEEDLESS, usual, usual)
        ],
    }
    return [
        _finding(claim, studies[check[0]], *check[1:])
        for claim in claims
        for check in claims[claim]
        if check[0] in studies
    ]


def _finding(
    claim: str, results: Mapping[str, Comparison], measure: str, first: str, second: str, budget: int, other_budget: int
) -> Finding:
    ratios = {}
    for name, result in results.items():
        above, below = getattr(result.row(first, budget), measure), getattr(result.row(second, other_budget), measure)
        ratios[name] = above / below if above is not None and below else None
    subject = f"{first} / {second} at {budget}" if first != second else f"{first} at {budget} / at {other_budget}"
    words = {"cpu_seconds": "CPU time", "seconds": "time", "peak_mb": "memory"}.get(measure, measure.replace("_", " "))
    return Finding(claim, f"{words}, {subject}", ratios)
