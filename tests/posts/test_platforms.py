"""What is particular to each platform."""

import json

import pytest
from post_events import MINUTE, NOON, address, comment, commit, edges, status, texts, tweet, view

from sparseshield.posts import Decoder, ReadLog, read_archive
from sparseshield.times import to_text


def test_a_retweet_brings_the_whole_original(read):
    original = tweet(1, 10, "nice day…", truncated=True, extended_tweet={"full_text": "nice day &amp; more"})
    mentions = {"user_mentions": [{"id_str": "10"}]}
    archive, _ = read([tweet(2, 20, "RT @ann: nice day…", retweeted_status=original, entities=mentions)])
    assert archive.posts.select("id", "author", "text").rows() == [("1", "10", "nice day & more")]
    assert edges(archive) == [("10", "20", "repost")]


def test_a_retweet_of_a_quote_is_not_a_quote(read):
    quote = tweet(2, 20, quoted_status=tweet(1, 10))
    archive, _ = read([tweet(3, 30, retweeted_status=quote, quoted_status=tweet(1, 10))])
    assert edges(archive) == [("10", "20", "quote"), ("20", "30", "repost")]


def test_twitter_dates_notices_and_early_deletes(read):
    events = [{"delete": {"status": {"id_str": "2"}}}, {"limit": {"track": 4}}, "", tweet(2, 10)]
    archive, log = read([*events, tweet(1, 10, created_at="Thu Jan 01 01:00:01 +0100 1970")])
    assert archive.posts.select("id", "time").rows() == [("1", 1_000_000)]
    assert (log.skipped_count, log.deleted["posts"], log.ignored.total()) == (0, 1, 1)


@pytest.mark.parametrize("original", [{"author_id": "10", "text": "hi"}, {}], ids=["included", "missing"])
def test_a_v2_retweet_is_not_also_a_mention(read, original):
    retweet = {
        "id": "2",
        "author_id": "20",
        "text": "RT @ann: hi",
        "entities": {"mentions": [{"start": 3, "end": 7, "username": "ann", "id": "10"}]},
        "referenced_tweets": [{"type": "retweeted", "id": "1", **original}],
    }
    assert edges(read([retweet])[0]) == [("10", "20", "repost")]


def test_v2_edits_notes_and_mentions_by_name(read):
    first = {"id": "1", "author_id": "10", "text": "old", "created_at": "2024-01-01T00:00:00.000Z"}
    edit = first | {"id": "2", "edit_history_tweet_ids": ["1", "2"], "created_at": "2024-01-01T00:05:00.000Z"}
    edit["note_tweet"] = {"text": "new and long", "entities": {"mentions": [{"username": "Bob"}]}}
    archive, log = read(
        [{"data": [edit, first], "includes": {"users": [{"id": "20", "username": "bob"}]}}, {"errors": []}]
    )
    assert (texts(archive), edges(archive)) == ({"1": "new and long"}, [("20", "10", "mention")])
    assert log.skipped_count == 0


def test_bluesky_interactions(read):
    link = {"uri": address("ann", "1"), "cid": "c"}
    facets = [{"features": [{"did": "ann"}, {"did": "eve"}, {"tag": "x"}]}]
    archive, log = read(
        [
            commit("ann", "1", text="hi", langs=["en-GB"], embed={"media": {"images": [{"alt": "a cat"}]}}),
            commit("bob", "2", at=NOON + 1, text="@ann", reply={"parent": link, "root": link}, facets=facets),
            commit("cy", "3", at=NOON + 2, embed={"record": {"record": link}}),
            commit("di", "4", "like", at=NOON + 3, subject=link, via={"uri": address("cy", "9", "repost")}),
            commit("di", "5", "like", subject={"uri": address("ann", "f", "generator")}),
            commit("di", "6", "someone.elses", text={"not": "text"}),
        ]
    )
    assert texts(archive)[address("ann", "1")] == "hi\na cat"
    assert edges(archive) == [
        ("ann", "bob", "reply"),
        ("eve", "bob", "mention"),
        ("ann", "cy", "quote"),
        ("ann", "di", "like"),
    ]
    assert archive.interactions.select("via", "language").row(-1) == (address("cy", "9", "repost"), "en")
    assert (log.skipped_count, log.ignored.total()) == (0, 2)


def test_an_authors_date_cannot_be_later_than_first_seen(read):
    dates = {"A": "2099-01-01T00:00:00Z", "B": "2026-09-21T14:14:20Z", "C": "2014-01-01T00:00:00Z", "D": "soon"}
    events = [commit("u", key, at=NOON + i * MINUTE, text=key, createdAt=dates[key]) for i, key in enumerate(dates)]
    posts = read(events)[0].posts
    assert posts["text"].to_list() == ["C", "A", "B", "D"]
    assert posts["time"].max() == NOON + 3 * MINUTE
    assert posts["seen"][0] == NOON + 2 * MINUTE


