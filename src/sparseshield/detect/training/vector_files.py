"""Reading the vectors of some words from a file that may hold gigabytes."""

import io
import logging
import mmap
import os
import struct
from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.inputs import Input, find_input
from sparseshield.progress import task

Vectors = NDArray[np.float32]

_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_LONGEST_LINE = 1 << 20
_REMEDY = "download it again, or give a GloVe .txt or a fastText .vec or .bin file"


def read_vectors(location: str | os.PathLike[str], words: list[str]) -> Vectors:
    """A row for each word, of zeros where the file lacks it. A word in lower case wins over one in another case."""
    source = find_input(location)
    if source.head().startswith(_FASTTEXT_MAGIC):
        return _read_binary(source, words)
    found: dict[str, Vectors] = {}
    wanted = set(words)
    with task("Reading vectors", source.size) as advance, source.open(advance) as stream:
        for line, word, numbers in _text_rows(stream, source.name):
            if word in wanted or (word.lower() in wanted and word.lower() not in found):
                found[word.lower()] = _numbers(numbers, source.name, line)
    if not found:
        raise InputError("has a vector for no word of these posts; is it for another language?", file=source.name)
    absent = np.zeros_like(next(iter(found.values())))
    if len(found) < len(words) / 2:
        logging.getLogger(__name__).warning("%s: has vectors for only %d of %d words", source, len(found), len(words))
    return np.array([found.get(word, absent) for word in words])


def _text_rows(stream: io.BufferedReader, file: str) -> Iterator[tuple[int, str, bytes]]:
    lines = (
        (number, text.replace(b"\t", b" ").rstrip())
        for number, text in enumerate(iter(lambda: stream.readline(_LONGEST_LINE), b""), 1)
        if text.strip()
    )
    number, first = next(lines, (1, b""))
    fields = first.removeprefix(b"\xef\xbb\xbf").split(b" ")
    has_header = len(fields) == 2 and all(field.isdigit() for field in fields)
    size = int(fields[1]) if has_header else len(fields) - 1
    if size < 2:
        raise InputError(f"this is not a word followed by its numbers; {_REMEDY}", file=file, line=number)
    count = 0
    for line, text in lines if has_header else chain([(number, b" ".join(fields))], lines):
        *word, numbers = text.split(b" ", max(0, text.count(b" ") - size + 1))  # a few GloVe words hold spaces
        if not word:
            raise InputError(f"expected a word and {size} numbers; {_REMEDY}", file=file, line=line)
        if not count:
            _numbers(numbers, file, line)
        count += 1
        yield line, b" ".join(word).decode(errors="replace"), numbers
    if has_header and count < int(fields[0]):
        logging.getLogger(__name__).warning("%s: holds %d vectors, but its header says %d", file, count, int(fields[0]))


def _numbers(text: bytes, file: str, line: int) -> Vectors:
    try:
        vector = np.array(text.split(b" "), dtype=np.float32)
    except ValueError:
        vector = np.array([np.nan], np.float32)
    if not np.isfinite(vector).all():
        raise InputError(f"a vector holds something that is not a number; {_REMEDY}", file=file, line=line)
    return vector


def _read_binary(source: Input, words: list[str]) -> Vectors:
    """A fastText model, mapped and not loaded. A word's vector is the mean of its own and its character n-grams'."""
    if source.path is None or source.member or not source.size:
        raise InputError("unpack this fastText model into a file of its own first", file=source.name)
    with source.path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if content[:4] != _FASTTEXT_MAGIC:
        raise InputError("unpack this fastText model first", file=source.name)
    try:
        size, *_, buckets, shortest, longest = struct.unpack_from("<11i", content, 8)
        entry_count, word_count, _, _, pruned_count = struct.unpack_from("<3i2q", content, 64)
        at, own_rows, wanted = 92, {}, {word.encode() for word in words}
        for row in range(entry_count):
            end = content.find(b"\0", at)
            if end < 0:
                raise ValueError("the word list is cut off")
            if row < word_count and content[at:end] in wanted:
                own_rows[content[at:end].decode()] = [row]
            at = end + 10  # the count and type of the entry
        at += 8 * max(pruned_count, 0)
        is_quantised, row_count, width = struct.unpack_from("<?2q", content, at)
        if is_quantised or (row_count, width) != (word_count + buckets, size):
            raise ValueError("it is quantised, or its sizes disagree")
        matrix = np.frombuffer(content, "<f4", row_count * width, at + 17).reshape(row_count, width)
    except (struct.error, ValueError, OverflowError) as error:
        raise InputError(f"cannot read this fastText model ({error}); {_REMEDY}", file=source.name) from error
    table = np.zeros((len(words), size), np.float32)
    for index, word in enumerate(words):
        pieces = _character_grams(word, shortest, longest) if buckets else []
        if rows := own_rows.get(word, []) + [word_count + _fnv(piece) % buckets for piece in pieces]:
            table[index] = matrix[rows].mean(axis=0)
    if not table.any() or not np.isfinite(table).all():
        raise InputError(f"has no usable vectors for these posts; {_REMEDY}", file=source.name)
    return table


def _character_grams(word: str, shortest: int, longest: int) -> list[str]:
    marked = f"<{word}>"
    lengths = range(max(shortest, 1), min(longest, len(marked)) + 1)
    pieces = (marked[first : first + length] for length in lengths for first in range(len(marked) - length + 1))
    return [piece for piece in pieces if piece not in ("<", ">")]


def _fnv(piece: str) -> int:
    """FNV-1a as fastText has it, which extends the sign of each byte."""
    value = 2166136261
    for byte in memoryview(piece.encode()).cast("b"):
        value = (value ^ byte) * 16777619 & 0xFFFFFFFF
    return value
