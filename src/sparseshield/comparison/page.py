"""`comparison.html`."""

from pathlib import Path

from sparseshield.comparison import table
from sparseshield.comparison.charts import bar_chart, line_chart
from sparseshield.comparison.result import Comparison, Row
from sparseshield.report import render_page


def render_comparison(result: Comparison) -> str:
    """One self-contained page, with a part for each kind of method."""
    charts = {title: charts_of(rows) for title, rows in result.by_kind().items()}
    return render_page(Path(__file__).with_name("page.html"), result=result, charts=charts, table=table)


def charts_of(rows: list[Row]) -> dict[str, str]:
    if all(row.refused for row in rows):
        return {}
    largest = [row for row in rows if row.budget == rows[-1].budget]
    at = f"at a budget of {rows[-1].budget:,}"
    charts = {}
    if len(largest) < len(rows):
        charts["Users saved, by budget"] = line_chart(rows, "budget", "saved")
    if len(largest) < len(rows) and any(row.feeds_touched not in (None, row.budget) for row in rows):
        charts["Users saved, by feeds touched"] = line_chart(rows, "feeds_touched", "saved")
    charts[f"Users saved {at}"] = bar_chart({"": largest}, "saved")
    charts[f"Time to choose {at}"] = bar_chart({"": largest}, "seconds")
    if any(row.peak_mb for row in largest):
        charts[f"Peak memory {at}"] = bar_chart({"": largest}, "peak_mb")
    return charts
