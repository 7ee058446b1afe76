import json

import pytest
from stories import HOUR, Story, did

import sparseshield as ss
from sparseshield.graph.files.timed_edges import read_timed_edges
from sparseshield.inputs import find_inputs
from sparseshield.posts.stand_ins import with_stand_in_posts

T = 1_300_000_000


def test_a_retweet_is_no_mention(tmp_path):
    tweet = {"id": "2", "author_id": "20", "text": "RT @ann: hi"}
    tweet["entities"] = {"mentions": [{"start": 3, "end": 7, "username": "ann", "id": "10"}]}
    tweet["referenced_tweets"] = [{"type": "retweeted", "id": "1", "author_id": "10", "text": "hi"}]
    (tmp_path / "t.jsonl").write_text(json.dumps(tweet))
    edges = ss.read_graph(tmp_path / "t.jsonl").to_polars()
    assert edges.select("source", "target", "reposts", "mentions").rows() == [("10", "20", 1, 0)]


def test_via_makes_an_edge_only_under_learned(tmp_path):
    story = Story()
    post = story.post("ann", 0)
    story.repost("cy", 2 * HOUR, post, via=story.repost("bob", HOUR, post))
    graph = ss.read_graph(story.write(tmp_path))
    assert sorted(graph.to_polars().select("source", "target", "count", "reposts").rows()) == [
        (did("ann"), did("bob"), 1, 1),
        (did("ann"), did("cy"), 1, 1),
        (did("bob"), did("cy"), 1, 0),
    ]
    assert ss.read_graph(story.write(tmp_path), probability="paper").edge_count == 2


def test_rows_with_one_author_and_hashtags_within_a_day_are_one_post(tmp_path):
    rows = [("a", 0, "#x\t#y"), ("a", 86399, "#Y\t#x"), ("a", 86400, "#x\t#y"), ("a", 5, "#x"), ("b", 7, "#x\t#y")]
    lines = [f"{author}\tr{n}\tretweet\t0\t{T + time}\t{tags}\n" for n, (author, time, tags) in enumerate(rows)]
    (tmp_path / "edges").write_text("".join(lines))
    found = with_stand_in_posts(read_timed_edges(find_inputs(tmp_path / "edges"))).interactions
    groups = found.group_by("post").agg("target")["target"].to_list()
    assert sorted(groups) == [["r0", "r1"], ["r2"], ["r3"], ["r4"]]


def test_a_timed_edge_list_can_be_learned_from(tmp_path):
    rows = [f"fan,ann,{T + day * 90000}" for day in range(10)] + [f"once,ann,{T}"]
    (tmp_path / "e.csv").write_text("\n".join(["source,target,time", *rows]))
    fan, once = ss.read_graph(tmp_path / "e.csv", probability="learned", reverse=True).to_edges()
    assert (fan[:2], once[:2]) == (("ann", "fan"), ("ann", "once"))
    assert fan[2] > 0.6 > 0.2 > once[2]


def test_an_edge_list_without_times_cannot(tmp_path):
    (tmp_path / "e.csv").write_text("source,target\na,b\n")
    with pytest.raises(ss.InputError, match="without times"):
        ss.read_graph(tmp_path / "e.csv", probability="learned")
