"""Graphs from and to other Python objects."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from sparseshield.errors import InputError, missing_extra
from sparseshield.garbage import collector_paused
from sparseshield.graph.arrays import GraphArrays
from sparseshield.graph.assembly import COUNT_COLUMNS
from sparseshield.graph.own_nodes import TEXT_NODES, NamedIndex, OwnNodes
from sparseshield.graph.probability.models import Probability, is_array
from sparseshield.graph.python_edges import PythonEdges
from sparseshield.graph.user_ids import as_ids, several_users

if TYPE_CHECKING:
    import igraph as ig
    import networkx as nx

_IF_MISSING = dict.fromkeys(COUNT_COLUMNS, 0) | {"weight": 1, "count": 1}  # as in NetworkX, a missing weight is 1


class _EdgeColumns(NamedTuple):
    sources: Any
    targets: Any
    attributes: Mapping[str, Any]


def from_edges(edges: Any, probability: Probability | None, users: Iterable[Any]) -> GraphArrays:
    if isinstance(edges, pl.LazyFrame):
        edges = edges.collect()
    if isinstance(edges, str | PathLike):
        raise InputError("give the edges themselves, or open a file with read_graph")
    if isinstance(edges, dict):
        raise InputError("give the edges as pairs or triples, not as a dictionary, whose values would be lost")
    if hasattr(edges, "is_directed"):
        raise InputError("give a whole graph to Graph.from_networkx or Graph.from_igraph")
    if type(edges).__name__.endswith("MultiEdgeView"):  # its third values are keys, which would pass for probabilities
        edges = edges(keys=False)
    columns = _frame_columns(edges) if hasattr(edges, "columns") else _row_columns(list(edges))
    nodes = [columns.sources, columns.targets, several_users(users)]
    ids = [_ids(column) for column in nodes]
    source_ids, target_ids, user_ids = ids
    return PythonEdges(source_ids, target_ids, columns.attributes, user_ids, _own_nodes(nodes, ids)).graph(probability)


@collector_paused()
def from_networkx(graph: "nx.Graph", probability: Probability | None) -> GraphArrays:
    _check_kind(graph, "adjacency", "NetworkX")
    names = {node: str(node) for node in graph}
    ids = _distinct_ids(list(names.values()), list(names))
    edges = list(graph.edges(data=True))
    sources = pl.Series([names[source] for source, _, _ in edges], dtype=pl.String)
    targets = pl.Series([names[target] for _, target, _ in edges], dtype=pl.String)
    attributes = _attribute_columns([data for _, _, data in edges])
    own_nodes = _own_nodes([names], [ids])
    return PythonEdges(sources, targets, attributes, ids, own_nodes, graph.is_directed()).graph(probability)


def from_igraph(graph: "ig.Graph", probability: Probability | None) -> GraphArrays:
    _check_kind(graph, "get_edgelist", "igraph")
    if "name" in graph.vertex_attributes():
        names = graph.vs["name"]
        if None in names:
            raise InputError(f"vertex {names.index(None)} has no name; name every vertex, or none")
        ids = _distinct_ids(names, names)
        indices = {ids[i]: NamedIndex.of(i, ids[i]) for i, name in enumerate(names) if not isinstance(name, str)}
        own_nodes = OwnNodes(objects=indices)
    else:
        ids = _ids(np.arange(graph.vcount()))
        own_nodes = OwnNodes(are_whole_numbers=True)
    tails, heads = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2).T
    attributes = {name: _with_defaults(name, graph.es[name]) for name in graph.edge_attributes()}
    edges = PythonEdges(ids.gather(tails), ids.gather(heads), attributes, ids, own_nodes, graph.is_directed())
    return edges.graph(probability)


def from_scipy(matrix: Any, users: Sequence[Any] | None, probability: Probability | None) -> GraphArrays:
    from scipy.sparse import coo_array

    entries = coo_array(matrix, copy=True)
    if not is_array(probability):  # an array goes by the entries as they are stored
        entries.sum_duplicates()
        entries.eliminate_zeros()
    nodes = np.arange(entries.shape[0]) if users is None else several_users(users)
    ids = _distinct_ids(nodes, nodes)
    if entries.shape != (len(ids), len(ids)):
        raise InputError(f"the matrix must be square, with a row for each of {len(ids)} users, not {entries.shape}")
    sources = ids.gather(entries.row)
    targets = ids.gather(entries.col)
    return PythonEdges(sources, targets, {"weight": entries.data}, ids, _own_nodes([nodes], [ids])).graph(probability)


@collector_paused()
def to_networkx(graph: GraphArrays, own_nodes: bool) -> "nx.DiGraph":
    try:
        import networkx as nx
    except ImportError as error:
        raise missing_extra("this needs NetworkX", "networkx") from error
    node = (graph.users.own_nodes if own_nodes else TEXT_NODES).node
    rows = graph.to_polars().to_dicts()
    converted = nx.DiGraph()
    converted.add_nodes_from(map(node, graph.users))
    converted.add_edges_from((node(row.pop("source")), node(row.pop("target")), row) for row in rows)
    return converted


def to_igraph(graph: GraphArrays) -> "ig.Graph":
    try:
        import igraph as ig
    except ImportError as error:
        raise missing_extra("this needs igraph", "igraph") from error
    columns = {"probability": graph.probabilities, **graph.counts}
    return ig.Graph(
        n=graph.node_count,
        edges=zip(graph.tails.tolist(), graph.heads.tolist(), strict=True),
        directed=True,
        vertex_attrs={"name": list(graph.users)},
        edge_attrs={name: values.tolist() for name, values in columns.items()},
    )


def _check_kind(graph: object, method: str, library: str) -> None:
    if not hasattr(graph, method):
        raise InputError(f"this is no {library} graph; use Graph.from_networkx, from_igraph, from_scipy or from_edges")


def _frame_columns(frame: Any) -> _EdgeColumns:
    ends = {str(name).lower(): frame[name] for name in frame.columns if str(name).lower() in ("source", "target")}
    if len(ends) < 2:
        raise InputError("a data frame of edges needs the columns source and target")
    attributes = {str(name): frame[name] for name in frame.columns if str(name).lower() not in ends}
    return _EdgeColumns(ends["source"], ends["target"], attributes)


def _row_columns(rows: list[Any]) -> _EdgeColumns:
    if not rows:
        raise InputError("the graph has no edges")
    if {len(row) for row in rows} not in ({2}, {3}) or isinstance(rows[0], str):
        raise InputError("edges must be all (source, target) pairs or all (source, target, probability) triples")
    sources, targets, *rest = zip(*rows, strict=True)
    if not rest:
        return _EdgeColumns(sources, targets, {})
    if all(isinstance(value, Mapping) for value in rest[0]):  # as NetworkX lists edges with their data
        return _EdgeColumns(sources, targets, _attribute_columns(rest[0]))
    return _EdgeColumns(sources, targets, {"probability": rest[0]})


def _attribute_columns(records: Sequence[Mapping[Any, Any]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    return {str(name): _with_defaults(name, [record.get(name) for record in records]) for name in names}


def _with_defaults(name: object, values: list[Any]) -> list[Any]:
    default = _IF_MISSING.get(str(name).lower())
    return values if default is None else [default if value is None else value for value in values]


def _ids(values: Iterable[Any]) -> pl.Series:
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iu":
        values = pl.Series(np.asarray(several_users(values)))
    if isinstance(values, pl.Series) and not values.dtype.is_float() and not values.has_nulls():
        return values.cast(pl.String)
    return pl.Series(as_ids(values), dtype=pl.String)


def _distinct_ids(names: Iterable[Any], nodes: Iterable[Any]) -> pl.Series:
    ids = _ids(names)
    if len(repeated := ids.filter(ids.is_duplicated())):
        first, second, *_ = (node for node, user in zip(nodes, ids, strict=True) if user == repeated[0])
        kinds = "" if type(first) is type(second) else f" (as {type(first).__name__} and as {type(second).__name__})"
        raise InputError(f"two users are both written {repeated[0]!r}{kinds}; ids are text, so rename or merge them")
    return ids


def _own_nodes(columns: Sequence[Collection[Any]], ids: Sequence[pl.Series]) -> OwnNodes:
    """Remember the node behind each id, unless it follows from the id."""
    kinds = {kind for column in columns for kind in _node_types(column)}
    if kinds <= {str, np.str_}:
        return TEXT_NODES
    if all(kind is int or issubclass(kind, np.integer) for kind in kinds):
        return OwnNodes(are_whole_numbers=True)
    pairs = (pair for users, nodes in zip(ids, columns, strict=True) for pair in zip(users, nodes, strict=True))
    return OwnNodes(objects={user: node for user, node in pairs if type(node) is not str})


def _node_types(column: Collection[Any]) -> set[type]:
    """Find the types of a column's values. In a typed array, the first value shows the type of all."""
    is_typed = str(getattr(column, "dtype", "object")).lower() not in ("object", "category")
    return set(map(type, islice(column, 1) if is_typed else column))
