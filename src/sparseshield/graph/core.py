"""The influence graph as users hold it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from sparseshield import pseudonyms
from sparseshield.errors import InputError
from sparseshield.graph.arrays import GraphArrays
from sparseshield.graph.network import Floats
from sparseshield.graph.probability.models import (
    DEGREE_MODELS,
    GIVEN,
    Probability,
    is_array,
    model_name,
    modelled_probabilities,
)
from sparseshield.results import Result

if TYPE_CHECKING:
    import igraph as ig
    import networkx as nx
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class Graph(GraphArrays, Result):
    """An immutable directed graph in which the edge u → v means that u influences v.

    Users and edges are kept in one canonical order, so the order of the input changes no result.

    >>> graph = Graph.from_edges([("ann", "bob", 0.5), ("bob", "cy", 0.25)])
    >>> graph
    Graph(3 users, 2 edges, given probabilities)
    >>> graph.with_probability("weighted-cascade").to_polars().rows()
    [('ann', 'bob', 1.0), ('bob', 'cy', 1.0)]
    """

    @staticmethod
    def of(arrays: GraphArrays) -> "Graph":
        return Graph(
            arrays.users, arrays.offsets, arrays.heads, arrays.probabilities, arrays.probability, arrays.counts
        )

    @staticmethod
    def from_edges(edges: Any, *, probability: Probability | None = None, users: Iterable[Any] = ()) -> "Graph":
        """From `(source, target)` pairs, `(source, target, probability)` triples, or a data frame with those columns.

        `users` adds users who have no edge. `probability` is a model, a number, a column's name, or an array in the
        order of the edges.
        """
        from sparseshield.graph.conversion import from_edges

        return Graph.of(from_edges(edges, probability, users))

    @staticmethod
    def from_networkx(graph: "nx.Graph", *, probability: Probability | None = None) -> "Graph":
        """An undirected edge gives both directions.

        `probability` is a model, a number, an edge attribute's name, or an array in the order of `graph.edges`.
        Without it, an attribute such as `probability`, `activation_prob`, `influence` or `weight` is used.
        """
        from sparseshield.graph.conversion import from_networkx

        return Graph.of(from_networkx(graph, probability))

    @staticmethod
    def from_igraph(graph: "ig.Graph", *, probability: Probability | None = None) -> "Graph":
        """As `from_networkx`, with an array in the order of `graph.es`. Vertices go by `name`, or else by index."""
        from sparseshield.graph.conversion import from_igraph

        return Graph.of(from_igraph(graph, probability))

    @staticmethod
    def from_scipy(
        matrix: Any, users: Sequence[Any] | None = None, *, probability: Probability | None = None
    ) -> "Graph":
        """Row u influences column v. Users are "0", "1", ... unless named.

        An array for `probability` is in the order of `matrix.tocoo()`.
        """
        from sparseshield.graph.conversion import from_scipy

        return Graph.of(from_scipy(matrix, users, probability))

    def activity(self) -> Floats:
        """For each user, the interactions that they took part in on either side; without counts, their edges."""
        counts = self.counts.get("count")
        return np.sum([np.bincount(ends, counts, self.node_count) for ends in (self.tails, self.heads)], 0, np.float64)

    def __repr__(self) -> str:
        return f"Graph({self.node_count:,} users, {self.edge_count:,} edges, {self.probability} probabilities)"

    def with_probability(self, model: Probability) -> "Graph":
        """The same edges under another probability model, or with an array in the order of `to_edges` and `to_polars`.

        That is not the order in which the edges were given: for that one, pass the array when the graph is made.
        """
        if is_array(model):
            return self._with_given(model)
        name = model_name(str(model))
        if name == self.probability:
            return self
        probabilities = modelled_probabilities(name, self.tails, self.heads, self.node_count)
        return replace(self, probabilities=probabilities, probability=name)

    def _with_given(self, probabilities: Iterable[float]) -> "Graph":
        from sparseshield.graph.probability.attributes import probability_array
        from sparseshield.graph.python_edges import check_probabilities

        changed = replace(self, probabilities=probability_array(probabilities, self.edge_count), probability=GIVEN)
        check_probabilities(changed.to_polars())
        return changed

    def nodes_of(self, users: Iterable[Any] | None = None) -> list[Any]:
        """The objects that these ids, or all of `users`, stand for in the graph from which this one was made.

        >>> Graph.from_edges([((0, 0), (0, 1))]).nodes_of(["(0, 1)"])
        [(0, 1)]
        """
        ids = self.users if users is None else self.users.ids_of(users)
        if users is not None:
            self.users.numbers(ids)  # refuses strangers
        return [self.users.own_nodes.node(user) for user in ids]

    def normalized(self) -> "Graph":
        """For Linear Threshold: where the probabilities into a user sum to more than 1, they are divided by that sum.

        >>> Graph.from_edges([("a", "c", 1.0), ("b", "c", 1.0), ("c", "d", 0.2)]).normalized().to_edges()
        [('a', 'c', 0.5), ('b', 'c', 0.5), ('c', 'd', 0.2)]
        """
        totals = self.in_weights()
        if totals.max() < 1 + 1e-9:  # a sum of floats can pass 1 by itself
            return self
        scaled = self.probabilities / np.maximum(totals, 1)[self.heads]
        return replace(self, probabilities=scaled, probability=f"normalized {self.probability}")

    def trimmed(self, size: int) -> "Graph":
        """The `size` users of highest degree and the edges among them, as the paper makes G1 to G3 from G4."""
        from sparseshield.graph.assembly import assemble

        if size < 2:
            raise InputError(f"a trimmed graph needs at least 2 users, not {size}")
        if size >= self.node_count:
            return self
        degrees = np.diff(self.offsets) + np.bincount(self.heads, minlength=self.node_count)
        kept = np.argsort(-degrees, kind="stable")[:size]
        places = np.full(self.node_count, -1, np.int32)
        places[kept] = np.arange(size)
        tails, heads = places[self.tails], places[self.heads]
        inside = (tails >= 0) & (heads >= 0)
        arrays = assemble(
            self.users.to_series().gather(kept),
            tails[inside],
            heads[inside],
            self.probability,
            None if self.probability in DEGREE_MODELS else self.probabilities[inside],
            {name: values[inside] for name, values in self.counts.items()},
        )
        return replace(Graph.of(arrays), users=arrays.users.with_own_nodes(self.users.own_nodes))

    def _repr_html_(self) -> str:
        return f"<p>{self!r}</p>"  # a table of the edges would take seconds on a large graph

    def to_edges(self) -> list[tuple[str, str, float]]:
        """`(source, target, probability)` triples."""
        return self.to_polars().select("source", "target", "probability").rows()

    def to_networkx(self, *, own_nodes: bool = False) -> "nx.DiGraph":
        """A `DiGraph` whose edges carry `probability` and any counts. Its nodes are ids, or the caller's own."""
        from sparseshield.graph.conversion import to_networkx

        return to_networkx(self, own_nodes)

    def to_igraph(self) -> "ig.Graph":
        """A directed graph with the ids in `name`, in the order of `users`. Edges are as in `to_networkx`."""
        from sparseshield.graph.conversion import to_igraph

        return to_igraph(self)

    def to_scipy(self, users: Sequence[Any] | None = None) -> "csr_array":
        """The matrix of probabilities, with rows and columns in the order of `users`, or else of `graph.users`."""
        from scipy.sparse import csr_array

        matrix = csr_array((self.probabilities, self.heads, self.offsets), shape=(self.node_count,) * 2, copy=True)
        if users is None:
            return matrix
        order = self.users.numbers(users)
        return matrix[order][:, order]

    def save(
        self,
        path: str | PathLike[str],
        *,
        sources: Iterable[str] = (),
        shielded: Iterable[str] = (),
        risks: Mapping[str, float] | None = None,
    ) -> None:
        """Write the format that the suffix names. GraphML and GEXF also hold sources, shielded users and risks."""
        from sparseshield.graph.files.writer import write_graph

        write_graph(self, path, sources, shielded, risks)


def check_graph(graph: object) -> None:
    if not isinstance(graph, Graph):
        kind = f"{type(graph).__module__.partition('.')[0]} {type(graph).__name__}".removeprefix("builtins ")
        raise InputError(f"expected a Graph, not a {kind}; use read_graph, Graph.from_networkx or Graph.from_igraph")
    if pseudonyms.of_user(graph.users[0]) != graph.users[0]:
        raise InputError("this graph holds real ids; read or make it within the block that uses pseudonyms")
