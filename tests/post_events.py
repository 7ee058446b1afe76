"""Invented events in each platform's format."""

import json

NOON = 1_790_000_000_000_000
MINUTE = 60_000_000


def edges(archive):
    return archive.interactions.select("source", "target", "kind").rows()


def texts(archive):
    return dict(archive.posts.select("id", "text").rows())


def address(user, key, collection="post"):
    return f"at://{user}/app.bsky.feed.{collection}/{key}"


def commit(user, key, collection="post", *, at=NOON, operation="create", **record):
    body = {"rev": "r", "operation": operation, "collection": f"app.bsky.feed.{collection}", "rkey": key}
    if operation != "delete":
        body["record"] = {"$type": body["collection"], **record}
    return {"did": user, "time_us": at, "kind": "commit", "commit": body}


def tweet(number, user, text="hello", **others):
    return {"id_str": str(number), "user": {"id_str": str(user)}, "text": text, **others}


def status(number, user, content="<p>fine</p>", **others):
    return {"id": str(number), "account": {"id": str(user)}, "visibility": "public", "content": content, **others}


def comment(name, author, parent, body="x", **others):
    event = {"id": name, "author": author, "body": body, "parent_id": parent, "link_id": "t3_s"}
    return event | {"created_utc": 1420070400} | others


def view(user, key, **record):
    return {"uri": address(user, key), "author": {"did": user}, "record": record, "indexedAt": _DATE}


def forum_post(number, user, cooked="<p>fine</p>", *, topic=7, **others):
    """As Discourse writes it. The nth post of a topic is made at the nth minute."""
    date = f"2026-03-02T10:{number:02}:00.000Z"
    about = {"id": 100 * topic + number, "topic_id": topic, "post_number": number, "user_id": user, "post_type": 1}
    return about | {"cooked": cooked, "created_at": date, "updated_at": date, "reply_to_post_number": None} | others


_DATE = "2026-03-02T10:00:00.000000Z"
_REPOST = commit("bob", "2", "repost", subject={"cid": "c", "uri": address("ann", "1")}, via={"uri": "at://x/y/z"})
_RETWEETED = {"type": "retweeted", "id": "1"}

# In each, ann posts "héllo" and bob passes it on. Discourse has only numbers for them.
SAMPLES = {
    "Bluesky Jetstream": [
        commit("ann", "1", text="héllo", createdAt=_DATE, langs=["en"], embed={"images": [{"alt": ""}]}),
        _REPOST,
        {"$type": "message", "payload": {"seq": 8, "did": "bob", "time": _DATE, **_REPOST["commit"]}},
    ],
    "Bluesky API": [
        view("ann", "1", text="héllo"),
        {"post": view("ann", "1", text="héllo"), "reason": {"by": {"did": "bob"}, "indexedAt": _DATE}},
    ],
    "Discourse": [forum_post(1, 1, "<p>héllo</p>"), {"post": forum_post(2, 2, "", reply_to_user={"id": 1})}],
    "Twitter v1.1": [
        tweet(2, "bob", "RT", created_at="Mon Mar 02 10:00:00 +0000 2026", retweeted_status=tweet(1, "ann", "héllo")),
        {"delete": {"status": {"id_str": "9"}, "timestamp_ms": "1772445600000"}},
    ],
    "Twitter v2": [
        {
            "data": [{"id": "2", "author_id": "bob", "text": "RT", "referenced_tweets": [_RETWEETED]}],
            "includes": {"tweets": [{"id": "1", "author_id": "ann", "text": "héllo", "created_at": _DATE}]},
        },
        {"id": "1", "author_id": "ann", "text": "héllo", "created_at": _DATE, "edit_history_tweet_ids": ["1"]},
    ],
    "Mastodon": [
        status(2, "bob", "", created_at=_DATE, reblog=status(1, "ann", "<p>h&eacute;llo</p>", mentions=[])),
        {"event": "delete", "payload": "9"},
    ],
    "Reddit": [
        {"id": "s", "author": "ann", "title": "héllo", "selftext": "", "created_utc": "1420070000", "edited": False},
        comment("a", "bob", "t3_s", "[removed]", edited=1420070500.0, _meta={"was_deleted_later": False}),
    ],
}


def saved(events, path):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path
