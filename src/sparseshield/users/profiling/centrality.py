"""Degrees, eigenvector centrality and betweenness in the graph of reposts."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numba import uint32, uint64
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sparseshield import progress
from sparseshield.graph.eigenvector import Links, leading_eigenpair, undirected_links
from sparseshield.graph.network import Floats, Network
from sparseshield.jit import kernel
from sparseshield.parallel import parallel_map, split

Indices = NDArray[np.uint32]

NAMES = ("in_degree", "out_degree", "eigenvector", "betweenness")
_EXACT_WORK = 10**9  # reposters times edges: a few seconds at worst
_DEFAULT_SOURCES = 2000
_BLOCKS = 32  # fixed, so that sums are taken in the same order on any number of threads
_NOISE = 1e-6  # a component with less of the eigenvector's squared length than this has only rounding errors


class Pivots(NamedTuple):
    """From how many users `betweenness` searches."""

    user_count: int
    is_everyone: bool  # who reposts; the result is then exact


def centralities(reposts: csr_array, *, sources: int, seed: int, threads: int) -> pl.DataFrame:
    """Return a column for each of `NAMES`. All are null if nobody reposts: such an archive does not carry the graph."""
    size = reposts.shape[0]
    if not reposts.nnz:
        return pl.DataFrame(schema=dict.fromkeys(NAMES, pl.Float64)).clear(size)
    columns = {
        "in_degree": np.bincount(reposts.indices, minlength=size),
        "out_degree": np.diff(reposts.indptr),
        "eigenvector": eigenvector(reposts),
        "betweenness": betweenness(reposts, sources=sources, seed=seed, threads=threads),
    }
    return pl.DataFrame(columns)


def eigenvector(reposts: csr_array) -> Floats:
    """Return the centrality in the undirected graph. With directions, it is zero wherever no cycle of reposts leads."""
    starts = reposts.indptr.astype(np.int64)
    heads = reposts.indices.astype(np.int32, copy=False)
    unused = np.empty(0)
    links = undirected_links(Network.viewing(starts[:-1], starts[1:], heads, unused, unused))
    _, vector = leading_eigenpair(links)
    components = _components(links)
    is_leading = np.bincount(components, np.square(vector)) > _NOISE
    return np.where(is_leading[components], vector, 0.0)


def choose_sources(reposts: csr_array, wanted: int | None) -> Pivots:
    everyone = int(np.count_nonzero(np.diff(reposts.indptr)))
    if wanted is None:
        wanted = everyone if everyone * reposts.nnz <= _EXACT_WORK else _DEFAULT_SOURCES
    return Pivots(min(wanted, everyone), is_everyone=wanted >= everyone)


def betweenness(reposts: csr_array, *, sources: int, seed: int, threads: int) -> Floats:
    """Estimate the shortest directed paths through each user (Brandes 2001), from a sample of `sources` reposters.

    >>> betweenness(csr_array([[0, 1, 0], [0, 0, 1], [0, 0, 0]]), sources=2, seed=0, threads=1).tolist()
    [0.0, 1.0, 0.0]
    """
    reposters = np.flatnonzero(np.diff(reposts.indptr))
    chosen = np.sort(np.random.default_rng(seed).permutation(reposters)[:sources]).astype(np.uint32)
    starts = reposts.indptr.astype(np.uint32)
    heads = reposts.indices.astype(np.uint32)
    total = np.zeros(reposts.shape[0])
    blocks = split(range(len(chosen)), _BLOCKS)
    with progress.task("Betweenness", len(blocks)) as advance:
        for first in range(0, len(blocks), threads):
            turn = [chosen[block.start : block.stop] for block in blocks[first : first + threads]]
            for part in parallel_map(lambda block: _dependencies(starts, heads, block), turn, threads):
                total += part
                advance(1)
    return total * (len(reposters) / len(chosen))


@kernel
def _dependencies(starts: Indices, heads: Indices, sources: Indices) -> Floats:
    """Sum Brandes's dependencies over the sources. The search notes the edges on shortest paths, and walks those back.

    The inner loops always write, and count a write only if it is wanted: a branch there could not be predicted. Indices
    are unsigned, so that Numba does not test for negative ones.
    """
    size = len(starts) - 1
    unseen = uint32(size)
    total = np.zeros(size)
    paths = np.zeros(size)  # the number of shortest paths from the source to each user
    onward = np.zeros(size)  # (1 + a user's dependency) / paths
    depths = np.full(size, unseen, np.uint32)
    queue = np.empty(size + 1, np.uint32)
    successors = np.empty(len(heads) + 1, np.uint32)  # on shortest paths, of each user of the queue in turn
    successor_starts = np.zeros(size + 1, np.uint32)
    one = uint64(1)
    for source in sources:
        queue[0] = source
        depths[source] = 0
        paths[source] = 1
        done = uint64(0)
        queued = one
        noted = uint64(0)
        while done < queued:
            user = queue[done]
            first = noted
            depth = uint32(depths[user] + uint32(1))
            for edge in range(uint64(starts[user]), uint64(starts[user + one])):
                head = heads[edge]
                successors[noted] = head
                noted += uint64(depths[head] >= depth)
            path_count = paths[user]
            for index in range(first, noted):
                head = successors[index]
                queue[queued] = head
                queued += uint64(depths[head] == unseen)
                depths[head] = depth
                paths[head] += path_count
            done += one
            successor_starts[done] = noted
        while done:
            done -= one
            user = queue[done]
            share = 0.0
            for index in range(uint64(successor_starts[done]), uint64(successor_starts[done + one])):
                share += onward[successors[index]]
            if done:  # the source is not between itself and others
                total[user] += paths[user] * share
            onward[user] = share + 1 / paths[user]
            depths[user] = unseen
            paths[user] = 0
    return total


@kernel
def _components(links: Links) -> Indices:
    """Return the lowest user of each user's component. SciPy's search would first transpose the whole graph."""
    parents = np.arange(links.size).astype(np.uint32)
    for link in range(len(links.first)):
        one = uint32(links.first[link])
        other = uint32(links.second[link])
        while parents[one] != parents[other]:  # Rem's union, which shortens both paths as it climbs
            if parents[one] < parents[other]:
                one, other = other, one
            above = parents[one]
            parents[one] = parents[other]
            one = above
    for user in range(links.size):
        parents[user] = parents[parents[user]]
    return parents
