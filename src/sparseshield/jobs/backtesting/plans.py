"""What one method decides on an archive, had its shields held."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.policy import Policy
from sparseshield.forecast.fits import Fits
from sparseshield.graph.network import Floats
from sparseshield.immunization.own_methods import OwnMethod
from sparseshield.jobs.backtesting.engagement import Numbers
from sparseshield.jobs.replay import Replay
from sparseshield.posts.events.keys import Hashes, quick_keys
from sparseshield.posts.history import History
from sparseshield.sorting import distinct

_ACT = np.dtype([("post", "u8"), ("user", "u8"), ("arrived", "i8")])
_PICKS = {
    "case": pl.Int64,
    "user": pl.String,
    "rank": pl.Int64,
    "since": pl.Int64,
    "until": pl.Int64,
    "gain": pl.Float64,
    "priority": pl.Float64,
}


class Planning(NamedTuple):
    """The task of replaying a history with one method."""

    policy: Policy
    own_method: OwnMethod | None  # in place of the policy's
    counts_audiences: bool  # which takes another pass over the history, and is needed of one method only


@dataclass(frozen=True)
class Plans:
    """One method's decisions. The arrays have an entry for each flagged post, as of its first decision."""

    keys: Hashes
    decided: Numbers  # the time
    predicted: Floats  # the onward reach, without shields
    audiences: Numbers  # the size of the sources' known audience, with whoever else engaged later; or else empty
    picks: pl.DataFrame  # each holds between `since` and `until`


@dataclass(slots=True)
class _Pick:
    """One user who is shielded from one post."""

    rank: int  # in the post's plan
    since: int
    until: int
    gain: float
    priority: float


def fits_of(history: History, policy: Policy) -> Fits | None:
    """Learn the forecast once for all methods, if they will need it."""
    if not policy.uses_forecast or not len(history.flagged):
        return None
    return Replay(history, policy, DriverOptions()).fits()


def plans_of(history: History, fits: Fits | None, threads: int, planning: Planning) -> Plans:
    """Replay the history, and note each post's first decision and every pick."""
    options = DriverOptions(
        threads,
        own_method=planning.own_method,
        shields_hold=True,
        draws_curves=False,
        wants_picture=lambda *_: False,
        most_sources=0,
        fits=fits,
    )
    replay = Replay(history, planning.policy, options)
    later_actors = _LaterActors(history) if planning.counts_audiences else None
    numbers: dict[str, int] = {}  # of the posts, by their ids
    decided: list[int] = []
    predicted: list[float] = []
    audiences: list[int] = []
    picks: dict[tuple[int, str], _Pick] = {}  # by the post's number and the user
    for case, attempt, _ in replay.rounds():
        if not attempt:
            continue
        if case.post_id not in numbers:
            numbers[case.post_id] = len(numbers)
            decided.append(replay.now)
            predicted.append(max(attempt.stake, 0))
            if later_actors:
                exposed = replay.engine.community.registry.book.users["key"][attempt.exposed]
                audiences.append(len(distinct(np.concatenate([exposed, later_actors(case.post_id, replay.now)]))))
        for user, other_case in attempt.given_up.items():
            picks[numbers[replay.post_of(other_case)], user].until = replay.now
        if added := attempt.added:
            first_rank = sum(len(earlier.users) for earlier in attempt.plan.rounds[:-1])
            columns = zip(added.users, added.gains, attempt.priorities.tolist(), strict=True)
            for rank, (user, gain, priority) in enumerate(columns, first_rank):
                pick = _Pick(rank, replay.now, case.expires_at, gain, priority)
                picks.setdefault((numbers[case.post_id], user), pick)
    return Plans(
        keys=quick_keys(pl.Series(list(numbers), dtype=pl.String)),
        decided=np.array(decided, np.int64),
        predicted=np.array(predicted, np.float64),
        audiences=np.array(audiences, np.int64),
        picks=_table(picks),
    )


def _table(picks: dict[tuple[int, str], _Pick]) -> pl.DataFrame:
    rows = [
        (post, user, pick.rank, pick.since, pick.until, pick.gain, pick.priority)
        for (post, user), pick in picks.items()
    ]
    table = pl.DataFrame(rows, _PICKS, orient="row")
    return table.with_columns(key=quick_keys(table["user"]))


class _LaterActors:
    """Looks up the keys of the users who do anything with a flagged post after a given time."""

    def __init__(self, history: History) -> None:
        parts = [np.zeros(0, _ACT)]
        for part in history:
            events = part.events
            is_act = history.flagged.has(events["post"]) & (events["user"] != events["source"])
            parts.append(events[["post", "user", "arrived"]][is_act].astype(_ACT))
        acts = np.concatenate(parts)
        acts = acts[np.argsort(acts["post"], kind="stable")]
        self._posts = acts["post"].copy()
        self._users = acts["user"].copy()
        self._times = acts["arrived"].copy()

    def __call__(self, post: str, time: int) -> Hashes:
        (key,) = quick_keys(pl.Series([post]))
        own = slice(self._posts.searchsorted(key), self._posts.searchsorted(key, "right"))
        return self._users[own][self._times[own] > time]
