"""What a format consists of, and what formats share."""

import html
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, NamedTuple, Protocol

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.posts.rows import DetailRows, Rows
from sparseshield.times import SECOND, from_datetime

JSON_ERRORS = (ValueError, msgspec.DecodeError, RecursionError)  # all that decoding a damaged line can raise
TRIED_ITEMS = 5  # a list inside an object holds events if one of its first items is one
LATEST_SECOND = 253_402_300_799  # the end of the year 9999
Microseconds = Annotated[int, msgspec.Meta(ge=0, le=LATEST_SECOND * SECOND)]
Id = Annotated[str, msgspec.Meta(min_length=1)]
Count = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)] | None  # a hidden or broken count is negative
ProfileReader = Callable[[bytes, DetailRows], None]
_BREAK = re.compile(r"<(?:br\b[^>]*+>?|/(?:p|li|blockquote|pre|div|h\d|td|th|summary|header)>)")
_TAG = re.compile(r"<[^ ][^>]*+>?")  # leaves no space, because Mastodon splits links into spans


class Struct(msgspec.Struct, gc=False):
    """The base of all decoded records. JSON holds no cycles, so the garbage collector need not track them."""


class DamagedEventError(ValueError):
    """Sound JSON that is not a sound event. The message never quotes the event."""


class Shape:
    """One kind of line: its type, and a function that adds a run of such events to the rows.

    The function takes one event at a time. If it raises `DamagedEventError`, it is called again with the rest.
    `profiles` reads the same line again, on request only, so that other readers never pay for its fields.
    A line that `has_items` may leave their faults in `Rows.faults`, so it is converted by itself.
    """

    def __init__(
        self,
        event_type: Any,
        convert: Callable[[Iterable[Any], Rows], None],
        profiles: ProfileReader | None = None,
        *,
        has_items: bool = False,
    ) -> None:
        self.decode = msgspec.json.Decoder(event_type, strict=False).decode  # exports turn numbers into text or floats
        self.convert = convert
        self.profiles = profiles
        self.has_items = has_items


def profile_reader(view: Any, add: Callable[[Any, DetailRows], None]) -> ProfileReader:
    """Return a function that adds the profiles in a line. `view` has just the fields that lead to them."""
    decode = msgspec.json.Decoder(view, strict=False).decode
    return lambda line, details: add(decode(line), details)


class OtherLines(NamedTuple):
    """The lines of a block that a fast path leaves to the decoder."""

    lines: bytes
    places: Sequence[int] | NDArray[np.int64]  # of each in the block


class FastPath(Protocol):
    """A quicker way to a format's commonest interactions, for large blocks of lines."""

    def __len__(self) -> int: ...
    def extract(self, lines: bytes, line_count: int) -> OtherLines: ...
    def take(self) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Format:
    """A platform's format, with each shape that its lines can have."""

    name: str
    shapes: tuple[Shape, ...]
    telltales: tuple[str, ...]  # a file has one of these keys near its start; a plain table of posts has none
    make_fast_path: Callable[[], FastPath] | None = None


def microseconds(date: str | None) -> int | None:
    """Read an ISO date, in UTC unless it says otherwise.

    >>> microseconds("1970-01-01T01:00:01.5+01:00")
    1500000
    """
    if not date:
        return None
    try:
        moment = datetime.fromisoformat(date)
    except ValueError:
        raise DamagedEventError("unreadable date") from None
    return from_datetime(moment)


def html_to_text(content: str) -> str:
    r"""Return the text that some HTML shows, with a line for each block.

    >>> html_to_text('<p>one</p><p><a href="x">#<span>two</span></a> &lt;3</p>')
    'one\n#two <3'
    """
    return html.unescape(_TAG.sub("", _BREAK.sub("\n", content))).strip()


def unescape(text: str) -> str:
    """Undo the three escapes that Twitter and Reddit apply to text."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") if "&" in text else text
