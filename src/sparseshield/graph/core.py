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

_SUMMING_ERROR = 1e-9  # by which a sum of floats can pass 1 through rounding alone


@dataclass(frozen=True, eq=False, repr=False)
class Graph(GraphArrays, Result):
    """An immutable directed graph in which the edge u → v means that u influences v.

    Make one with `read_graph` or a `from_` method. Users and edges are sorted by id, so the order of the input changes
    no result. That sort is the main cost of making a graph, which then takes 12 bytes for an edge, without its counts.

    Examples:
        >>> graph = Graph.from_edges([("ann", "bob", 0.5), ("bob", "cy", 0.25)])
        >>> graph
        Graph(3 users, 2 edges, given probabilities)
        >>> list(graph.users)
        ['cy', 'ann', 'bob']
    """

    @staticmethod
    def of(arrays: GraphArrays) -> "Graph":
        """Wrap the arrays that a reader has made, without copying them."""
        return Graph(
            arrays.users, arrays.offsets, arrays.heads, arrays.probabilities, arrays.probability, arrays.counts
        )

    @staticmethod
    def from_edges(edges: Any, *, probability: Probability | None = None, users: Iterable[Any] = ()) -> "Graph":
        """Make a graph from rows or a data frame, in which each source influences its target.

        A data frame is much quicker than rows, which are converted one at a time.

        Args:
            edges: `(source, target)` pairs, `(source, target, probability)` triples, or a Polars or pandas data frame
                with the columns `source` and `target`.
            probability: A model, a number, a column's name, or an array in the order of the edges. By default the
                edges' own probabilities are used, or `weighted-cascade` if they have none.
            users: Further users, who need have no edge.

        Returns:
            The graph, without loops, and with repeated rows joined into one edge.

        Examples:
            >>> Graph.from_edges([("ann", "cy"), ("bob", "cy")]).to_edges()
            [('ann', 'cy', 0.5), ('bob', 'cy', 0.5)]
        """
        from sparseshield.graph.conversion import from_edges

        return Graph.of(from_edges(edges, probability, users))

    @staticmethod
    def from_networkx(graph: "nx.Graph", *, probability: Probability | None = None) -> "Graph":
        """Convert a NetworkX graph, in one pass over its edges in Python. An undirected edge gives both directions.

        Args:
            graph: Any NetworkX graph or multigraph. A node's id is its `str`.
            probability: A model, a number, an edge attribute's name, or an array in the order of `graph.edges`. By
                default an attribute such as `probability`, `activation_prob`, `influence` or `weight` is used.

        Returns:
            The graph, which remembers the node objects; see `nodes_of`.

        Examples:
            >>> import networkx as nx
            >>> Graph.from_networkx(nx.path_graph(3), probability=0.1)
            Graph(3 users, 4 edges, 0.1 probabilities)
        """
        from sparseshield.graph.conversion import from_networkx

        return Graph.of(from_networkx(graph, probability))

    @staticmethod
    def from_igraph(graph: "ig.Graph", *, probability: Probability | None = None) -> "Graph":
        """Convert an igraph graph, in one pass over its edges. An undirected edge gives both directions.

        Args:
            graph: The graph. A vertex's id is its `name`, or its index if the vertices have no names.
            probability: As for `from_networkx`, with an array in the order of `graph.es`.

        Returns:
            The graph, which remembers the vertices; see `nodes_of`.

        Examples:
            >>> import igraph as ig
            >>> Graph.from_igraph(ig.Graph([(0, 1)], directed=True), probability=0.1).to_edges()
            [('0', '1', 0.1)]
        """
        from sparseshield.graph.conversion import from_igraph

        return Graph.of(from_igraph(graph, probability))

    @staticmethod
    def from_scipy(
        matrix: Any, users: Sequence[Any] | None = None, *, probability: Probability | None = None
    ) -> "Graph":
        """Convert a square matrix in which row u influences column v. The time follows its stored entries.

        Args:
            matrix: A SciPy sparse matrix or array. Its entries are counts if all are whole numbers from 1 up, and
                otherwise probabilities.
            users: An id for each row. By default they are "0", "1" and so on.
            probability: A model, a number, or an array in the order of `matrix.tocoo()`.

        Returns:
            The graph, with a user for every row.

        Examples:
            >>> from scipy.sparse import csr_array
            >>> Graph.from_scipy(csr_array([[0, 0.3], [0, 0]]), ["ann", "bob"]).to_edges()
            [('ann', 'bob', 0.3)]
        """
        from sparseshield.graph.conversion import from_scipy

        return Graph.of(from_scipy(matrix, users, probability))

    def activity(self) -> Floats:
        """Count the interactions that each user took part in on either side or, without counts, their edges."""
        counts = self.counts.get("count")
        return np.sum([np.bincount(ends, counts, self.node_count) for ends in (self.tails, self.heads)], 0, np.float64)

    def __repr__(self) -> str:
        return f"Graph({self.node_count:,} users, {self.edge_count:,} edges, {self.probability} probabilities)"

    def with_probability(self, model: Probability) -> "Graph":
        """Give the same edges other probabilities, in time linear in the edges.

        Args:
            model: A model that needs only the edges, a number, or an array in the order of `to_edges` and `to_polars`.
                That is not the order in which the edges were given: for that one, pass the array when the graph is
                made.

        Returns:
            A graph that shares its other arrays with this one.

        Examples:
            >>> Graph.from_edges([("a", "b"), ("b", "c")]).with_probability([0.1, 0.2]).to_edges()
            [('a', 'b', 0.1), ('b', 'c', 0.2)]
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
        """Find the objects that ids stand for in the graph from which this one was made. Each costs one look-up.

        Args:
            users: Ids of this graph. By default, all of them.

        Returns:
            The caller's own node for each id, or the id itself if the graph was read from a file.

        Examples:
            >>> Graph.from_edges([((0, 0), (0, 1))]).nodes_of(["(0, 1)"])
            [(0, 1)]
        """
        ids = self.users if users is None else self.users.ids_of(users)
        if users is not None:
            self.users.numbers(ids)  # raises for an unknown id
        return [self.users.own_nodes.node(user) for user in ids]

    def normalized(self) -> "Graph":
        """Scale the probabilities down for Linear Threshold, in time linear in the edges.

        Returns:
            A graph in which the probabilities into a user are divided by their sum, wherever that is above 1.

        Examples:
            >>> Graph.from_edges([("a", "c", 1.0), ("b", "c", 1.0), ("c", "d", 0.2)]).normalized().to_edges()
            [('a', 'c', 0.5), ('b', 'c', 0.5), ('c', 'd', 0.2)]
        """
        totals = self.in_weights()
        if totals.max() < 1 + _SUMMING_ERROR:
            return self
        scaled = self.probabilities / np.maximum(totals, 1)[self.heads]
        return replace(self, probabilities=scaled, probability=f"normalized {self.probability}")

    def trimmed(self, size: int) -> "Graph":
        """Keep the best-connected users, as the Sparse Shield paper makes its graphs G1 to G3 from G4.

        It costs a sort of the users, and one of the edges that are kept.

        Args:
            size: How many users to keep, by their edges in plus out.

        Returns:
            Those users and the edges among them. `paper` and `weighted-cascade` probabilities are computed again.

        Examples:
            >>> Graph.from_edges([("a", "b"), ("b", "a"), ("b", "c")]).trimmed(2).to_edges()
            [('a', 'b', 1.0), ('b', 'a', 1.0)]
        """
        from sparseshield.graph.assembly import assemble

        if size < 2:
            raise InputError(f"a trimmed graph needs at least 2 users, not {size}")
        if size >= self.node_count:
            return self
        degrees = np.diff(self.offsets) + np.bincount(self.heads, minlength=self.node_count)
        kept = np.argsort(-degrees, kind="stable")[:size]
        places = np.full(self.node_count, -1, np.int32)
        places[kept] = np.arange(size)
        tails = places[self.tails]
        heads = places[self.heads]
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
        """List the edges as `(source, target, probability)` triples."""
        return self.to_polars().select("source", "target", "probability").rows()

    def to_networkx(self, *, own_nodes: bool = False) -> "nx.DiGraph":
        """Convert to NetworkX, one edge at a time. This needs the `networkx` extra.

        Args:
            own_nodes: Use the objects from which the graph was made as nodes, instead of ids.

        Returns:
            A `DiGraph` whose edges carry `probability` and any counts.

        Examples:
            >>> Graph.from_edges([(1, 2, 0.5)]).to_networkx(own_nodes=True).edges[1, 2]
            {'probability': 0.5}
        """
        from sparseshield.graph.conversion import to_networkx

        return to_networkx(self, own_nodes)

    def to_igraph(self) -> "ig.Graph":
        """Convert to igraph, in time linear in the edges. This needs the `igraph` extra.

        Returns:
            A directed graph with the ids in `name`, in the order of `users`. Edges carry `probability` and any counts.

        Examples:
            >>> Graph.from_edges([("ann", "bob")]).to_igraph().vs["name"]
            ['ann', 'bob']
        """
        from sparseshield.graph.conversion import to_igraph

        return to_igraph(self)

    def to_scipy(self, users: Sequence[Any] | None = None) -> "csr_array":
        """Copy the probabilities into a sparse matrix, in which row u influences column v.

        Args:
            users: The users to keep, in the order of the rows and columns. By default, all of `graph.users`.

        Returns:
            A SciPy array of compressed sparse rows.

        Examples:
            >>> Graph.from_edges([("ann", "bob", 0.5)]).to_scipy().toarray().tolist()
            [[0.0, 0.5], [0.0, 0.0]]
        """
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
        """Write the graph to a file, which appears whole or not at all. `.ssg` is the quickest to write and to open.

        Args:
            path: The file. Its suffix chooses the format: `.ssg`, `.csv`, `.tsv`, `.parquet`, `.graphml` or `.gexf`.
            sources: Users to mark as a post's sources. Only GraphML and GEXF hold this and the next two.
            shielded: Users to mark as shielded.
            risks: A risk for each user who has one.

        Examples:
            >>> from tempfile import TemporaryDirectory
            >>> with TemporaryDirectory() as folder:
            ...     Graph.from_edges([("ann", "bob")]).save(f"{folder}/graph.gexf", shielded=["bob"])
        """
        from sparseshield.graph.files.writer import write_graph

        write_graph(self, path, sources, shielded, risks)


def check_graph(graph: object) -> None:
    """Refuse anything but a `Graph`, and one with real ids while pseudonyms are in use."""
    if not isinstance(graph, Graph):
        kind = f"{type(graph).__module__.partition('.')[0]} {type(graph).__name__}".removeprefix("builtins ")
        raise InputError(f"expected a Graph, not a {kind}; use read_graph, Graph.from_networkx or Graph.from_igraph")
    if pseudonyms.of_user(graph.users[0]) != graph.users[0]:
        raise InputError("this graph holds real ids; read or make it within the block that uses pseudonyms")
