"""Likes and reposts straight from Jetstream's bytes. They are most of the stream, and need no Python objects.

A server writes them in a handful of layouts: the same text around different values. The sieve learns layouts from
lines that the decoder accepts, and takes a line that has one of them and only plain ASCII values. Every other line is
left to `jetstream`, which is also this file's twin in the tests.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.intrinsics import count_bits
from sparseshield.jit import inline, kernel
from sparseshield.posts.batch import INTERACTIONS
from sparseshield.posts.formats.jetstream_records import LIKE, POST, REPOST, Event, Frame
from sparseshield.posts.rows import conform

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64]
Step = tuple[bytes, int]  # fixed text, and the kind of value that follows it

_USER, _KEY, _SUBJECT, _VIA, _DATE, _STRING, _TIME, _NUMBER, _END_OF_LIKE, _END_OF_REPOST = range(10)
_IN_COMMIT = {"rkey": _KEY, "record/subject/uri": _SUBJECT, "record/via/uri": _VIA}
_V1 = {"/did": _USER, "/time_us": _TIME} | {f"/commit/{path}": kind for path, kind in _IN_COMMIT.items()}
_V2 = {"/payload/did": _USER, "/payload/time": _DATE} | {f"/payload/{path}": kind for path, kind in _IN_COMMIT.items()}
_FIXED = ("/$type", "/commit/collection", "/payload/collection")
_VALUE = re.compile(rb'"[\w$]+": ?(?:"([^"\\]*)"|([0-9]+))')
_CANDIDATE = re.compile(rb'"subject": ?\{')
_REVISION_OF_SYNC = re.compile(rb'"sync": ?\{.*?"rev": ?("[^"]+")')
_MOST_STEPS = 1000
_LONGEST_LAYOUT = 2000
_PADDING = 32  # bytes after each buffer, so that whole words can be read and written

_TAB, _NEWLINE, _SLASH, _ZERO = b"\t\n/0"
_SCHEME, _POST_SEGMENT = (np.frombuffer(text.encode(), np.uint8) for text in ("at://", f"/{POST}/"))
_LIKE_SEGMENT, _REPOST_SEGMENT = (np.frombuffer(f"/{name}/".encode(), np.uint8) for name in (LIKE, REPOST))
_DATE_LAYOUT = np.frombuffer(b"0000-00-00T00:00:00.000000Z", np.uint8)
_MONTH_STARTS = np.arange("1970-01", "2200-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
_START, _LENGTH, _KIND, _NEXT, _OTHERWISE = range(5)  # the columns of the tree of steps; step 0 is its root


class JetstreamSieve:
    """Collects rows as tab-separated text, which is the quickest way into Polars."""

    def __init__(self) -> None:
        self._texts: list[bytes] = []
        self._numbers: list[Numbers] = []
        self._steps: dict[tuple[int, Step], int] = {}
        self._tree = np.zeros((_MOST_STEPS, 5), np.int64)
        self._fixed = b""
        self._revisions: list[bytes] = []  # of the accounts that are being sent again

    def __len__(self) -> int:
        return sum(map(len, self._numbers))

    def sift(self, lines: bytes, line_count: int) -> tuple[bytes, Numbers]:
        """The lines that are left, and the place of each."""
        data, fixed = (np.frombuffer(text + bytes(_PADDING), np.uint8) for text in (lines, self._fixed))
        text, rest = np.empty(2 * len(data), np.uint8), np.empty(len(data), np.uint8)
        numbers, places = np.empty((line_count, 2), np.int64), np.empty(line_count, np.int64)
        words = _words(data), _words(fixed), _words(text), _words(rest)
        taken, text_size, rest_size = _sift(data, *words, self._tree, numbers, places)
        left = rest[:rest_size].tobytes()
        if self._meets_resync(lines, left):
            return lines, np.arange(line_count)
        if taken:
            self._texts.append(text[:text_size].tobytes())
            self._numbers.append(numbers[:taken])
        if found := _CANDIDATE.search(left):
            self._learn(left[left.rfind(b"\n", 0, found.start()) + 1 : left.find(b"\n", found.start()) + 1])
        return left, places[: line_count - taken]

    def take(self) -> pl.DataFrame:
        schema = dict.fromkeys(("id", "source", "target", "post", "via"), pl.String)
        frame = pl.read_csv(b"".join(self._texts), has_header=False, separator="\t", quote_char=None, schema=schema)
        times, is_repost = np.concatenate(self._numbers).T
        self._texts, self._numbers = [], []
        kinds = pl.Series(["like", "repost"], dtype=INTERACTIONS["kind"]).gather(is_repost)
        return conform(frame, INTERACTIONS, time=pl.Series(times), kind=kinds, passes_on=pl.Series(is_repost > 0))

    def _meets_resync(self, lines: bytes, left: bytes) -> bool:
        """The likes that follow a `#sync` are old, and only the decoder reads their own dates."""
        self._revisions = [revision for revision in self._revisions if revision in lines]
        if b"subscribeEvents#sync" in left:
            self._revisions += _REVISION_OF_SYNC.findall(left)
        return bool(self._revisions)

    def _learn(self, line: bytes) -> None:
        layout = _layout(line)
        if len(self._steps) + len(layout) >= _MOST_STEPS:
            return
        parent = 0
        for step in layout:
            if (parent, step) not in self._steps:
                new = self._steps[parent, step] = len(self._steps) + 1
                self._tree[new] = len(self._fixed), len(step[0]), step[1], 0, self._tree[parent, _NEXT]
                self._tree[parent, _NEXT] = new
                self._fixed += step[0]
            parent = self._steps[parent, step]


def _layout(line: bytes) -> list[Step]:
    """Empty unless the line is a sound like or repost that holds nothing but objects, strings and whole numbers."""
    try:
        leaves = list(_leaves(json.loads(line[:_LONGEST_LAYOUT], object_pairs_hook=tuple), ""))
        values = dict(leaves)
        kinds, event_type = (_V1, Event) if "/time_us" in values else (_V2, Frame)
        msgspec.json.decode(line, type=event_type)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return []
    collection = values.get("/commit/collection" if kinds is _V1 else "/payload/collection")
    matches = list(_VALUE.finditer(line))
    needed = {path for path, kind in kinds.items() if kind != _VIA}
    is_plain = b"\\" not in line and all(type(value) in (str, int) for value in values.values())
    if not is_plain or collection not in (LIKE, REPOST) or not needed <= set(values):
        return []
    if not len(matches) == len(leaves) == len(values):
        return []
    steps, end = [], 0
    for (path, _), match in zip(leaves, matches, strict=True):
        if path not in _FIXED:
            group = match.lastindex or 0
            steps.append((line[end : match.start(group)], kinds.get(path, _STRING if group == 1 else _NUMBER)))
            end = match.end(group)
    return [*steps, (line[end:], _END_OF_LIKE if collection == LIKE else _END_OF_REPOST)]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, tuple) or len(dict(value)) < len(value):  # a repeated key makes it no plain object
        yield path, value
        return
    for key, inner in value:
        yield from _leaves(inner, f"{path}/{key}")


def _words(data: Bytes) -> Numbers:
    """The eight bytes from each position on."""
    return np.ndarray(len(data) - 7, np.int64, data, strides=(1,))


@inline
def _below(word: int, limit: int) -> int:
    """The high bit of the first byte below the limit, and perhaps of later bytes."""
    return (word - 0x0101010101010101 * limit) & ~word & ~0x7F7F7F7F7F7F7F7F


@inline
def _first_marked(marks: int) -> int:
    """8 if no byte is marked."""
    return count_bits(np.uint64(~marks & (marks - 1))) >> 3


@inline
def _string_end(words: Numbers, at: int) -> int:
    """The first quote, backslash, control character or byte beyond ASCII."""
    marks = 0
    while not marks:
        word = words[np.uint64(at)]
        marks = _below(word ^ 0x2222222222222222, 1) | _below(word ^ 0x5C5C5C5C5C5C5C5C, 1) | _below(word, 0x20)
        marks |= word & ~0x7F7F7F7F7F7F7F7F
        at += 8
    return at - 8 + _first_marked(marks)


@inline
def _find(words: Numbers, byte: int, at: int, end: int) -> int:
    """`end` if it is not there."""
    marks = 0
    while not marks and at < end:
        marks = _below(words[np.uint64(at)] ^ 0x0101010101010101 * byte, 1)
        at += 8
    return min(at - 8 + _first_marked(marks), end)


@inline
def _has_text(words: Numbers, at: int, fixed: Numbers, start: int, length: int) -> bool:
    """Fixed text holds no zero byte, so this stops at the padding."""
    while length >= 8 and words[np.uint64(at)] == fixed[np.uint64(start)]:
        at, start, length = at + 8, start + 8, length - 8
    return _first_marked(words[np.uint64(at)] ^ fixed[np.uint64(start)]) >= length


@inline
def _has_bytes(data: Bytes, at: int, text: Bytes) -> bool:
    differences = 0
    for offset in range(len(text)):
        differences |= data[np.uint64(at + offset)] ^ text[offset]
    return differences == 0


@inline
def _number(data: Bytes, start: int, end: int) -> int:
    number = 0
    for at in range(start, end):
        number = number * 10 + int(data[np.uint64(at)]) - _ZERO
    return number


@inline
def _date(data: Bytes, start: int) -> int:
    """Microseconds, or -1 for anything but a date in the server's own spelling."""
    fits = True
    for at, lowest in enumerate(_DATE_LAYOUT):
        fits &= lowest <= data[start + at] <= lowest + 9 * (lowest == _ZERO)
    year, month = _number(data, start, start + 4), _number(data, start + 5, start + 7)
    day, hour = _number(data, start + 8, start + 10), _number(data, start + 11, start + 13)
    minute, second = _number(data, start + 14, start + 16), _number(data, start + 17, start + 19)
    fits &= 1970 <= year < 2200 and 1 <= month <= 12 and day > 0 and hour < 24 and minute < 60 and second < 60
    month = ((year - 1970) * 12 + month - 1) * fits
    day += _MONTH_STARTS[month] - 1
    time = (((day * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000 + _number(data, start + 20, start + 26)
    return time if fits and day < _MONTH_STARTS[month + 1] else -1


@inline
def _copy(out: Numbers, size: int, words: Numbers, start: int, end: int, separator: int) -> int:
    for offset in range(0, end - start, 8):
        out[np.uint64(size + offset)] = words[np.uint64(start + offset)]
    out[np.uint64(size + end - start)] = separator
    return size + end - start + 1


@inline
def _write(out: Numbers, size: int, text: Bytes) -> int:
    for offset in range(len(text)):
        out[np.uint64(size + offset)] = text[offset]
    return size + len(text)


@kernel
def _sift(
    data: Bytes,
    words: Numbers,
    fixed: Numbers,
    text: Numbers,
    rest: Numbers,
    tree: Numbers,
    numbers: Numbers,
    places: Numbers,
) -> tuple[int, int, int]:
    spans = np.zeros((_END_OF_LIKE, 2), np.int64)
    taken = text_size = rest_size = start = 0
    for line in range(len(places)):
        step, at, time, kind = tree[0, _NEXT], start, -1, _STRING
        spans[_VIA, 1] = spans[_VIA, 0]
        while step:
            if not _has_text(words, at, fixed, tree[step, _START], tree[step, _LENGTH]):
                step = tree[step, _OTHERWISE]
                continue
            at, kind = at + tree[step, _LENGTH], tree[step, _KIND]
            if kind >= _END_OF_LIKE:
                break
            end = at
            if kind <= _STRING:
                end = _string_end(words, at)
                if kind == _DATE and end - at == len(_DATE_LAYOUT):
                    time = _date(data, at)
            elif data[at] != _ZERO:
                while end - at < 17 and _ZERO <= data[end] <= _ZERO + 9:
                    end += 1
                if kind == _TIME:
                    time = _number(data, at, end)
            spans[kind, 0], spans[kind, 1] = at, end
            step, at = tree[step, _NEXT] if end > at else 0, end

        post, post_end = spans[_SUBJECT, 0], spans[_SUBJECT, 1]
        slash = _find(words, _SLASH, post + len(_SCHEME), post_end)
        is_post = post + len(_SCHEME) < slash < post_end and _has_bytes(data, slash, _POST_SEGMENT)
        if kind >= _END_OF_LIKE and time >= 0 and is_post and _has_bytes(data, post, _SCHEME):
            user, user_end = spans[_USER, 0], spans[_USER, 1]
            size = _copy(text, _write(text, text_size, _SCHEME), words, user, user_end, 0) - 1
            size = _write(text, size, _REPOST_SEGMENT if kind == _END_OF_REPOST else _LIKE_SEGMENT)
            size = _copy(text, size, words, spans[_KEY, 0], spans[_KEY, 1], _TAB)
            size = _copy(text, size, words, post + len(_SCHEME), slash, _TAB)
            size = _copy(text, size, words, user, user_end, _TAB)
            size = _copy(text, size, words, post, post_end, _TAB)
            text_size = _copy(text, size, words, spans[_VIA, 0], spans[_VIA, 1], _NEWLINE)
            numbers[taken, 0], numbers[taken, 1] = time, kind == _END_OF_REPOST
            taken, start = taken + 1, at
        else:
            end = _find(words, _NEWLINE, start, len(data) - _PADDING - 1) + 1
            rest_size = _copy(rest, rest_size, words, start, end, 0) - 1
            places[line - taken], start = line, end
    return taken, text_size, rest_size
