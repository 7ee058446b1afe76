"""`backtest`: what shielding would have prevented in an archive's own history."""

import json
import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from sparseshield.backtesting.engagement import Engagement
from sparseshield.backtesting.posts import every_post, sampled
from sparseshield.backtesting.result import Backtest
from sparseshield.backtesting.scoring import Plans, Score, reach_groups, references
from sparseshield.detect import load_detector
from sparseshield.errors import InputError, whole_number
from sparseshield.graph.history import Moment, Scope
from sparseshield.graph.reading import as_given
from sparseshield.graph.replay import Replay
from sparseshield.graph.storage import is_graph_file
from sparseshield.graph.timed_edges import read_timed_edges
from sparseshield.immunization.planning import DEFAULT_BUDGET
from sparseshield.inputs import Location, find_inputs
from sparseshield.outputs import check_folder, replacing
from sparseshield.parallel import thread_count
from sparseshield.pipeline.deciding import Decider
from sparseshield.pipeline.loading import Exclusions, history_of, read_screened, replay_model
from sparseshield.pipeline.screening import Screen
from sparseshield.policy import Policy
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
) -> Backtest:
    """Decide as `run` does, once for each method, and count the real later reposts that the plans would have stopped.

    With `all_posts` every post counts as flagged, no detector is loaded, and a timed edge list will do for an archive
    (`reverse` turns its rows round). `sample` is the share of flagged posts to decide about.
    With `out`, `backtest.html`, `.csv` and `.json` are written to that folder, for their owner alone.
    """
    started, threads, seed = time.perf_counter(), thread_count(threads), whole_number(seed, "the seed")
    limits = {"delay": delay, "window": window, "min_saving": min_saving, "min_gain": min_gain}
    policy, exclusions = Policy(budget=budget, **limits), Exclusions(exclude)  # type: ignore[arg-type]
    policies = dict.fromkeys(
        replace(policy, method=name) for name in ([methods] if isinstance(methods, str) else methods)
    )
    if not policies:
        raise InputError("name at least one method")
    if not 0 < sample <= 1:
        raise InputError(f"the sample must be a share above 0 and up to 1, not {sample}")
    model, scope, log = replay_model(probability), Scope(since, until, language), ReadLog()
    check_folder(out)
    if not all_posts:
        detector = load_detector(detector)
    archive = _read(archives, None if all_posts else Screen(detector, threads), reverse, scope, log, columns)
    history = history_of(archive, model, scope)
    policy = replace(policy, exempt=exclusions.among(history.users))
    posts = every_post(scope.select(archive.posts), history, archive.posts["id"])
    flagged = sampled(posts if all_posts else scope.select(archive.posts).filter("flagged"), sample, seed)
    own_replies = scope.select(archive.interactions).filter(pl.col.source == pl.col.target)
    del archive

    plans, open_posts = {}, flagged.with_row_index("number")
    for each in policies:
        replay = Replay(history, model, window)
        cases = Decider(replay, replace(each, exempt=policy.exempt), seed, threads, enforced=True).decide(open_posts)
        plans[each.method] = Plans(cases, flagged.height, history)
        open_posts = open_posts.filter(plans[each.method].needed_method[open_posts["number"]])
    replay.advance()
    first = next(iter(plans.values()))
    real = Engagement.of(replay, own_replies, flagged["id"], first.decided)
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


def write_results(result: Backtest, folder: str | PathLike[str]) -> None:
    """The page and the JSON name the users who were shielded most, so only their owner can read them."""
    from sparseshield.backtesting.page import render_backtest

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
    screen: Screen | None,
    reverse: bool,
    scope: Scope,
    log: ReadLog,
    columns: Mapping[str, str] | None,
) -> PostBatch:
    sources = find_inputs(archives)
    for source in sources:
        if source.path and not source.member and is_graph_file(source.path):
            raise InputError("a graph file has no history to replay; name the archive itself", file=source.name)
    if not sources or is_archive(sources, columns=columns):
        if reverse:
            raise InputError("only an edge list can be reversed; an archive says who passed on whose post")
        return read_screened(as_given(archives, sources), screen, scope, log, columns)
    edges = read_timed_edges(sources, reverse, log, columns)
    if screen:
        raise InputError("an edge list has no text to flag; add --all-posts", file=sources[0].name)
    return edges
