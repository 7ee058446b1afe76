"""The `.ssg` graph file: a JSON header and raw arrays, opened by memory map."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.graph.arrays import GraphArrays
from sparseshield.graph.user_ids import UserIds
from sparseshield.inputs import Input
from sparseshield.outputs import replacing

MAGIC = b"\x89sparseshield graph\n"
FORMAT_VERSION = 1
_ALIGNMENT = 64
_LONGEST_HEADER = 1 << 16
_TYPES = {"id_text": "u1", "id_offsets": "<i8", "offsets": "<i8", "heads": "<i4", "probabilities": "<f8"}


def is_graph_file(source: Input) -> bool:
    """Tell whether this is an `.ssg` file that can be mapped into memory: not a pipe, and not inside a zip file."""
    if source.path is None or source.member or not source.path.is_file():
        return False
    with source.path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def save_graph_file(graph: GraphArrays, path: str | PathLike[str]) -> None:
    parts: tuple[NDArray[Any], ...] = (
        graph.users.text,
        graph.users.offsets,
        graph.offsets,
        graph.heads,
        graph.probabilities,
    )
    arrays = dict(zip(_TYPES, parts, strict=True)) | dict(graph.counts)
    layout = [[name, array.dtype.str, len(array)] for name, array in arrays.items()]
    header = {"format_version": FORMAT_VERSION, **graph.describe(), "arrays": layout}
    with replacing(path) as file:
        written = file.write(MAGIC + json.dumps(header).encode() + b"\n")
        for array in arrays.values():
            written += file.write(bytes(_padding_after(written)))
            written += file.write(array.data)


def open_graph_file(path: str | PathLike[str]) -> GraphArrays:
    with Path(path).open("rb") as file:
        file.seek(len(MAGIC))
        header_line = file.readline(_LONGEST_HEADER)
        position = file.tell()
    try:
        header = json.loads(header_line)
        version = header["format_version"]
        if version == FORMAT_VERSION:
            return _mapped_graph(path, header, position)
    except (ValueError, KeyError, TypeError, IndexError, OverflowError) as error:
        raise InputError("the graph file is damaged or cut off; build it again", file=path) from error
    raise InputError(f"the graph file has format version {version}; upgrade sparseshield to read it", file=path)


def _mapped_graph(path: str | PathLike[str], header: dict[str, Any], position: int) -> GraphArrays:
    """Map the arrays that the header lists, which follow it from `position` on."""
    memory = np.memmap(path, mode="r")
    arrays = {}
    for name, dtype, length in header["arrays"]:
        position += _padding_after(position)
        arrays[name] = np.frombuffer(memory, _TYPES.get(name, dtype), length, position)
        position += arrays[name].nbytes
    text, id_offsets, offsets, heads, probabilities = (arrays.pop(name) for name in _TYPES)
    graph = GraphArrays(UserIds(text, id_offsets), offsets, heads, probabilities, header["probability"], counts=arrays)
    _check(graph, header["fingerprint"])
    return graph


def _padding_after(position: int) -> int:
    return -position % _ALIGNMENT


def _check(graph: GraphArrays, fingerprint: str) -> None:
    """Raise ValueError for a damaged graph. Kernels check no bounds, so nothing may point outside the arrays."""
    for offsets, end in ((graph.offsets, graph.edge_count), (graph.users.offsets, len(graph.users.text))):
        if len(offsets) != graph.node_count + 1 or offsets[0] or offsets[-1] != end or (np.diff(offsets) < 0).any():
            raise ValueError("offsets out of order")
    if (
        graph.heads.min() < 0
        or graph.heads.max() >= graph.node_count
        or np.diff(graph.offsets).max() > len(graph.users)
    ):
        raise ValueError("users out of range")
    if any(len(column) != graph.edge_count for column in (graph.probabilities, *graph.counts.values())):
        raise ValueError("columns of unequal length")
    if not 0 <= graph.probabilities.min() <= graph.probabilities.max() <= 1 or graph.fingerprint != fingerprint:
        raise ValueError("changed content")
