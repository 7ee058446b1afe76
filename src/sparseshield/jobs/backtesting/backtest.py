"""`backtest`: what shielding would have prevented in an archive's own history."""

import json
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sparseshield.detect import Detector
from sparseshield.engine.policy import Policy
from sparseshield.errors import InputError
from sparseshield.execution import Checkpoints, Executor, Local, checkpointing, connect, in_order
from sparseshield.forecast.fits import Fits
from sparseshield.graph.files.ssg import is_graph_file
from sparseshield.graph.files.timed_edges import read_timed_edges
from sparseshield.graph.live.compact import CompactGraph
from sparseshield.immunization.own_methods import OwnMethod, name_of
from sparseshield.inputs import Location, as_given, find_inputs
from sparseshield.jobs.archive import ArchiveJob, checkpoint_folder, with_settings
from sparseshield.jobs.backtesting.effects import Effect
from sparseshield.jobs.backtesting.engagement import Engagement
from sparseshield.jobs.backtesting.plans import Planning, Plans, fits_of, plans_of
from sparseshield.jobs.backtesting.posts import with_every_post, with_flags
from sparseshield.jobs.backtesting.result import Backtest
from sparseshield.jobs.backtesting.scoring import Prevention, reach_groups, references, winner
from sparseshield.jobs.backtesting.simple_rules import simple_picks
from sparseshield.jobs.options import JobOptions
from sparseshield.outputs import check_folder, replacing
from sparseshield.posts import PostBatch, is_archive
from sparseshield.posts.events import record
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.history import History
from sparseshield.posts.own_scores import source_of_scores
from sparseshield.posts.settled import Settled
from sparseshield.tables import write_table

DEFAULT_METHODS = ("min-spread", "degree", "sparse-shield")
PAGE_FILE = "backtest.html"
TABLE_FILE = "backtest.csv"
JSON_FILE = "backtest.json"
_POSTS_FOR_A_PROCESS = 2000  # some seconds of work
_FORECAST_POSTS_FOR_A_PROCESS = 100  # likewise, since a post has many rounds under the forecast
_EVENTS_FOR_A_PROCESS = 500_000  # likewise, since each method's replay takes them all
_EVENTS_IN_ALL_PROCESSES = 20_000_000  # each holds a copy of the history


def backtest(
    archives: Location | Iterable[Location],
    *,
    out: str | PathLike[str] | None = None,
    all_posts: bool = False,
    sample: float = 1.0,
    methods: Iterable[str | OwnMethod] | None = None,
    reverse: bool = False,
    **options: Any,
) -> Backtest:
    """Decide as `run` does, once for each method, and count the real later reposts that the plans would have stopped.

    The archive is read and scored once, and the forecast is learnt once. Each method then replays the history.

    Args:
        archives: The files, folders or globs that hold the posts and interactions.
        out: A folder for `backtest.html`, `.csv` and `.json`, which only their owner can read. With it, a call that
            was interrupted resumes.
        all_posts: Treat every post as flagged, and load no detector. A timed edge list then serves as an archive.
        sample: The share of the flagged posts to decide about. The graph still learns from all posts.
        methods: Names of methods, or functions of a graph, a budget and the sources that return the users to shield.
            By default they are the policy's method, `min-spread`, `degree` and `sparse-shield`.
        reverse: Read a row `a b` of an edge list as "b influences a".
        **options: The options of `run`, such as `feeds_per_post`.

    Returns:
        What each method would have prevented, beside some simple rules for reference.

    Examples:
        >>> result = backtest("archive.jsonl.gz", methods=["min-spread", "degree"])  # doctest: +SKIP
        >>> result.methods["min-spread"].prevented_share  # doctest: +SKIP
    """
    started = time.perf_counter()
    job = ArchiveJob(JobOptions(**options))
    methods_by_name = _by_name(methods, job.policy)
    if not 0 < sample <= 1:
        raise InputError(f"the sample must be a share above 0 and up to 1, not {sample}")
    check_folder(out)
    with (
        connect(job.options.scheduler, job.options.threads) as executor,
        checkpointing(checkpoint_folder(out, "backtest")) as checkpoints,
    ):
        detector = None if all_posts else job.load_detector()
        archive = with_every_post(job.collect(_read(job, archives, detector, reverse, executor, checkpoints)))
        policy = job.policy
        history = History(with_flags(archive, all_posts=all_posts, share=sample, seed=policy.seed))
        del archive  # the replays need the memory
        plans = _plans(history, policy, methods_by_name, executor)

        registry = history.new_registry()
        graph = CompactGraph(registry, str(policy.probability), policy.window, replies_pass_on=policy.replies_pass_on)
        settled = job.settle(history, registry, graph.follow)
        first = next(iter(plans.values()))
        real = Engagement.of(settled, graph, first.keys, first.decided, policy.replies_pass_on)
        if not real.is_later.any():
            logging.getLogger(__name__).warning(
                "no flagged post was passed on after its decision: nothing could be prevented"
            )
        user_keys = registry.book.users["key"]
        scores = {name: Prevention(found.picks, len(found.keys), real, user_keys) for name, found in plans.items()}
        equal_feeds = min(score.feeds_touched for score in scores.values())
        result = Backtest(
            methods={name: score.summary(policy.budget, equal_feeds) for name, score in scores.items()},
            references=_simple_effects(first, real, registry, policy, equal_feeds) | references(first, real),
            winner=winner({name: score.prevented_by_thread(equal_feeds) for name, score in scores.items()}),
            post_count=int(np.count_nonzero(settled.post_flags & record.UNSHOWN == 0)),
            unscored_count=settled.count_present_posts(record.UNSCORED) if detector else 0,
            flagged_count=len(first.keys),
            engagement_count=int(real.is_later.sum()),
            early_count=int(real.is_early.sum()),
            known_edge_share=float(real.on_known_edge[real.is_later].sum() / max(real.is_later.sum(), 1)),
            predicted_reach=float(first.predicted.sum()),
            real_reach=int(real.real_reach.sum()),
            reach_groups=reach_groups(first.predicted, real.real_reach),
            probability=str(policy.probability),
            detector=detector.name if detector else None,
            flags_from=_own_flags_from(settled, detector),
            sample=float(sample),
            policy=policy,
            seed=policy.seed,
            log=job.log,
            seconds=time.perf_counter() - started,
        )
        if out is not None:
            write_results(result, out)
    return result


