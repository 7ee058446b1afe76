"""One stream gives the same flags, graph and rounds in `run` and in `serve`.

For a long run: `SPARSESHIELD_EXAMPLES=200 pytest tests/service/test_same_as_run.py`.
"""

import json
import os
import random

import msgspec
import pytest
from live import as_lines, edges_of
from stepped import Stepped
from stories import START, bad_word

import sparseshield as ss
from sparseshield.jobs.archive_run import run as run_module
from sparseshield.ledger.cases import Cases
from sparseshield.posts.generate import generate_stream
from sparseshield.times import HOUR, SECOND, to_text

EXAMPLES = int(os.environ.get("SPARSESHIELD_EXAMPLES", "3"))


def forum_stream(seed, length=400):
    """Each event with its time of arrival: posts, replies, reposts and likes, with edits, deletions and repeats."""
    chance = random.Random(seed)
    now = round(START * SECOND)
    users = [f"user{number}" for number in range(12)]
    posts = []
    made = []
    stream = []
    for number in range(length):
        now += chance.randrange(2, 1500) * SECOND
        user = chance.choice(users)
        text = chance.choice(["BADWORD", "fine", "fine"]) + f" {number}"
        event = {"id": f"e{number}", "time": to_text(now)}
        draw = chance.random()
        if draw < 0.2 or not posts:
            event |= {"author": user, "text": text}
            event |= {"reply_to": chance.choice(posts)["id"]} if posts and draw < 0.08 else {}
            posts.append(event)
        elif draw < 0.55:
            event |= {"author": user, "repost_of": chance.choice(posts[-5:])["id"]}
        elif draw < 0.8:
            event |= {"user": user, "kind": "like", "post": chance.choice(posts[-9:])["id"]}
        elif draw < 0.87:
            change = chance.choice([{"text": text}, {"text": text}, {"text": ""}, {"visibility": "private"}])
            event = chance.choice(posts[-9:]) | {"edited_at": to_text(now)} | change
        elif draw < 0.94:
            event = {"id": chance.choice(made[-20:])["id"], "deleted": True, "time": to_text(now)}
        elif draw < 0.945:
            event = {"account": user, "deleted": True, "time": to_text(now)}
        else:
            event = chance.choice(made[-20:])
        made += [event] if "deleted" not in event else []
        stream.append((now, event))
    return stream


def compare(stream, tmp_path, monkeypatch, detector, policy):
    replays = []
    original = run_module.Replay
    monkeypatch.setattr(run_module, "Replay", lambda *parts: replays.append(original(*parts)) or replays[-1])
    (path := tmp_path / "stream.jsonl").write_text(as_lines(event for _, event in stream))
    expected = ss.run(path, detector=detector, policy=policy, threads=1).decisions

    live = Stepped(tmp_path / "state", detector, **policy)

    def plan_until(time):
        while (due := Cases(live.service.database.reader).next_due()) is not None and due < time:
            live.now = due
            live.plan()

    for time, event in stream:
        plan_until(time)
        live.now = time
        live.send(event).raise_for_status()
    plan_until(live.now + max(policy.get("delay_seconds", 0), 1) * SECOND + 1)  # where `run` stops
    found = {post: decision for post, decision in live.decisions().items() if decision["status"] != "cleared"}
    live.now = stream[-1][0] + HOUR
    community = replays[0].engine.community
    community.graph.slide(live.now)
    assert live.edges() == pytest.approx(edges_of(community))
    live.close()

    assert found.keys() == {decision.post_id for decision in expected}
    for decision in json.loads(msgspec.json.encode(expected)):
        own = found[decision["post_id"]]
        del decision["text"]
        assert {key: own[key] for key in decision} == decision
    return expected


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_a_forums_plain_events(tmp_path, monkeypatch, seed):
    cap = [1, 4, 100][seed % 3]
    policy = {"mode": ["shadow", "enforce"][seed // 2 % 2], "feeds_per_post": 3}
    policy |= {"window_days": 1.5, "daily_cap": cap, "budget": 4, "expiry_hours": 3, "delay_seconds": 60 * (seed % 2)}
    decisions = compare(forum_stream(seed), tmp_path, monkeypatch, bad_word, policy)
    assert cap > 1 or "daily cap reached" in {decision.outcome for decision in decisions}
    assert any(decision.rounds for decision in decisions)


def test_a_generated_bluesky_stream(tmp_path, monkeypatch):
    generate_stream(path := tmp_path / "generated.jsonl", events=400 * EXAMPLES, users=50, days=4)
    events = [json.loads(line) for line in path.read_text().splitlines()[1:]]
    stream = sorted({event["time_us"]: event for event in events}.items())
    decisions = compare(
        stream,
        tmp_path,
        monkeypatch,
        lambda texts: [len(text) % 3 == 0 for text in texts],
        {"window_days": 2, "mode": "shadow"},
    )
    assert sum(len(decision.rounds) for decision in decisions) > 10
