"""A researcher's own labels, and the community and thread of a post."""

import json

import polars as pl
import pytest
from post_events import saved, status, tweet

import sparseshield as ss
from sparseshield.posts import ReadLog, merge, read_archive, read_batches
from sparseshield.posts.extras import Extras

OWN = {"hate": "coded"}


def unasked(texts):
    raise SystemExit(f"the detector was asked about {texts}")


def own_scores(path, **options):
    return dict(read_archive(path, columns=OWN, **options).posts.select("id", "senders_hate").rows())


def table(folder, *labels):
    rows = [
        f"{number};user{number % 2};post {number};2026-03-02T10:0{number}Z;{label}"
        for number, label in enumerate(labels)
    ]
    (folder / "posts.csv").write_text("\n".join(["id;author;text;time;Coded", *rows]))
    return folder / "posts.csv"


def reddit(number, **more):
    event = {"id": f"c{number}", "author": "ann", "body": "hi", "created_utc": 1_700_000_000 + number}
    return event | {"link_id": "t3_s", "parent_id": "t3_s", "subreddit": "knitting"} | more


@pytest.mark.parametrize(
    ("yes", "no"),
    [("1", "0"), ("1.0", "0,0"), ("TRUE", "False"), ("Yes ", "no"), ("hateful", "not hateful"), ("100%", "0")],
)
def test_labels_in_a_table(tmp_path, yes, no):
    assert own_scores(table(tmp_path, yes, no, "", "NA", "0,25")) == {"0": 1, "1": 0, "2": None, "3": None, "4": 0.25}


@pytest.mark.parametrize("wrong", ["2", "-1", "offensive"])
def test_any_other_label_is_refused(tmp_path, wrong):
    with pytest.raises(ss.InputError, match=f"line 3: '{wrong}' in column 'Coded' is neither a score"):
        own_scores(table(tmp_path, "yes", wrong))


@pytest.mark.parametrize(
    "event",
    [
        lambda number: {"id": str(number), "author": "ann", "text": "hi"},
        lambda number: reddit(number),
        lambda number: tweet(number, "ann"),
        lambda number: status(number, "ann"),
    ],
)
def test_labels_added_to_json_events(tmp_path, event):
    labels, log = [True, "no", 0.25, "", None, "maybe"], ReadLog()
    archive = saved([event(number) | {"coded": label} for number, label in enumerate(labels, 1)], tmp_path / "a.jsonl")
    assert [score for _, score in sorted(own_scores(archive, log=log).items())] == [1, 0, 0.25, None, None]
    assert log.files[0].skipped == [(6, "'coded' is neither a score from 0 to 1 nor a label such as yes or no")]
    with pytest.raises(ss.InputError, match="no post has a score or a label under 'codde'"):
        read_archive(archive, columns={"hate": "codde"})


def test_a_quotes_label_is_its_own_and_a_retweets_is_its_originals(tmp_path):
    quote = tweet(2, "bob", quoted_status=tweet(1, "ann"), coded=1)
    retweet = tweet(4, "cy", retweeted_status=tweet(3, "ann"), coded=1)
    assert own_scores(saved([quote, retweet], tmp_path / "a.jsonl")) == {"1": None, "2": 1, "3": 1}
    rows = ["2,bob,RT @ann: one,", "1,ann,one,yes", "3,bob,RT @cy: two,", "4,ann,RT @cy: two,yes"]
    (tmp_path / "a.csv").write_text("\n".join(["id,author,text,coded", *rows]))
    assert list(own_scores(tmp_path / "a.csv").values()) == [1, 1]


@pytest.mark.parametrize("order", [1, -1])
def test_a_copy_without_the_label_does_not_displace_it(tmp_path, order):
    original = tweet(1, "ann")
    events = [original | {"coded": 1}, tweet(2, "bob", retweeted_status=original)][::order]
    archive = saved(events, tmp_path / "a.jsonl")
    assert own_scores(archive) == {"1": 1}
    assert len(ss.run(archive, columns=OWN, detector=lambda texts: [0.0] * len(texts)).decisions) == 1


