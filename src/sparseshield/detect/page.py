"""An evaluation as one self-contained HTML page."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sparseshield import __version__
from sparseshield.detect.evaluation import GROUP_FIGURES, TITLES, Evaluation, interval, spelt

_BLUE, _ORANGE, _GREEN, _GREY = "#1f5fa8", "#c8551b", "#2b7d5b", "#777777"


def render(evaluation: Evaluation) -> str:
    template = jinja2.Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)
    return template.render(
        result=evaluation,
        charts=_charts(evaluation),
        titles=TITLES,
        group_figures=GROUP_FIGURES,
        spelt=spelt,
        interval=interval,
        version=__version__,
    )


def _charts(evaluation: Evaluation) -> dict[str, str]:
    """SVG images as data addresses."""
    charts: dict[str, str] = {}

    @contextmanager
    def chart(name: str, across: str) -> Iterator[Axes]:
        figure = Figure(figsize=(4.8, 3.6), layout="constrained")
        axes = figure.subplots()
        axes.set(xlim=(0, 1), ylim=(-0.02, 1.02), xlabel=across)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        yield axes
        figure.legend(loc="outside upper left", ncols=2, frameon=False, fontsize=9)
        with matplotlib.rc_context({"svg.hashsalt": name}):
            figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
        charts[name] = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"

    def column(rows: list[dict[str, float | None]], key: str) -> np.ndarray:
        return np.array([row[key] for row in rows], dtype=float)

    curve, bins = evaluation.thresholds, evaluation.calibration
    lines = {
        "thresholds": {"recall": _BLUE, "precision": _GREEN, "false_flag_rate": _ORANGE},
        "rare": {"recall": _BLUE, "precision_if_rare": _GREEN},
    }
    for name, colours in lines.items():
        with chart(name, "Threshold") as axes:
            for key, colour in colours.items():
                axes.plot(column(curve, "threshold"), column(curve, key), color=colour, label=TITLES[key])
            axes.axvline(evaluation.threshold, color=_GREY, linestyle="--", label="Threshold in use")
    with chart("calibration", "Mean score") as axes:
        axes.plot((0, 1), (0, 1), color=_GREY, linestyle="--", label="Perfect calibration")
        scores = column(bins, "mean_score")
        axes.vlines(scores, column(bins, "low"), column(bins, "high"), color=_BLUE, alpha=0.5)
        axes.plot(scores, column(bins, "harmful_share"), "o-", color=_BLUE, label="Share that is harmful")
    return charts
