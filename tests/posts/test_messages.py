import json

import pytest

from sparseshield.errors import InputError
from sparseshield.posts import ReadLog
from sparseshield.posts.read.messages import decode_message

POST = {"id": 1, "author": "ann", "text": "hi"}


def decoded(*events):
    batch = decode_message("\n".join(map(json.dumps, events)).encode(), "body", log := ReadLog())
    return batch, [line for file in log.files for line, _ in file.skipped]


def test_each_object_is_read_by_its_own_keys():
    batch, skipped = decoded(
        POST | {"reply_to": None, "time": "2026-03-02T10:00:00Z"},
        {"ID": 2, "Author": "bob", "Text": "two", "ParentId": 1, "createdAt": 1772445660},
        {"post_id": 3, "author_id": None, "username": "cy", "body": "three"},
        {"id": 4, "user": {"id": 7, "name": "dee"}, "text": None, "content": "four", "parent": {"id": 3}},
        {"id": 5, "author": "eve", "text": None},
        {"id": 6, "author": "flo", "post": "six, in words", "type": "article"},
        {"id": "l1", "user": "gus", "type": "like", "post_id": 2, "text": None},
        {"user_id": 8, "action": "Upvote", "post": 3},
        {"user": "hal", "kind": "view", "post": 3},
    )
    assert skipped == []
    assert sorted(batch.posts.select("id", "author", "text").rows()) == [
        ("1", "ann", "hi"),
        ("2", "bob", "two"),
        ("3", "cy", "three"),
        ("4", "7", "four"),
        ("5", "eve", None),
        ("6", "flo", "six, in words"),
    ]
    assert batch.posts["time"].drop_nulls().diff()[1] == 60 * 10**6
    assert sorted(batch.interactions.select("target", "kind", "post").rows()) == [
        ("7", "reply", "3"),
        ("8", "like", "3"),
        ("bob", "reply", "1"),
        ("gus", "like", "2"),
    ]


def test_edits_stay_in_order_across_spellings():
    other = {"id": 1, "author": "ann", "body": "second"}
    batch, _ = decoded(POST, other, POST | {"text": "third"}, other | {"body": "fourth"})
    assert batch.posts["text"].to_list() == ["hi", "second", "third", "fourth"]


def test_an_event_key_does_not_make_it_mastodon():
    batch, _ = decoded(POST | {"event": "post.created", "visibility": "public"})
    assert batch.posts["text"].to_list() == ["hi"]


@pytest.mark.parametrize(
    "mark",
    [{"deleted": 1}, {"deleted": "true"}, {"isDeleted": True}, {"deleted_at": "2026-03-02"}, {"action": "Delete"}],
)
def test_spellings_of_a_deletion(mark):
    like = {"user": "bob", "kind": "like", "post_id": 1}
    events = {"id": 2}, {"Post_ID": 3}, POST | {"id": 4}, {"account": 5}, like | {"id": 6}
    batch, skipped = decoded(*(event | mark for event in events))
    assert batch.removals.select("id", "account", "kind", "time").rows() == [
        ("2", None, None, None),
        ("3", None, "post", None),
        ("4", None, "post", None),
        (None, "5", None, None),
        ("6", None, "like", None),
    ]
    assert (batch.posts.height, batch.interactions.height, skipped) == (0, 0, [])


@pytest.mark.parametrize("value", [None, False, 0, "False", "", "NULL", "0000-00-00 00:00:00", "0001-01-01T00:00:00Z"])
def test_spellings_of_no_deletion(value):
    batch, _ = decoded(POST | {"deleted_at": value})
    assert (batch.posts.height, batch.removals.height) == (1, 0)


def test_an_undone_like_without_an_id_deletes_no_post():
    batch, skipped = decoded({"user": "bob", "kind": "like", "post_id": 1, "deleted": True})
    assert (batch.removals.height, batch.interactions.height, skipped) == (0, 0, [1])


def test_a_deleted_user_is_not_taken_for_a_post():
    assert decoded({"type": "user", "id": 5, "deleted": True})[0].removals["account"].to_list() == ["5"]


def test_endless_spellings_are_refused():
    with pytest.raises(InputError, match="more than 1,000 ways"):
        decoded(
            *(
                {"id": 1, "author": "ann", "text" + "_" * (count % 40) + "-" * (count // 40): "hi"}
                for count in range(1200)
            )
        )


def test_an_id_that_a_float_has_rounded_is_refused():
    batch, skipped = decoded(POST | {"id": 7.0}, POST | {"id": 2, "author": 1.11e17}, POST | {"reply_to": 1.11e17})
    assert (batch.posts["id"].to_list(), skipped) == (["7"], [2, 3])
