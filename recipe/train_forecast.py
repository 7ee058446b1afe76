"""Train the forecast that a young community starts from, on generated streams alone. It takes some minutes.

python recipe/train_forecast.py
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from sparseshield.engine.community import Community
from sparseshield.engine.follows import follow_events
from sparseshield.engine.policy import Policy
from sparseshield.engine.ties import AUTHORS_FOLLOWERS, ties_then
from sparseshield.forecast.examples import draw_moments, examples_of
from sparseshield.forecast.model import PRIOR_FILE, Examples, Model
from sparseshield.forecast.past import set_apart
from sparseshield.ledger.database import scratch_ledger
from sparseshield.ledger.follows import Follows
from sparseshield.posts import read_batches
from sparseshield.posts.batch import joined
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.generate import generate_stream
from sparseshield.posts.generate.forum import generate_forum
from sparseshield.times import DAY

MOMENTS = 1500  # from each stream
ROWS = 20_000_000


def streams(folder: Path) -> Iterator[tuple[Path, pl.DataFrame | None]]:
    """Young and old, small and large, with a follow list and without."""
    path = folder / "stream.jsonl"
    seeds = itertools.count(1000)
    kinds = itertools.product((1500, 10_000, 100_000), (8, 40), ("jetstream", "twitter-v1"), ("independent", "complex"))
    for (events, events_a_user, format, rule), has_list in zip(
        kinds, itertools.cycle((True, False, False)), strict=False
    ):
        days = 3 * events**0.25
        users = max(events // events_a_user, 50)
        truth = generate_stream(
            path, events=events, users=users, days=days / 2, seed=next(seeds), format=format, rule=rule
        )
        yield path, truth.follows if has_list else None
    for events, users, has_threads in itertools.product((500, 5000, 50_000), (100, 1000, 10_000), (True, False)):
        generate_forum(
            path, events=events, users=users, days=2 * events**0.25, seed=next(seeds), has_threads=has_threads
        )
        yield path, None


def examples_in(path: Path, listed: pl.DataFrame | None, random: np.random.Generator) -> Examples:
    batch = joined(read_batches(path, text=False))
    timeline = Timeline(batch)
    community = Community(Policy(window_days=np.inf), quick_keys)
    for _ in community.take(timeline.events, timeline.user):
        pass
    end = community.graph.last_time
    follows = Follows(scratch_ledger())
    follows.take(follow_events(batch.follows, community, end))
    if listed is not None:
        rows = listed.select(source="followed", target="follower", id=pl.lit(None, pl.String), kind=pl.lit("follow"))
        follows.take(follow_events(rows.with_columns(time=pl.lit(DAY, pl.Int64), stands=True), community, end))
    past = set_apart(community.past, AUTHORS_FOLLOWERS)
    draw = draw_moments(past, MOMENTS, past.first - 100 * past.end, end, random)
    return examples_of(past, draw, end, ties_then(community, lambda: follows), None, random)


def main() -> None:
    random = np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        parts = [examples_in(path, listed, random) for path, listed in streams(Path(folder))]
    examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    np.save(PRIOR_FILE, Model.untrained(random).trained(examples, ROWS, 0.002, random).parameters)


if __name__ == "__main__":
    main()
