"""Lets a wide table turn into a list on a narrow screen, where each cell then needs its column's heading."""

import re

_MIN_STACKED = 4  # columns; fewer fit any phone
# Every value on a page is escaped, so these match only the templates' own tags.
_TABLE = re.compile(r"<table>(\s*<thead>(.*?)</thead>)(.*?)</table>", re.DOTALL)
_HEADING = re.compile(r"<th\b[^>]*>(.*?)</th>", re.DOTALL)
_CELL = re.compile(r"<(tr|th|td)\b([^>]*)>")
_SPAN = re.compile(r'colspan="(\d+)"')
_TAG = re.compile(r"<[^>]*>")


def with_stacking_tables(page: str) -> str:
    """Give each cell of the page's wide tables its column's heading, for the stylesheet to show.

    >>> head = "<thead><tr><th>A</th><th>B</th><th>C</th><th>D</th></tr></thead>"
    >>> page = with_stacking_tables(f'<table>{head}<tr><td colspan="3">1</td><td>2</td></tr></table>')
    >>> '<td colspan="3">1</td><td data-label="D">2</td>' in page
    True
    """
    return _TABLE.sub(_stacking, page)


def _stacking(table: re.Match[str]) -> str:
    head, head_rows, body = table.groups()
    headings = [_TAG.sub("", heading).strip().replace('"', "&quot;") for heading in _HEADING.findall(head_rows)]
    if len(headings) < _MIN_STACKED:
        return table[0]
    column = 0

    def labelled(tag: re.Match[str]) -> str:
        nonlocal column
        name, attributes = tag.groups()
        if name == "tr":
            column = 0
            return tag[0]
        span = _SPAN.search(attributes)
        column += int(span[1]) if span else 1
        if span or name == "th":
            return tag[0]
        return f'<td{attributes} data-label="{headings[column - 1]}">'

    return f'<table class="stacks">{head}{_CELL.sub(labelled, body)}</table>'
