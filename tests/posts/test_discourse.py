"""Discourse's API as an archive."""

import json

import polars as pl
import pytest
from post_events import edges, forum_post, texts

import sparseshield as ss
from sparseshield.growing import MISSING
from sparseshield.posts import ReadLog, read_archive
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.read.messages import decode_message
from sparseshield.times import machine_time

EDITED = "2026-03-03T10:00:00.000Z"
QUOTE = (
    '<aside class="quote no-group" data-username="cy" data-post="3" data-topic="7"><blockquote>c</blockquote></aside>'
)


def test_replies_find_their_parents_across_pages(read, tmp_path):
    """The pages run backwards, and the first post's only version is later than its replies."""
    first = forum_post(1, 1, '<p>a</p><img src="x" alt="a cat"><img class="emoji" alt=":x:">', updated_at=EDITED)
    posts = [forum_post(4, 4, QUOTE), forum_post(3, 3, reply_to_post_number=2), forum_post(2, 2), first]
    for page, post in enumerate(posts):
        read([{"latest_posts": [post | {"topic_title": "Title", "category_id": 5}]}], f"page-{page}.json")
    archive = read_archive(tmp_path)
    assert texts(archive) == {"701": "Title\na\n a cat", "702": "fine", "703": "fine", "704": "c"}
    assert archive.interactions.select("source", "target", "kind", "post", "passes_on").rows() == [
        ("1", "2", "reply", "701", True),
        ("2", "3", "reply", "702", True),
        ("3", "4", "quote", "703", True),
        ("1", "4", "reply", "701", True),
    ]
    assert ss.read_graph(tmp_path).edge_count == 4


SECRET = forum_post(2, 2, "secret", raw="secret")


@pytest.mark.parametrize(
    "hidden",
    [
        SECRET | {"post_type": 4},
        SECRET | {"post_type": 9},
        SECRET | {"topic_archetype": "private_message"},
        SECRET | {"topic_archetype": "a_plugins_own", "category_id": 5},
        SECRET | {"category_id": None},
        SECRET | {"actions_summary": [{"id": 2, "can_act": True}]},
        SECRET | {"user_deleted": True},
        SECRET | {"user_id": -1},
        {"post_stream": {"posts": [SECRET]}, "archetype": "private_message"},
        {"private_posts": [SECRET]},
        {"like": {"post": SECRET | {"topic_archetype": "private_message"}, "user": {"id": 3}}},
    ],
)
def test_private_messages_and_whispers_never_enter(read, hidden):
    for events, public in ([hidden], {}), ([hidden, forum_post(1, 1)], {"701": "fine"}):
        archive, log = read(events)
        assert (texts(archive), edges(archive), log.skipped_count) == (public, [], 0)


def test_a_damaged_post_costs_only_itself(read):
    topic = {"post_stream": {"posts": [forum_post(1, 1, can_edit=True), {"id": "x"}, forum_post(3, 3)]}}
    archive, log = read(json.dumps(topic | {"title": "Title", "archetype": "regular"}, indent=2))
    assert (texts(archive), log.event_count, log.skipped_count) == ({"701": "Title\nfine", "703": "fine"}, 2, 1)


def test_a_forgotten_post_takes_its_alias_along():
    def take(*posts):
        batch = decode_message(json.dumps(posts).encode(), "", ReadLog())
        registry.take(Timeline(batch, arrived=machine_time()).events)

    registry = Registry()
    take(forum_post(1, 1), forum_post(2, 2))
    take(forum_post(2, 3) | {"id": 999})  # the number is free again once its post has moved to another topic
    registry.forget(int(registry.state["next"]) - 2)
    names = pl.Series(["702", "999", "t/7/2"])
    gone, moved_in, by_alias = registry.post_numbers(quick_keys(names))
    assert (gone, by_alias) == (MISSING, moved_in) != (MISSING, MISSING)
    registry.forget(int(registry.state["next"]))
    assert (registry.book.post_numbers["key"].any(), registry.state["aliases"]) == (False, 0)
