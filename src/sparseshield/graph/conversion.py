"""Graphs from and to other Python objects."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from sparseshield.errors import InputError, missing_extra
from sparseshield.graph.arrays import GraphArrays
from sparseshield.graph.assembly import COUNT_COLUMNS, graph_from_frame, oriented
from sparseshield.graph.probability.models import GIVEN, model_name
from sparseshield.graph.user_ids import as_ids

if TYPE_CHECKING:
    import networkx as nx

_NUMBER_COLUMNS = ("probability", "weight", *COUNT_COLUMNS)


def from_edges(edges: Any, probability: str | float | None, users: Iterable[Any]) -> GraphArrays:
    if isinstance(edges, pl.LazyFrame):
        edges = edges.collect()
    if isinstance(edges, str | PathLike):
        raise InputError("give the edges themselves, or open a file with read_graph")
    if isinstance(edges, dict):
        raise InputError("give the edges as pairs or triples, not as a dictionary, whose values would be lost")
    if hasattr(edges, "columns"):
        columns = {str(name).lower(): edges[name] for name in edges.columns}
        if not {"source", "target"} <= columns.keys():
            raise InputError("a data frame of edges needs the columns source and target")
    else:
        rows = list(edges)
        if not rows:
            raise InputError("the graph has no edges")
        if {len(row) for row in rows} not in ({2}, {3}) or isinstance(rows[0], str):
            raise InputError("edges must be all (source, target) pairs or all (source, target, probability) triples")
        columns = dict(zip(("source", "target", "probability"), zip(*rows, strict=True), strict=False))
    numbers = {name: _numbers(columns[name], name) for name in _NUMBER_COLUMNS if name in columns}
    frame = pl.DataFrame({"source": _ids(columns["source"]), "target": _ids(columns["target"]), **numbers})
    return _checked_graph(frame, probability, _ids(users))


def from_networkx(graph: "nx.Graph", probability: str | float | None) -> GraphArrays:
    names = {node: str(node) for node in graph}
    edges = list(graph.edges(data=True))
    present = {name for _, _, data in edges for name in data}
    columns = {end: _ids([names[edge[side]] for edge in edges]) for side, end in enumerate(("source", "target"))}
    for name in (name for name in _NUMBER_COLUMNS if name in present):
        missing = {"probability": None, "weight": 1, "count": 1}.get(name, 0)  # as in NetworkX, a missing weight is 1
        columns[name] = _numbers([data.get(name, missing) for _, _, data in edges], name)
    frame = oriented(pl.DataFrame(columns), reverse=False, undirected=not graph.is_directed())
    return _checked_graph(frame, probability, _distinct_ids(names.values()))


def from_scipy(matrix: Any, users: Sequence[Any] | None, probability: str | float | None) -> GraphArrays:
    from scipy.sparse import coo_array

    entries = coo_array(matrix, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    ids = _distinct_ids(np.arange(entries.shape[0]) if users is None else users)
    if entries.shape != (len(ids), len(ids)):
        raise InputError(f"the matrix must be square, with a row for each of {len(ids)} users, not {entries.shape}")
    weights = _numbers(entries.data, "weight")
    frame = pl.DataFrame({"source": ids.gather(entries.row), "target": ids.gather(entries.col), "weight": weights})
    return _checked_graph(frame, probability, ids)


def to_networkx(graph: GraphArrays) -> "nx.DiGraph":
    try:
        import networkx as nx
    except ImportError as error:
        raise missing_extra("this needs NetworkX", "networkx") from error
    converted = nx.DiGraph()
    converted.add_nodes_from(graph.users)
    converted.add_edges_from((row.pop("source"), row.pop("target"), row) for row in graph.to_polars().to_dicts())
    return converted


def _ids(values: Iterable[Any]) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        values = pl.Series(values)
    if isinstance(values, pl.Series) and not values.dtype.is_float() and not values.has_nulls():
        return values.cast(pl.String)
    return pl.Series(as_ids(values), dtype=pl.String)


def _distinct_ids(values: Iterable[Any]) -> pl.Series:
    ids = _ids(values)
    if len(repeated := ids.filter(ids.is_duplicated())):
        raise InputError(f"two users are both written {repeated[0]!r}")
    return ids


def _numbers(values: Any, name: str) -> pl.Series:
    try:
        return pl.Series(np.asarray(values, np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"an edge's {name} must be a number: {error}") from error


def _checked_graph(edges: pl.DataFrame, probability: str | float | None, users: pl.Series) -> GraphArrays:
    """As in files, weights are counts if all are whole numbers from 1 up, and otherwise probabilities."""
    model = None if probability is None else model_name(probability)
    if "weight" in edges.columns:
        weights = edges["weight"].to_numpy()
        are_counts = model != GIVEN and ((weights >= 1) & (weights == np.floor(weights))).all()
        meaning = "count" if are_counts else "probability"
        edges = edges if meaning in edges.columns else edges.rename({"weight": meaning})
    if "probability" in edges.columns and model in (None, GIVEN):
        faulty = edges.filter(~pl.col("probability").is_between(0, 1))
        for source, target, value in faulty.select("source", "target", "probability").head(1).rows():
            raise InputError(
                f"the edge {source!r} → {target!r} has the probability {value}, which is outside 0 to 1; "
                "if these are not probabilities, choose a model such as probability='weighted-cascade'"
            )
    return graph_from_frame(edges, model, users)
