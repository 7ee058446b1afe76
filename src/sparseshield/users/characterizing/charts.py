"""The panels of Figure 1."""

from collections import defaultdict

import numpy as np
from matplotlib.cbook import boxplot_stats
from scipy.stats import gaussian_kde

from sparseshield.report import BLUE, INK, ORANGE, Chart, chart
from sparseshield.users.characterizing.contrast import Contrast, Samples
from sparseshield.users.characterizing.groups import GROUP_NAMES
from sparseshield.users.characterizing.statistics import Summary

_COLOURS = ORANGE, BLUE
_SECONDS_A_YEAR = 365.2425 * 86_400
_BOX = {
    "whislo": "low_whisker",
    "q1": "first_quartile",
    "med": "median",
    "q3": "third_quartile",
    "whishi": "high_whisker",
}
_MOST_DATES = 20_000  # for a density


def panel_charts(key: str, contrasts: list[Contrast], samples: Samples) -> list[tuple[str, Chart]]:
    """With their titles. Panels b and e have one for each pair of groups, and the others one for each measure."""
    parts: defaultdict[str, list[Contrast]] = defaultdict(list)
    for contrast in contrasts:
        if contrast.measure.panel == key:
            pair = " and ".join(GROUP_NAMES[contrast.pair]).capitalize()
            parts[pair if key in ("b", "e") else contrast.measure.title].append(contrast)

    def drawn(some: list[Contrast]) -> Chart:
        if key == "b":
            return dates(some[0], samples)
        if key == "e":
            return categories(some)
        return boxes(some, samples) if key in ("c", "d") else means(some)

    return [(title, drawn(some)) for title, some in parts.items()]


def means(contrasts: list[Contrast]) -> Chart:
    """One measure in every pair, with the intervals."""
    with chart(_means(contrasts), height=_height(contrasts)) as drawn:
        for row, contrast in enumerate(contrasts):
            for side, group in enumerate((contrast.first, contrast.second)):
                _bars(drawn, [_place(row, side)], [group], side, height=0.85)
        _name_groups(drawn, contrasts)
        if all(min(one.first.mean, one.second.mean) >= 0 for one in contrasts):
            drawn.axes.set_xlim(left=0)
    return drawn


def boxes(contrasts: list[Contrast], samples: Samples) -> Chart:
    """Without outliers, which would flatten the boxes."""
    figures = [boxplot_stats(list(samples[contrast.measure, contrast.pair])) for contrast in contrasts]
    data = [
        {"measure": contrast.measure.column, "group": name.lower()} | {ours: box[key] for key, ours in _BOX.items()}
        for contrast, pair in zip(contrasts, figures, strict=True)
        for name, box in zip(GROUP_NAMES[contrast.pair], pair, strict=True)
    ]
    with chart(data, height=_height(contrasts)) as drawn:
        for row, pair in enumerate(figures):
            for side, box in enumerate(pair):
                drawn.axes.bxp(
                    [box],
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
    return drawn


def dates(contrast: Contrast, samples: Samples) -> Chart:
    """The density of creation dates in both groups of a pair."""
    groups = [1970 + seconds / _SECONDS_A_YEAR for seconds in samples[contrast.measure, contrast.pair]]
    grid = np.linspace(min(map(min, groups)) - 0.25, max(map(max, groups)) + 0.25, 200)
    data = {"year": grid}
    with chart(data, height=2.5, xlabel="Year of creation", yticks=[]) as drawn:
        for years, name, colour in zip(groups, GROUP_NAMES[contrast.pair], _COLOURS, strict=True):
            if np.ptp(years) < grid[1] - grid[0]:  # too narrow for a curve
                drawn.axes.axvline(years[0], color=colour, label=name)
                data[name.lower()] = (grid == grid[np.abs(grid - years[0]).argmin()]) / (grid[1] - grid[0])
                continue
            density = gaussian_kde(np.sort(years)[:: -(-len(years) // _MOST_DATES)])(grid)
            data[name.lower()] = density
            drawn.axes.plot(grid, density, color=colour, label=name)
            drawn.axes.fill_between(grid, density, color=colour, alpha=0.12, linewidth=0)
        drawn.axes.set(xlim=(grid[0], grid[-1]), ylim=(0, None))
        drawn.scale("x", whole=True)
        drawn.axes.xaxis.set_major_formatter("{x:g}")
    return drawn


def categories(contrasts: list[Contrast]) -> Chart:
    """Every Empath category in one pair."""
    with chart(_means(contrasts, unit=1000), height=0.8 + 0.32 * len(contrasts), xlabel="In 1,000 words") as drawn:
        rows = np.arange(len(contrasts))
        for side, name in enumerate(GROUP_NAMES[contrasts[0].pair]):
            groups = [(contrast.first, contrast.second)[side] for contrast in contrasts]
            _bars(drawn, list(rows + 0.38 * side - 0.19), groups, side, height=0.38, unit=1000, label=name)
        drawn.axes.set_yticks(rows, [contrast.measure.title for contrast in contrasts])
        drawn.axes.set(xlim=(0, None), ylim=(len(rows) - 0.4, -0.6))
        drawn.axes.grid(False, axis="y")
        drawn.scale("x")
    return drawn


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


def _place(row: int, side: int) -> float:
    return 2.6 * row + side


def _name_groups(drawn: Chart, contrasts: list[Contrast]) -> None:
    places = [_place(row, side) for row in range(len(contrasts)) for side in (0, 1)]
    drawn.axes.set_yticks(places, [name for contrast in contrasts for name in GROUP_NAMES[contrast.pair]])
    drawn.axes.set_ylim(places[-1] + 0.8, -0.8)
    drawn.axes.grid(False, axis="y")
    drawn.scale("x")
    drawn.axes.locator_params("x", nbins=3)