def test_labels_drive_every_job_without_the_detector(tmp_path):
    archive, options = table(tmp_path, "no", "yes", "no", "no"), {"columns": OWN, "detector": unasked}
    run = ss.run(archive, out=tmp_path, **options)
    assert ([decision.post_id for decision in run.decisions], run.flags_from) == (["1"], "your own scores")
    assert json.loads((tmp_path / "decisions.jsonl").read_text())["origin"] == "sender"
    assert "your own scores" in (tmp_path / "report.html").read_text()
    test = ss.backtest(archive, methods=["degree"], **options)
    assert (test.flagged_count, test.flags_from) == (1, "your own scores")
    assert ss.users.nominate(archive, **options).to_polars()["initial"].to_list() == [0, 1]
    features = ss.users.features(archive, empath=False, **options).to_polars()
    assert features.select("hate_max", "flagged_share", "offensive_mean").rows() == [(0, 0, None), (1, 0.5, None)]


def test_posts_without_a_label_go_to_the_detector(tmp_path):
    def everything(texts):
        assert texts == ["post 2"]
        return [0.75]

    archive, options = table(tmp_path, "no", "no", "", "no"), {"columns": OWN, "detector": everything}
    assert ss.run(archive, **options).flags_from == "your own scores for 3 posts, and the detector everything for 1"
    assert ss.users.nominate(archive, **options).to_polars()["initial"].to_list() == [1, 0]
    assert ss.users.features(archive, empath=False, **options).to_polars()["hate_mean"].to_list() == [0.375, 0]


_ROOT = "at://did:plc:ann/app.bsky.feed.post/1"
_REPLY = {"text": "hi", "reply": {"root": {"uri": _ROOT}, "parent": {"uri": f"{_ROOT}0"}}}
_COMMIT = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "2", "record": _REPLY}


@pytest.mark.parametrize(
    ("event", "place"),
    [
        (reddit(1), ("knitting", "t3_s")),
        (reddit(1, subreddit={"name": "an object"}), (None, "t3_s")),
        ({"id": "s", "author": "ann", "title": "hi", "created_utc": 1_700_000_000, "subreddit": "a"}, ("a", "t3_s")),
        ({"id": 1, "topic_id": 7, "post_number": 1, "user_id": 3, "cooked": "hi", "category_id": 4}, ("4", "7")),
        (status(1, "ann") | {"account": {"id": "1", "acct": "ann@Social.example"}}, ("social.example", None)),
        ({"data": [{"id": "2", "author_id": "9", "text": "hi", "conversation_id": "1"}]}, (None, "1")),
        ({"did": "did:plc:bob", "time_us": 1_700_000_000_000_000, "commit": _COMMIT}, (None, _ROOT)),
        ({"id": "1", "author": "ann", "text": "hi", "forum": "cats", "thread_id": 5}, ("cats", "5")),
        (tweet(1, "ann"), (None, None)),
    ],
)
def test_a_scored_archive_keeps_community_and_thread(tmp_path, event, place):
    (tmp_path / "in").mkdir()
    for name in "a.jsonl", "again.jsonl":
        saved([event], tmp_path / "in" / name)
    ss.score_file(tmp_path / "in", tmp_path / "out.parquet", detector=lambda texts: [0.1] * len(texts))
    assert pl.read_parquet(tmp_path / "out.parquet").select("community", "thread").rows() == [place]


def test_posts_without_an_author_are_read_on_request(tmp_path):
    def texts(path):
        return merge(read_batches(path, extras=Extras(authorless=True))).posts["text"].to_list()

    events = [reddit(1, author="[deleted]", body="kept"), reddit(2, author="AutoModerator")]
    assert texts(saved(events, tmp_path / "a.jsonl")) == ["kept"]
    (tmp_path / "a.csv").write_text("date,text\n2026-03-02,same\n2026-03-02,same\n")
    assert texts(tmp_path / "a.csv") == ["same", "same"]
