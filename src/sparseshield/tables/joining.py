"""Many small text tables as one, since each table costs some milliseconds however few its rows."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from sparseshield.inputs import Held, Input

FEWEST_JOINED = 8


def alike_runs(sources: Iterable[Input]) -> Iterator[list[Input]]:
    """The inputs in their order. Those that come several to a list are held, and start with the same line."""
    for first_line, group in groupby(sources, _first_line):
        run = list(group) if first_line else []
        if len(run) >= FEWEST_JOINED:
            yield run
        else:
            yield from ([source] for source in run or group)


def joined_table(run: list[Input]) -> tuple[Held, list[int]]:
    """The first header and all rows, and each table's number of rows.

    If reading it gives another total, or any fault, read them one by one.
    """
    header = _first_line(run[0])
    bodies = [source.head()[len(header) :].rstrip(b"\r\n") for source in run]
    counts = [b"".join(body.split(b'"')[::2]).count(b"\n") + 1 if body else 0 for body in bodies]
    content = header + b"\n".join(filter(None, bodies)) + b"\n"
    return Held(f"{run[0].name} and the {len(run) - 1:,} files after it", len(content), content=content), counts


def _first_line(source: Input) -> bytes:
    if not isinstance(source, Held) or source.content.count(b'"') % 2:
        return b""
    line = source.content[: source.content.find(b"\n") + 1]
    return b"" if line.lstrip(b"\xef\xbb\xbf ")[:1] in b"{[<#%:\r\n" or b"\0" in source.content else line
