"""The kernel of Jetstream's fast path, which matches lines against a tree of layouts, eight bytes at a time.

It reads outside bytes and checks no bounds. It stays within them because:

- every buffer ends in `_PADDING` zero bytes, which is more than any one read or write takes;
- neither fixed text nor a value can hold a zero byte, so every search stops at the padding;
- a row holds no value of its line more than twice, and less fixed text than the line does.

`tests/posts/test_jetstream_fast_path.py` fuzzes it with Numba's bounds checks on. Indices are made unsigned, which
spares Numba the test for a negative one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.intrinsics import count_bits
from sparseshield.jit import inline, kernel
from sparseshield.posts.formats.base import OtherLines
from sparseshield.posts.formats.jetstream_records import LIKE, POST, REPOST
from sparseshield.times import SECOND

Bytes = NDArray[np.uint8]
Words = NDArray[np.int64]  # item n is the eight bytes from byte n on
Numbers = NDArray[np.int64]

# What follows a step's fixed text: a string, a whole number, or nothing. STRING and NUMBER are only skipped.
USER, KEY, SUBJECT, VIA, DATE, STRING = range(6)
TIME, NUMBER = range(6, 8)
END_OF_LIKE, END_OF_REPOST = range(8, 10)

# The tree has a row for each step. NEXT is the first step to try after it, and OTHERWISE the one to try in its place.
TREE_COLUMNS = range(5)
TEXT_START, TEXT_LENGTH, KIND, NEXT, OTHERWISE = TREE_COLUMNS
ROOT = 0  # as a NEXT or an OTHERWISE, it means that there is none

ROW_COLUMNS = ("id", "source", "target", "post", "via")

_PADDING = 32
_WORD_BYTES = 8
_MAX_DIGITS = 17  # a longer time may be out of range, so its line is left to the decoder
_NO_TIME = -1
_START, _END = range(2)  # of a value's span
_TAB, _NEWLINE, _SPACE, _QUOTE, _SLASH, _BACKSLASH, _ZERO, _NINE = b'\t\n "/\\09'
_EACH_BYTE = 0x0101010101010101  # times a byte, that byte eight times over
_HIGH_BITS = ~0x7F7F7F7F7F7F7F7F

_SCHEME = np.frombuffer(b"at://", np.uint8)
_POST_SEGMENT, _LIKE_SEGMENT, _REPOST_SEGMENT = (
    np.frombuffer(f"/{collection}/".encode(), np.uint8) for collection in (POST, LIKE, REPOST)
)
_LOWEST_DATE = np.frombuffer(b"0000-00-00T00:00:00.000000Z", np.uint8)
_HIGHEST_DATE = np.frombuffer(b"9999-99-99T99:99:99.999999Z", np.uint8)
_MONTH_STARTS = np.arange("1970-01", "2200-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)  # in days


class Rows(NamedTuple):
    """Likes and reposts."""

    text: bytes  # a line for each, with the `ROW_COLUMNS` between tabs
    times: Numbers
    is_repost: NDArray[np.bool_]


def scan(lines: bytes, line_count: int, tree: Numbers, fixed_text: bytes) -> tuple[Rows, OtherLines]:
    """Split a block into rows for the lines that fit a layout in the tree, and the other lines."""
    data = np.frombuffer(lines + bytes(_PADDING), np.uint8)
    fixed = np.frombuffer(fixed_text + bytes(_PADDING), np.uint8)
    text = np.empty(2 * len(data), np.uint8)
    others = np.empty(len(data), np.uint8)
    times = np.empty(line_count, np.int64)
    is_repost = np.empty(line_count, np.bool_)
    places = np.empty(line_count, np.int64)
    row_count, text_size, others_size = _scan(
        data, _words(data), _words(fixed), tree, _words(text), times, is_repost, _words(others), places
    )
    return (
        Rows(text[:text_size].tobytes(), times[:row_count], is_repost[:row_count]),
        OtherLines(others[:others_size].tobytes(), places[: line_count - row_count]),
    )


def _words(data: Bytes) -> Words:
    return np.ndarray(len(data) - _WORD_BYTES + 1, np.int64, data, strides=(1,))


@kernel
def _scan(
    data: Bytes,
    words: Words,
    fixed: Words,
    tree: Numbers,
    text: Words,
    times: Numbers,
    is_repost: NDArray[np.bool_],
    others: Words,
    places: Numbers,
) -> tuple[int, int, int]:
    """Fill in the arrays from `text` on, and return the number of rows and the sizes of `text` and `others`."""
    spans = np.zeros((END_OF_LIKE, 2), np.int64)  # where the line has each kind of value
    row_count = 0
    text_size = 0
    others_size = 0
    line_start = 0
    for line in range(len(places)):
        # Walk down the tree. There is no way back, so a line that leaves it goes to the decoder.
        step = tree[ROOT, NEXT]
        at = line_start
        time = _NO_TIME
        kind = STRING
        spans[VIA, _END] = spans[VIA, _START]  # the one value that a layout may lack
        while step != ROOT:
            if not _has_text(words, at, fixed, tree[step, TEXT_START], tree[step, TEXT_LENGTH]):
                step = tree[step, OTHERWISE]
                continue
            at += tree[step, TEXT_LENGTH]
            kind = tree[step, KIND]
            if kind >= END_OF_LIKE:
                break
            end = at
            if kind <= STRING:
                end = _string_end(words, at)
                if kind == DATE and end - at == len(_LOWEST_DATE):
                    time = _date(data, at)
            elif data[at] != _ZERO:  # JSON allows no leading zero
                while end - at < _MAX_DIGITS and _ZERO <= data[end] <= _NINE:
                    end += 1
                if kind == TIME:
                    time = _number(data, at, end)
            spans[kind, _START] = at
            spans[kind, _END] = end
            step = tree[step, NEXT] if end > at else ROOT
            at = end

        # The subject must be at://AUTHOR/app.bsky.feed.post/...
        post = spans[SUBJECT, _START]
        post_end = spans[SUBJECT, _END]
        author = post + len(_SCHEME)
        author_end = _find(words, _SLASH, author, post_end)
        is_post = author < author_end < post_end and _has_bytes(data, author_end, _POST_SEGMENT)
        if kind >= END_OF_LIKE and time != _NO_TIME and is_post and _has_bytes(data, post, _SCHEME):
            user = spans[USER, _START]
            user_end = spans[USER, _END]
            size = _write(text, text_size, _SCHEME)
            size = _copy(text, size, words, user, user_end)
            size = _write(text, size, _REPOST_SEGMENT if kind == END_OF_REPOST else _LIKE_SEGMENT)
            size = _copy_cell(text, size, words, spans[KEY, _START], spans[KEY, _END], _TAB)
            size = _copy_cell(text, size, words, author, author_end, _TAB)
            size = _copy_cell(text, size, words, user, user_end, _TAB)
            size = _copy_cell(text, size, words, post, post_end, _TAB)
            text_size = _copy_cell(text, size, words, spans[VIA, _START], spans[VIA, _END], _NEWLINE)
            times[row_count] = time
            is_repost[row_count] = kind == END_OF_REPOST
            row_count += 1
            line_start = at
        else:
            last_byte = len(data) - _PADDING - 1
            line_end = _find(words, _NEWLINE, line_start, last_byte) + 1
            others_size = _copy(others, others_size, words, line_start, line_end)
            places[line - row_count] = line
            line_start = line_end
    return row_count, text_size, others_size


@inline
def _below(word: int, limit: int) -> int:
    """Set the high bit of the word's first byte that is below the limit, and perhaps of later bytes."""
    return (word - _EACH_BYTE * limit) & ~word & _HIGH_BITS


