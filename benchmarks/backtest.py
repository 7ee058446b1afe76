"""The backtest on generated streams with known paths and on real data, and how its time grows.

python benchmarks/backtest.py [generated] [conover] [reddit] [growth]
"""

import sys
import time

from harness import SHARED, WORK, finish, report

import sparseshield as ss
from sparseshield.jobs.backtesting.result import Backtest
from sparseshield.posts.generate import generate_stream

STREAMS = [(form, rule) for form in ("jetstream", "twitter-v1") for rule in ("independent", "complex")]


def describe(name: str, result: Backtest) -> None:
    report(
        name,
        f"{result.flagged_count:,} posts, {result.engagement_count:,} later reposts, {result.known_edge_share:.0%} on "
        f"known edges; reach {result.predicted_reach:,.0f} predicted, {result.real_reach:,} real; "
        f"everyone: {result.references['everyone'].feeds_touched:,} feeds",
    )
    for method, effect in result.methods.items():
        low, high = effect.interval
        report(
            f"  {method}",
            f"{effect.prevented_share:.1%} ({low:.1%} to {high:.1%}) in {effect.feeds_touched:,} feeds, "
            f"{effect.at_equal_feeds.prevented_share:.1%} at equal feeds; {effect.direct:,.0f} direct, "
            f"{effect.descended:,.0f} descended, {effect.inferred:,.0f} inferred; "
            f"estimated {effect.estimated_saved:,.0f}",
        )


def generated() -> None:
    for form, rule in STREAMS:
        path = WORK / f"backtest-{form}-{rule}.jsonl"
        generate_stream(path, events=100_000, seed=200, format=form, rule=rule)
        result = ss.backtest(path, all_posts=True, sample=0.1 if form == "jetstream" else 0.05, threads=1)
        describe(f"{form}, {rule}", result)
        ours, *others = (method.at_equal_feeds.prevented for method in result.methods.values())
        report("  lead at equal feeds", f"{ours / max(others):.2f}x", met=ours > max(others))
        ratio = result.methods["min-spread"].estimated_saved / result.counterpart(result.methods["min-spread"])
        report("  estimated / replayed", f"{ratio:.2f}", met=0.75 <= ratio <= 1.33)


def conover() -> None:
    started = time.process_time()
    describe("Conover", ss.backtest(SHARED / "data/graphs/conover-retweet.edges.gz", all_posts=True, threads=1))
    report("  processor time", f"{time.process_time() - started:.0f} s")


def reddit() -> None:
    describe("Reddit", ss.backtest(SHARED / "data/streams/reddit", all_posts=True, threads=1))


def growth() -> None:
    """A community of one size, followed for ten times as long."""
    seconds = []
    for events in 5000, 50_000, 500_000:  # the first only compiles
        path = WORK / f"backtest-growth-{events}.jsonl"
        generate_stream(path, events=events, users=1000, days=events / 1000)
        started = time.process_time()
        ss.backtest(path, all_posts=True, sample=0.02, methods="min-spread", threads=1)
        seconds.append(time.process_time() - started)
    _, small, large = seconds
    figures = f"{small:.1f} s of processor time, then {large:.1f} s: {large / small:.1f}x"
    report("50,000 to 500,000 events", figures, met=large / small <= 13)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (generated, conover, reddit, growth)}
    for part in sys.argv[1:] or parts:
        parts[part]()
    finish()
