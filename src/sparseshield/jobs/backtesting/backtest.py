"""`backtest`: what shielding would have prevented in an archive's own history."""

import json
import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from sparseshield.detect import Detector, load_detector
from sparseshield.engine.policy import Policy
from sparseshield.errors import InputError, whole_number
from sparseshield.execution import Checkpoints, Executor, Scheduler, checkpointing, connect
from sparseshield.graph.files.ssg import is_graph_file
from sparseshield.graph.files.timed_edges import read_timed_edges
from sparseshield.graph.history import History, Moment, Scope
from sparseshield.graph.replay import Replay
from sparseshield.immunization.planning import DEFAULT_BUDGET
from sparseshield.inputs import Location, as_given, find_inputs
from sparseshield.jobs.archive import Exclusions, checkpoint_folder, history_of, read_screened, replay_model
from sparseshield.jobs.backtesting.engagement import Engagement, Paths
from sparseshield.jobs.backtesting.posts import every_post, sampled
from sparseshield.jobs.backtesting.result import Backtest
from sparseshield.jobs.backtesting.scoring import Plans, Score, joined, reach_groups, references
from sparseshield.jobs.deciding import Decider
from sparseshield.jobs.sharing import decide_in_shares
from sparseshield.outputs import check_folder, replacing
from sparseshield.posts import PostBatch, ReadLog, is_archive
from sparseshield.tables import write_table

DEFAULT_METHODS = ("min-spread", "degree", "sparse-shield")
PAGE_FILE, TABLE_FILE, JSON_FILE = "backtest.html", "backtest.csv", "backtest.json"


def backtest(
    archives: Location | Iterable[Location],
    *,
    out: str | PathLike[str] | None = None,
    all_posts: bool = False,
    sample: float = 1.0,
    budget: int = DEFAULT_BUDGET,
    methods: Iterable[str] = DEFAULT_METHODS,
    delay: float = Policy.delay,
    window: float = Policy.window,
    min_saving: float = Policy.min_saving,
    min_gain: float = Policy.min_gain,
    exclude: Iterable[str] | PathLike[str] = (),
    detector: Any = None,
    probability: str | float | None = None,
    reverse: bool = False,
    since: Moment | None = None,
    until: Moment | None = None,
    language: str | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> Backtest:
    """Decide as `run` does, once for each method, and count the real later reposts that the plans would have stopped.

    With `all_posts` every post counts as flagged, no detector is loaded, and a timed edge list will do for an archive
    (`reverse` turns its rows round). `sample` is the share of flagged posts to decide about.
    With `out`, `backtest.html`, `.csv` and `.json` are written to that folder, for their owner alone, and a
    call that was interrupted resumes. `scheduler`, an address or a client, spreads the work over a Dask cluster.
    """
    started, seed = time.perf_counter(), whole_number(seed, "the seed")
    policy = Policy(budget=budget, delay=delay, window=window, min_saving=min_saving, min_gain=min_gain)
    exclusions = Exclusions(exclude)
    policies = dict.fromkeys(
        replace(policy, method=name) for name in ([methods] if isinstance(methods, str) else methods)
    )
    if not policies:
        raise InputError("name at least one method")
    if not 0 < sample <= 1:
        raise InputError(f"the sample must be a share above 0 and up to 1, not {sample}")
    model, scope, log = replay_model(probability), Scope(since, until, language), ReadLog()
    check_folder(out)
    with connect(scheduler, threads) as executor, checkpointing(checkpoint_folder(out, "backtest")) as checkpoints:
        detector = None if all_posts else load_detector(detector)
        archive = _read(archives, detector, reverse, scope, log, columns, executor, checkpoints)
        history = history_of(archive, model, scope)
        policy = replace(policy, exempt=exclusions.among(history.users))
        posts = every_post(scope.select(archive.posts), history, archive.posts["id"])
        flagged = sampled(posts if all_posts else scope.select(archive.posts).filter("flagged"), sample, seed)
        own_replies = scope.select(archive.interactions).filter(pl.col.source == pl.col.target)
        del archive

        decide = partial(_plan, model, [replace(each, exempt=policy.exempt) for each in policies], seed, flagged.height)
        shares = list(decide_in_shares(decide, history, flagged, executor))
        plans = {each.method: joined([found[each.method] for found, _ in shares]) for each in policies}
        first, paths = next(iter(plans.values())), next(paths for _, paths in shares if paths)
        real = Engagement.of(history, paths, own_replies, flagged["id"], first.decided)
        if not real.is_later.any():
            logging.getLogger(__name__).warning(
                "no flagged post was passed on after its decision: nothing could be prevented"
            )
        scores = {name: Score(found, real) for name, found in plans.items()}
        equal_feeds = min(score.feeds_touched for score in scores.values())
        result = Backtest(
            methods={name: score.summary(policy.budget, equal_feeds, history.users) for name, score in scores.items()},
            references=references(first, real),
            post_count=posts.height,
            flagged_count=flagged.height,
            engagement_count=int(real.is_later.sum()),
            early_count=int(real.is_early.sum()),
            known_edge_share=float(real.on_known_edge[real.is_later].sum() / max(real.is_later.sum(), 1)),
            predicted_reach=float(first.predicted.sum()),
            real_reach=int(real.real_reach.sum()),
            reach_groups=reach_groups(first.predicted, real.real_reach),
            probability=model,
            detector=None if all_posts else detector.name,
            sample=float(sample),
            policy=policy,
            seed=seed,
            log=log,
            seconds=time.perf_counter() - started,
        )
        if out is not None:
            write_results(result, out)
    return result


def _plan(
    model: str, policies: list[Policy], seed: int, count: int, history: History, threads: int, share: pl.DataFrame
) -> tuple[dict[str, Plans], Paths | None]:
    """Each method's plans for a share of the `count` posts. The share with the first post also ends its replay."""
    plans, is_first = {}, not count or 0 in share["number"]
    for policy in policies:
        replay = Replay(history, model, policy.window)
        cases = Decider(replay, policy, seed, threads, enforced=True).decide(share)
        plans[policy.method] = Plans(cases, count, history)
        share = share.filter(plans[policy.method].needed_method[share["number"]])
    return plans, Paths.of(replay) if is_first else None


def write_results(result: Backtest, folder: str | PathLike[str]) -> None:
    """The page and the JSON name the users who were shielded most, so only their owner can read them."""
    from sparseshield.jobs.backtesting.page import render_backtest

    page = render_backtest(result)
    with (
        replacing(Path(folder, PAGE_FILE), private=True) as html,
        replacing(Path(folder, JSON_FILE), private=True) as summary,
    ):
        html.write(page.encode())
        summary.write(json.dumps(result.to_dict()).encode() + b"\n")
        write_table(result.to_polars(), Path(folder, TABLE_FILE), private=True)


def _read(
    archives: Location | Iterable[Location],
    detector: Detector | None,
    reverse: bool,
    scope: Scope,
    log: ReadLog,
    columns: Mapping[str, str] | None,
    executor: Executor,
    checkpoints: Checkpoints | None,
) -> PostBatch:
    sources = find_inputs(archives)
    for source in sources:
        if is_graph_file(source):
            raise InputError("a graph file has no history to replay; name the archive itself", file=source.name)
    if not sources or is_archive(sources, columns=columns):
        if reverse:
            raise InputError("only an edge list can be reversed; an archive says who passed on whose post")
        return read_screened(as_given(archives, sources), detector, scope, log, columns, executor, checkpoints)
    edges = read_timed_edges(sources, reverse, log, columns)
    if detector:
        raise InputError("an edge list has no text to flag; add --all-posts", file=sources[0].name)
    return edges
