"""`experiments.html`: the paper's figures, with the two kinds of method kept apart."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sparseshield.comparison.charts import LABELS, bar_chart, line_chart
from sparseshield.comparison.paper.graphs import TABLE_1
from sparseshield.comparison.paper.result import Experiments
from sparseshield.comparison.paper.studies import STUDY_OF_FIGURE
from sparseshield.comparison.result import KINDS, Comparison
from sparseshield.report import render_page

_SHORT = {KINDS[False]: "never shield a source", KINDS[True]: "may shield a source"}


def render_experiments(result: Experiments) -> str:
    """One self-contained page."""
    graphs: dict[str, Comparison] = {}
    for results in result.studies.values():
        for name, comparison in results.items():
            if name not in graphs or comparison.graph["node_count"] > graphs[name].graph["node_count"]:
                graphs[name] = comparison
    charts = {figure: list(_charts(result, figure)) for figure in result.figures}
    return render_page(
        Path(__file__).with_name("page.html"), result=result, graphs=graphs, charts=charts, table_1=TABLE_1
    )


def _charts(result: Experiments, figure: int) -> Iterator[tuple[str, str, Comparison | None]]:
    """Each chart's title and image, and the comparison whose sources its caption should describe."""
    results = result.studies[STUDY_OF_FIGURE[figure]]
    titled = {f"{name} (generated)" if name in result.generated else name: found for name, found in results.items()}
    if figure == 2:
        by_graph = {name: sorted(found.rows, key=lambda row: row.method) for name, found in titled.items()}
        for measure in ("seconds", "peak_mb", "cpu_seconds"):
            yield LABELS[measure], bar_chart(by_graph, measure), None
        return
    for name, found in titled.items():
        if figure == 3:
            yield name, bar_chart({"": sorted(found.rows, key=lambda row: row.seconds or 0)}, "seconds"), None
        elif figure == 4:
            yield (
                name,
                line_chart(sorted(found.rows, key=lambda row: (row.method, row.budget)), "budget", "seconds"),
                None,
            )
        elif figure in (5, 8):
            for kind, rows in found.by_kind().items():
                yield f"{name}: {_SHORT[kind]}", bar_chart({"": rows}, "saved"), found
        else:
            ranges = [result.scale.small_budgets] * (figure == 6) + [result.scale.high_budgets]
            for budgets in ranges:
                part = replace(found, rows=[row for row in found.rows if row.budget in budgets])
                for kind, rows in part.by_kind().items():
                    image = line_chart(rows, "budget", "saved" if figure == 6 else "saved_per_reached")
                    yield f"{name}: {_SHORT[kind]}", image, found
