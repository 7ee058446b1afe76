"""`users sample`: a sample of a network whose edges can be followed in one direction only."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sparseshield import __version__, pseudonyms
from sparseshield.errors import InputError
from sparseshield.graph.user_ids import as_id, as_ids
from sparseshield.outputs import check_folder
from sparseshield.results import Result
from sparseshield.tables import write_table
from sparseshield.users.options import UserList, at_least, listed_users
from sparseshield.users.reposts import GraphSource, Reposts, as_graph
from sparseshield.users.sampling.estimates import Visits, durw_weights, estimate
from sparseshield.users.sampling.journal import Journal, open_journal
from sparseshield.users.sampling.walk import Walk, walk

USERS_FILE = "sample.csv"
EDGES_FILE = "sample-edges.csv"
DEGREES_FILE = "sample-out-degrees.csv"
_MIN_JUMP_WEIGHT = 0.01
_MAX_JUMP_WEIGHT = 1e9
_log = logging.getLogger(__name__)

Fetch = Callable[[str], Iterable[Any] | None]  # from a user to those whom they repost
Population = UserList | Callable[[], Any]


class _Network(NamedTuple):
    fetch: Fetch
    everyone: list[str]  # empty where only a function can draw a user
    identity: dict[str, str | None]  # by which a saved walk is known to be of this network


@dataclass(frozen=True, eq=False)
class Sample(Result):
    """The users that a walk visited, and its estimates about the whole network.

    `weight` undoes the walk's bias: weigh any trait of the sampled users by it to estimate the whole network's.
    Whatever is named `durw` comes from the published estimator, which is biased unless the walk is very long.
    """

    _frame: pl.DataFrame = field(repr=False)
    edges: pl.DataFrame = field(repr=False)  # among the sampled users: the target reposted the source
    user_count: int
    step_count: int
    jump_count: int
    mean_out_degree: float
    standard_error: float | None  # of that mean
    durw_mean_out_degree: float = field(repr=False)
    settings: dict[str, Any] = field(repr=False)

    @property
    def users(self) -> list[str]:
        return self._frame["user"].to_list()

    def to_polars(self) -> pl.DataFrame:
        """Return `user`, `out_degree`, `visits`, `weight` and `durw_weight`, in order of first visit."""
        return self._frame

    def out_degrees(self) -> pl.DataFrame:
        """Estimate the `share` of all users with each `out_degree`, and the share with `at_least` that."""
        degrees = self._frame.drop_nulls().group_by("out_degree")
        shares = degrees.agg(share=pl.col.weight.sum(), durw_share=pl.col.durw_weight.sum()).sort("out_degree")
        return shares.insert_column(2, pl.col.share.cum_sum(reverse=True).clip(0, 1).alias("at_least"))

    def to_dict(self) -> dict[str, Any]:
        names = "user_count", "step_count", "jump_count", "mean_out_degree", "standard_error", "durw_mean_out_degree"
        counts = {"edge_count": self.edges.height, "unavailable_count": self._frame["out_degree"].null_count()}
        return {name: getattr(self, name) for name in names} | counts | self.settings | {"version": __version__}

    def _caption(self) -> str:
        return f"A sample of {self.user_count:,} users. The estimated mean out-degree is {self.mean_out_degree:.3g}."


def sample(
    graph: GraphSource | Fetch,
    size: int,
    *,
    population: Population | None = None,
    jump_weight: float = 10.0,
    state: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> Sample:
    """Sample a network by a directed unbiased random walk (DURW), and estimate its out-degrees.

    The walk goes from a user to those whom they repost, and sometimes jumps to a random user. It fetches each sampled
    user once, and keeps their edges in memory.

    Args:
        graph: A graph, its files, or a function from a user to those whom they repost. The function returns None for
            a user who is unavailable.
        size: The number of users to visit.
        population: With a function, where jumps land. Give everyone's ids, beyond which the walk then never goes, or
            a function that draws one id uniformly.
        jump_weight: A user with this many links is left by a jump half of the time.
        state: A file that keeps every answer. Call again with it to go on after a stop, or to a larger size.
        out: A folder for `sample.csv`, `sample-edges.csv` and `sample-out-degrees.csv`.
        seed: The random seed of the walk.

    Returns:
        The sampled users with their weights, the edges among them, and the estimated out-degrees.

    Examples:
        >>> import sparseshield as ss
        >>> ring = ss.users.sample(lambda user: [(int(user) + 1) % 50], 10, population=range(50))
        >>> ring.user_count, ring.out_degrees()["out_degree"].to_list()
        (10, [1])
    """
    size = at_least(1, size, "the size")
    seed = at_least(0, seed, "the seed")
    if not _MIN_JUMP_WEIGHT <= jump_weight <= _MAX_JUMP_WEIGHT:
        bounds = f"{_MIN_JUMP_WEIGHT:g} and {_MAX_JUMP_WEIGHT:g}"
        raise InputError(f"the jump weight must be between {bounds}, not {jump_weight}")
    check_folder(out)
    if callable(graph) and population is not None:
        network = _crawled_network(graph, population)
    elif not callable(graph) and population is None:
        network = _stored_network(graph)
    else:
        raise InputError("give `population`, the ids or a function that draws one, with a function and only then")

    settings: dict[str, Any] = {"seed": seed, "jump_weight": float(jump_weight), **network.identity}
    random = Random(seed)
    members = frozenset(network.everyone if callable(graph) else ())
    with open_journal(state, settings) as journal:
        done = walk(
            lambda user: journal.answer(user, lambda: _others(user, network.fetch(user), members)),
            _jump(population, network.everyone, journal, random),
            size=min(size, len(network.everyone) or size),
            jump_weight=jump_weight,
            random=random,
            is_reachable=bool(network.everyone),
        )
    if len(done.fetched) < size:
        _log.warning("found only %d of the %d users asked for", len(done.fetched), size)
    result = _estimated(done, len(network.everyone) or None, settings)
    if out is not None:
        tables = {USERS_FILE: result.to_polars(), EDGES_FILE: result.edges, DEGREES_FILE: result.out_degrees()}
        for name, frame in tables.items():
            write_table(frame, Path(out, name))
    return result


def _crawled_network(fetch: Fetch, population: Population) -> _Network:
    if pseudonyms.in_use():
        raise InputError("a crawl needs real ids; sample without pseudonyms, and use them from the next step on")
    if callable(population):
        return _Network(fetch, [], {"graph": None, "population": None})
    everyone = sorted(set(listed_users(population)))
    if not everyone:
        raise InputError("the population is empty")
    digest = hashlib.sha256("\0".join(everyone).encode()).hexdigest()[:16]
    return _Network(fetch, everyone, {"graph": None, "population": digest})


def _stored_network(source: GraphSource) -> _Network:
    graph = as_graph(source)
    reposts = Reposts.of_graph(graph)
    users = reposts.users.to_list()
    rows = {user: row for row, user in enumerate(users)}
    offsets = reposts.matrix.indptr
    authors = reposts.matrix.indices

    def fetch(user: str) -> list[str]:
        row = rows[user]
        return [users[author] for author in authors[offsets[row] : offsets[row + 1]].tolist()]

    return _Network(fetch, users, {"graph": graph.fingerprint, "population": None})


def _jump(population: object, everyone: list[str], journal: Journal, random: Random) -> Callable[[], str]:
    if callable(population):
        return lambda: journal.answer(None, lambda: as_id(population()))
    return lambda: everyone[int(random.random() * len(everyone))]  # `random` alone is stable across Python versions


def _others(user: str, neighbours: Iterable[Any] | None, members: frozenset[str]) -> list[str] | None:
    """Return the neighbours among the `members`, if any are given. A service's own order may vary, so sort them."""
    if neighbours is None:
        return None
    others = set(as_ids(neighbours)) - {user}
    return sorted(others & members if members else others)


def _estimated(done: Walk, population: int | None, settings: dict[str, Any]) -> Sample:
    fetched = pl.DataFrame(
        {"user": list(done.fetched), "source": list(done.fetched.values())},
        schema={"user": pl.String, "source": pl.List(pl.String)},
    )
    visits = Visits.of(done)
    degrees = fetched["source"].list.len().cast(pl.Int64)
    values = degrees.fill_null(0).to_numpy()
    weights, error = estimate(visits, values, population)
    if not weights.any():
        raise InputError("the function returned None wherever a jump landed; for a user who reposts nobody, return []")
    published = durw_weights(visits, settings["jump_weight"])
    edges = fetched.explode("source").filter(pl.col.source.is_in(fetched["user"].implode()))
    return Sample(
        fetched.select(
            "user", out_degree=degrees, visits=np.bincount(visits.path), weight=weights, durw_weight=published
        ),
        edges=edges.select("source", target="user"),
        user_count=fetched.height,
        step_count=len(visits.path),
        jump_count=len(visits.landings),
        mean_out_degree=float((weights * values).sum()),
        standard_error=error,
        durw_mean_out_degree=float((published * values).sum()),
        settings=settings,
    )
