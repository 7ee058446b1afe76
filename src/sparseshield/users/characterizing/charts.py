"""The panels of Figure 1."""

import numpy as np
from scipy.stats import gaussian_kde

from sparseshield.graph.network import Floats
from sparseshield.report import BLUE, INK, ORANGE, Chart, chart
from sparseshield.users.characterizing.groups import GROUP_NAMES
from sparseshield.users.characterizing.measures import Measure
from sparseshield.users.characterizing.result import Contrast
from sparseshield.users.characterizing.statistics import Summary

Samples = dict[tuple[Measure, str], tuple[Floats, Floats]]  # by measure and pair

_WIDTH = 4.2
_COLOURS = ORANGE, BLUE
_SECONDS_A_YEAR = 365.2425 * 86_400
_MOST_DATES = 20_000  # for a density


def means(contrasts: list[Contrast]) -> str:
    """One measure in every pair, with the intervals."""
    with chart(size=_size(contrasts)) as drawn:
        for row, contrast in enumerate(contrasts):
            for side, group in enumerate((contrast.first, contrast.second)):
                _bars(drawn, [_place(row, side)], [group], side, height=0.85)
        _name_groups(drawn, contrasts)
        if all(min(one.first.mean, one.second.mean) >= 0 for one in contrasts):
            drawn.axes.set_xlim(left=0)
    return drawn.image


def boxes(contrasts: list[Contrast], samples: Samples) -> str:
    """Without outliers, which would flatten the boxes."""
    with chart(size=_size(contrasts)) as drawn:
        for row, contrast in enumerate(contrasts):
            for side, values in enumerate(samples[contrast.measure, contrast.pair]):
                drawn.axes.boxplot(
                    values,
                    positions=[_place(row, side)],
                    orientation="horizontal",
                    widths=0.7,
                    showfliers=False,
                    patch_artist=True,
                    boxprops={"facecolor": _COLOURS[side], "linewidth": 0, "alpha": 0.75},
                    medianprops={"color": INK, "linewidth": 2},
                    whiskerprops={"color": _COLOURS[side], "linewidth": 1.2},
                    showcaps=False,
                )
        _name_groups(drawn, contrasts)
        if not drawn.axes.dataLim.intervalx.any():
            drawn.axes.set_xlim(-0.05, 1)
    return drawn.image


def dates(contrast: Contrast, samples: Samples) -> str:
    """The density of creation dates in both groups of a pair."""
    groups = [1970 + seconds / _SECONDS_A_YEAR for seconds in samples[contrast.measure, contrast.pair]]
    grid = np.linspace(min(map(min, groups)) - 0.25, max(map(max, groups)) + 0.25, 200)
    with chart(size=(_WIDTH, 2.8), xlabel="Year of creation", yticks=[]) as drawn:
        for years, name, colour in zip(groups, GROUP_NAMES[contrast.pair], _COLOURS, strict=True):
            if np.ptp(years) < grid[1] - grid[0]:  # too narrow for a curve
                drawn.axes.axvline(years[0], color=colour, label=name)
                continue
            density = gaussian_kde(np.sort(years)[:: -(-len(years) // _MOST_DATES)])(grid)
            drawn.axes.plot(grid, density, color=colour, label=name)
            drawn.axes.fill_between(grid, density, color=colour, alpha=0.12, linewidth=0)
        drawn.axes.set(xlim=(grid[0], grid[-1]), ylim=(0, None))
        drawn.scale("x", whole=True)
        drawn.axes.xaxis.set_major_formatter("{x:g}")
    return drawn.image


def categories(contrasts: list[Contrast]) -> str:
    """Every Empath category in one pair."""
    with chart(size=(_WIDTH, 1.1 + 0.32 * len(contrasts)), xlabel="In 1,000 words") as drawn:
        rows = np.arange(len(contrasts))
        for side, name in enumerate(GROUP_NAMES[contrasts[0].pair]):
            groups = [(contrast.first, contrast.second)[side] for contrast in contrasts]
            _bars(drawn, list(rows + 0.38 * side - 0.19), groups, side, height=0.38, unit=1000, label=name)
        drawn.axes.set_yticks(rows, [contrast.measure.title for contrast in contrasts])
        drawn.axes.set(xlim=(0, None), ylim=(len(rows) - 0.4, -0.6))
        drawn.axes.grid(False, axis="y")
        drawn.scale("x")
    return drawn.image


def _bars(
    drawn: Chart,
    places: list[float],
    groups: list[Summary],
    side: int,
    *,
    height: float,
    unit: int = 1,
    label: str = "",
) -> None:
    lengths = [unit * group.mean for group in groups]
    margins = [unit * (group.mean_interval[1] - group.mean) for group in groups]
    style = {"ecolor": INK, "elinewidth": 1}
    drawn.axes.barh(places, lengths, height, xerr=margins, color=_COLOURS[side], label=label, error_kw=style)


def _size(contrasts: list[Contrast]) -> tuple[float, float]:
    return _WIDTH, 0.5 + 0.65 * len(contrasts)


def _place(row: int, side: int) -> float:
    return 2.6 * row + side


def _name_groups(drawn: Chart, contrasts: list[Contrast]) -> None:
    places = [_place(row, side) for row in range(len(contrasts)) for side in (0, 1)]
    drawn.axes.set_yticks(places, [name for contrast in contrasts for name in GROUP_NAMES[contrast.pair]])
    drawn.axes.set_ylim(places[-1] + 0.8, -0.8)
    drawn.axes.grid(False, axis="y")
    drawn.scale("x")
    drawn.axes.locator_params("x", nbins=3)
