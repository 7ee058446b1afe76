"""The panels of Figure 1."""

import math
from collections import defaultdict

import numpy as np
from matplotlib.cbook import boxplot_stats
from scipy.stats import gaussian_kde

from sparseshield.report import BLUE, INK, ORANGE, Chart, chart
from sparseshield.users.characterizing.contrast import Contrast, Samples
from sparseshield.users.characterizing.groups import GROUP_NAMES
from sparseshield.users.characterizing.measures import PER_WORDS, Panel
from sparseshield.users.characterizing.statistics import Summary

_COLOURS = ORANGE, BLUE  # by `side`: 0 for the first group of a pair, and 1 for the second
_SECONDS_A_YEAR = 365.2425 * 86_400
_BOX_COLUMNS = {  # our names for Matplotlib's
    "whislo": "low_whisker",
    "q1": "first_quartile",
    "med": "median",
    "q3": "third_quartile",
    "whishi": "high_whisker",
}
_MAX_DATES = 20_000  # for a density
_DENSITY_POINTS = 200
_MARGIN_YEARS = 0.25
_CATEGORY_BAR = 0.38  # its height, where a category's row is 1
_PAIR_SPACING = 2.6  # where the two groups of a pair are 1 apart


def panel_charts(panel: Panel, contrasts: list[Contrast], samples: Samples) -> list[tuple[str, Chart]]:
    """Draw a panel's titled charts. Dates and vocabulary get one for each pair, the rest one for each measure."""
    by_title: defaultdict[str, list[Contrast]] = defaultdict(list)
    for contrast in contrasts:
        if contrast.measure.panel != panel:
            continue
        if panel in (Panel.DATES, Panel.VOCABULARY):
            title = " and ".join(GROUP_NAMES[contrast.pair]).capitalize()
        else:
            title = contrast.measure.title
        by_title[title].append(contrast)

    def draw(some: list[Contrast]) -> Chart:
        if panel == Panel.DATES:
            return dates(some[0], samples)
        if panel == Panel.VOCABULARY:
            return categories(some)
        if panel in (Panel.SPAM, Panel.CENTRALITY):
            return boxes(some, samples)
        return means(some)

    return [(title, draw(some)) for title, some in by_title.items()]


def means(contrasts: list[Contrast]) -> Chart:
    """Draw one measure's means in every pair, with their intervals."""
    with chart(_means(contrasts), height=_height(contrasts)) as drawn:
        for row, contrast in enumerate(contrasts):
            for side, group in enumerate((contrast.first, contrast.second)):
                _bars(drawn, [_position(row, side)], [group], side, height=0.85)
        _name_groups(drawn, contrasts)
        if all(min(one.first.mean, one.second.mean) >= 0 for one in contrasts):
            drawn.axes.set_xlim(left=0)
    return drawn


def boxes(contrasts: list[Contrast], samples: Samples) -> Chart:
    """Draw one measure's box plots in every pair. Outliers would flatten the boxes, so they are left out."""
    figures = [boxplot_stats(list(samples[contrast.measure, contrast.pair])) for contrast in contrasts]
    data = [
        {"measure": contrast.measure.column, "group": name.lower()}
        | {ours: box[key] for key, ours in _BOX_COLUMNS.items()}
        for contrast, pair in zip(contrasts, figures, strict=True)
        for name, box in zip(GROUP_NAMES[contrast.pair], pair, strict=True)
    ]
    with chart(data, height=_height(contrasts)) as drawn:
        for row, pair in enumerate(figures):
            for side, box in enumerate(pair):
                drawn.axes.bxp(
                    [box],
                    positions=[_position(row, side)],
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
    return drawn


def dates(contrast: Contrast, samples: Samples) -> Chart:
    """Draw the density of creation dates in both groups of a pair."""
    groups = [1970 + seconds / _SECONDS_A_YEAR for seconds in samples[contrast.measure, contrast.pair]]
    grid = np.linspace(min(map(min, groups)) - _MARGIN_YEARS, max(map(max, groups)) + _MARGIN_YEARS, _DENSITY_POINTS)
    step = grid[1] - grid[0]
    data = {"year": grid}
    with chart(data, height=2.5, xlabel="Year of creation", yticks=[]) as drawn:
        for years, name, colour in zip(groups, GROUP_NAMES[contrast.pair], _COLOURS, strict=True):
            if np.ptp(years) < step:  # too narrow for a curve
                drawn.axes.axvline(years[0], color=colour, label=name)
                spike = np.zeros(len(grid))
                spike[np.abs(grid - years[0]).argmin()] = 1 / step
                data[name.lower()] = spike
                continue
            stride = math.ceil(len(years) / _MAX_DATES)
            density = gaussian_kde(np.sort(years)[::stride])(grid)
            data[name.lower()] = density
            drawn.axes.plot(grid, density, color=colour, label=name)
            drawn.axes.fill_between(grid, density, color=colour, alpha=0.12, linewidth=0)
        drawn.axes.set(xlim=(grid[0], grid[-1]), ylim=(0, None))
        drawn.scale("x", whole=True)
        drawn.axes.xaxis.set_major_formatter("{x:g}")
    return drawn


def categories(contrasts: list[Contrast]) -> Chart:
    """Draw the means of every Empath category in one pair."""
    data = _means(contrasts, unit=PER_WORDS)
    with chart(data, height=0.8 + 0.32 * len(contrasts), xlabel=f"In {PER_WORDS:,} words") as drawn:
        rows = np.arange(len(contrasts))
        for side, name in enumerate(GROUP_NAMES[contrasts[0].pair]):
            groups = [(contrast.first, contrast.second)[side] for contrast in contrasts]
            positions = list(rows + _CATEGORY_BAR * side - _CATEGORY_BAR / 2)
            _bars(drawn, positions, groups, side, height=_CATEGORY_BAR, unit=PER_WORDS, label=name)
        drawn.axes.set_yticks(rows, [contrast.measure.title for contrast in contrasts])
        drawn.axes.set(xlim=(0, None), ylim=(len(rows) - 0.4, -0.6))
        drawn.axes.grid(False, axis="y")
        drawn.scale("x")
    return drawn


def _bars(
    drawn: Chart,
    positions: list[float],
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
    drawn.axes.barh(positions, lengths, height, xerr=margins, color=_COLOURS[side], label=label, error_kw=style)


def _means(contrasts: list[Contrast], unit: int = 1) -> list[dict[str, object]]:
    return [
        {
            "measure": contrast.measure.column,
            "group": name.lower(),
            "user_count": group.count,
            "mean": unit * group.mean,
            "low": unit * group.mean_interval[0],
            "high": unit * group.mean_interval[1],
        }
        for contrast in contrasts
        for name, group in zip(GROUP_NAMES[contrast.pair], (contrast.first, contrast.second), strict=True)
    ]


def _height(contrasts: list[Contrast]) -> float:
    return 0.5 + 0.65 * len(contrasts)


def _position(row: int, side: int) -> float:
    return _PAIR_SPACING * row + side


def _name_groups(drawn: Chart, contrasts: list[Contrast]) -> None:
    positions = [_position(row, side) for row in range(len(contrasts)) for side in (0, 1)]
    drawn.axes.set_yticks(positions, [name for contrast in contrasts for name in GROUP_NAMES[contrast.pair]])
    drawn.axes.set_ylim(positions[-1] + 0.8, -0.8)
    drawn.axes.grid(False, axis="y")
    drawn.scale("x")
    drawn.axes.locator_params("x", nbins=3)
