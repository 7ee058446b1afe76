"""An evaluation as one self-contained HTML page."""

from pathlib import Path
from typing import Any

import numpy as np

from sparseshield.detect.evaluation_result import GROUP_FIGURES, TITLES, Evaluation, interval, spelt
from sparseshield.detect.scores import Floats
from sparseshield.report import BLUE, GREEN, GREY, ORANGE, chart, render_page

_AXES: dict[str, Any] = {"xlim": (0, 1), "ylim": (-0.02, 1.02)}


def render(evaluation: Evaluation) -> str:
    return render_page(
        Path(__file__).with_name("page.html"),
        result=evaluation,
        thresholds=_threshold_chart(evaluation, {"recall": BLUE, "precision": GREEN, "false_flag_rate": ORANGE}),
        rare=_threshold_chart(evaluation, {"recall": BLUE, "precision_if_rare": GREEN}),
        calibration=_calibration_chart(evaluation.calibration),
        titles=TITLES,
        group_figures=GROUP_FIGURES,
        spelt=spelt,
        interval=interval,
    )


def _threshold_chart(evaluation: Evaluation, colours: dict[str, str]) -> str:
    curve = evaluation.thresholds
    with chart(xlabel="Threshold", **_AXES) as drawn:
        for key, colour in colours.items():
            drawn.axes.plot(_column(curve, "threshold"), _column(curve, key), color=colour, label=TITLES[key])
        drawn.axes.axvline(evaluation.threshold, color=GREY, linestyle="--", label="Threshold in use")
        drawn.axes.yaxis.set_major_formatter("{x:.0%}")
    return drawn.image


def _calibration_chart(bins: list[dict[str, float | None]]) -> str:
    scores = _column(bins, "mean_score")
    with chart(xlabel="Mean score", **_AXES) as drawn:
        drawn.axes.plot((0, 1), (0, 1), color=GREY, linestyle="--", label="Perfect calibration")
        drawn.axes.vlines(scores, _column(bins, "low"), _column(bins, "high"), color=BLUE, alpha=0.5)
        drawn.axes.plot(scores, _column(bins, "harmful_share"), "o-", color=BLUE, label="Share that is harmful")
        drawn.axes.yaxis.set_major_formatter("{x:.0%}")
    return drawn.image


def _column(rows: list[dict[str, float | None]], key: str) -> Floats:
    return np.array([row[key] for row in rows], dtype=np.float64)
