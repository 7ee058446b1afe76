import sqlite3
from contextlib import contextmanager

import pytest
import stories
from atproto import Client
from atproto.exceptions import BadRequestError
from bluesky import FEED, HOST, SKELETON, Account, plc, serving_directory
from live import eventually, running
from stories import DAY, HOUR, MINUTE, Story

from sparseshield.engine.policy_file import read_policy
from sparseshield.errors import InputError
from sparseshield.ledger.sql import column
from sparseshield.service.settings import Settings

NOON = 12 * HOUR


@pytest.fixture(autouse=True)
def real_dids(monkeypatch):
    monkeypatch.setattr(stories, "did", plc)


@pytest.fixture
def directory():
    with serving_directory() as directory:
        yield directory


@pytest.fixture
def feeding(tmp_path, directory):
    def start(policy=None, **rule):
        feed = {"hostname": HOST, "uri": FEED, "directory": directory.address} | rule
        return running(tmp_path / "state", feed=feed, **policy or {})

    return start


def page(live, account=None, **query):
    headers = {"Authorization": account.authorization()} if account else {}
    answer = live.anyone.get(SKELETON, params={"feed": FEED} | query, headers=headers).raise_for_status().json()
    return [item["post"] for item in answer["feed"]], answer.get("cursor")


def whole(live, account=None):
    return page(live, account, limit=100)[0]


def viewers(live):
    return column(live.service.database.reader, "user", "viewers")


def visit(live, account):
    page(live, account)
    eventually(lambda: account.did in viewers(live))
    return account


def edit(story, time, post, text):
    user, collection, key = post.removeprefix("at://").split("/")
    story._commit(user, time, {"operation": "update", "collection": collection, "rkey": key, "record": {"text": text}})


def test_the_atproto_client_pages_through_a_feed_that_is_shielded_midway(feeding, directory, story):
    with feeding(keywords=["garden"]) as live:
        live.tell(story)
        bob = visit(live, directory.register("bob"))
        posts = [story.post("ann", NOON, "garden BADWORD" if number == 3 else "garden") for number in range(5)]
        live.tell(story)
        feed = Client(f"{live.address}/xrpc").app.bsky.feed
        headers = {"Authorization": bob.authorization()}
        pages = []
        cursor = None
        while cursor or not pages:
            answer = feed.get_feed_skeleton({"feed": FEED, "limit": 2, "cursor": cursor}, headers=headers)
            pages = [*pages, [item.post for item in answer.feed]]
            cursor = answer.cursor
            if len(pages) == 1:
                edit(story, NOON + MINUTE, posts[4], "garden BADWORD")
                live.tell(story)
                assert live.decision(posts[4])["users"] == [bob.did]
        assert pages == [[posts[4], posts[2]], [posts[1], posts[0]], [posts[3]]]
        assert whole(live, bob) == [posts[number] for number in (2, 1, 0, 4, 3)]
        assert whole(live) == whole(live, Account(bob.did)) == posts[::-1]
        assert 'feed_requests_total{viewer="bad_signature"} 1.0' in live.platform.get("/metrics").text

        description = feed.describe_feed_generator()
        assert (description.did, [own.uri for own in description.feeds]) == (f"did:web:{HOST}", [FEED])
        with pytest.raises(BadRequestError) as refusal:
            feed.get_feed_skeleton({"feed": FEED + "s"})
        assert refusal.value.response.content.error == "UnknownFeed"
        document = live.anyone.get("/.well-known/did.json").json()
        assert document["id"] == f"did:web:{HOST}"
        assert document["service"] == [
            {"id": "#bsky_fg", "type": "BskyFeedGenerator", "serviceEndpoint": f"https://{HOST}"}
        ]
        for query in (
            {"limit": 0},
            {"limit": 101},
            {"limit": "x"},
            {"feed": ""},
            {"cursor": "é"},
            {"cursor": "a" * 5000},
        ):
            answer = live.anyone.get(SKELETON, params={"feed": FEED} | query)
            assert (answer.status_code, answer.json()["error"]) == (400, "InvalidRequest")


