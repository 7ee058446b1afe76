"""Turns a batch's follows and blocks into events for the store, under the rules for dates, erasures and deletions."""

import numpy as np
import polars as pl

from sparseshield.engine.community import Community
from sparseshield.engine.store import FollowEvent, FollowStore
from sparseshield.growing import Records
from sparseshield.posts.batch import BLOCK, PLACE, PostBatch
from sparseshield.posts.events import record
from sparseshield.posts.events.keys import signed
from sparseshield.posts.events.timeline import filled
from sparseshield.times import DAY, NO_DATE


def follow_events(follows: pl.DataFrame, community: Community, now: int) -> list[FollowEvent]:
    """Convert the rows. One without a plausible date happens now, and those that an erasure covers are left out."""
    users = community.keys(follows["target"], "account")
    sources = community.keys(follows["source"], "account")
    ids = community.keys(follows["id"], "post")
    dates = filled(follows["time"], NO_DATE, np.int64)
    is_dated = (dates != NO_DATE) & (dates <= now + DAY)
    erased_until = np.maximum(community.registry.erased_until(users), community.registry.erased_until(sources))
    is_erased = is_dated & (dates <= erased_until)
    is_self_follow = (users == sources) & (users != 0)
    is_kept = ~is_erased & ~is_self_follow
    rows = zip(
        *(keys.view(np.int64).tolist() for keys in (users, sources, ids)),
        np.where(is_dated, np.minimum(dates, now), now).tolist(),
        *(follows[name].to_list() for name in ("kind", "target", "stands")),
        is_kept.tolist(),
        strict=True,
    )
    return [
        FollowEvent(
            user=user or None,
            source=source or None,
            is_block=kind == BLOCK,
            id=key or None,
            name=name if stands else None,
            since=date,
            undone_at=None if stands else now,
        )
        for user, source, key, date, kind, name, stands, is_used in rows
        if is_used
    ]


def after_erasures(batch: PostBatch) -> pl.DataFrame:
    """Return the follows by or of an account that the same batch erases, unless they come before that erasure.

    An erasure takes the follows that are stored, so these are taken once more after it. Their dates still count.
    """
    follows = batch.follows
    if not follows.height or batch.removals["account"].null_count() == batch.removals.height:
        return follows.clear()
    erasures = batch.removals.drop_nulls("account")
    accounts = erasures["account"].implode()
    follows = follows.filter(pl.col.source.is_in(accounts) | pl.col.target.is_in(accounts))
    if PLACE not in follows or PLACE not in erasures:
        return follows.drop_nulls("time")
    last = erasures.group_by("account").agg(pl.col(PLACE).max())
    erased_at = [pl.col(end).replace_strict(last["account"], last[PLACE], default=-1) for end in ("source", "target")]
    return follows.filter(pl.col(PLACE) > pl.max_horizontal(erased_at))


def settle_kindless_deletions(events: Records, community: Community, store: FollowStore) -> None:
    """Set the scope of deletions that give only an id. That id may be a follow's, which the registry does not know."""
    rows = np.flatnonzero((events["kind"] == record.DELETION) & (events["scope"] == record.ANY_KIND))
    if not len(rows) or not store:
        return
    for row in rows.tolist():
        event = events[row]
        key = signed(int(event["id"]))
        arrived = int(event["arrived"])
        kinds = set(store.kinds_with_id(key))
        if not kinds:
            continue
        is_just_made = ((events["id"][:row] == event["id"]) & (events["kind"][:row] <= record.POST)).any()
        if len(kinds) > 1 or is_just_made or community.registry.knows_id(events["id"][row : row + 1])[0]:
            event["scope"] = record.SEVERAL_KINDS
        else:
            event["scope"] = record.A_FOLLOW
            date = arrived if event["time"] == NO_DATE else int(event["time"])
            undoing = FollowEvent(
                user=None, source=None, is_block=kinds.pop(), id=key, name=None, since=date, undone_at=arrived
            )
            store.take([undoing])
