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
from sparseshield.detect.text.neutralising import ENTITY, neutralised, neutralised_column, unescaped
from sparseshield.jit import inline, kernel

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]

SPACE = ord(" ")
APOSTROPHE = ord("'")
LOWER_A = ord("a")
_LOWER_Z = ord("z")
_UPPER_A = ord("A")
_UPPER_Z = ord("Z")
_ZERO = ord("0")
_NINE = ord("9")
_FOREIGN = ord(FOREIGN)
_HASH = ord("#")
_STAR = ord("*")
_EXCLAMATION_MARK = ord("!")
_FIRST_NON_ASCII = 0x80
_FIRST_INVISIBLE_TAG = 0xE0000  # from here on, code points are tags and variation selectors
_MAX_READING_BYTES = 16  # no reading is longer than this for each byte of its character
_PADDING = 4  # spaces after a folded text, so that looking ahead needs no check of bounds

_LINKS_AND_NAMES = r"https?://[!-~]+|\bwww\.[!-~]+|\B@\w+(?:[.@-]\w+)*:?|^RT "
_links_and_names = re.compile(_LINKS_AND_NAMES, re.ASCII)

# What a byte of folded text can be within a word. These are bits, so that one number holds all that a word contains.
_LETTER = 1
_LOOK_ALIKE = 2  # a Cyrillic or Greek letter that looks Latin
_OTHER_SCRIPT = 4
_LEET = 8  # a digit or sign that may stand for a letter
_NUMBER = 16  # a digit that does not
_JOINER = 32  # belongs to a word only between other characters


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


def clean(texts: pl.Series, *, any_script: bool = False, neutralise: bool = False) -> CleanText:
    """Drop links and handles; read emoji by name; undo accents, look-alikes, leetspeak, spacing and repeats.

    With `any_script`, letters of other scripts are kept. With `neutralise`, each text is `neutralised` first.
    """
    if len(texts) > FEW_POSTS:
        raw, lengths = _column_bytes(texts, neutralise)
    else:
        raw, lengths = _list_bytes(texts.to_list(), neutralise)
    return CleanText(*_clean(np.frombuffer(raw, np.uint8), lengths, *readings(any_script)))


def _column_bytes(texts: pl.Series, neutralise: bool) -> tuple[bytes, Offsets]:
    texts = texts.fill_null("")
    if neutralise:
        texts = neutralised_column(texts)
    else:
        escaped = texts.str.contains(ENTITY).arg_true()
        if len(escaped):
            texts = texts.clone().scatter(escaped, [unescaped(text) for text in texts.gather(escaped)])
    texts = texts.str.replace_all(f"(?-u){_LINKS_AND_NAMES}", " ")
    return texts.str.join("").cast(pl.Binary).item(), texts.str.len_bytes().to_numpy().astype(np.int64)


def _list_bytes(texts: list[str | None], neutralise: bool) -> tuple[bytes, Offsets]:
    prepare = neutralised if neutralise else unescaped
    parts = [_links_and_names.sub(" ", prepare(text or "")).encode() for text in texts]
    return b"".join(parts), np.array([len(part) for part in parts], np.int64)


@kernel
def _clean(
    raw: Bytes, lengths: Offsets, reading: Bytes, reading_starts: NDArray[np.int32]
) -> tuple[Bytes, Offsets, NDArray[np.int32]]:
    """Fold each post to ASCII, close up its spaced letters, and append its words to the result."""
    count = len(lengths)
    starts = np.zeros(count + 1, np.int64)
    foreign_letters = np.zeros(count, np.int32)
    data = np.empty(2 * len(raw) + 16, np.uint8)
    folded = np.empty(0, np.uint8)
    raw_start = 0
    for post in range(count):
        text = raw[raw_start : raw_start + lengths[post]]
        raw_start += lengths[post]
        if len(folded) < _MAX_READING_BYTES * len(text) + 2 * _PADDING:
            folded = np.empty(2 * _MAX_READING_BYTES * len(text) + 2 * _PADDING, np.uint8)
        length = _fold(text, reading, reading_starts, folded)
        length = _join_spaced(folded, length)
        if len(data) < starts[post] + 2 * length + 2:  # each byte may gain a space
            data = np.concatenate((data, np.empty(len(data) + 2 * length, np.uint8)))
        starts[post + 1], foreign_letters[post] = _write_words(folded, length, data, starts[post])
    return data[: starts[count]], starts, foreign_letters


