"""`users sample`: a sample of a network whose edges can be followed in one direction only."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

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

USERS_FILE, EDGES_FILE, DEGREES_FILE = "sample.csv", "sample-edges.csv", "sample-out-degrees.csv"
_JUMP_WEIGHTS = 0.01, 1e9

Neighbours = Callable[[str], Iterable[Any] | None]


@dataclass(frozen=True, eq=False)
class Sample(Result):
    """`weight` undoes the walk's bias: weigh any trait of the sampled users by it to estimate the whole network's.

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
        """`user`, `out_degree`, `visits`, `weight` and `durw_weight`, in order of first visit."""
        return self._frame

    def out_degrees(self) -> pl.DataFrame:
        """The estimated `share` of all users with each `out_degree`, and the share with `at_least` that."""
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
    graph: GraphSource | Neighbours,
    size: int,
    *,
    population: UserList | Callable[[], Any] | None = None,
    jump_weight: float = 10.0,
    state: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> Sample:
    """Visit `size` users by DURW, going from a user to those whom they repost, and estimate the out-degrees.

    graph: a graph, its files, or a function from a user to those whom they repost, or to None if that is unavailable.
    population: with a function, where jumps land: everyone's ids, beyond which the walk never goes, or a function that
        draws one uniformly.
    jump_weight: a user with this many links is left by a jump half of the time.
    state: a file that keeps every answer. Call again with it to go on after a stop, or to a larger size.

    >>> ring = sample(lambda user: [(int(user) + 1) % 50], 10, population=range(50))
    >>> ring.user_count, ring.out_degrees()["out_degree"].to_list()
    (10, [1])
    """
    size, seed = at_least(1, size, "the size"), at_least(0, seed, "the seed")
    if not _JUMP_WEIGHTS[0] <= jump_weight <= _JUMP_WEIGHTS[1]:
        raise InputError("the jump weight must be between {:g} and {:g}, not {}".format(*_JUMP_WEIGHTS, jump_weight))
    check_folder(out)
    settings: dict[str, Any] = {"seed": seed, "jump_weight": float(jump_weight), "graph": None, "population": None}
    if callable(graph) == (population is None):
        raise InputError("give `population`, the ids or a function that draws one, with a function and only then")
    neighbours: Neighbours
    if callable(graph):
        if pseudonyms.in_use():
            raise InputError("a crawl needs real ids; sample without pseudonyms, and use them from the next step on")
        neighbours = graph
        everyone = [] if population is None or callable(population) else sorted(set(listed_users(population)))
        if not callable(population):
            if not everyone:
                raise InputError("the population is empty")
            settings["population"] = hashlib.sha256("\0".join(everyone).encode()).hexdigest()[:16]
    else:
        stored = as_graph(graph)
        settings["graph"] = stored.fingerprint
        everyone, neighbours = _stored_neighbours(Reposts.of_graph(stored))

    random, members = Random(seed), frozenset(everyone if callable(graph) else ())
    with open_journal(state, settings) as journal:
        done = walk(
            lambda user: journal.answer(user, lambda: _others(user, neighbours(user), members)),
            _jump(population, everyone, journal, random),
            size=min(size, len(everyone) or size),
            jump_weight=jump_weight,
            random=random,
            is_reachable=bool(everyone),
        )
    if len(done.fetched) < size:
        logging.getLogger(__name__).warning("found only %d of the %d users asked for", len(done.fetched), size)
    result = _estimated(done, len(everyone) or None, settings)
    if out is not None:
        tables = {USERS_FILE: result.to_polars(), EDGES_FILE: result.edges, DEGREES_FILE: result.out_degrees()}
        for name, frame in tables.items():
            write_table(frame, Path(out, name))
    return result


def _stored_neighbours(reposts: Reposts) -> tuple[list[str], Neighbours]:
    users, starts, authors = reposts.users.to_list(), reposts.matrix.indptr, reposts.matrix.indices
    rows = {user: row for row, user in enumerate(users)}
    return users, lambda user: [users[at] for at in authors[starts[rows[user]] : starts[rows[user] + 1]].tolist()]


def _jump(population: object, everyone: list[str], journal: Journal, random: Random) -> Callable[[], str]:
    if callable(population):
        return lambda: journal.answer(None, lambda: as_id(population()))
    return lambda: everyone[int(random.random() * len(everyone))]  # `random` alone is stable across Python versions


def _others(user: str, neighbours: Iterable[Any] | None, members: frozenset[str]) -> list[str] | None:
    """Sorted, because a service may list them in another order each time."""
    if neighbours is None:
        return None
    others = set(as_ids(neighbours)) - {user}
    return sorted(others & members if members else others)


def _estimated(done: Walk, population: int | None, settings: dict[str, Any]) -> Sample:
    fetched = pl.DataFrame(
        {"user": list(done.fetched), "source": list(done.fetched.values())},
        schema={"user": pl.String, "source": pl.List(pl.String)},
    )
    degrees, visits = fetched["source"].list.len().cast(pl.Int64), Visits.of(done)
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
        edges.select("source", target="user"),
        fetched.height,
        len(visits.path),
        len(visits.landings),
        float((weights * values).sum()),
        error,
        float((published * values).sum()),
        settings,
    )
