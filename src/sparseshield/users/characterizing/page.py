"""`characterization.html`: Figure 1 and Table 1, with their tests."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparseshield.report import Chart, render_page
from sparseshield.report.formatting import MISSING, number
from sparseshield.users.characterizing import charts
from sparseshield.users.characterizing.contrast import Contrast, Samples
from sparseshield.users.characterizing.groups import GROUP_NAMES
from sparseshield.users.characterizing.measures import MEASURES, PER_WORDS, Measure, Panel
from sparseshield.users.characterizing.result import Characterization

_MEANS = "Means, with 95% intervals."
_BOXES = "A box holds the middle half of a group. Outliers are not drawn."
_HEADINGS = {  # each panel's title and introduction
    Panel.ACTIVITY: ("(a) Activity", f"{_MEANS} A daily rate is a profile's count over the account's age."),
    Panel.DATES: ("(b) Creation dates", "The density of each group's dates."),
    Panel.SPAM: ("(c) Signs of spam", _BOXES),
    Panel.CENTRALITY: ("(d) Centrality", f"In the graph of reposts. {_BOXES}"),
    Panel.VOCABULARY: (
        "(e) Vocabulary",
        f"Of {PER_WORDS:,} words, how many are in each Empath category that the paper discusses. {_MEANS}",
    ),
    Panel.OTHER: ("Features", f"The table has none of the paper's measures, so these are its own. {_MEANS}"),
}
_MAX_SECONDS = 1e15  # NumPy can write any date within so many of 1970


@dataclass(frozen=True)
class _Section:
    title: str
    text: str
    figures: list[tuple[str, Chart]]  # with their titles
    pairs: dict[str, list[Contrast]]
    missing: list[str]


def render_characterization(result: Characterization) -> str:
    if any(contrast.measure.panel == Panel.OTHER for contrast in result.contrasts):
        panels = [Panel.OTHER]
    else:
        panels = [panel for panel in Panel if panel != Panel.OTHER]
    return render_page(
        Path(__file__).with_name("page.html"),
        result=result,
        panels=[_section(panel, result.contrasts, result.samples) for panel in panels],
        pairs={key: names for key, names in GROUP_NAMES.items() if names[0] in result.group_sizes},
        value=_format_value,
        chance=_format_p,
    )


def _section(panel: Panel, contrasts: list[Contrast], samples: Samples) -> _Section:
    own = [contrast for contrast in contrasts if contrast.measure.panel == panel]
    by_pair: dict[str, list[Contrast]] = defaultdict(list)
    for contrast in own:
        by_pair[contrast.pair].append(contrast)
    compared = {contrast.measure for contrast in own}
    missing = [measure.title for measure in MEASURES if measure.panel == panel and measure not in compared]
    title, text = _HEADINGS[panel]
    return _Section(title, text, charts.panel_charts(panel, contrasts, samples), dict(by_pair), missing)


def _format_value(value: float, measure: Measure) -> str:
    if measure.panel == Panel.DATES:
        seconds = int(np.clip(value, -_MAX_SECONDS, _MAX_SECONDS))
        return str(np.datetime64(seconds, "s").astype("datetime64[D]"))
    if measure.panel == Panel.VOCABULARY:
        value *= PER_WORDS
    return f"{value:.2g}" if 0 < abs(value) < 0.1 else number(value)


def _format_p(p: float | None) -> str:
    if p is None:
        return MISSING
    if p < 0.001:
        return "<0.001"
    return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