@inline
def _fold(text: Bytes, reading: Bytes, reading_starts: NDArray[np.int32], out: Bytes) -> int:
    """Write the reading of each character, with a space before and after the whole. Return the length."""
    out[0] = SPACE
    length = 1
    at = 0
    previous = 0
    in_hashtag = False
    while at < len(text):
        code: Any = np.int64(text[at])
        at += 1
        if code < _FIRST_NON_ASCII:
            if in_hashtag and _UPPER_A <= code <= _UPPER_Z and LOWER_A <= previous <= _LOWER_Z:
                out[length] = SPACE
                length += 1
            in_hashtag = (code == _HASH) | (in_hashtag & (code > SPACE))  # no branch, since this runs for each byte
            out[length] = reading[code]
            length += 1
        else:
            code, at = _decode_utf8(text, code, at)
            if code >= TABLE_SIZE:
                if code < _FIRST_INVISIBLE_TAG:
                    out[length] = _FOREIGN
                    length += 1
                continue
            first = reading_starts[code]
            last = reading_starts[code + 1]
            is_repeated_emoji = code == previous and last - first > 2
            if first == last or is_repeated_emoji or _is_authors_skin_tone(code, previous):
                continue
            for index in range(first, last):
                out[length] = reading[index]
                length += 1
        previous = code
    out[length : length + _PADDING] = SPACE
    return length + 1


@inline
def _decode_utf8(text: Bytes, lead: int, at: int) -> tuple[int, int]:
    """Return the code point whose first byte is `lead` and whose others start at `at`, and where the next starts."""
    following = 1
    if lead >= 0xF0:
        following = 3
    elif lead >= 0xE0:
        following = 2
    code = lead & (0x3F >> following)
    for index in range(at, at + following):
        code = (code << 6) | (text[index] & 0x3F)
    return code, at + following


@inline
def _is_authors_skin_tone(code: int, previous: int) -> bool:
    """A skin tone says something about a pictured person, but on a hand it only describes the author."""
    is_skin_tone = 0x1F3FB <= code <= 0x1F3FF
    follows_person = 0x1F466 <= previous <= 0x1F478 or 0x1F9D1 <= previous <= 0x1F9D5
    return is_skin_tone and not follows_person


@inline
def _join_spaced(text: Bytes, length: int) -> int:
    """Close up three or more single letters that have the same mark between them, in place."""
    at = kept = 1
    while at < length:
        # `&` where `and` would do, since three branches for each byte are slow.
        if (_KINDS[text[at - 1]] == 0) & (_SPACERS[text[at + 1]] != 0) & _starts_word(text[at]):
            end = at
            seen = _KINDS[text[at]]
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
def _starts_word(character: int) -> bool:
    return (_KINDS[character] & ~_JOINER) != 0


@inline
def _stands_alone(text: Bytes, at: int) -> bool:
    return _starts_word(text[at]) and (_KINDS[text[at + 1]] == 0 or text[at + 1] == _EXCLAMATION_MARK)


@inline
def _write_words(text: Bytes, length: int, out: Bytes, written: int) -> tuple[int, int]:
    """Append words and punctuation. Return the new end, and the number of letters left out as foreign."""
    at = 1
    foreign = 0
    last_mark = 0
    while at < length:
        if not _starts_word(text[at]):
            if _PUNCTUATION[text[at]] and text[at] != last_mark:
                last_mark = out[written] = text[at]
                out[written + 1] = SPACE
                written += 2
            at += 1
            continue
        start = at
        seen = 0
        letters = 0
        while _KINDS[text[at]]:
            seen |= _KINDS[text[at]]
            letters += (_KINDS[text[at]] & (_LETTER | _LOOK_ALIKE)) != 0  # added, to spare the hot loop a branch
            at += 1
        while _KINDS[text[at - 1]] == _JOINER and text[at - 1] != _STAR:
            at -= 1
        if seen & _OTHER_SCRIPT and not seen & _LETTER:
            foreign += at - start
            continue
        # "1st" and "10am" are numbers; "h4te" and "5cum" are not.
        fewest_letters = 3 if _ZERO <= text[start] <= _NINE else 1
        is_leet = not seen & _NUMBER and letters >= fewest_letters
        before = twice_before = 0
        for index in range(start, at):
            character: Any = np.int64(text[index])
            kind = _KINDS[character]
            if kind == _OTHER_SCRIPT:
                continue
            if kind == _LOOK_ALIKE:
                character += LOWER_A - _UPPER_A
            elif kind != _LETTER and is_leet and _UNLEET[character]:
                character = np.int64(_UNLEET[character])
            out[written] = character
            # The third of a run of equal letters is overwritten by the next. Adding the test spares a branch.
            written += (character != before) | (character != twice_before)
            twice_before = before
            before = character
        out[written] = SPACE
        written += 1
        last_mark = 0
    return written, foreign