SERVER_SENT = [
    ":)\n:thump\n\nevent: filters_changed\ndata: undefined\n\n"
    + f"event: update\ndata: {json.dumps(status(5, 1))}\n\n",
    f":thump\nevent: status.update\ndata: {json.dumps(status(5, 1, '<p>a</p><p>b</p>'))}\n\n",
    "event: announcement.delete\ndata: 5\n\n",
    "event: delete\ndata: 5\n\n",
]


@pytest.mark.parametrize(("count", "expected"), [(1, {"5": "fine"}), (2, {"5": "a\nb"}), (3, {"5": "a\nb"}), (4, {})])
def test_mastodon_heartbeats_edits_and_deletes(read, count, expected):
    archive, log = read("".join(SERVER_SENT[:count]))
    assert (texts(archive), log.skipped_count) == (expected, 0)


def test_mastodon_envelopes_and_warnings(read):
    warned = status(1, 1, '<p>see <a href="x"><span>ht</span><span>tp</span></a><br />&lt;b&gt;</p>', spoiler_text="cw")
    socket = {"stream": ["public"], "event": "update", "payload": json.dumps(warned)}
    archive, _ = read([socket, {"event": "status.created", "object": status(2, 1)}])
    assert texts(archive) == {"1": "cw\nsee http\n<b>", "2": "fine"}


@pytest.mark.parametrize("visibility", ["private", "direct", "limited"])
def test_private_statuses_leave_no_trace(read, visibility):
    hidden = status(1, 1, "secret", visibility=visibility, mentions=[{"id": "7"}])
    archive, _ = read([hidden, status(2, 2, reblog=hidden), status(3, 3, quote={"quoted_status": hidden})])
    assert (texts(archive), edges(archive)) == ({"3": "fine"}, [])


def test_a_mastodon_self_reply_answers_its_own_author(read):
    reply = status(2, "bob", in_reply_to_id="1", in_reply_to_account_id="ann")
    archive, _ = read([reply, reply | {"id": "3", "in_reply_to_id": "2"}])
    assert edges(archive) == [("ann", "bob", "reply"), ("bob", "bob", "reply")]


def test_reddit_joins_across_files(read, tmp_path):
    comments = [
        comment("b", "cy", "t1_a"),
        comment("a", "bob", None, created_utc="1420070400.0"),
        comment("c", "di", 10, "[removed]"),
        comment("d", "[deleted]", "t1_a"),
        comment("e", "eve", "t1_d"),
    ]
    read(comments, "RC")
    read([{"id": "s", "author": "ann", "title": "T", "selftext": "body", "created_utc": 1420070000}], "RS")
    archive = read_archive(tmp_path, log=(log := ReadLog()))
    assert edges(archive) == [("ann", "bob", "reply"), ("bob", "cy", "reply"), ("bob", "di", "reply")]
    assert archive.interactions["passes_on"].all()
    assert texts(archive) == {"t3_s": "T\nbody", "t1_a": "x", "t1_b": "x", "t1_c": None, "t1_e": "x"}
    assert +log.unresolved == {"replies to a post whose author is unknown": 1}


@pytest.mark.parametrize(
    ("file", "events", "skipped", "kinds"),
    [
        ("twitter_v1/three_minutes_tweets.json.zip", 7338 + 961, 0, {"repost": 2877}),
        ("twitter_v1/500-sample.jsonl", 500, 0, {"repost": 270}),
        ("twitter_v2/tweets.jsonl", 500, 0, {"repost": 367}),
        ("twitter_v2/flat.jsonl", 100, 0, {}),
        ("twitter_v2/noflat.jsonl", 100, 0, {}),
        ("twitter_v2/streaming_output_with_error.jsonl", 7, 1, {}),
        ("bluesky/expected_v1.jsonl", 152, 0, {"like": 105, "repost": 15, "post": 17, "removal": 1}),
        ("bluesky/bluesky-firehose-posts.json", 9, 0, {"post": 9}),
        ("mastodon/climatechange_replies.derived.jsonl.gz", 3259, 0, {"reply": 3200, "repost": 0, "author": 1277}),
        ("mastodon/user_stream.derived.sse", 6, 0, {"post": 1, "removal": 1}),
        ("reddit/RC_2006-01.bz2", 3666, 0, {}),
        ("reddit/RC_2006-02.bz2", 9095, 0, {}),
        ("reddit/RS_2006-02.bz2", 427, 0, {}),
    ],
)
def test_real_streams(shared, file, events, skipped, kinds):
    archive = read_archive(shared / "data/streams" / file, log=(log := ReadLog()), keep_removed=True)
    counts = dict(archive.interactions["kind"].value_counts().rows())
    counts |= {
        "post": archive.posts.height,
        "author": archive.posts["author"].n_unique(),
        "removal": len(archive.removals),
    }
    assert (log.event_count, log.skipped_count) == (events, skipped)
    assert {kind: counts.get(kind, 0) for kind in kinds} == kinds
    if "reddit" in file:
        assert archive.posts.height + log.ignored.total() == events


def test_flattening_changes_nothing(shared):
    flat, pages = (read_archive(shared / f"data/streams/twitter_v2/{name}.jsonl") for name in ("flat", "noflat"))
    assert flat.posts.equals(pages.posts)
    assert flat.interactions.equals(pages.interactions)


