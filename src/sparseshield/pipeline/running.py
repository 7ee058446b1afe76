"""The main job: from archives to decisions and a report."""

import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from sparseshield.detect import Detector, load_detector
from sparseshield.errors import InputError
from sparseshield.graph.from_posts import why_no_edges
from sparseshield.graph.history import History, Moment, Scope
from sparseshield.graph.network import distinct
from sparseshield.graph.probability import GIVEN, LEARNED, model_name
from sparseshield.graph.replay import Replay
from sparseshield.immunization.planning import DEFAULT_BUDGET
from sparseshield.inputs import Location
from sparseshield.outputs import replacing
from sparseshield.parallel import thread_count
from sparseshield.pipeline.deciding import Decider
from sparseshield.pipeline.result import Run
from sparseshield.pipeline.screening import Screen
from sparseshield.policy import Policy
from sparseshield.posts import PostBatch, ReadLog, merge, read_batches

DECISIONS_FILE, REPORT_FILE = "decisions.jsonl", "report.html"


def run(
    archives: Location | Iterable[Location],
    *,
    out: str | PathLike[str] | None = None,
    budget: int = DEFAULT_BUDGET,
    method: str = Policy.method,
    delay: float = Policy.delay,
    min_saving: float = Policy.min_saving,
    min_gain: float = Policy.min_gain,
    exclude: Iterable[str] = (),
    detector: Any = None,
    probability: str | float | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    language: str | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Run:
    """Flag harmful posts, and decide for each in whose feeds it should rank last.

    A decision is made `delay` seconds after the post, from what had happened by then, and again as the post is
    reposted while its `budget` lasts. `detector` is a `Detector` or anything that `load_detector` takes.
    With `out`, `decisions.jsonl` and `report.html` are written to that folder, for their owner alone.
    """
    started, threads = time.perf_counter(), thread_count(threads)
    exempt = frozenset(map(str, [exclude] if isinstance(exclude, str) else exclude))
    policy = Policy(budget=budget, method=method, delay=delay, min_saving=min_saving, min_gain=min_gain, exempt=exempt)
    model, scope, log = (
        model_name(LEARNED if probability is None else probability),
        Scope(since, until, language),
        ReadLog(),
    )
    if model == GIVEN:
        raise InputError("archives give no probabilities; choose another probability model")
    if out is not None and Path(out).exists() and not Path(out).is_dir():
        raise InputError("this is a file; name a folder for the results", file=out)
    scope.select(PostBatch().posts)  # a mistyped date should not wait for a long read
    detector = detector if isinstance(detector, Detector) else load_detector(detector)

    screen = Screen(detector, threads)
    archive = merge(map(screen, read_batches(archives, log=log, columns=columns)), log=log, keep_removed=True)
    chosen = replace(archive, posts=scope.select(archive.posts), interactions=scope.select(archive.interactions))
    posts = chosen.posts.filter(pl.col("removed").is_null())
    replay = Replay(History.of(chosen), model)
    if not len(replay.counts):
        logging.getLogger(__name__).warning(
            "the graph has no edges, so nobody is shielded: %s", why_no_edges(archive, scope)
        )
    decider = Decider(replay, policy, seed, threads)
    decisions = decider.decide(posts.filter("flagged"))
    replay.advance()
    standing = replay.counts > 0
    result = Run(
        decisions=decisions,
        post_count=posts.height,
        unscored_count=posts["hate"].null_count(),
        node_count=len(distinct(np.concatenate([replay.history.tails[standing], replay.history.heads[standing]]))),
        edge_count=int(standing.sum()),
        probability=model,
        detector=detector.name,
        threshold=detector.threshold,
        policy=policy,
        seed=seed,
        log=log,
        top_cascade=decider.top_cascade,
        seconds=time.perf_counter() - started,
    )
    if out is not None:
        write_results(result, out)
    return result


def write_results(result: Run, folder: str | PathLike[str]) -> None:
    """Both files hold the text of flagged posts, so only their owner can read them."""
    from sparseshield.pipeline.page import render_report

    page = render_report(result)
    about = result.provenance | ({"generated": True} if result.log.generated else {})
    with (
        replacing(Path(folder, DECISIONS_FILE), private=True) as lines,
        replacing(Path(folder, REPORT_FILE), private=True) as report,
    ):
        for decision in result.decisions:
            lines.write(msgspec.json.encode(msgspec.to_builtins(decision) | about) + b"\n")
        report.write(page.encode())
