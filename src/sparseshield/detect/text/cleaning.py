"""Undo disguises, so that training and scoring see the same plain words.

>>> clean(pl.Series(["@ann Sooooo n1ce, r e a l l y 🐀 https://example.org #GoodDay"])).strings()
['soo nice , really rat good day']
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.detect.detector import FEW_POSTS
from sparseshield.detect.text.characters import FOREIGN, TABLE_SIZE, readings
from sparseshield.detect.text.levelling import ENTITY, levelled, levelled_column, unescaped
from sparseshield.jit import inline, kernel

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]

SPACE, APOSTROPHE = ord(" "), ord("'")
_FOREIGN, _HASH, _STAR, _BANG, _LOWER_A, _LOWER_Z, _UPPER_A, _UPPER_Z, _ZERO, _NINE = map(ord, f"{FOREIGN}#*!azAZ09")
_LINKS_AND_NAMES = r"https?://[!-~]+|\bwww\.[!-~]+|\B@\w+(?:[.@-]\w+)*:?|^RT "
_links_and_names = re.compile(_LINKS_AND_NAMES, re.ASCII)

_LETTER, _LOOK_ALIKE, _OTHER_SCRIPT, _LEET, _NUMBER, _JOINER = 1, 2, 4, 8, 16, 32


def _table(values: dict[str, int]) -> Bytes:
    table = np.zeros(256, np.uint8)
    for characters, value in values.items():
        table[list(characters.encode())] = value
    return table


_ALPHABET = "abcdefghijklmnopqrstuvwxyz"
_KINDS = _table(
    {_ALPHABET: _LETTER, _ALPHABET.upper(): _LOOK_ALIKE, FOREIGN: _OTHER_SCRIPT}
    | {"013457@$": _LEET, "2689": _NUMBER, "'*!": _JOINER}
)
_UNLEET = _table({"0": ord("o"), "1!": ord("i"), "3": ord("e"), "4@": ord("a"), "5$": ord("s"), "7": ord("t")})
_PUNCTUATION = _table({".,?!\"':()=&%-": 1})
_SPACERS = _table({" .-_/,+~|": 1})


@dataclass(frozen=True)
class CleanText:
    """Lower-case ASCII words and punctuation, each followed by one space. Post i is `data[starts[i]:starts[i + 1]]`."""

    data: Bytes
    starts: Offsets
    foreign_letters: NDArray[np.int32]  # for each post, how many letters of other scripts were left out

    def strings(self) -> list[str]:
        whole = self.data.tobytes().decode()
        return [whole[start:stop].rstrip() for start, stop in pairwise(self.starts.tolist())]


def clean(texts: pl.Series, *, any_script: bool = False, level: bool = False) -> CleanText:
    """Drop links and handles; read emoji by name; undo accents, look-alikes, leetspeak, spacing and repeats.

    With `level`, each text is `levelled` first.
    """
    raw, lengths = _column_bytes(texts, level) if len(texts) > FEW_POSTS else _list_bytes(texts.to_list(), level)
    return CleanText(*_clean(np.frombuffer(raw, np.uint8), lengths, *readings(any_script)))


def _column_bytes(texts: pl.Series, level: bool) -> tuple[bytes, Offsets]:
    texts = texts.fill_null("")
    if level:
        texts = levelled_column(texts)
    elif len(escaped := texts.str.contains(ENTITY).arg_true()):
        texts = texts.clone().scatter(escaped, [unescaped(text) for text in texts.gather(escaped)])
    texts = texts.str.replace_all(f"(?-u){_LINKS_AND_NAMES}", " ")
    return texts.str.join("").cast(pl.Binary).item(), texts.str.len_bytes().to_numpy().astype(np.int64)


def _list_bytes(texts: list[str | None], level: bool) -> tuple[bytes, Offsets]:
    prepare = levelled if level else unescaped
    parts = [_links_and_names.sub(" ", prepare(text or "")).encode() for text in texts]
    return b"".join(parts), np.array([len(part) for part in parts], np.int64)


@kernel
def _clean(
    raw: Bytes, lengths: Offsets, reading: Bytes, reading_starts: NDArray[np.int32]
) -> tuple[Bytes, Offsets, NDArray[np.int32]]:
    count = len(lengths)
    raw_start = 0
    starts, foreign = np.zeros(count + 1, np.int64), np.zeros(count, np.int32)
    folded, data = np.empty(0, np.uint8), np.empty(2 * len(raw) + 16, np.uint8)
    for post in range(count):
        text = raw[raw_start : raw_start + lengths[post]]
        raw_start += lengths[post]
        if len(folded) < 16 * len(text) + 8:  # no reading is longer than 16 bytes for each byte of its character
            folded = np.empty(32 * len(text) + 8, np.uint8)
        length = _join_spaced(folded, _fold(text, reading, reading_starts, folded))
        if len(data) < starts[post] + 2 * length + 2:
            data = np.concatenate((data, np.empty(len(data) + 2 * length, np.uint8)))
        starts[post + 1], foreign[post] = _write_words(folded, length, data, starts[post])
    return data[: starts[count]], starts, foreign


@inline
def _fold(text: Bytes, reading: Bytes, reading_starts: NDArray[np.int32], out: Bytes) -> int:
    """Write the reading of each character, with a space before and after the whole. Return the length."""
    out[0] = SPACE
    length, at, previous, in_hashtag = 1, 0, 0, False
    while at < len(text):
        code: Any = np.int64(text[at])
        at += 1
        if code < 128:
            if in_hashtag and _UPPER_A <= code <= _UPPER_Z and _LOWER_A <= previous <= _LOWER_Z:
                out[length] = SPACE
                length += 1
            in_hashtag = (code == _HASH) | (in_hashtag & (code > SPACE))
            out[length] = reading[code]
            length += 1
        else:
            following = 1 if code < 0xE0 else 2 if code < 0xF0 else 3
            code &= 0x3F >> following
            for _ in range(following):
                code = code << 6 | text[at] & 0x3F
                at += 1
            if code >= TABLE_SIZE:
                out[length] = _FOREIGN
                length += code < 0xE0000  # tags and variation selectors are invisible
                continue
            first, last = reading_starts[code], reading_starts[code + 1]
            # A skin tone says something about a pictured person, but on a hand it only describes the author.
            on_person = 0x1F466 <= previous <= 0x1F478 or 0x1F9D1 <= previous <= 0x1F9D5
            if (
                first == last
                or (code == previous and last - first > 2)
                or (0x1F3FB <= code <= 0x1F3FF and not on_person)
            ):
                continue
            for index in range(first, last):
                out[length] = reading[index]
                length += 1
        previous = code
    out[length : length + 4] = SPACE
    return length + 1


@inline
def _join_spaced(text: Bytes, length: int) -> int:
    """Close up three or more single letters that have the same mark between them, in place."""
    at = kept = 1
    while at < length:
        if (_KINDS[text[at - 1]] == 0) & (_SPACERS[text[at + 1]] != 0) & (_KINDS[text[at]] & ~_JOINER != 0):
            end, seen = at, _KINDS[text[at]]
            while text[end + 1] == text[at + 1] and _stands_alone(text, end + 2):
                end += 2
                seen |= _KINDS[text[end]]
            if end - at >= 4 and seen & (_LETTER | _LOOK_ALIKE):
                for index in range(at, end, 2):
                    text[kept] = text[index]
                    kept += 1
                at = end
        text[kept] = text[at]
        kept += 1
        at += 1
    return kept


@inline
def _stands_alone(text: Bytes, at: int) -> bool:
    return _KINDS[text[at]] & ~_JOINER != 0 and (_KINDS[text[at + 1]] == 0 or text[at + 1] == _BANG)


@inline
def _write_words(text: Bytes, length: int, out: Bytes, written: int) -> tuple[int, int]:
    """Append words and punctuation. Return the new end, and the number of letters left out as foreign."""
    at, foreign, last_mark = 1, 0, 0
    while at < length:
        if _KINDS[text[at]] & ~_JOINER == 0:
            if _PUNCTUATION[text[at]] and text[at] != last_mark:
                last_mark = out[written] = text[at]
                out[written + 1] = SPACE
                written += 2
            at += 1
            continue
        start, seen, letters = at, 0, 0
        while _KINDS[text[at]]:
            seen |= _KINDS[text[at]]
            letters += _KINDS[text[at]] & (_LETTER | _LOOK_ALIKE) != 0
            at += 1
        while _KINDS[text[at - 1]] == _JOINER and text[at - 1] != _STAR:
            at -= 1
        if seen & _OTHER_SCRIPT and not seen & _LETTER:
            foreign += at - start
            continue
        # "1st" and "10am" are numbers; "h4te" and "5cum" are not.
        is_leet = not seen & _NUMBER and letters >= (3 if _ZERO <= text[start] <= _NINE else 1)
        before = twice_before = 0
        for index in range(start, at):
            character: Any = np.int64(text[index])
            kind = _KINDS[character]
            if kind == _OTHER_SCRIPT:
                continue
            if kind == _LOOK_ALIKE:
                character += _LOWER_A - _UPPER_A
            elif kind != _LETTER and is_leet and _UNLEET[character]:
                character = np.int64(_UNLEET[character])
            out[written] = character
            written += (character != before) | (character != twice_before)
            twice_before, before = before, character
        out[written] = SPACE
        written += 1
        last_mark = 0
    return written, foreign
