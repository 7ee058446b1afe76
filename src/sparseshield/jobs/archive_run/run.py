"""The main job: from archives to decisions and a report."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from sparseshield.detect import load_detector
from sparseshield.engine.plan import Recorded, Recorder
from sparseshield.engine.policy import Policy
from sparseshield.errors import whole_number
from sparseshield.execution import Scheduler, checkpointing, connect
from sparseshield.graph.history import History, Moment, Scope
from sparseshield.graph.network import distinct
from sparseshield.graph.replay import Replay
from sparseshield.immunization.planning import DEFAULT_BUDGET
from sparseshield.inputs import Location
from sparseshield.jobs.archive import Exclusions, checkpoint_folder, history_of, read_screened, replay_model
from sparseshield.jobs.archive_run.result import Run
from sparseshield.jobs.deciding import Decider
from sparseshield.jobs.sharing import decide_in_shares
from sparseshield.outputs import check_folder, replacing
from sparseshield.posts import ReadLog

DECISIONS_FILE, REPORT_FILE = "decisions.jsonl", "report.html"


def run(
    archives: Location | Iterable[Location],
    *,
    out: str | PathLike[str] | None = None,
    budget: int = DEFAULT_BUDGET,
    method: str = Policy.method,
    delay: float = Policy.delay,
    window: float = Policy.window,
    min_saving: float = Policy.min_saving,
    min_gain: float = Policy.min_gain,
    exclude: Iterable[str] | PathLike[str] = (),
    detector: Any = None,
    probability: str | float | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    language: str | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> Run:
    """Flag harmful posts, and decide for each in whose feeds it should rank last.

    A decision is made `delay` seconds after the post, from what had happened in the last `window` days, and again as
    the post is reposted while its `budget` lasts. `detector` is a `Detector` or anything that `load_detector` takes.
    `exclude` is the ids of users who are never shielded, or the `Path` of a file of them.
    With `out`, `decisions.jsonl` and `report.html` are written to that folder, for their owner alone, and a
    call that was interrupted resumes. `scheduler`, an address or a client, spreads the work over a Dask cluster.
    """
    started, seed = time.perf_counter(), whole_number(seed, "the seed")
    policy = Policy(budget=budget, method=method, delay=delay, window=window, min_saving=min_saving, min_gain=min_gain)
    exclusions = Exclusions(exclude)
    model, scope, log = replay_model(probability), Scope(since, until, language), ReadLog()
    check_folder(out)
    with connect(scheduler, threads) as executor, checkpointing(checkpoint_folder(out, "run")) as checkpoints:
        detector = load_detector(detector)
        archive = read_screened(archives, detector, scope, log, columns, executor, checkpoints)
        history = history_of(archive, model, scope)
        policy = replace(policy, exempt=exclusions.among(history.users))
        posts = scope.select(archive.posts).filter(pl.col("removed").is_null())
        del archive

        decide = partial(_decide, model, policy, seed)
        shares = list(decide_in_shares(decide, history, posts.filter("flagged"), executor))
        decisions = {number: decision for share in shares for number, decision in share.decisions.items()}
        edges = history.standing_edges()
        result = Run(
            decisions=[decisions[number] for number in sorted(decisions)],
            post_count=posts.height,
            unscored_count=posts["hate"].null_count(),
            node_count=len(distinct(np.concatenate([history.tails[edges], history.heads[edges]]))),
            edge_count=len(edges),
            probability=model,
            detector=detector.name,
            threshold=detector.threshold,
            policy=policy,
            seed=seed,
            log=log,
            top_cascade=max(shares, key=lambda share: share.top_rank).top_cascade,
            seconds=time.perf_counter() - started,
        )
        if out is not None:
            write_results(result, out)
    return result


def _decide(model: str, policy: Policy, seed: int, history: History, threads: int, share: pl.DataFrame) -> Recorded:
    decider = Decider(Replay(history, model, policy.window), policy, seed, threads)
    recorder = Recorder(history.users)
    for case in decider.decide(share, recorder.note_round):
        recorder.close(case)
    return recorder.found


def write_results(result: Run, folder: str | PathLike[str]) -> None:
    """Both files hold the text of flagged posts, so only their owner can read them."""
    from sparseshield.jobs.archive_run.page import render_report

    page = render_report(result)
    about = result.provenance | ({"generated": True} if result.log.generated else {})
    with (
        replacing(Path(folder, DECISIONS_FILE), private=True) as lines,
        replacing(Path(folder, REPORT_FILE), private=True) as report,
    ):
        for decision in result.decisions:
            lines.write(msgspec.json.encode(msgspec.to_builtins(decision) | about) + b"\n")
        report.write(page.encode())
