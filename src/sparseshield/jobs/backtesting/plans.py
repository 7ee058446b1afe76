"""What one method decides on an archive, had its shields held."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sparseshield.engine.policy import Policy
from sparseshield.engine.setting import Setting
from sparseshield.graph.network import Floats, distinct
from sparseshield.immunization.own_methods import OwnMethod
from sparseshield.jobs.backtesting.engagement import Numbers
from sparseshield.jobs.replay import Replay
from sparseshield.posts.events.keys import Hashes, quick_keys
from sparseshield.posts.history import History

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


@dataclass(frozen=True)
class Plans:
    """The arrays have an entry for each flagged post, as of its first decision."""

    keys: Hashes
    decided: Numbers
    predicted: Floats  # further reach, without shields
    audiences: Numbers  # the sources' known audience, and whoever else engaged later
    picks: pl.DataFrame  # each holds between `since` and `until`


def plans_of(history: History, threads: int, policy: Policy, own_method: OwnMethod | None = None) -> Plans:
    setting = Setting(
        threads,
        own_method=own_method,
        shields_hold=True,
        draws_curves=False,
        wants_picture=lambda *_: False,
        most_sources=0,
    )
    replay = Replay(history, policy, setting)
    later_actors = _LaterActors(history)
    places: dict[str, int] = {}
    firsts: list[tuple[int, float, int]] = []
    picks: dict[tuple[int, str], list[int | float]] = {}  # the other columns, by case and user
    for case, attempt, _ in replay.rounds():
        if not attempt:
            continue
        if case.post_id not in places:
            places[case.post_id] = len(places)
            exposed = replay.engine.community.registry.book.users["key"][attempt.exposed]
            audience = distinct(np.concatenate([exposed, later_actors(case.post_id, replay.now)]))
            firsts.append((replay.now, max(attempt.stake, 0), len(audience)))
        for user, other in attempt.given_up.items():
            picks[places[replay.post_of(other)], user][2] = replay.now
        if added := attempt.added:
            first_rank = sum(len(earlier.users) for earlier in attempt.plan.rounds[:-1])
            columns = zip(added.users, added.gains, attempt.priorities.tolist(), strict=True)
            for rank, (user, gain, priority) in enumerate(columns, first_rank):
                picks.setdefault((places[case.post_id], user), [rank, replay.now, case.expires_at, gain, priority])
    table = pl.DataFrame([(*pick, *cells) for pick, cells in picks.items()], _PICKS, orient="row")
    first = np.array(firsts, [("decided", "i8"), ("predicted", "f8"), ("audience", "i8")])
    return Plans(
        keys=quick_keys(pl.Series(list(places), dtype=pl.String)),
        decided=first["decided"],
        predicted=first["predicted"],
        audiences=first["audience"],
        picks=table.with_columns(key=quick_keys(table["user"])),
    )


class _LaterActors:
    """The keys of the users who do anything with a post after some time."""

    def __init__(self, history: History) -> None:
        parts = [np.zeros(0, _ACT)]
        for part in history:
            events = part.events
            is_act = history.flagged.has(events["post"]) & (events["user"] != events["source"])
            parts.append(events[["post", "user", "arrived"]][is_act].astype(_ACT))
        acts = np.concatenate(parts)
        acts = acts[np.argsort(acts["post"], kind="stable")]
        self._posts, self._users, self._times = (acts[field].copy() for field in ("post", "user", "arrived"))

    def __call__(self, post: str, time: int) -> Hashes:
        (key,) = quick_keys(pl.Series([post]))
        own = slice(self._posts.searchsorted(key), self._posts.searchsorted(key, "right"))
        return self._users[own][self._times[own] > time]