def _own_flags_from(settled: Settled, detector: Detector | None) -> str | None:
    """Say where the flags came from, if any post brought its own score."""
    own_count = settled.count_present_posts(record.OWN_SCORE)
    if not detector or not own_count:
        return None
    scored_count = int(np.count_nonzero(settled.is_present_post)) - settled.count_present_posts(record.UNSCORED)
    return source_of_scores(own_count, scored_count - own_count, detector.name)


def _by_name(methods: Iterable[str | OwnMethod] | None, policy: Policy) -> dict[str, OwnMethod | None]:
    """Return each method's function by its name, or None for a method that is built in."""
    if methods is None:
        methods = [policy.method, *DEFAULT_METHODS]
    elif isinstance(methods, str) or callable(methods):
        methods = [methods]
    named: dict[str, OwnMethod | None] = {}
    for method in methods:
        own = method if callable(method) else None
        name = name_of(own) if own else with_settings(policy, method=method).method
        if named.setdefault(name, own) is not own:
            raise InputError(f"two methods are called {name!r}; give each function a name of its own")
    if not named:
        raise InputError("name at least one method")
    return named


def _plans(
    history: History, policy: Policy, methods: dict[str, OwnMethod | None], executor: Executor
) -> dict[str, Plans]:
    """Replay the history once for each method, in several processes where that pays.

    The daily cap ties one method's decisions together, so it is the methods that are shared out. A user's function
    runs in this process, since it may not be picklable. So does everything if the history is too large to send.
    """
    first_name = next(iter(methods))
    tasks = {
        name: Planning(policy if own else with_settings(policy, method=name), own, counts_audiences=name == first_name)
        for name, own in methods.items()
    }
    built_in = {name: task for name, task in tasks.items() if not task.own_method}
    if history.event_count > _EVENTS_IN_ALL_PROCESSES:
        executor = Local(executor.threads)
    else:
        copies = _EVENTS_IN_ALL_PROCESSES // max(history.event_count, 1)
        executor = executor.with_processes(min(_processes_that_pay(history, policy), copies, len(built_in)))
    fits = fits_of(history, policy)
    with executor.worker_pool(partial(_planner, history, fits)) as workers:
        plans = dict(zip(built_in, in_order(workers(list(built_in.values()))), strict=True))
    return {name: plans[name] if name in built_in else plans_of(history, fits, 1, task) for name, task in tasks.items()}


def _processes_that_pay(history: History, policy: Policy) -> int:
    posts_for_a_process = _FORECAST_POSTS_FOR_A_PROCESS if policy.uses_forecast else _POSTS_FOR_A_PROCESS
    return max(len(history.flagged) // posts_for_a_process, history.event_count // _EVENTS_FOR_A_PROCESS)


def _planner(history: History, fits: Fits | None, threads: int) -> Callable[[Planning], Plans]:
    return partial(plans_of, history, fits, threads)


def _simple_effects(
    plans: Plans, real: Engagement, registry: Registry, policy: Policy, feeds: int
) -> dict[str, Effect]:
    """Score the rules that need no model, on the posts of `plans` and with this many feeds."""
    user_keys = registry.book.users["key"]
    authors = registry.user_numbers(registry.book.posts["author"][registry.post_numbers(plans.keys)])
    is_exempt = np.isin(user_keys, quick_keys(pl.Series(policy.exempt, dtype=pl.String)))
    return {
        name: replace(Prevention(picks, len(plans.keys), real, user_keys).at_feeds(feeds), estimated_saved=None)
        for name, picks in simple_picks(plans, authors, real, user_keys, is_exempt, policy).items()
    }


def write_results(result: Backtest, folder: str | PathLike[str]) -> None:
    """Write the three files for their owner alone, since they name the users who were shielded most."""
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
    job: ArchiveJob,
    archives: Location | Iterable[Location],
    detector: Detector | None,
    reverse: bool,
    executor: Executor,
    checkpoints: Checkpoints | None,
) -> Iterable[PostBatch]:
    """Read archives as `run` does, or timed edge lists as reposts."""
    sources = find_inputs(archives)
    for source in sources:
        if is_graph_file(source):
            raise InputError("a graph file has no history to replay; name the archive itself", file=source.name)
    if not sources or is_archive(sources, columns=job.options.columns):
        if reverse:
            raise InputError("only an edge list can be reversed; an archive says who passed on whose post")
        return job.read(as_given(archives, sources), detector, executor, checkpoints)
    edges = read_timed_edges(sources, reverse, job.log, job.options.columns)
    if detector:
        raise InputError("an edge list has no text to flag; add --all-posts", file=sources[0].name)
    return [edges]
