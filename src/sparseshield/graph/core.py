"""The influence graph as users hold it."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.graph.network import Floats, Network, Offsets, frozen
from sparseshield.graph.probability import DEGREE_MODELS, model_name, modelled_probabilities
from sparseshield.graph.user_ids import UserIds, Users
from sparseshield.results import Result

if TYPE_CHECKING:
    import networkx as nx
    import polars as pl
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Result):
    """An immutable directed graph in which the edge u → v means that u influences v.

    Users and edges are kept in one canonical order, so the order of the input changes no result.

    >>> graph = Graph.from_edges([("ann", "bob", 0.5), ("bob", "cy", 0.25)])
    >>> graph
    Graph(3 users, 2 edges, given probabilities)
    >>> graph.with_probability("weighted-cascade").to_polars().rows()
    [('ann', 'bob', 1.0), ('bob', 'cy', 1.0)]
    """

    users: UserIds
    offsets: Offsets
    heads: Users
    probabilities: Floats
    probability: str  # the model that gave them
    counts: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # interactions on each edge, in all and by kind

    def __post_init__(self) -> None:
        for name in ("offsets", "heads", "probabilities"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    @staticmethod
    def from_edges(edges: Any, *, probability: str | float | None = None, users: Iterable[Any] = ()) -> "Graph":
        """From `(source, target)` pairs, `(source, target, probability)` triples, or a data frame with those columns.

        `users` adds users who have no edge.
        """
        from sparseshield.graph.conversion import from_edges

        return from_edges(edges, probability, users)

    @staticmethod
    def from_networkx(graph: "nx.Graph", *, probability: str | float | None = None) -> "Graph":
        """Edges may carry `probability` or `weight`. An undirected edge gives both directions."""
        from sparseshield.graph.conversion import from_networkx

        return from_networkx(graph, probability)

    @staticmethod
    def from_scipy(
        matrix: Any, users: Sequence[Any] | None = None, *, probability: str | float | None = None
    ) -> "Graph":
        """Row u influences column v. Users are "0", "1", ... unless named."""
        from sparseshield.graph.conversion import from_scipy

        return from_scipy(matrix, users, probability)

    @property
    def node_count(self) -> int:
        return len(self.users)

    @property
    def edge_count(self) -> int:
        return len(self.heads)

    @property
    def tails(self) -> Users:
        return np.repeat(np.arange(self.node_count, dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def network(self) -> Network:
        return Network.from_rows(self.offsets, self.heads, self.probabilities)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for graphs with the same users, edges and probabilities."""
        digest = hashlib.sha256()
        for array in (self.users.text, self.offsets, self.heads, self.probabilities):
            digest.update(array.data)
        return digest.hexdigest()[:16]

    def activity(self) -> Floats:
        """For each user, the interactions that they took part in on either side; without counts, their edges."""
        counts = self.counts.get("count")
        return np.sum([np.bincount(ends, counts, self.node_count) for ends in (self.tails, self.heads)], 0, np.float64)

    def describe(self) -> dict[str, Any]:
        """What every result records about its graph."""
        return {
            "node_count": self.node_count,
            "edge_count": self.edge_count,
            "probability": self.probability,
            "fingerprint": self.fingerprint,
        }

    def __repr__(self) -> str:
        return f"Graph({self.node_count:,} users, {self.edge_count:,} edges, {self.probability} probabilities)"

    def with_probability(self, model: str | float) -> "Graph":
        """The same edges under another probability model."""
        name = model_name(model)
        if name == self.probability:
            return self
        probabilities = modelled_probabilities(name, self.tails, self.heads, self.node_count)
        return replace(self, probabilities=probabilities, probability=name)

    def trimmed(self, size: int) -> "Graph":
        """The `size` users of highest degree and the edges among them, as the paper makes G1 to G3 from G4."""
        from sparseshield.graph.building import assemble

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
        return assemble(
            self.users.to_series().gather(kept),
            tails[inside],
            heads[inside],
            self.probability,
            None if self.probability in DEGREE_MODELS else self.probabilities[inside],
            {name: values[inside] for name, values in self.counts.items()},
        )

    def to_polars(self) -> "pl.DataFrame":
        """One row for each edge: `source`, `target`, `probability`, and any counts."""
        import polars as pl

        ids = self.users.to_series()
        ends = {"source": ids.gather(self.tails), "target": ids.gather(self.heads)}
        return pl.DataFrame({**ends, "probability": self.probabilities, **self.counts})

    def _repr_html_(self) -> str:
        return f"<p>{self!r}</p>"  # a table of the edges would take seconds on a large graph

    def to_edges(self) -> list[tuple[str, str, float]]:
        """`(source, target, probability)` triples."""
        return self.to_polars().select("source", "target", "probability").rows()

    def to_networkx(self) -> "nx.DiGraph":
        """A `DiGraph` whose edges carry `probability` and any counts."""
        from sparseshield.graph.conversion import to_networkx

        return to_networkx(self)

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
        from sparseshield.graph.writing import write_graph

        write_graph(self, path, sources, shielded, risks)


def check_graph(graph: object) -> None:
    if not isinstance(graph, Graph):
        kind = f"{type(graph).__module__.partition('.')[0]} {type(graph).__name__}".removeprefix("builtins ")
        raise InputError(f"expected a Graph, not a {kind}; use read_graph or Graph.from_networkx")
