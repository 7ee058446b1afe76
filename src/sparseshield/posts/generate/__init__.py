"""A generated stream whose hidden network is known: for the demo, for benchmarks and for testing estimates."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from sparseshield import progress
from sparseshield.errors import InputError
from sparseshield.outputs import replacing
from sparseshield.posts.generate.activity import Act, Activity
from sparseshield.posts.generate.network import make_network
from sparseshield.posts.generate.spelling import Spelled
from sparseshield.posts.generate.writing import PLATFORMS
from sparseshield.posts.log import GENERATED_MARK
from sparseshield.times import DAY

RULES = ("independent", "complex")
_START = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp()) * 10**6
_EVENTS_PER_USER = 40
_FEWEST_USERS = 50
_LINES_AT_ONCE = 20_000


@dataclass(frozen=True)
class Truth:
    """What lies behind a generated stream. Ids are as they were written."""

    edges: pl.DataFrame  # source, target, probability
    hostile_posts: list[str]
    reposts: pl.DataFrame  # id, post, user, time, and the true path: parent (a user) and via (that user's repost)
    follows: pl.DataFrame  # follower, followed: every edge, and about as many idle follows. The stream holds a sample


def generate_stream(
    path: str | os.PathLike[str],
    *,
    events: int = 60_000,
    users: int | None = None,
    days: float = 14,
    seed: int = 0,
    format: str = "jetstream",
    rule: str = "independent",
) -> Truth:
    """Write `events` invented events in time order, after a first line that says that they are generated.

    users: by default one for every 40 events. A few newcomers, each with one hostile post, come on top.
    format: `jetstream`, `jetstream-v2` or `twitter-v1`. The last has no likes, follows or `via`.
    rule: `independent` is Independent Cascade with the returned probabilities. Under `complex`, posts differ in
        virality, a second exposure persuades far more than the first, and interest fades with each hop.
    """
    users = max(_FEWEST_USERS, events // _EVENTS_PER_USER) if users is None else users
    for name, value, choices in ("format", format, PLATFORMS), ("rule", rule, RULES):
        if value not in choices:
            raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    if events < 1 or users < _FEWEST_USERS or not 0.01 <= days <= 3650 or seed < 0:
        raise InputError(f"a stream needs an event, {_FEWEST_USERS} users, 0.01 to 3650 days and a seed of 0 or more")
    platform, random = PLATFORMS[format], np.random.default_rng(seed)
    network = make_network(users, random)
    activity = Activity(network, random, span=int(days * DAY), rule=rule, quiet_acts=platform.has_likes_and_follows)
    spelled = Spelled(activity.draw(events), activity.user_count, network, platform, random, start=_START)
    stream, ids = spelled.events, spelled.user_ids
    with replacing(path) as file, progress.task("Generating", events) as advance:
        file.write(GENERATED_MARK + b',"notice":"Every account and post here is invented.","seed":%d}\n' % seed)
        for part in stream.iter_slices(_LINES_AT_ONCE):
            file.write((spelled.lines(part).str.join("\n") + "\n").item().encode())
            advance(part.height)

    reposts = stream.filter(pl.col.act == Act.REPOST)
    original, via = spelled.referred(reposts["subject"]), spelled.referred(reposts["via"])
    return Truth(
        pl.DataFrame({"source": ids[network.authors], "target": ids[network.followers]}).with_columns(
            probability=network.probabilities
        ),
        stream.filter("hostile")["id"].to_list(),
        reposts.select(
            "id", "user", "time", post=original["id"], parent=via["user"].fill_null(original["user"]), via=via["id"]
        ),
        pl.DataFrame({"follower": ids[network.follows[:, 1]], "followed": ids[network.follows[:, 0]]}),
    )
