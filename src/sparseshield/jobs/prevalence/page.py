"""`prevalence.html`. It holds no post's text, and its size is bounded; `prevalence.csv` has every group."""

from pathlib import Path

from sparseshield.jobs.prevalence.charts import charted_groups
from sparseshield.jobs.prevalence.result import Prevalence
from sparseshield.jobs.prevalence.strata import Band
from sparseshield.report import render_page

_MAX_ROWS = 100
_BAND_NAMES = {
    Band.FLAGGED: "Flagged",
    Band.HIGH: "The highest tenth of the others",
    Band.MIDDLE: "The next three tenths",
    Band.LOW: "The lowest scores",
    Band.UNSCORED: "Unscored",
}


def render_prevalence(result: Prevalence) -> str:
    bands = {row["band"]: row for row in result.bands.to_dicts()}
    return render_page(
        Path(__file__).with_name("page.html"),
        found=result,
        source=result.survey.source,
        overall=result.overall,
        groups=result.shown_groups(_MAX_ROWS),
        bands={name: bands[band] for band, name in _BAND_NAMES.items() if band in bands},
        charts=result.charts_by_kind(),
        charted_count=charted_groups(result.groups, result.by).height,
    )
