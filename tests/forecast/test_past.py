"""The forecast learns from the past as it stood, so nothing that came later may show in it."""

import numpy as np
import pytest

from sparseshield.engine.community import Community
from sparseshield.engine.policy import Policy
from sparseshield.forecast import features
from sparseshield.forecast.candidates import Moment
from sparseshield.forecast.features import FeatureBuilder, Ties
from sparseshield.forecast.past import engagement_with, rewound, set_apart
from sparseshield.posts import read_batches
from sparseshield.posts.batch import joined
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.record import REPLY
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.generate.forum import generate_forum


def past_of(path, share=1.0):
    timeline = Timeline(joined(read_batches(path, text=False)))
    community = Community(Policy(window_days=np.inf), quick_keys)
    for _ in community.take(timeline.events[: int(share * len(timeline.events))], timeline.user):
        pass
    return set_apart(community.past, 0), community.graph.last_time


@pytest.mark.parametrize("has_threads", [True, False])
def test_a_rewound_past_is_described_as_it_was_at_the_time(tmp_path, has_threads):
    generate_forum(path := tmp_path / "forum.jsonl", events=1200, users=60, days=5, has_threads=has_threads)
    then, now = past_of(path, 0.6)
    again = rewound(past_of(path)[0], then.end)
    posts = np.flatnonzero(then.posts["is_shown"])[-30:].tolist()
    for post in posts:
        showing = then.showings[post]
        moment = Moment(post, int(showing["author"]), int(showing["time"]), now, now, engagement_with(then, post)[0])
        tables = [FeatureBuilder().describe(past, moment, Ties()) for past in (then, again)]
        assert len(tables[0].users) > 10
        assert tables[0].users.tolist() == tables[1].users.tolist()
        # What came through a user's passes of other posts is counted once, and so as of the end.
        first, second = (np.delete(table.features, features._ONWARD, axis=1) for table in tables)
        assert np.array_equal(first, second)


def test_a_posts_engagement_is_the_whole_thread_below_it(tmp_path):
    generate_forum(path := tmp_path / "forum.jsonl", events=400, users=30, days=2)
    past, _ = past_of(path)
    replies = [(number, past.log[number]) for number in range(past.end) if past.log[number]["kind"] == REPLY]

    def below(key, parent):
        own = [(number, reply) for number, reply in replies if past.posts["key"][reply["post"]] == key]
        return [pair for number, reply in own for pair in [(number, parent), *below(reply["id"], number)]]

    sizes = []
    for post in np.flatnonzero(past.posts["is_shown"])[:60].tolist():
        events, parents = engagement_with(past, post)
        assert list(zip(events.tolist(), parents.tolist(), strict=True)) == sorted(below(past.posts["key"][post], -1))
        sizes.append(len(events))
    assert max(sizes) > 5
