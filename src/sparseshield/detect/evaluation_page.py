"""An evaluation as one self-contained HTML page."""

from pathlib import Path

from sparseshield.detect.evaluation_charts import charts_of
from sparseshield.detect.evaluation_result import GROUP_FIGURES, TITLES, Evaluation, format_figure, format_interval
from sparseshield.report import render_page


def render(evaluation: Evaluation) -> str:
    return render_page(
        Path(__file__).with_name("evaluation_page.html"),
        result=evaluation,
        **charts_of(evaluation.thresholds, evaluation.calibration, evaluation.threshold, TITLES),
        titles=TITLES,
        group_figures=GROUP_FIGURES,
        format_figure=format_figure,
        format_interval=format_interval,
    )
