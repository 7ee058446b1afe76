"""What the forecast catches: on real histories under an independent referee, and on generated streams with known paths.

python benchmarks/forecast.py [histories] [generated]
"""

import json
import math
import statistics
import sys
import time
import zlib
from datetime import datetime

import msgspec
from harness import SHARED, WORK, finish, report

import sparseshield as ss
from sparseshield.jobs.archive_run.result import Run
from sparseshield.posts.generate import generate_stream

sys.path.insert(0, str(SHARED / "tools"))
import histories as referee

HISTORIES = ("conover", "reddit", "hodas", "weibo2012")
# By rule: the feeds a post, and the share caught, of planning on simulated cascades with a budget of 50.
TO_MATCH = {"independent": (16.5, 0.828), "complex": (13.1, 0.777)}


def judged(name: str, feeds_per_post: float) -> tuple[float, float]:
    """Returns the referee's ratio, and the milliseconds for a decision."""
    posts, table, decisions = referee.read_history(name), WORK / f"history-{name}.csv", WORK / "history-decisions.jsonl"
    referee.write_table(posts, table)
    started = time.process_time()
    run = ss.run(table, detector=is_marked, window=math.inf, feeds_per_post=feeds_per_post, threads=1)
    milliseconds = 1000 * (time.process_time() - started) / len(run.decisions)
    decisions.write_bytes(msgspec.json.Encoder().encode_lines(run.decisions))
    found = referee.judge(posts, decisions, json.loads((referee.FOLDER / "references.json").read_text())[name])
    flagged = [posts[number] for number in referee.flagged(len(posts))]
    later = sum(moment > post[0][1] + referee.DELAY for post in flagged for _, moment, _ in post[1:])
    estimated = run.saved / (found["caught"] * later)
    strangers = statistics.fmean(decision.among_strangers for decision in run.decisions)

    has_target = name in HISTORIES
    figures = f"{found['caught']:.1%} caught, ratio {found['ratio']:.2f}; {strangers:.0%} among strangers"
    report(f"{name} at {feeds_per_post}", figures, met=found["ratio"] >= 1 if has_target else None)
    spent = found["feeds_per_post"]
    report("  feeds a post", f"{spent:.1f}", met=abs(spent / feeds_per_post - 1) <= 0.1 if has_target else None)
    report("  estimated / caught", f"{estimated:.2f}", met=0.8 <= estimated <= 1.25)
    report("  a decision, with reading and refitting", f"{milliseconds:.0f} ms")
    return found["ratio"], milliseconds


def is_marked(texts: list[str]) -> list[float]:
    return [float(text == "flag") for text in texts]


def histories() -> None:
    ss.demo(detector=is_drawn)  # compiles
    ratios, times = zip(*(judged(name, feeds) for name in HISTORIES for feeds in (5, 20)), strict=True)
    ratio, milliseconds = statistics.geometric_mean(ratios), statistics.fmean(times)
    report("geometric mean of the ratios", f"{ratio:.2f}", met=ratio >= 1.15)
    report("a decision, in the mean", f"{milliseconds:.0f} ms", met=milliseconds <= 20)
    judged("twitter1516", 20)


def is_drawn(texts: list[str]) -> list[float]:
    return [float(zlib.crc32(text.encode()) % 12 == 0) for text in texts]


def caught_share(run: Run, reposts: list[tuple]) -> float:
    """By the generator's true paths."""
    since = {
        (decision.post_id, user): datetime.fromisoformat(added.time).timestamp() * 1e6
        for decision in run.decisions
        for added in decision.rounds
        for user in added.users
    }
    flagged = {decision.post_id for decision in run.decisions}
    caught, count = set(), 0
    for repost, user, moment, post, _, via in reposts:
        count += post in flagged
        if since.get((post, user), math.inf) < moment or via in caught:
            caught.add(repost)
    return len(caught) / count


def generated() -> None:
    path, follows = WORK / "forecast-stream.jsonl", WORK / "forecast-follows.csv"
    for rule, (feeds_per_post, to_match) in TO_MATCH.items():
        truth = generate_stream(path, events=100_000, seed=7, rule=rule)
        truth.follows.write_csv(follows)
        reposts = truth.reposts.sort("time").rows()
        for listed in None, follows:
            run = ss.run(path, detector=is_drawn, feeds_per_post=feeds_per_post, follows=listed, threads=1)
            share = caught_share(run, reposts)
            figures = f"{share:.1%} caught at {run.feeds_touched / len(run.decisions):.1f} feeds a post"
            report(f"{rule}, {'with' if listed else 'without'} a follow list", figures, met=share >= to_match)


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    parts = {part.__name__: part for part in (histories, generated)}
    for part in sys.argv[1:] or parts:
        parts[part]()
    finish()
