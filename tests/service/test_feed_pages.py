import random

import polars as pl
import pytest
from bluesky import FEED, HOST

from sparseshield.errors import InputError
from sparseshield.ledger.database import Database
from sparseshield.ledger.sql import column, insert_rows
from sparseshield.service.feed import paging
from sparseshield.service.feed.rule import rule
from sparseshield.service.feed.settings import FeedSettings


@pytest.fixture
def db(tmp_path):
    db = Database(tmp_path, create=True).reader
    db.execute("PRAGMA synchronous = OFF")
    return db


def add(db, times):
    insert_rows(db, "feed_posts (post_id, author, time)", [(post, "ann", time) for post, time in times.items()])


@pytest.mark.parametrize("most_held", [2, paging.MAX_HELD])
def test_each_post_comes_once_whatever_changes_between_pages(db, monkeypatch, most_held):
    monkeypatch.setattr(paging, "MAX_HELD", most_held)
    for seed in range(150):
        draw = random.Random(seed)
        db.execute("DELETE FROM feed_posts")
        times = {f"p{number}": draw.randrange(4) for number in range(draw.randint(1, 25))}
        add(db, times)
        always = {post for post in times if draw.random() < 0.2}
        fickle = {post for post in times if draw.random() < 0.4} - always
        served = []
        cursor = None
        gone = set()
        while cursor or not served:
            demoted = always | {post for post in sorted(fickle) if draw.random() < 0.5}
            limit = draw.randint(1, 6)
            posts, following = paging.page(db, cursor, limit, demoted.intersection)
            assert len(posts) == limit if following else len(posts) <= limit
            assert posts or (gone and not following)
            assert following is None or following != cursor
            assert not gone & set(posts)
            served = served + posts
            cursor = following
            add(db, {f"late {len(served)}": draw.randrange(-1, 6)})
            if draw.random() < 0.3 and (victim := draw.choice(list(times))) not in served:
                db.execute("DELETE FROM feed_posts WHERE post_id = ?", (victim,))
                gone.add(victim)
        assert sorted(served) == sorted(set(times) - gone)
        plain = [post for post in served if post not in always | fickle]
        assert plain == sorted(plain, key=lambda post: (times[post], int(post[1:])), reverse=True)
        if plain and most_held > len(times):
            assert all(served.index(post) > served.index(plain[-1]) for post in always - gone)


def test_the_cursor_is_bounded_and_cannot_be_altered(db):
    add(db, {f"p{number}": number if number < 2000 else -1 for number in range(70_000)})
    posts, cursor = paging.page(db, None, 100, set)
    assert posts == column(db, "post_id", "(SELECT post_id FROM feed_posts ORDER BY time DESC LIMIT 100)")
    assert len(cursor) < 3500
    for altered in cursor[:-8], cursor + "AAAA", cursor[:30] + cursor[30:].swapcase():
        with pytest.raises(InputError, match="did not come from this feed"):
            paging.page(db, altered, 100, set)


def is_chosen(settings, **post):
    usual = {"id": "at://did:plc:ann/app.bsky.feed.post/k", "author": "did:plc:ann", "text": None, "language": None}
    frame = pl.DataFrame([usual | post], dict.fromkeys(usual, pl.String))
    return frame.select(rule(FeedSettings(hostname=HOST, uri=FEED, directory="http://127.0.0.1", **settings))).item()


def test_keywords_are_whole_words():
    settings = {"keywords": ["cat", "C++", "rose  bed", "café", "猫", "#tea"]}
    for text in (
        "Cat",
        "my #cat!",
        "c++ again",
        "a rose\nbed",
        "CAFE\u0301",
        "うちの猫です",
        "私のcatは",
        "❤️cat",
        "a #tea",
    ):
        assert is_chosen(settings, text=text), text
    for text in "category", "bobcat", "cat_2", "écat", "c", "rose", "cafés", "tea", "", None:
        assert not is_chosen(settings, text=text), text
    assert is_chosen({"keywords": [f"kéyword{number}" * 9 for number in range(1000)]}, text="KÉYWORD7" * 9)


def test_every_list_that_is_given_must_match():
    settings = {"accounts": ["did:plc:ann"], "languages": ["en", "pt-BR"]}
    assert all(is_chosen(settings, language=code) for code in ("en", "EN-gb", "pt-br"))
    assert not any(is_chosen(settings, language=code) for code in ("pt", "enm", None))
    assert not is_chosen(settings, language="en", author="did:plc:bob")
    assert is_chosen({})
    assert not is_chosen({}, id="12345")
