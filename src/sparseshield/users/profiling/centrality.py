"""Degrees, eigenvector centrality and betweenness in the graph of reposts."""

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
_NOISE = 1e-6


def centralities(reposts: csr_array, *, sources: int, seed: int, threads: int) -> pl.DataFrame:
    """All null where nobody reposts anybody: such an archive does not carry the graph."""
    size = reposts.shape[0]
    if not reposts.nnz:
        return pl.DataFrame(schema=dict.fromkeys(NAMES, pl.Float64)).clear(size)
    degrees = np.bincount(reposts.indices, minlength=size), np.diff(reposts.indptr)
    between = betweenness(reposts, sources=sources, seed=seed, threads=threads)
    return pl.DataFrame(dict(zip(NAMES, [*degrees, eigenvector(reposts), between], strict=True)))


def eigenvector(reposts: csr_array) -> Floats:
    """Of the undirected graph. With directions, it is zero for everyone whom no cycle of reposts leads to."""
    starts, unused = reposts.indptr.astype(np.int64), np.empty(0)
    heads = reposts.indices.astype(np.int32, copy=False)
    links = undirected_links(Network.viewing(starts[:-1], starts[1:], heads, unused, unused))
    vector, components = leading_eigenpair(links)[1], _components(links)
    return vector * (np.bincount(components, np.square(vector)) > _NOISE)[components]  # elsewhere it is rounding


def source_count(reposts: csr_array, wanted: int | None) -> tuple[int, bool]:
    """From how many users `betweenness` should search, and whether that is everyone who reposts."""
    everyone = int(np.count_nonzero(np.diff(reposts.indptr)))
    count = min(everyone, wanted or (everyone if everyone * reposts.nnz <= _EXACT_WORK else _DEFAULT_SOURCES))
    return count, count == everyone


def betweenness(reposts: csr_array, *, sources: int, seed: int, threads: int) -> Floats:
    """The shortest directed paths through each user (Brandes 2001), estimated from a sample of `sources` reposters.

    >>> betweenness(csr_array([[0, 1, 0], [0, 0, 1], [0, 0, 0]]), sources=2, seed=0, threads=1).tolist()
    [0.0, 1.0, 0.0]
    """
    reposters = np.flatnonzero(np.diff(reposts.indptr))
    chosen = np.sort(np.random.default_rng(seed).permutation(reposters)[:sources]).astype(np.uint32)
    starts, heads = reposts.indptr.astype(np.uint32), reposts.indices.astype(np.uint32)
    total, blocks = np.zeros(reposts.shape[0]), split(range(len(chosen)), _BLOCKS)
    with progress.task("Betweenness", len(blocks)) as advance:
        for first in range(0, len(blocks), threads):
            turn = [chosen[block.start : block.stop] for block in blocks[first : first + threads]]
            for part in parallel_map(lambda block: _dependencies(starts, heads, block), turn, threads):
                total += part
                advance(1)
    return total * (len(reposters) / len(chosen))


@kernel
def _dependencies(starts: Indices, heads: Indices, sources: Indices) -> Floats:
    """Only edges on shortest paths are noted, without branching, and only they are walked back."""
    size = len(starts) - 1
    unseen = uint32(size)
    total, paths, onward = np.zeros(size), np.zeros(size), np.zeros(size)
    depths, queue = np.full(size, unseen, np.uint32), np.empty(size + 1, np.uint32)
    steps, first_steps = np.empty(len(heads) + 1, np.uint32), np.zeros(size + 1, np.uint32)
    one = uint64(1)
    for source in sources:
        queue[0], depths[source], paths[source] = source, 0, 1
        done, queued, noted = uint64(0), one, uint64(0)
        while done < queued:
            user, first = queue[done], noted
            depth = uint32(depths[user] + uint32(1))
            for edge in range(uint64(starts[user]), uint64(starts[user + one])):
                steps[noted] = head = heads[edge]
                noted += uint64(depths[head] >= depth)
            count = paths[user]
            for step in range(first, noted):
                queue[queued] = head = steps[step]
                queued += uint64(depths[head] == unseen)
                depths[head] = depth
                paths[head] += count
            done += one
            first_steps[done] = noted
        while done:
            done -= one
            user, share = queue[done], 0.0
            for step in range(uint64(first_steps[done]), uint64(first_steps[done + one])):
                share += onward[steps[step]]
            if done:
                total[user] += paths[user] * share
            onward[user] = share + 1 / paths[user]
            depths[user], paths[user] = unseen, 0
    return total


@kernel
def _components(links: Links) -> Indices:
    """For each user, the lowest user of their component. SciPy's search would first transpose the whole graph."""
    parents = np.arange(links.size).astype(np.uint32)
    for link in range(len(links.first)):
        one, other = uint32(links.first[link]), uint32(links.second[link])
        while parents[one] != parents[other]:  # Rem's union, which shortens both paths as it climbs
            if parents[one] < parents[other]:
                one, other = other, one
            above, parents[one] = parents[one], parents[other]
            one = above
    for user in range(links.size):
        parents[user] = parents[parents[user]]
    return parents
