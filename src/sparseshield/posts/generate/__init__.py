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
from sparseshield.posts.generate.network import FollowerNetwork, make_network
from sparseshield.posts.generate.platforms import PLATFORMS
from sparseshield.posts.generate.spelling import Spelled
from sparseshield.posts.log import generated_notice
from sparseshield.times import DAY, from_datetime

RULES = ("independent", "complex")
_START = from_datetime(datetime(2026, 3, 2, tzinfo=UTC))
_EVENTS_PER_USER = 40
_MIN_USERS = 50
_LINES_AT_ONCE = 20_000


@dataclass(frozen=True)
class Truth:
    """What lies behind a generated stream. Ids are as they were written.

    Attributes:
        edges: The hidden network, as `source`, `target` and `probability`.
        hostile_posts: The ids of the hostile posts.
        reposts: The `id`, `post`, `user` and `time` of each repost, and its true path: the user from whom it came
            (`parent`), and that user's repost (`via`).
        follows: A `follower` and a `followed` for every edge, and for about as many follows along which nothing
            passes. The stream holds a sample of them.
    """

    edges: pl.DataFrame
    hostile_posts: list[str]
    reposts: pl.DataFrame
    follows: pl.DataFrame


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
    """Write invented events in time order, after a first line that says that they are generated.

    Time and memory grow in proportion to the number of events.

    Args:
        path: The file to write.
        events: How many events to write.
        users: How many accounts there are: at least 50, and by default one for every 40 events. A few newcomers,
            each with one hostile post, come on top.
        days: How long the stream lasts.
        seed: The same seed gives the same stream.
        format: `jetstream`, `jetstream-v2` or `twitter-v1`. The last has no likes, follows or `via`.
        rule: How posts spread. `independent` is Independent Cascade with the returned probabilities. Under
            `complex`, posts differ in virality, a second exposure persuades far more than the first, and interest
            fades with each hop.

    Returns:
        The hidden network, the hostile posts and the true path of each repost.

    Examples:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     truth = generate_stream(f"{folder}/stream.jsonl", events=200)
        >>> truth.edges.columns
        ['source', 'target', 'probability']
    """
    users = max(_MIN_USERS, events // _EVENTS_PER_USER) if users is None else users
    for name, value, choices in ("format", format, PLATFORMS), ("rule", rule, RULES):
        if value not in choices:
            raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    if events < 1 or users < _MIN_USERS or not 0.01 <= days <= 3650 or seed < 0:
        raise InputError(f"a stream needs an event, {_MIN_USERS} users, 0.01 to 3650 days and a seed of 0 or more")
    platform = PLATFORMS[format]
    random = np.random.default_rng(seed)
    network = make_network(users, random)
    activity = Activity(network, random, span=int(days * DAY), rule=rule, quiet_acts=platform.has_likes_and_follows)
    spelled = Spelled(activity.draw(events), activity.user_count, network, platform, random, start=_START)
    with replacing(path) as file, progress.task("Generating", events) as advance:
        file.write(generated_notice(seed))
        for part in spelled.events.iter_slices(_LINES_AT_ONCE):
            file.write((spelled.lines(part).str.join("\n") + "\n").item().encode())
            advance(part.height)
    return _truth(spelled, network)


def _truth(spelled: Spelled, network: FollowerNetwork) -> Truth:
    ids = spelled.user_ids
    edges = pl.DataFrame({"source": ids[network.authors], "target": ids[network.followers]})
    reposts = spelled.events.filter(pl.col.act == Act.REPOST)
    original = spelled.referred(reposts["subject"])
    via = spelled.referred(reposts["via"])
    parent = via["user"].fill_null(original["user"])
    return Truth(
        edges=edges.with_columns(probability=network.probabilities),
        hostile_posts=spelled.events.filter("hostile")["id"].to_list(),
        reposts=reposts.select("id", "user", "time", post=original["id"], parent=parent, via=via["id"]),
        follows=pl.DataFrame({"follower": ids[network.follows[:, 1]], "followed": ids[network.follows[:, 0]]}),
    )
