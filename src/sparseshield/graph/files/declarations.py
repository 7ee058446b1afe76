"""What the lines above an edge list say about it, and the shapes of graph files whose rows are not pairs."""

import re

import polars as pl

from sparseshield.errors import InputError
from sparseshield.tables import Table, shown

SAMPLE_ROWS = 1000  # from which the meaning of a column is guessed
_MAX_TITLE_LINES = 3
_MIN_ROWS_WITH_SIZES = 4  # in a shorter file, a first row that fits the sizes is likely to be chance
_MAX_DIGITS = 18  # of a number that is sure to fit 64 bits
_TWO_SIDES = re.compile(r"(?i)^%\s*bip\b|\b(bipartite|two-mode)\b(?!\W*(false|no)\b)")  # the first is KONECT's
_NOT_PAIRS = re.compile(r"(?i)\b(adjacency[ _-]?(list|matrix)|hyper(graph|edge))")
_DENIED = re.compile(r"(?i)\b(un)?directed\"?\s*[:=]\s*(?:false|no|0)\b|\bnot (un)?directed\b")
_UNDIRECTED = re.compile(r"(?i)^%\s*sym\b|\b(undirected|symmetric)\b")
_DIRECTED = re.compile(r"(?i)^%\s*asym\b|\bdirected\b")
_PAIRS_REMEDY = "write one edge a row, under the header source,target"


def is_undirected(table: Table) -> bool:
    """Tell whether the lines above the edges call the graph undirected. Refuse a declaration that cannot hold."""
    lines = table.lines_above
    if table.has_header and lines and not _is_comment(lines[-1]):
        lines = lines[:-1]
    for line in lines:
        if _TWO_SIDES.search(line):
            cause = "declares two sides, each with ids of its own, but an influence graph joins users only"
            raise InputError(f"{shown(line)} {cause}; if the ids do not overlap, remove that line", file=table.file)
        if _NOT_PAIRS.search(line):
            raise InputError(f"{shown(line)} says that rows are not pairs; {_PAIRS_REMEDY}", file=table.file)
    _check_titles(table, lines)
    plain_lines = [_DENIED.sub(_opposite_of_denied, line) for line in lines]
    both_ways = [line for line in plain_lines if _UNDIRECTED.search(line)]
    if both_ways and any(map(_DIRECTED.search, plain_lines)):
        cause = "the lines above the edges call the graph both directed and undirected; keep the one that is true"
        raise InputError(cause, file=table.file)
    return bool(both_ways)


def _opposite_of_denied(denial: re.Match[str]) -> str:
    """Read `directed: false` as undirected, and `not undirected` as directed."""
    denies_undirected = denial[1] or denial[2]
    return "directed" if denies_undirected else "undirected"


def check_pairs(table: Table, roles: dict[str, str]) -> None:
    """Refuse a table without a header whose rows look like an adjacency list."""
    sample = table.frame.head(SAMPLE_ROWS)
    others = [column for column in sample.get_columns()[2:] if column.name != roles.get("time")]
    if not others:
        return
    cells = pl.concat(others).drop_nulls()
    users = pl.concat(sample.get_columns()[:2]).drop_nulls()
    is_ragged = any(column.has_nulls() for column in others)
    if users.str.contains(r"^[0-9]+$").all():
        are_like_users = cells.str.contains(r"^[0-9]+$").all()
    else:
        are_like_users = cells.is_in(users.implode()).any()
    lists_each_once = len(others) > 1 and sample.to_series().is_unique().all() and sample.height > 1
    if are_like_users and "time" not in roles and (is_ragged or lists_each_once):
        cause = "the rows may not be pairs: they look like an adjacency list, with a user and all their neighbours"
        raise InputError(f"{cause}; {_PAIRS_REMEDY}", file=table.file, line=table.lines[0])


def check_first_row(edges: pl.DataFrame, file: str) -> None:
    """Refuse a first row that may give the numbers of users and of edges, as many programs write it."""
    first, second = edges.row(0)[:2]
    counts_the_edges = edges.height >= _MIN_ROWS_WITH_SIZES and second == str(edges.height - 1)
    if not counts_the_edges or not (first.isascii() and first.isdigit()) or len(first) > _MAX_DIGITS:
        return
    user_count = int(first)
    users = pl.concat([edges["source"][1:], edges["target"][1:]]).cast(pl.Int64, strict=False).unique()
    if not users.has_nulls() and len(users) <= user_count and (users <= user_count).all():
        cause = f"the first row may count the users and the edges, or be an edge; remove it, or {_PAIRS_REMEDY}"
        raise InputError(cause, file=file)


def _check_titles(table: Table, lines: tuple[str, ...]) -> None:
    """Refuse much text above the rows, or any that runs into them. It is more likely another part of a graph file."""
    titles = [line for line in lines if line.strip(" \t,;") and not _is_comment(line) and not line.startswith("sep=")]
    if table.has_header:
        widths = [len(re.split(r"[,;\t|]+", line.strip(",;\t|"))) for line in titles]
        is_sound = widths.count(table.frame.width) <= _MAX_TITLE_LINES
    else:
        is_set_apart = not titles or titles[-1] != lines[-1] or table.file.lower().endswith(".xlsx")
        is_sound = len(titles) <= _MAX_TITLE_LINES and is_set_apart
    if not is_sound:
        cause = f"{shown(titles[0])} is neither an edge nor a comment, so this may be no edge list"
        raise InputError(f"{cause}; remove what stands above the edges, or start it with #", file=table.file)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "%"))
