"""Generated stand-ins for the paper's Twitter graphs, which are not public."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.cascade.coins import stream_key
from sparseshield.graph.assembly import assemble
from sparseshield.graph.core import Graph
from sparseshield.graph.network import distinct

Sizes = Mapping[str, tuple[int, int]]  # users and edges, smallest first
TABLE_1 = {"G1": (3_800, 85_600), "G2": (47_000, 630_000), "G3": (880_000, 2_800_000), "G4": (2_790_000, 4_550_000)}
_SKEW = 3  # of popularity: the first thousandth of the users get a tenth of the edges
_UPWARD_SHARE = 0.2  # of edges run from the newcomer to the popular user, as when one is answered or mentioned


def generated_graphs(names: Iterable[str], sizes: Sizes, probability: str, seed: int) -> Iterator[tuple[str, Graph]]:
    """The largest is generated. The others are trimmed from it, as in the paper, so their edge counts are not exact."""
    largest = None
    for name in names:
        largest = largest or retweet_graph(sizes, probability, seed)
        yield name, largest.trimmed(sizes[name][0])


def retweet_graph(sizes: Sizes, probability: str, seed: int) -> Graph:
    """A dense core with ever sparser layers around it, each of which brings the graph to the next of the `sizes`."""
    generator = np.random.default_rng(stream_key(seed, "retweet graph"))
    layers, users, edges = [], 0, 0
    for next_users, next_edges in sizes.values():
        layers.append(_layer(generator, users, next_users, next_edges - edges))
        users, edges = next_users, next_edges
    keys = np.concatenate(layers)
    ids = pl.Series(generator.permutation(users)).cast(pl.String)  # so that ties do not fall to the popular
    return Graph.of(assemble(ids, (keys >> 32).astype(np.int32), keys.astype(np.int32), probability, None, {}))


def _layer(generator: np.random.Generator, first: int, stop: int, count: int) -> NDArray[np.int64]:
    """`count` distinct edges, as tail << 32 | head, that give each of the users `first` to `stop` at least one."""

    def attached(newcomers: NDArray[np.int64], below: NDArray[np.int64] | int) -> NDArray[np.int64]:
        popular = (below * generator.random(len(newcomers)) ** _SKEW).astype(np.int64)
        upward = generator.random(len(newcomers)) < _UPWARD_SHARE
        return np.where(upward, newcomers << 32 | popular, popular << 32 | newcomers)[newcomers != popular]

    loners = stop - 2 * max(stop - first - count, 0)  # with fewer edges than users, the last ones meet only in pairs
    pairs, joined = np.arange(loners, stop, 2), np.arange(first, loners)
    keys = distinct(np.concatenate([pairs << 32 | pairs + 1, attached(joined, first or joined)]))
    while missing := count - len(keys):
        keys = distinct(np.concatenate([keys, attached(generator.integers(first, stop, missing), stop)]))
    return keys