@inline
def _equal(word: int, byte: int) -> int:
    """Do the same for the first byte that has this value."""
    return _below(word ^ (_EACH_BYTE * byte), 1)


@inline
def _first_marked(marks: int) -> int:
    """Return the index of the first byte that is not 0, or 8."""
    trailing_zeros = ~marks & (marks - 1)
    return count_bits(np.uint64(trailing_zeros)) >> 3


@inline
def _string_end(words: Words, at: int) -> int:
    """Find the first quote, backslash, control character or byte beyond ASCII."""
    marks = 0
    while not marks:
        word = words[np.uint64(at)]
        marks = _equal(word, _QUOTE) | _equal(word, _BACKSLASH) | _below(word, _SPACE) | (word & _HIGH_BITS)
        at += _WORD_BYTES
    return at - _WORD_BYTES + _first_marked(marks)


@inline
def _find(words: Words, byte: int, at: int, end: int) -> int:
    """Find a byte, or return `end` if it does not come before that."""
    marks = 0
    while not marks and at < end:
        marks = _equal(words[np.uint64(at)], byte)
        at += _WORD_BYTES
    return min(at - _WORD_BYTES + _first_marked(marks), end)


@inline
def _has_text(words: Words, at: int, fixed: Words, start: int, length: int) -> bool:
    while length >= _WORD_BYTES and words[np.uint64(at)] == fixed[np.uint64(start)]:
        at += _WORD_BYTES
        start += _WORD_BYTES
        length -= _WORD_BYTES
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
    """Read a date in the server's own spelling as microseconds, or return `_NO_TIME`."""
    fits = True
    for offset in range(len(_LOWEST_DATE)):
        fits &= _LOWEST_DATE[offset] <= data[start + offset] <= _HIGHEST_DATE[offset]
    year = _number(data, start, start + 4)
    month = _number(data, start + 5, start + 7)
    day = _number(data, start + 8, start + 10)
    hour = _number(data, start + 11, start + 13)
    minute = _number(data, start + 14, start + 16)
    second = _number(data, start + 17, start + 19)
    fraction = _number(data, start + 20, start + 26)
    if not (
        fits and 1970 <= year < 2200 and 1 <= month <= 12 and day > 0 and hour < 24 and minute < 60 and second < 60
    ):
        return _NO_TIME
    months = (year - 1970) * 12 + month - 1
    days = _MONTH_STARTS[months] + day - 1
    if days >= _MONTH_STARTS[months + 1]:
        return _NO_TIME
    return (((days * 24 + hour) * 60 + minute) * 60 + second) * SECOND + fraction


@inline
def _copy(out: Words, size: int, words: Words, start: int, end: int) -> int:
    """Append some bytes to `out`, and return its new size. What the last word spills is overwritten or cut off."""
    for offset in range(0, end - start, _WORD_BYTES):
        out[np.uint64(size + offset)] = words[np.uint64(start + offset)]
    return size + end - start


@inline
def _copy_cell(out: Words, size: int, words: Words, start: int, end: int, separator: int) -> int:
    size = _copy(out, size, words, start, end)
    out[np.uint64(size)] = separator
    return size + 1


@inline
def _write(out: Words, size: int, text: Bytes) -> int:
    for offset in range(len(text)):
        out[np.uint64(size + offset)] = text[offset]
    return size + len(text)