ODD_FIELDS = [
    {"via": "a client's name"},
    {"via": 3, "subject": ["x"]},
    {"langs": "en", "facets": [{"features": [{"$type": "other", "did": {}}]}, 7], "createdAt": 5},
    {"embed": {"$type": "someone.elses", "record": "x", "images": {"a": 1}, "external": "x"}},
]


def as_version_2(event, **more):
    time = to_text(event["time_us"])
    return {"$type": "message", "payload": {"did": event["did"], "time": time, **event.get("commit", {}), **more}}


@pytest.mark.parametrize("odd", ODD_FIELDS)
def test_no_field_hides_a_bluesky_post(read, odd):
    reply = {"reply": {"parent": {"uri": address("cy", "0")}}}
    events = [commit("ann", "1", text="a", **odd), as_version_2(commit("ann", "2", text="b", **reply, **odd))]
    like = commit("bob", "4", "like", subject={"uri": address("ann", "1")}, text=1, via="a client")
    archive, log = read([*events, view("ann", "3", text="c", **odd), like])
    assert (sorted(texts(archive).values()), log.skipped_count) == (["a", "b", "c"], 0)
    assert sorted(edges(archive)) == [("ann", "bob", "like"), ("cy", "ann", "reply")]


def test_all_that_readers_are_shown_is_text(read):
    card = {"title": "title", "description": "more"}
    events = [
        commit("ann", "1", text="a", embed={"items": [{"alt": "gallery"}]}),
        commit("ann", "2", text="b", embed={"record": {}, "media": {"external": card}}),
        commit("ann", "4", text="d", embed={"images": [{"alt": "shown"}], "media": {"alt": "decoy"}}),
        status(3, 1, "c", poll={"options": [{"title": "yes"}, {"title": "no"}]}, card=card),
    ]
    shown = ["a\ngallery", "b\ntitle\nmore", "c\nyes\nno\ntitle\nmore", "d\nshown\ndecoy"]
    assert sorted(texts(read(events)[0]).values()) == shown


@pytest.mark.parametrize("bulk", [False, True])
def test_records_that_follow_a_sync_are_not_new(bulk):
    def like(key, rev):
        event = commit("ann", key, "like", createdAt="2024-01-01T00:00:00Z", subject={"uri": address("bob", "1")})
        return as_version_2(event, rev=rev)

    def post(key, date):
        return as_version_2(commit("ann", key, text=key, createdAt=date), rev="again")

    sync = as_version_2({"did": "ann", "time_us": NOON}, sync={"rev": "again"})
    sync["payload"]["$type"] = "network.bsky.jetstream.subscribeEvents#sync"
    blocks = [[like("a", "r")], [like("b", "r")], [sync, like("c", "again")], [like("d", "again")], [like("e", "s")]]
    decoder = Decoder(bulk=bulk)
    for block in *blocks[:4], [post("old", "2024-01-01T00:00:00Z"), post("missed", to_text(NOON - MINUTE))], blocks[4]:
        decoder.feed("\n".join(map(json.dumps, block)).encode())
    batch = decoder.take()
    assert (batch.interactions.sort("id")["time"] == NOON).to_list() == [True, True, False, False, True]
    assert batch.posts["text"].to_list() == ["missed"]


def test_a_bluesky_thread(read):
    reply = view("bob", "2", text="b", reply={"parent": {"uri": address("ann", "1")}})
    thread = {"post": view("ann", "1", text="a"), "parent": {"notFound": True}, "replies": [{"post": reply}]}
    archive, _ = read([{"thread": thread}])
    assert (archive.posts.height, edges(archive)) == (2, [("ann", "bob", "reply")])


def statuses_of(server, **account):
    def own(number, **others):
        name = f"{server}{number}"
        return status(number, number, **others) | {"account": {"id": number, "acct": name, **account}}

    return [own(1), own(2, in_reply_to_id="1", in_reply_to_account_id="1")]


@pytest.mark.parametrize(
    ("addresses", "second_author"), [(["https://a/@x", "https://b/@x"], "1@b"), ([None, None], "1@b.json")]
)
def test_two_mastodon_servers_share_no_user(read, tmp_path, addresses, second_author):
    for server, url in zip("ab", addresses, strict=True):
        alone, _ = read(statuses_of(server, url=url), f"{server}.json")
        assert edges(alone) == [("1", "2", "reply")]
    both = read_archive(tmp_path)
    assert (both.posts["author"].n_unique(), len(set(edges(both)))) == (4, 2)
    assert second_author in both.interactions["source"]


def test_nor_in_one_file_while_one_server_keeps_its_ids(read, tmp_path):
    first, reply = statuses_of("a", url="https://a/@x")
    read([first], "1.json")
    read([reply], "2.json")
    assert edges(read_archive(tmp_path)) == [("1", "2", "reply")]
    archive, _ = read([first, reply, *statuses_of("b", url="https://b/@x")])
    assert sorted(edges(archive)) == [("1", "2", "reply"), ("1@b", "2@b", "reply")]
