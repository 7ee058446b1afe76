"""Learned probabilities against the best constant and one rate for each author, on later time that no fit saw.

python benchmarks/learned.py
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from harness import SHARED, WORK, finish, report

from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.graph.files.timed_edges import read_timed_edges
from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.live.state import LOOK
from sparseshield.graph.network import NO_USERS, Floats, Network
from sparseshield.inputs import find_inputs
from sparseshield.posts import PostBatch, ReadLog, read_archive
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.record import POST
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.generate import generate_stream
from sparseshield.posts.settled import Settled
from sparseshield.posts.stand_ins import with_stand_in_posts

STREAMS = (("jetstream", "independent"), ("jetstream", "complex"), ("twitter-v1", "independent"))
PAST_SHARE = 0.7  # of the interactions


def archives() -> Iterator[tuple[str, PostBatch, pl.DataFrame | None]]:
    yield "Conover retweets", read_timed_edges(find_inputs(SHARED / "data/graphs/conover-retweet.edges.gz")), None
    for form, rule in STREAMS:
        path = WORK / f"learned-{form}-{rule}.jsonl"
        truth = generate_stream(path, events=200_000, seed=100, format=form, rule=rule)
        yield f"generated {form}, {rule}", read_archive(path, text=False), truth.edges if rule != "complex" else None


def before(archive: PostBatch, time: int) -> PostBatch:
    return PostBatch(archive.posts.filter(pl.col.time < time), archive.interactions.filter(pl.col.time < time))


class History:
    """An archive's whole graph. Users are numbered by first appearance, so a longer archive numbers them alike."""

    def __init__(self, archive: PostBatch) -> None:
        self.registry = Registry()
        self.graph = LiveGraph(self.registry, "learned")
        with self.graph.loading(as_author=True):
            timeline = Timeline(with_stand_in_posts(archive))
            Settled([timeline], ReadLog(), self.registry, self.graph.follow)
        self.tails, edges = self.graph.edges()
        self.heads, self.probabilities = self.graph.network.heads[edges], self.graph.network.probabilities[edges]
        self.user_keys = self.registry.book.users["key"]


def later_outcomes(archive: PostBatch, past: History, cut: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For each known edge, the tail's later posts and how many of them the head passed on; and each later post's size.

    Where the archive gives `via`, passing a post on from a reposter is no pass on the author's edge.
    """
    whole = History(archive)
    log = whole.registry.log
    is_post = log["kind"] == POST
    dates = np.where(is_post, log["arrived"], log["time"])
    events = pl.DataFrame(
        {"post": log["post"].copy(), "tail": np.where(is_post, log["user"], log["source"]), "time": dates}
    )
    posts = events.filter(pl.col.post >= 0).unique("post", keep="first")
    posts = posts.filter(pl.col.time >= cut, pl.col.tail.is_in(np.unique(past.tails)))
    passes = pl.DataFrame({"post": log["post"].copy(), "head": log["user"].copy(), "direct": log["via"] == 0})
    passes = passes.filter(whole.graph.credits(np.arange(len(log)))["role"] != LOOK).join(posts, on="post")
    edges = (
        pl.DataFrame({"tail": past.tails, "head": past.heads})
        .join(posts.group_by("tail").len("chances"), on="tail", how="left", maintain_order="left")
        .join(passes.filter("direct").group_by("tail", "head").len("passes"), on=["tail", "head"], how="left",
              maintain_order="left")
    )  # fmt: skip
    sizes = posts.join(passes.group_by("post").len("size"), on="post", how="left")
    return edges.fill_null(0), sizes.fill_null(0)


def log_loss(probabilities: Floats, edges: pl.DataFrame) -> float:
    passes, chances = edges["passes"].to_numpy(), edges["chances"].to_numpy()
    return -(passes @ np.log(probabilities) + (chances - passes) @ np.log1p(-probabilities)) / chances.sum()


def baselines(archive: PostBatch, past: History, edges: pl.DataFrame) -> dict[str, Floats]:
    """The constant that is best on the later time itself, and the authors' past rates, shrunk and scaled likewise."""
    constant = edges["passes"].sum() / edges["chances"].sum()
    counted, _ = later_outcomes(archive, past, 0)
    passes, chances = (np.bincount(past.tails, counted[name])[past.tails] for name in ("passes", "chances"))
    mean, later = counted["passes"].sum() / counted["chances"].sum(), edges["chances"].to_numpy()
    rates = [(passes + weight * mean) / (chances + weight) for weight in (1, 3, 10, 30, 100, 300, 1000)]
    rates = [np.clip(rate * constant * later.sum() / (rate @ later), 1e-6, 0.99) for rate in rates]
    return {"constant": np.full(len(passes), constant), "author": min(rates, key=lambda rate: log_loss(rate, edges))}


def predicted_sizes(past: History, probabilities: Floats, authors: pl.Series) -> Floats:
    sampler = Sampler(
        Network.from_edges(len(past.user_keys), past.tails, past.heads, probabilities), Origins(NO_USERS), 0, 1
    )
    sizes = np.zeros(len(past.user_keys))
    for author in authors.unique():
        moved = sampler.moved(Origins(np.array([author], np.int32)), author)
        sizes[author] = moved.reach(moved.key("size"), range(300), NO_USERS).mean() - 1
    return sizes[authors]


def judge(name: str, archive: PostBatch, truth: pl.DataFrame | None = None) -> None:
    cut = int(archive.interactions["time"].quantile(PAST_SHARE))
    past = History(before(archive, cut))
    edges, posts = later_outcomes(archive, past, cut)
    models = {"learned": past.probabilities, **baselines(before(archive, cut), past, edges)}

    def compare(measure: str, errors: dict[str, float], more: str = "") -> None:
        figures = ", ".join(f"{model} {error:.4g}" for model, error in errors.items())
        report(f"{name}, {measure}", figures + more, met=min(errors, key=errors.__getitem__) == "learned")

    compare("log loss", {model: log_loss(values, edges) for model, values in models.items()})
    sizes = {model: predicted_sizes(past, values, posts["tail"]) for model, values in models.items()}
    real = posts["size"].to_numpy()
    means = f"; mean size {real.mean():.2f}, predicted " + ", ".join(f"{size.mean():.2f}" for size in sizes.values())
    compare("size, root mean square error", {m: np.sqrt(np.mean((s - real) ** 2)) for m, s in sizes.items()}, means)
    if truth is not None:
        known = pl.DataFrame({"source": past.user_keys[past.tails], "target": past.user_keys[past.heads]})
        truth = truth.with_columns(source=quick_keys(truth["source"]), target=quick_keys(truth["target"]))
        true = known.join(truth, on=["source", "target"], how="left", maintain_order="left")["probability"].fill_null(0)
        errors = {model: np.sqrt(np.mean((values - true.to_numpy()) ** 2)) for model, values in models.items()}
        compare("error against the true probabilities", errors)


if __name__ == "__main__":
    for case in archives():
        judge(*case)
    finish()
