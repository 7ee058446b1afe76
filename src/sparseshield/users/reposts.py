"""Who reposts whom. As in the paper, edges here run from the reposter to the author: against the flow of influence."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from sparseshield.graph.core import Graph, check_graph
from sparseshield.graph.files.reader import read_graph
from sparseshield.graph.probability.models import WEIGHTED_CASCADE
from sparseshield.inputs import Location

GraphSource = Graph | pl.DataFrame | Location | Iterable[Location]

_PAPER_EDGES = ("users.edges", "users.edges.gz", "users.edges.zip")  # rows run from the retweeter to the author


@dataclass(frozen=True, eq=False)
class Reposts:
    """The graph of reposts, as an adjacency matrix over `users`."""

    users: pl.Series
    matrix: csr_array  # 1 where the row's user has reposted the column's; no loops, and each row in ascending order

    @classmethod
    def of_edges(cls, users: pl.Series, reposters: Any, authors: Any) -> "Reposts":
        """Make it from two arrays of indices into `users`. Repeats count once."""
        kept = reposters != authors
        ends = reposters[kept].astype(np.int32), authors[kept].astype(np.int32)
        matrix = csr_array((np.ones(kept.sum()), ends), shape=(len(users), len(users)))
        matrix.data[:] = 1
        return cls(users.alias("user"), matrix)

    @classmethod
    def of_graph(cls, graph: Graph) -> "Reposts":
        """Take every edge of an edge list, but of an archive's graph only those along which a post was passed on."""
        kept: Any = slice(None)
        if "reposts" in graph.counts:
            kinds = ["reposts", "quotes"] if graph.counts["reposts"].any() else ["quotes", "replies"]
            kept = sum(graph.counts.get(kind, np.zeros(graph.edge_count)) for kind in kinds) > 0
        return cls.of_edges(graph.users.to_series(), graph.heads[kept], graph.tails[kept])

    @property
    def edge_count(self) -> int:
        return self.matrix.nnz

    def edge_list(self) -> pl.DataFrame:
        """Return the edges as every other command reads them: the `target` reposted the `source`."""
        reposters, authors = self.matrix.tocoo().coords
        return pl.DataFrame({"source": self.users.gather(authors), "target": self.users.gather(reposters)})


def as_graph(
    source: GraphSource, *, reverse: bool = False, undirected: bool = False, columns: Mapping[str, str] | None = None
) -> Graph:
    """Return a graph as it is, and read files without learning probabilities, which the study does not use."""
    if isinstance(source, Graph) or hasattr(source, "nodes"):  # NetworkX's nodes would be taken for file names
        check_graph(source)
    if isinstance(source, Graph):
        return source
    if isinstance(source, pl.DataFrame):
        return Graph.from_edges(source)
    if isinstance(source, str | PathLike) and Path(source).name in _PAPER_EDGES:
        reverse = True
    return read_graph(source, probability=WEIGHTED_CASCADE, reverse=reverse, undirected=undirected, columns=columns)


def indices_in(users: pl.Series, wanted: pl.Series) -> pl.Series:
    """Return each wanted user's index among the distinct `users`, or null."""
    known = users.to_frame("user").with_row_index("index")
    return wanted.to_frame("user").join(known, on="user", how="left", maintain_order="left")["index"]
