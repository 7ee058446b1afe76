"""Lets a wide table turn into a list on a narrow screen, where each cell then needs its column's heading."""

import re

_FEWEST_STACKED = 4  # columns; fewer fit any phone
# Every value on a page is escaped, so these match only the templates' own tags.
_TABLE = re.compile(r"<table>(\s*<thead>(.*?)</thead>)(.*?)</table>", re.DOTALL)
_HEADING = re.compile(r"<th\b[^>]*>(.*?)</th>", re.DOTALL)
_CELL = re.compile(r"<(tr|th|td)\b([^>]*)>")
_SPAN = re.compile(r'colspan="(\d+)"')
_TAG = re.compile(r"<[^>]*>")


def with_stacking_tables(page: str) -> str:
    """
    >>> head = "<thead><tr><th>A</th><th>B</th><th>C</th><th>D</th></tr></thead>"
    >>> page = with_stacking_tables(f'<table>{head}<tr><td colspan="3">1</td><td>2</td></tr></table>')
    >>> '<td colspan="3">1</td><td data-label="D">2</td>' in page
    True
    """
    return _TABLE.sub(_stacking, page)


def _stacking(table: re.Match[str]) -> str:
    headings = [_TAG.sub("", heading).strip().replace('"', "&quot;") for heading in _HEADING.findall(table[2])]
    if len(headings) < _FEWEST_STACKED:
        return table[0]
    column = 0

    def labelled(tag: re.Match[str]) -> str:
        nonlocal column
        if tag[1] == "tr":
            column = 0
            return tag[0]
        span = _SPAN.search(tag[2])
        column += int(span[1]) if span else 1
        return tag[0] if span or tag[1] == "th" else f'<td{tag[2]} data-label="{headings[column - 1]}">'

    return f'<table class="stacks">{table[1]}{_CELL.sub(labelled, table[3])}</table>'
