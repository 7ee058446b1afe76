"""The paper's figures, with the two kinds of method kept apart."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from sparseshield.jobs.comparison.charts import LABELS, bar_chart, line_chart
from sparseshield.jobs.comparison.result import KINDS, Comparison
from sparseshield.jobs.paper.studies import Scale
from sparseshield.report import Chart, marked_if_generated

_SHORT = {KINDS[False]: "never shield a source", KINDS[True]: "may shield a source"}


class Panel(NamedTuple):
    """One chart of a figure."""

    title: str
    chart: Chart
    comparison: Comparison | None  # whose sources the caption describes, if it shows savings


def charts_of(figure: int, results: dict[str, Comparison], generated: Collection[str], scale: Scale) -> Iterator[Panel]:
    """Draw the figure with this number, from its comparison on each graph."""
    titles = {name: f"{name} (generated)" if name in generated else name for name in results}
    if figure == 2:  # all graphs share each chart, whose headings say which are generated
        by_graph = {titles[name]: sorted(found.rows, key=lambda row: row.method) for name, found in results.items()}
        for measure in ("seconds", "peak_mb", "cpu_seconds"):
            yield Panel(LABELS[measure], bar_chart(by_graph, measure), None)
        return
    shows_savings = figure >= 5
    for name, found in results.items():
        charts = dict(_of_one_graph(figure, titles[name], found, scale))
        for title, drawn in marked_if_generated(charts, name in generated).items():
            yield Panel(title, drawn, found if shows_savings else None)


def _of_one_graph(figure: int, name: str, found: Comparison, scale: Scale) -> Iterator[tuple[str, Chart]]:
    if figure == 3:
        yield name, bar_chart({"": sorted(found.rows, key=lambda row: row.seconds or 0)}, "seconds")
    elif figure == 4:
        yield name, line_chart(sorted(found.rows, key=lambda row: (row.method, row.budget)), "budget", "seconds")
    elif figure in (5, 8):
        for kind, rows in found.by_kind().items():
            yield f"{name}: {_SHORT[kind]}", bar_chart({"": rows}, "saved")
    elif figure == 6:
        yield from _by_budget(name, found, scale.small_budgets, "saved")
        yield from _by_budget(name, found, scale.high_budgets, "saved")
    else:
        yield from _by_budget(name, found, scale.high_budgets, "saved_per_reached")


def _by_budget(name: str, found: Comparison, budgets: tuple[int, ...], measure: str) -> Iterator[tuple[str, Chart]]:
    part = replace(found, rows=[row for row in found.rows if row.budget in budgets])
    for kind, rows in part.by_kind().items():
        yield f"{name}: {_SHORT[kind]}, budgets up to {max(budgets):,}", line_chart(rows, "budget", measure)
