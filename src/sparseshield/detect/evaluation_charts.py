"""The curves of a detector's evaluation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparseshield.detect.scores import Floats
from sparseshield.report import BLUE, GREEN, GREY, ORANGE, Chart, chart

Curve = list[dict[str, float | None]]

_AXES: dict[str, Any] = {"xlim": (0, 1), "ylim": (-0.02, 1.02)}
_COLOURS = {"recall": BLUE, "precision": GREEN, "precision_if_rare": GREEN, "false_flag_rate": ORANGE}


def charts_of(thresholds: Curve, calibration: Curve, threshold: float, titles: Mapping[str, str]) -> dict[str, Chart]:
    def by_threshold(*keys: str) -> Chart:
        data = {key: _column(thresholds, key) for key in ("threshold", *keys)}
        with chart(data, xlabel="Threshold", **_AXES) as drawn:
            for key in keys:
                drawn.axes.plot(data["threshold"], data[key], color=_COLOURS[key], label=titles[key])
            drawn.axes.axvline(threshold, color=GREY, linestyle="--", label="Threshold in use")
            drawn.axes.yaxis.set_major_formatter("{x:.0%}")
        return drawn

    return {
        "thresholds": by_threshold("recall", "precision", "false_flag_rate"),
        "rare": by_threshold("recall", "precision_if_rare"),
        "calibration": _calibration_chart(calibration),
    }


def _calibration_chart(bins: Curve) -> Chart:
    scores = _column(bins, "mean_score")
    with chart(bins, xlabel="Mean score", **_AXES) as drawn:
        drawn.axes.vlines(scores, _column(bins, "low"), _column(bins, "high"), color=BLUE, alpha=0.5)
        drawn.axes.plot(scores, _column(bins, "harmful_share"), "o-", color=BLUE, label="Share that is harmful")
        drawn.axes.plot((0, 1), (0, 1), color=GREY, linestyle="--", label="Perfect calibration")
        drawn.axes.yaxis.set_major_formatter("{x:.0%}")
    return drawn


def _column(rows: Curve, key: str) -> Floats:
    return np.array([row[key] for row in rows], dtype=np.float64)
