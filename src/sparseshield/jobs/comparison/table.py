"""A comparison's rows in words, for the terminal and the page alike."""

from collections.abc import Sequence

from sparseshield.jobs.comparison.row import Row
from sparseshield.report.formatting import MISSING, duration, number, percent, visible

HEADINGS = ("Method", "Budget", "Feeds", "Saved", "95% interval", "Share", "Time", "MB")
KEY = (
    "* The best of its kind at that budget, or not clearly behind it. "
    "Share: of the onward reach without a plan, which leaves out the sources. "
    "Feeds: those touched; a shielded source costs their whole audience. Time and MB: to choose one plan."
)


def cells(row: Row) -> list[str]:
    """Return the row's cells under `HEADINGS`. A refusal has its reason in place of the figures."""
    start = [visible(row.method, 40) + (" *" if row.leading else ""), number(row.budget)]
    if row.refused:
        return [*start, f"refused: {visible(row.refused, 400)}"]
    interval = MISSING if row.saved_low is None else f"{number(row.saved_low)} to {number(row.saved_high)}"
    feeds = number(row.feeds_touched).removesuffix(".0")
    saving = number(row.saved), interval, percent(row.onward_reduction)
    return [*start, feeds, *saving, duration(row.seconds), number(row.peak_mb)]


def as_text(title: str, rows: list[Row]) -> str:
    """Return the rows in aligned columns, with a blank line between budgets."""
    table = [cells(row) for row in rows]
    widths = [len(heading) for heading in HEADINGS]
    for row, line in zip(rows, table, strict=True):
        for column, cell in enumerate(line[:-1] if row.refused else line):  # a refusal runs across the columns
            widths[column] = max(widths[column], len(cell))

    def aligned(line: Sequence[str]) -> str:
        return "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])

    text = [f"{title}:", aligned(HEADINGS)]
    for place, line in enumerate(table):
        if place and rows[place].budget != rows[place - 1].budget:
            text.append("")
        text.append(aligned(line))
    return "\n".join(text)
