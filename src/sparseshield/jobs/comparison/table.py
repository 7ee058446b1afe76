"""A comparison's rows in words, for the terminal and the page alike."""

from sparseshield.jobs.comparison.row import Row
from sparseshield.report.spelling import MISSING, duration, number, percent, visible

HEADINGS = ("Method", "Budget", "Feeds", "Saved", "95% interval", "Share", "Time", "MB")
KEY = (
    "* The best of its kind at that budget, or not clearly behind it. "
    "Share: of the onward reach without a plan, which leaves out the sources. "
    "Feeds: those touched; a shielded source costs their whole audience. Time and MB: to choose one plan."
)


def cells(row: Row) -> list[str]:
    """Under `HEADINGS`. A refusal has its reason in place of the figures."""
    start = [visible(row.method, 40) + (" *" if row.leading else ""), number(row.budget)]
    if row.refused:
        return [*start, f"refused: {visible(row.refused, 400)}"]
    interval = MISSING if row.saved_low is None else f"{number(row.saved_low)} to {number(row.saved_high)}"
    feeds = number(row.feeds_touched).removesuffix(".0")
    saving = number(row.saved), interval, percent(row.onward_reduction)
    return [*start, feeds, *saving, duration(row.seconds), number(row.peak_mb)]


def as_text(title: str, rows: list[Row]) -> str:
    """Aligned columns, with a blank line between budgets."""
    table = [list(HEADINGS), *map(cells, rows)]
    sized = [line if len(line) == len(HEADINGS) else line[:2] for line in table]
    widths = [max(len(line[column]) for line in sized if column < len(line)) for column in range(len(HEADINGS))]
    text = ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in table]
    gaps = ["\n" * (row.budget != before.budget) for before, row in zip(rows[:1] + rows, rows, strict=False)]
    return "\n".join([f"{title}:", text[0], *map(str.__add__, gaps, text[1:])])
