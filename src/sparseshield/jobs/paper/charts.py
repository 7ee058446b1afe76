"""The paper's figures, with the two kinds of method kept apart."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from sparseshield.jobs.comparison.charts import LABELS, bar_chart, line_chart
from sparseshield.jobs.comparison.result import KINDS, Comparison
from sparseshield.jobs.paper.studies import Scale
from sparseshield.report import Chart

_SHORT = {KINDS[False]: "never shield a source", KINDS[True]: "may shield a source"}


Titled = tuple[str, Chart, Comparison | None]  # with the comparison whose sources the caption should describe


def charts_of(
    figure: int, results: dict[str, Comparison], generated: Collection[str], scale: Scale
) -> Iterator[Titled]:
    titled = {f"{name} (generated)" if name in generated else name: found for name, found in results.items()}
    if figure == 2:
        by_graph = {name: sorted(found.rows, key=lambda row: row.method) for name, found in titled.items()}
        for measure in ("seconds", "peak_mb", "cpu_seconds"):
            drawn = bar_chart(by_graph, measure)  # its headings say which graphs are generated
            yield LABELS[measure], drawn, None
        return
    for name, (title, found) in zip(results, titled.items(), strict=True):
        for caption, drawn, described in _of_one_graph(figure, title, found, scale):
            yield caption, replace(drawn, is_generated=name in generated), described


def _of_one_graph(figure: int, name: str, found: Comparison, scale: Scale) -> Iterator[Titled]:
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
        ranges = [scale.small_budgets] * (figure == 6) + [scale.high_budgets]
        for budgets in ranges:
            part = replace(found, rows=[row for row in found.rows if row.budget in budgets])
            for kind, rows in part.by_kind().items():
                drawn = line_chart(rows, "budget", "saved" if figure == 6 else "saved_per_reached")
                yield f"{name}: {_SHORT[kind]}, budgets up to {max(budgets):,}", drawn, found
