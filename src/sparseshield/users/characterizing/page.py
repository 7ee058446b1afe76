"""`characterization.html`: Figure 1 and Table 1, with their tests."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparseshield.report import Chart, render_page
from sparseshield.report.spelling import MISSING, number
from sparseshield.users.characterizing import charts
from sparseshield.users.characterizing.contrast import Contrast, Samples
from sparseshield.users.characterizing.groups import GROUP_NAMES
from sparseshield.users.characterizing.measures import MEASURES, OTHER_PANEL, Measure
from sparseshield.users.characterizing.result import Characterization

_MEANS, _BOXES = "Means, with 95% intervals.", "A box holds the middle half of a group. Outliers are not drawn."
_PANELS = {
    "a": ("(a) Activity", f"{_MEANS} A daily rate is a profile's count over the account's age."),
    "b": ("(b) Creation dates", "The density of each group's dates."),
    "c": ("(c) Signs of spam", _BOXES),
    "d": ("(d) Centrality", f"In the graph of reposts. {_BOXES}"),
    "e": ("(e) Vocabulary", f"Of 1,000 words, how many are in each Empath category that the paper discusses. {_MEANS}"),
    OTHER_PANEL: ("Features", f"The table has none of the paper's measures, so these are its own. {_MEANS}"),
}


@dataclass(frozen=True)
class _Panel:
    title: str
    text: str
    figures: list[tuple[str, Chart]]  # with their titles
    pairs: dict[str, list[Contrast]]
    missing: list[str]


def render_characterization(result: Characterization) -> str:
    is_own = any(contrast.measure.panel == OTHER_PANEL for contrast in result.contrasts)
    keys = [key for key in _PANELS if (key == OTHER_PANEL) == is_own]
    return render_page(
        Path(__file__).with_name("page.html"),
        result=result,
        panels=[_panel(key, result.contrasts, result.samples) for key in keys],
        pairs={key: names for key, names in GROUP_NAMES.items() if names[0] in result.group_sizes},
        value=_value,
        chance=_chance,
    )


def _panel(key: str, contrasts: list[Contrast], samples: Samples) -> _Panel:
    by_measure: dict[Measure, list[Contrast]] = defaultdict(list)
    by_pair: dict[str, list[Contrast]] = defaultdict(list)
    for contrast in contrasts:
        if contrast.measure.panel == key:
            by_measure[contrast.measure].append(contrast)
            by_pair[contrast.pair].append(contrast)
    figures = charts.panel_charts(key, contrasts, samples)
    missing = [measure.title for measure in MEASURES if measure.panel == key and measure not in by_measure]
    return _Panel(*_PANELS[key], figures, dict(by_pair), missing)


def _value(value: float, measure: Measure) -> str:
    if measure.panel == "b":
        return str(np.datetime64(int(np.clip(value, -1e15, 1e15)), "s").astype("datetime64[D]"))
    value *= 1000 if measure.panel == "e" else 1
    return f"{value:.2g}" if 0 < abs(value) < 0.1 else number(value)


def _chance(p: float | None) -> str:
    return MISSING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
