"""Likes and reposts straight from Jetstream's bytes. They are most of the stream, and need no Python objects.

A server writes them in a handful of layouts: the same fixed text around different values. The fast path learns layouts
from lines that the decoder accepts, and takes a line that has one of them and only plain ASCII values. Every other line
is left to `jetstream`, which is also this file's twin in the tests. `benchmarks/archives.py fast-path` shows the gain.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from sparseshield.posts.batch import INTERACTIONS
from sparseshield.posts.formats import _jetstream_scanner as scanner
from sparseshield.posts.formats.base import JSON_ERRORS, OtherLines
from sparseshield.posts.formats.jetstream_records import LIKE, REPOST, Event, Frame
from sparseshield.posts.rows import conform

# The kind of each value that is read, by its path in a line of each version.
_IN_COMMIT = {"rkey": scanner.KEY, "record/subject/uri": scanner.SUBJECT, "record/via/uri": scanner.VIA}
_V1 = {"/did": scanner.USER, "/time_us": scanner.TIME}
_V1 |= {f"/commit/{path}": kind for path, kind in _IN_COMMIT.items()}
_V2 = {"/payload/did": scanner.USER, "/payload/time": scanner.DATE}
_V2 |= {f"/payload/{path}": kind for path, kind in _IN_COMMIT.items()}
_FIXED = ("/$type", "/commit/collection", "/payload/collection")  # values that count as a part of the fixed text

_VALUE = re.compile(rb'"[\w$]+": ?(?:"(?P<string>[^"\\]*)"|(?P<number>[0-9]+))')
_CANDIDATE = re.compile(rb'"subject": ?\{')
_REVISION_OF_SYNC = re.compile(rb'"sync": ?\{.*?"rev": ?("[^"]+")')
_MAX_STEPS = 1000
_LONGEST_LAYOUT = 2000


class _Step(NamedTuple):
    """A part of a layout."""

    text: bytes
    kind: int  # of the value that follows the text


class JetstreamFastPath:
    """Takes likes and reposts out of blocks of lines, and keeps them as tab-separated text for Polars to read."""

    def __init__(self) -> None:
        self._rows: list[scanner.Rows] = []
        self._tree = np.zeros((_MAX_STEPS, len(scanner.TREE_COLUMNS)), np.int64)
        self._step_numbers: dict[tuple[int, _Step], int] = {}  # by the step before, and the step
        self._fixed_text = b""  # of all steps
        self._revisions: list[bytes] = []  # of the accounts that are being sent again

    def __len__(self) -> int:
        return sum(len(rows.times) for rows in self._rows)

    def extract(self, lines: bytes, line_count: int) -> OtherLines:
        """Take the lines that fit a known layout, and learn one more layout from the others."""
        rows, others = scanner.scan(lines, line_count, self._tree, self._fixed_text)
        if self._meets_resync(lines, others.lines):
            return OtherLines(lines, np.arange(line_count))
        if len(rows.times):
            self._rows.append(rows)
        if candidate := _CANDIDATE.search(others.lines):
            start = others.lines.rfind(b"\n", 0, candidate.start()) + 1
            end = others.lines.find(b"\n", candidate.start()) + 1
            self._learn(others.lines[start:end])
        return others

    def take(self) -> pl.DataFrame:
        """Return the interactions that were extracted since the last call."""
        text = b"".join(rows.text for rows in self._rows)
        times = np.concatenate([rows.times for rows in self._rows])
        is_repost = np.concatenate([rows.is_repost for rows in self._rows])
        self._rows.clear()
        schema = dict.fromkeys(scanner.ROW_COLUMNS, pl.String)
        frame = pl.read_csv(text, has_header=False, separator="\t", quote_char=None, schema=schema)
        kinds = pl.Series(["like", "repost"], dtype=INTERACTIONS["kind"]).gather(is_repost.astype(np.uint32))
        return conform(frame, INTERACTIONS, time=pl.Series(times), kind=kinds, passes_on=pl.Series(is_repost))

    def _meets_resync(self, lines: bytes, others: bytes) -> bool:
        """Tell whether an account is being sent again. Its likes are old, and only the decoder reads their dates."""
        self._revisions = [revision for revision in self._revisions if revision in lines]
        if b"subscribeEvents#sync" in others:
            self._revisions += _REVISION_OF_SYNC.findall(others)
        return bool(self._revisions)

    def _learn(self, line: bytes) -> None:
        """Add a line's layout to the tree, in which layouts share their first steps."""
        layout = _layout(line)
        if len(self._step_numbers) + len(layout) >= _MAX_STEPS:
            return
        parent = scanner.ROOT
        for step in layout:
            if (parent, step) not in self._step_numbers:
                self._add_step(parent, step)
            parent = self._step_numbers[parent, step]

    def _add_step(self, parent: int, step: _Step) -> None:
        number = len(self._step_numbers) + 1
        self._step_numbers[parent, step] = number
        self._tree[number, scanner.TEXT_START] = len(self._fixed_text)
        self._tree[number, scanner.TEXT_LENGTH] = len(step.text)
        self._tree[number, scanner.KIND] = step.kind
        self._tree[number, scanner.OTHERWISE] = self._tree[parent, scanner.NEXT]
        self._tree[parent, scanner.NEXT] = number
        self._fixed_text += step.text


def _layout(line: bytes) -> list[_Step]:
    """Return a line's steps, or none unless it is a sound like or repost made of objects, strings and whole numbers."""
    try:
        leaves = list(_leaves(json.loads(line[:_LONGEST_LAYOUT], object_pairs_hook=tuple), ""))
        values = dict(leaves)
        is_version_1 = "/time_us" in values
        msgspec.json.decode(line, type=Event if is_version_1 else Frame)
    except JSON_ERRORS:
        return []
    kinds = _V1 if is_version_1 else _V2
    collection = values.get("/commit/collection" if is_version_1 else "/payload/collection")
    has_all_parts = all(path in values for path, kind in kinds.items() if kind != scanner.VIA)
    is_plain = b"\\" not in line and all(type(value) in (str, int) for value in values.values())
    if not is_plain or collection not in (LIKE, REPOST) or not has_all_parts:
        return []
    matches = list(_VALUE.finditer(line))
    if not len(matches) == len(leaves) == len(values):
        return []

    steps = []
    text_start = 0
    for path, match in zip(values, matches, strict=True):
        if path not in _FIXED:
            is_string = match["string"] is not None
            value_start, value_end = match.span("string" if is_string else "number")
            kind = kinds.get(path, scanner.STRING if is_string else scanner.NUMBER)
            steps.append(_Step(line[text_start:value_start], kind))
            text_start = value_end
    return [*steps, _Step(line[text_start:], scanner.END_OF_LIKE if collection == LIKE else scanner.END_OF_REPOST)]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the path and value of everything but objects, which come as tuples of pairs."""
    if not isinstance(value, tuple) or len(dict(value)) < len(value):  # a repeated key makes it no plain object
        yield path, value
        return
    for key, inner in value:
        yield from _leaves(inner, f"{path}/{key}")
