"""`run` on whole archives."""

import json
import random

import pytest
from stories import bad_word

import sparseshield as ss
from sparseshield.posts.generate import generate_stream


def some_posts(texts):
    return [float(sum(text.encode()) % 12 == 0) for text in texts]


def written(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def rounds_until(run, time):
    return {(d.post_id, str(added)) for d in run.decisions for added in d.rounds if added.time < time}


@pytest.fixture(scope="module", params=["jetstream", "twitter-v1"])
def stream(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("stream") / "stream.jsonl"
    generate_stream(path, events=5000, users=80, days=6, format=request.param)
    lines = path.read_text().splitlines(keepends=True)[1:]
    path.write_text("".join(lines))
    return lines, ss.run(path, detector=some_posts, window=2, threads=1)


def test_threads_and_input_order_change_nothing(stream, tmp_path):
    lines, whole = stream
    shuffled = random.Random(0).sample(lines, len(lines))
    (tmp_path / "a.jsonl").write_text("".join(shuffled[:2000]))
    (tmp_path / "b.jsonl").write_text("".join(shuffled[1500:]))
    assert ss.run(tmp_path, detector=some_posts, window=2, threads=3).decisions == whole.decisions


@pytest.mark.parametrize("future", ["cut off", "thinned"])
def test_the_future_changes_no_earlier_round(stream, tmp_path, future):
    lines, whole = stream
    # A later delete rightly erases a post's decision; a later delete of a repost must change nothing.
    later = lines[3500::2] if future == "thinned" else []
    (tmp_path / "other.jsonl").write_text("".join(lines[:3500] + later))
    other = ss.run(tmp_path / "other.jsonl", detector=some_posts, window=2, threads=1)
    (tmp_path / "last.jsonl").write_text("".join(lines[3400:3500]))
    kept = {decision.post_id for decision in whole.decisions}
    cut = max(d.posted_at for d in ss.run(tmp_path / "last.jsonl", detector=lambda texts: [1] * len(texts)).decisions)
    assert len(rounds_until(whole, cut)) > 20
    assert {pair for pair in rounds_until(other, cut) if pair[0] in kept} == rounds_until(whole, cut)
    assert other.decisions != whole.decisions


def test_a_cut_retweet_is_scored_once_by_its_originals_full_text(tmp_path):
    original = {"id_str": "1", "user": {"id_str": "10"}, "truncated": True, "text": "nice day…"}
    original["extended_tweet"] = {"full_text": "nice day BADWORD"}
    retweets = [
        {"id_str": f"2{n}", "user": {"id_str": "20"}, "full_text": "RT @ann: nice day…", "retweeted_status": original}
        for n in range(3)
    ]
    scored = []
    files = [written(tmp_path / f"{n}.jsonl", [retweet]) for n, retweet in enumerate(retweets)]
    run = ss.run(files, detector=lambda texts: scored.extend(texts) or bad_word(texts))
    assert scored == ["nice day BADWORD"]
    assert [(d.post_id, d.author, d.sources) for d in run.decisions] == [("1", "10", ["10", "20"])]
    assert (run.post_count, run.node_count, run.edge_count) == (1, 2, 1)


def test_a_stream_without_edges_shields_nobody_and_says_why(tmp_path, caplog):
    statuses = [
        {"id": str(n), "account": {"id": f"u{n}", "acct": "a"}, "visibility": "public", "content": "<p>BADWORD</p>"}
        for n in range(3)
    ]
    path = tmp_path / "public.sse"
    path.write_text("".join(f"event: update\ndata: {json.dumps(status)}\n\n" for status in statuses))
    assert ss.run(path, detector=bad_word, budget=2).outcomes["no known audience"] == 3
    assert "no boosts" in caplog.text
    with pytest.raises(ss.InputError, match=r"no edges.*no boosts"):
        ss.read_graph(path)


def test_every_real_stream(shared):
    files = [file for file in (shared / "data/streams").rglob("*") if file.is_file()]
    assert len(files) >= 13
    for file in files:
        run = ss.run(file, detector=lambda texts: [float(len(text) % 40 == 0) for text in texts])
        assert run.log.event_count > 0
        assert len({decision.post_id for decision in run.decisions}) == sum(run.outcomes.values())
        assert all(set(decision.users).isdisjoint(decision.sources[:1]) for decision in run.decisions)


def test_the_command(cli, tmp_path):
    generate_stream(tmp_path / "stream.jsonl", events=4000)
    done = cli("run", "stream.jsonl", "--detector", "compact", "--window", "inf", "--json", "--out", "out")
    result = json.loads(done.stdout)
    assert result["decision_count"] == len((tmp_path / "out/decisions.jsonl").read_text().splitlines()) > 0
    assert (result["window"], result["generated"]) == (None, True)
