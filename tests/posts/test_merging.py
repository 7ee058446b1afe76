import random
from dataclasses import replace

import polars as pl
import pytest
from post_events import NOON, address, commit, edges, status, texts

from sparseshield.posts import INTERACTIONS, POSTS, Decoder, merge, read_archive, read_batches
from sparseshield.posts.generate import generate_stream

POST = address("ann", "1")
HISTORY = [
    commit("ann", "1", text="first"),
    commit("bob", "2", "repost", at=NOON + 1, subject={"uri": POST}),
    commit("ann", "1", at=NOON + 2, operation="update", text="2nd"),
]


def test_an_edit_wins_and_keeps_the_first_time(read):
    archive, _ = read(HISTORY[::-1])
    assert archive.posts.select("text", "time", "edited").rows() == [("2nd", NOON, NOON + 2)]


def test_added_columns_travel_with_the_winning_version(read, tmp_path):
    read([status(1, "ann", "first"), status(1, "ann", "second", edited_at="2026-03-02T10:00:00Z")])

    def scored(batch):
        posts = batch.posts.with_columns(flagged=pl.col.text == "first")
        return replace(batch, posts=posts.with_columns(text=pl.when("flagged").then("text")))

    assert merge(map(scored, read_batches(tmp_path))).posts.select("text", "flagged").rows() == [(None, False)]


@pytest.mark.parametrize(
    ("removal", "post_removed", "repost_removed"),
    [
        (commit("ann", "1", at=NOON + 5, operation="delete"), NOON + 5, None),
        (commit("bob", "2", "repost", at=NOON + 5, operation="delete"), None, NOON + 5),
        ({"did": "ann", "time_us": NOON + 5, "account": {"active": False, "status": "deleted"}}, NOON + 5, NOON + 5),
        ({"did": "bob", "time_us": NOON + 5, "account": {"active": False, "status": "deleted"}}, None, NOON + 5),
        ({"did": "ann", "time_us": NOON + 5, "account": {"active": False, "status": "deactivated"}}, None, None),
    ],
)
@pytest.mark.parametrize("compact", [False, True])
def test_removals(read, removal, post_removed, repost_removed, compact):
    archive, _ = read([removal, *HISTORY], compact=compact)
    assert (archive.posts.height, archive.interactions.height) == (not post_removed, not repost_removed)
    archive, _ = read([removal, *HISTORY], keep_removed=True, compact=compact)
    assert archive.posts.select("text", "removed").rows() == [(None if post_removed else "2nd", post_removed)]
    assert archive.interactions["removed"].to_list() == [repost_removed]


def test_a_post_created_again_after_its_delete_stands(read):
    again = [commit("ann", "1", at=NOON + 5, operation="delete"), commit("ann", "1", at=NOON + 6, text="3")]
    archive, _ = read(HISTORY + again)
    assert (texts(archive), archive.posts["edited"][0]) == ({POST: "3"}, NOON + 6)


def test_acting_on_oneself_is_kept(read):
    assert edges(read([commit("ann", "2", "like", subject={"uri": POST})])[0]) == [("ann", "ann", "like")]


def test_nothing_merges_to_empty_frames():
    archive = merge([])
    assert (archive.posts.schema, archive.interactions.schema, archive.posts.height) == (POSTS, INTERACTIONS, 0)


@pytest.mark.parametrize("format", ["jetstream", "twitter-v1"])
def test_order_repeats_and_batches_do_not_matter(format, tmp_path):
    generate_stream(path := tmp_path / "stream", events=3000, days=0.05, format=format)
    lines = path.read_bytes().splitlines(keepends=True)
    lines += lines[::3]
    random.Random(0).shuffle(lines)
    decoder, batches = Decoder(), []
    for start in range(0, len(lines), 500):
        decoder.feed(b"".join(lines[start : start + 500]))
        batches.append(decoder.take())
    shuffled, ordered = merge(batches, keep_removed=True), read_archive(path, keep_removed=True)
    assert shuffled.posts.equals(ordered.posts)
    assert shuffled.interactions.equals(ordered.interactions)
    assert ordered.interactions["time"].is_sorted()
