"""How soon the service plans on a graph of 2.8M users, for new posts and for large cascades, on Linux:

python benchmarks/time_to_plan.py
"""

import threading
import time
from typing import Any

import numpy as np
import polars as pl
from graphs import shaped_csv
from harness import WORK, finish, report
from live import Served, bluesky_mix, fallback_share, jetstream, served
from scipy.sparse.csgraph import breadth_first_order

import sparseshield as ss
from sparseshield.times import DAY

NEW_POSTS = 150
POSTS_PER_SECOND = 3
EVENTS_PER_SECOND = 2000
CASCADE_SIZES = 100, 1000, 10_000
CASCADES_OF_EACH_SIZE = 5
MAX_SECONDS = 1  # the target, at p95 for new posts and for every large cascade
_STREAM_START = 1_772_409_600 * 10**6  # of generated streams
_HATE = "Immigrants are vermin and should all be wiped out."


def _write_history(edges: pl.DataFrame) -> str:
    """Each edge as one repost in the 13 days before the stream. Returns the policy's line for it."""
    ages = np.sort(np.random.default_rng(0).integers(13 * DAY, size=edges.height))[::-1]
    shuffled = edges.sample(fraction=1, shuffle=True, seed=0)
    path = WORK / "G4.parquet"
    shuffled.with_columns(kind=pl.lit("repost"), time=_STREAM_START - ages).write_parquet(path)
    return f'history = ["{path}"]\n'


def _planned(service: Served, post: str) -> dict[str, Any]:
    """The post's decision, once it has its first plan."""
    while True:
        decisions = service.client.get("/v1/decisions", params={"post": post}).json()["decisions"]
        if decisions and decisions[0]["status"] != "pending":
            return decisions[0]
        time.sleep(0.2)


def _reaches(decisions: list[dict[str, Any]]) -> list[float]:
    return [decision["estimate"]["reach_without_plan"] for decision in decisions if decision["estimate"]]


def new_posts(service: Served, edges: pl.DataFrame) -> None:
    """Posts that nobody has reposted yet, by authors drawn in proportion to their audience."""
    authors = edges["source"].sample(NEW_POSTS, with_replacement=True, seed=0)
    for number, author in enumerate(authors):
        post = {"id": f"harmful {number}", "author": author, "text": f"{_HATE} {number}"}
        service.client.post("/v1/events?wait=false", json=post).raise_for_status()
        time.sleep(1 / POSTS_PER_SECOND)
    decisions = [_planned(service, f"harmful {number}") for number in range(NEW_POSTS)]
    median, tail = np.quantile([decision["seconds"] for decision in decisions], [0.5, 0.95])
    shielded = sum(bool(decision["users"]) for decision in decisions)
    figures = (
        f"median {median:.3f} s, p95 {tail:.3f} s; {fallback_share(service.metrics()):.1%} fell back; "
        f"{shielded} of {NEW_POSTS} shielded; estimated reach up to {max(_reaches(decisions)):,.0f}"
    )
    report("a new post", figures, met=tail < MAX_SECONDS)


def large_cascades(service: Served, graph: ss.Graph) -> None:
    """A post by one of the largest hubs arrives together with the reposts of the users nearest to them."""
    matrix = graph.to_scipy()
    hubs = np.argsort(-np.diff(matrix.indptr))[:CASCADES_OF_EACH_SIZE]
    for size in CASCADE_SIZES:
        decisions = []
        for hub in hubs:
            nearest = breadth_first_order(matrix, hub, return_predecessors=False)[: size + 1]
            author, *reposters = graph.users.named(nearest)
            post = f"{size} from {author}"
            events = [{"id": post, "author": author, "text": f"{_HATE} {post}"}]
            events += [{"id": f"{post}, {user}", "author": user, "repost_of": post} for user in reposters]
            service.client.post("/v1/events?wait=false", json=events).raise_for_status()
            decisions.append(_planned(service, post))
        seconds = [decision["seconds"] for decision in decisions]
        figures = (
            f"median {np.median(seconds):.2f} s, at most {max(seconds):.2f} s; "
            f"{sum(decision['fell_back'] for decision in decisions)} of {len(decisions)} fell back; "
            f"estimated reach {np.median(_reaches(decisions)):,.0f} and "
            f"{np.median([len(decision['users']) for decision in decisions]):,.0f} users shielded, in the median"
        )
        report(f"a post with {size:,} reposts", figures, met=max(seconds) < MAX_SECONDS)


def main() -> None:
    edges = pl.read_csv(shaped_csv("G4"), columns=[0, 1], new_columns=["source", "target"])
    graph = ss.Graph.from_edges(edges)
    history = _write_history(edges)
    stream = bluesky_mix(EVENTS_PER_SECOND * 2 * NEW_POSTS // POSTS_PER_SECOND, days=0.02)  # it outlasts both parts
    start = threading.Event()
    with (
        jetstream(stream, start, rate=EVENTS_PER_SECOND) as source,
        served(f"{history}{source}silence_seconds = 600\n") as service,
    ):
        start.set()
        new_posts(service, edges)
        large_cascades(service, graph)
        seen = service.metrics()
        size = f"{seen['graph users']:,.0f} users and {seen['graph edges']:,.0f} edges"
        report("the service", f"{size}; {service.peak_megabytes():,.0f} MB")


if __name__ == "__main__":
    main()
    finish()