def test_only_viewers_are_shielded_and_only_from_posts_in_the_feed(feeding, directory, story):
    with feeding(keywords=["garden"]) as live:

        def decided(text):
            post = story.post("ann", NOON, text)
            live.tell(story)
            decision = live.decision(post)
            return decision["users"], decision["candidate_share"]

        assert decided("garden BADWORD") == ([], 0)
        cy = visit(live, directory.register("cy", "ES256"))
        assert decided("garden BADWORD") == ([cy.did], 0.5)
        bob = visit(live, directory.register("bob"))
        users, share = decided("garden BADWORD")
        assert (users[0], share) == (bob.did, 1)
        assert set(users) <= {bob.did, cy.did}
        assert decided("kitchen BADWORD")[0] == []


def test_shadow_mode_leaves_the_order_alone(feeding, directory, story):
    with feeding({"mode": "shadow"}) as live:
        bob = visit(live, directory.register("bob"))
        post = story.post("ann", NOON, "BADWORD")
        live.tell(story)
        assert live.decision(post)["users"] == [bob.did]
        assert whole(live, bob)[0] == post


def test_false_dates_move_no_post_up_and_evict_nothing(feeding):
    story = Story()
    a = story.post("ann", NOON, createdAt="2099-01-01T00:00:00Z")
    b = story.post("bob", NOON + MINUTE)
    c = story.post("cy", NOON + 2 * MINUTE, createdAt="2014-01-01T00:00:00Z")
    with feeding(keep_posts=3) as live:
        live.tell(story)
        live.service.feed.prune()
        assert whole(live) == [b, a, c]
        live.service.clock.skip(2 * DAY)
        d = story.post("di", NOON + 2 * DAY)
        live.tell(story)
        live.service.feed.prune()
        assert whole(live) == [d, b, a]
        live.service.clock.skip(2 * DAY)
        e = story.post("ed", NOON + 4 * DAY)
        live.tell(story)
        live.service.feed.prune()
        assert whole(live) == [e, d]


def test_edits_deletions_and_their_late_copies(feeding):
    story = Story()
    kept, deleted, left, abandoned = (story.post(user, 0, "garden") for user in ("ann", "bob", "cy", "di"))
    joined = story.post("ed", -1, "kitchen")
    originals = list(story.events)
    with feeding(keywords=["garden"]) as live:
        live.tell(story)
        story.delete(10, deleted)
        edit(story, 10, left, "kitchen")
        edit(story, 11, joined, "garden")
        edit(story, 12, kept, "my garden")
        live.tell(story)
        live.platform.delete(f"/v1/users/{plc('di')}").raise_for_status()
        assert whole(live) == [joined, kept]
        live.send(*originals)
        assert whole(live) == [joined, kept]
        edit(story, HOUR, left, "garden again")
        live.tell(story)
        assert left in whole(live)
        assert abandoned not in whole(live)


def test_the_feed_answers_on_a_full_disk_and_stores_its_viewer_afterwards(feeding, directory, story, monkeypatch):
    @contextmanager
    def full():
        raise sqlite3.OperationalError("database or disk is full")
        yield

    with feeding() as live:
        live.tell(story)
        bob = directory.register("bob")
        with monkeypatch.context() as patch:
            patch.setattr(live.service.database, "writing", full)
            assert len(whole(live, bob)) == 8
            eventually(lambda: "storage" in live.problems())
            assert len(whole(live, bob)) == 8
            assert viewers(live) == []
        eventually(lambda: viewers(live) == [bob.did])


def test_without_a_feed_its_routes_are_not_public(live):
    assert live.anyone.get(SKELETON).status_code == 401


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"directory": None}, "directory"),
        ({"directory": "plc.example"}, "starts with https://"),
        ({"hostname": "https://feed.example.org"}, "bare host name"),
        ({"uri": "at://ann.example/app.bsky.feed.generator/x"}, "PUBLISHER_DID"),
        ({"accounts": ["@ann.example"]}, "never by their handle"),
        ({"languages": ["English"]}, "language code"),
        ({"keywords": [" "]}, "not a word"),
        ({"keyword": ["a"]}, "did you mean 'keywords'"),
    ],
)
def test_mistakes_in_the_settings_are_named(change, cause):
    feed = {"hostname": HOST, "uri": FEED, "directory": "http://127.0.0.1"} | change
    with pytest.raises(InputError, match=cause):
        read_policy({"feed": {name: value for name, value in feed.items() if value}}, Settings)


def test_a_history_is_never_screened_so_it_stays_out_of_the_feed(feeding, story, tmp_path):
    with feeding({"history": [str(story.write(tmp_path))]}) as live:
        story.events.clear()
        picture = story.post("ann", NOON, "")
        live.tell(story)
        assert whole(live) == [picture]
