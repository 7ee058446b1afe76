"""The sets of sources that plans are judged on."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sparseshield.cascade.coins import stream_key
from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.graph.network import Floats
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.problem import highest
from sparseshield.plurals import counted

DEFAULT_DRAWS = 5
DEFAULT_SOURCE_COUNT = 10
MAX_DRAWS = 100_000


class SourceSets(NamedTuple):
    """The sources of each draw, and how they were drawn."""

    sets: list[Users]
    weights: Floats  # all that a preventive method is told: who might be a source
    description: str


def source_sets(
    graph: Graph, sources: Iterable[str] | None, count: int | None, hubs: int | None, draws: int | None, seed: int
) -> SourceSets:
    """Take the given sources, or draw them from the `hubs` of highest out-degree or from everyone with an audience."""
    degrees = graph.network.out_degrees()
    weights = (degrees > 0).astype(np.float64)
    if sources is not None:
        if (count, hubs, draws) != (None, None, None):
            raise InputError("name the sources or draw them, not both: leave out the source count, hubs and draws")
        given = np.sort(graph.users.numbers(sources, "source"))
        if not len(given):
            raise InputError("a comparison needs at least one source")
        return SourceSets([given], weights, counted(len(given), "given source"))

    check_draws(count, hubs, draws)
    draws = draws or DEFAULT_DRAWS
    pool = np.flatnonzero(weights).astype(np.int32)
    origin = f"the {counted(len(pool), 'user')} with an audience"
    if hubs:
        pool = pool[highest(degrees[pool].astype(np.float64), hubs)]
        weights = np.bincount(pool, minlength=graph.node_count).astype(np.float64)
        origin = f"the {counted(len(pool), 'user')} of highest out-degree"
    if not count:
        most = len(pool) if hubs else max(len(pool) // 10, 1)  # on a small graph, leave some users to shield
        count = min(DEFAULT_SOURCE_COUNT, most)
    if count > len(pool):
        raise InputError(f"cannot draw {count:,} sources from {origin}")
    if count == len(pool):  # every draw would be the same
        return SourceSets([np.sort(pool)], weights, origin)
    generator = np.random.default_rng(stream_key(seed, "sources"))
    sets = [np.sort(generator.choice(pool, count, replace=False)) for _ in range(draws)]
    return SourceSets(sets, weights, f"{counted(draws, 'draw')} of {counted(count, 'source')} from {origin}")


def check_draws(count: int | None = None, hubs: int | None = None, draws: int | None = None) -> None:
    for label, value in ("source count", count), ("number of hubs", hubs), ("number of draws", draws):
        if value is not None and (not isinstance(value, int | np.integer) or value < 1):
            raise InputError(f"the {label} must be a whole number from 1 up, not {value!r}")
    if draws and draws > MAX_DRAWS:
        raise InputError(f"the number of draws must be at most {MAX_DRAWS:,}, not {draws:,}")
