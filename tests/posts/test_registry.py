"""The table of ids holds half of each key and half of each number. Neither may change what an event does."""

import numpy as np
import pytest

from sparseshield.posts import read_batches
from sparseshield.posts.batch import joined
from sparseshield.posts.events import rules
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.generate import generate_stream


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    generate_stream(path := tmp_path_factory.mktemp("stream") / "all.jsonl", events=2000, users=60)
    once = Timeline(joined(read_batches(path))).events
    later = np.roll(once, 150)
    return np.stack([once, later], axis=1).reshape(-1)


def outcomes(events, first_number=0):
    """With the older half of the events forgotten on the way."""
    registry = Registry()
    for count in "base", "first", "next":
        registry.state[count] = first_number
    results = []
    for part in np.array_split(events, 4):
        results += registry.take(part.copy()).results["outcome"].tolist()
        registry.forget(int(registry.state["first"]) + len(registry) // 2)
    return results, registry.log["via"].tolist()


def test_ids_that_share_a_tag_stay_apart(events):
    crowded = events.copy()
    for field in "id", "post", "via":
        crowded[field] &= np.uint64((1 << 35) - 1)
    expected = outcomes(events)
    assert outcomes(crowded) == expected
    assert {rules.USED, rules.REPEAT} < set(expected[0])


@pytest.mark.parametrize("limit", [1 << 31, 1 << 32, 1 << 40])
def test_events_are_numbered_past_32_bits(events, limit):
    assert outcomes(events, limit - 1000) == outcomes(events)
