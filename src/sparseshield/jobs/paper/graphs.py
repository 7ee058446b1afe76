"""Generated stand-ins for the paper's Twitter graphs, which are not public."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.cascade.coins import stream_key
from sparseshield.graph.assembly import assemble
from sparseshield.graph.core import Graph
from sparseshield.sorting import distinct

Sizes = Mapping[str, tuple[int, int]]  # users and edges, smallest first
TABLE_1 = {"G1": (3_800, 85_600), "G2": (47_000, 630_000), "G3": (880_000, 2_800_000), "G4": (2_790_000, 4_550_000)}
_SKEW = 3  # of popularity: the first thousandth of the users get a tenth of the edges
_UPWARD_SHARE = 0.2  # of edges run from the newcomer to the popular user, as when one is answered or mentioned


def generated_graphs(names: Iterable[str], sizes: Sizes, probability: str, seed: int) -> Iterator[tuple[str, Graph]]:
    """Generate the largest graph, and trim the others from it as the paper does. Their edge counts are not exact."""
    largest = None
    for name in names:
        largest = largest or retweet_graph(sizes, probability, seed)
        yield name, largest.trimmed(sizes[name][0])


def retweet_graph(sizes: Sizes, probability: str, seed: int) -> Graph:
    """Generate a dense core with ever sparser layers, each of which brings the graph to the next of the `sizes`."""
    generator = np.random.default_rng(stream_key(seed, "retweet graph"))
    layers = []
    users, edges = 0, 0
    for next_users, next_edges in sizes.values():
        layers.append(_layer(generator, users, next_users, next_edges - edges))
        users, edges = next_users, next_edges
    keys = np.concatenate(layers)
    ids = pl.Series(generator.permutation(users)).cast(pl.String)  # so that ties do not fall to the popular
    return Graph.of(assemble(ids, (keys >> 32).astype(np.int32), keys.astype(np.int32), probability, None, {}))


def _layer(generator: np.random.Generator, first: int, stop: int, count: int) -> NDArray[np.int64]:
    """Draw `count` distinct edges, as tail << 32 | head, that give each of the users `first` to `stop` at least one."""

    def attached(newcomers: NDArray[np.int64], below: NDArray[np.int64] | int) -> NDArray[np.int64]:
        popular = (below * generator.random(len(newcomers)) ** _SKEW).astype(np.int64)
        upward = generator.random(len(newcomers)) < _UPWARD_SHARE
        return np.where(upward, newcomers << 32 | popular, popular << 32 | newcomers)[newcomers != popular]

    # With fewer edges than users, the last users meet only in pairs.
    first_paired = stop - 2 * max(stop - first - count, 0)
    paired = np.arange(first_paired, stop, 2)
    joined = np.arange(first, first_paired)
    # The core's users attach to earlier ones among themselves, and a later layer's to the layers before it.
    keys = distinct(np.concatenate([paired << 32 | paired + 1, attached(joined, joined if first == 0 else first)]))
    while missing := count - len(keys):
        keys = distinct(np.concatenate([keys, attached(generator.integers(first, stop, missing), stop)]))
    return keys
