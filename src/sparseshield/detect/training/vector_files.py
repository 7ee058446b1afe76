"""Reading the vectors of some words from a file that may hold gigabytes."""

import io
import logging
import mmap
import os
import struct
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.inputs import Input, find_input
from sparseshield.progress import task

Vectors = NDArray[np.float32]

_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
# The layout of a fastText model, in bytes.
_ARGUMENTS_AT = 8
_DICTIONARY_AT = 64
_ENTRIES_AT = 92
_ENTRY_TAIL = 10  # after a word: a zero, its count and its type
_PRUNED_ENTRY = 8
_MATRIX_HEADER = struct.Struct("<?2q")
_FNV_OFFSET = 2166136261
_FNV_PRIME = 16777619

_LONGEST_LINE = 1 << 20
_REMEDY = "download it again, or give a GloVe .txt or a fastText .vec or .bin file"


class _FastTextModel(NamedTuple):
    matrix: Vectors  # a row for each word, and then one for each bucket of character n-grams
    word_rows: dict[str, int]  # of the wanted words only
    word_count: int
    bucket_count: int
    shortest_gram: int
    longest_gram: int


def read_vectors(location: str | os.PathLike[str], words: list[str]) -> Vectors:
    """Return a row for each word, of zeros where the file lacks it. A word in lower case wins over other cases."""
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
    """Yield the line number, the word and the unparsed numbers of each row of a GloVe or `.vec` file."""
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
    rows = lines if has_header else chain([(number, b" ".join(fields))], lines)
    count = 0
    for line, text in rows:
        word_parts = max(0, text.count(b" ") - size + 1)  # a few GloVe words hold spaces
        *word, numbers = text.split(b" ", word_parts)
        if not word:
            raise InputError(f"expected a word and {size} numbers; {_REMEDY}", file=file, line=line)
        if not count:
            _numbers(numbers, file, line)  # refuses another kind of file at once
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
    """Map a fastText model into memory. A word's vector is the mean of its own and those of its character n-grams."""
    if source.path is None or source.member or not source.size:
        raise InputError("unpack this fastText model into a file of its own first", file=source.name)
    with source.path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if content[: len(_FASTTEXT_MAGIC)] != _FASTTEXT_MAGIC:
        raise InputError("unpack this fastText model first", file=source.name)
    try:
        model = _parse_model(content, words)
    except (struct.error, ValueError, OverflowError) as error:
        raise InputError(f"cannot read this fastText model ({error}); {_REMEDY}", file=source.name) from error
    table = np.zeros((len(words), model.matrix.shape[1]), np.float32)
    for index, word in enumerate(words):
        rows = [model.word_rows[word]] if word in model.word_rows else []
        if model.bucket_count:
            grams = _character_grams(word, model.shortest_gram, model.longest_gram)
            rows += [model.word_count + _fnv(gram) % model.bucket_count for gram in grams]
        if rows:
            table[index] = model.matrix[rows].mean(axis=0)
    if not table.any() or not np.isfinite(table).all():
        raise InputError(f"has no usable vectors for these posts; {_REMEDY}", file=source.name)
    return table


def _parse_model(content: mmap.mmap, words: list[str]) -> _FastTextModel:
    size, *_, bucket_count, shortest_gram, longest_gram = struct.unpack_from("<11i", content, _ARGUMENTS_AT)
    entry_count, word_count, _, _, pruned_count = struct.unpack_from("<3i2q", content, _DICTIONARY_AT)
    wanted = {word.encode() for word in words}
    word_rows = {}
    at = _ENTRIES_AT
    for row in range(entry_count):
        end = content.find(b"\0", at)
        if end < 0:
            raise ValueError("the word list is cut off")
        if row < word_count and content[at:end] in wanted:
            word_rows[content[at:end].decode()] = row
        at = end + _ENTRY_TAIL
    at += _PRUNED_ENTRY * max(pruned_count, 0)
    is_quantised, row_count, width = _MATRIX_HEADER.unpack_from(content, at)
    if is_quantised or row_count != word_count + bucket_count or width != size:
        raise ValueError("it is quantised, or its sizes disagree")
    matrix = np.frombuffer(content, "<f4", row_count * width, at + _MATRIX_HEADER.size).reshape(row_count, width)
    return _FastTextModel(matrix, word_rows, word_count, bucket_count, shortest_gram, longest_gram)


def _character_grams(word: str, shortest: int, longest: int) -> list[str]:
    marked = f"<{word}>"
    lengths = range(max(shortest, 1), min(longest, len(marked)) + 1)
    pieces = (marked[first : first + length] for length in lengths for first in range(len(marked) - length + 1))
    return [piece for piece in pieces if piece not in ("<", ">")]


def _fnv(piece: str) -> int:
    """FNV-1a as fastText has it, which extends the sign of each byte."""
    value = _FNV_OFFSET
    for byte in memoryview(piece.encode()).cast("b"):
        value = ((value ^ byte) * _FNV_PRIME) & 0xFFFFFFFF
    return value
