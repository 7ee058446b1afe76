"""The main job: from archives to decisions and a report."""

import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from sparseshield import pseudonyms
from sparseshield.engine.case import Case, Origin, Status
from sparseshield.engine.decision import Decision
from sparseshield.engine.outlook import Saving
from sparseshield.engine.passes import Passes
from sparseshield.engine.setting import Setting
from sparseshield.execution import checkpointing, connect
from sparseshield.graph.from_posts import why_no_edges
from sparseshield.graph.network import distinct
from sparseshield.graph.probability.models import LEARNED
from sparseshield.immunization.own_methods import OwnMethod, name_of
from sparseshield.inputs import Location
from sparseshield.jobs.archive import Exclusions, Request, changed, checkpoint_folder, read_screened, settle
from sparseshield.jobs.archive_run.result import Run
from sparseshield.jobs.replay import Replay
from sparseshield.outputs import check_folder, replacing
from sparseshield.posts import ReadLog
from sparseshield.posts.archive import Archive
from sparseshield.posts.events import record
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.history import History, in_scope
from sparseshield.posts.settled import Settled
from sparseshield.tables import write_table

DECISIONS_FILE, REPORT_FILE, USERS_FILE = "decisions.jsonl", "report.html", "by-user.csv"


def run(
    archives: Location | Iterable[Location],
    *,
    out: str | PathLike[str] | None = None,
    method: str | OwnMethod | None = None,
    **options: Any,
) -> Run:
    """Flag harmful posts, and decide for each in whose feeds it should rank last, as the live service would have.

    With `out`, `decisions.jsonl`, `by-user.csv` and `report.html` are written there, for their owner alone, and a call
    that was interrupted resumes. `method` is a name or a function, as for `immunize`. The other options are:

    policy: the service's policy file, or its contents. The options below override it.
    feeds_per_post: the feeds that a flagged post may cost on average (20). They go where they prevent most.
    budget, min_saving, min_gain: the most users for a post (2,000), and the least for a round (0) or a pick (0.0005).
    delay, window: the seconds from a post or repost to its decision (60), and the days that make the graph (14).
    expiry_hours, daily_cap: how long a decision lasts (48), and how often a user may be shielded in a day (100).
    exclude: the ids of users who are never shielded, or the `Path` of a file of them.
    follows: files that say who follows whom.
    detector, threshold: a `Detector`, or anything that `load_detector` takes.
    probability, replies_pass_on, since, until, language, columns: as for `read_graph`.
    seed, threads, scheduler: the last, an address or a client, spreads reading and scoring over a Dask cluster.
    """
    started, request, log = time.perf_counter(), Request(**options), ReadLog()
    own_method = method if callable(method) else None
    policy, exclusions = request.checked_policy(None if callable(method) else method), Exclusions(request.exclude)
    check_folder(out)
    with connect(request.scheduler, request.threads) as executor, checkpointing(checkpoint_folder(out, "run")) as kept:
        detector = request.load_detector(policy)
        batches = read_screened(archives, detector, log, request, executor, kept)
        archive = Archive.of(chain(request.listed_follows(policy, log), batches))
        exempt = [*policy.exempt, *exclusions.among(archive)]
        policy = changed(policy, detector=detector.name, threshold=detector.threshold, exempt=exempt)
        cause = why_no_edges(archive, request.scope)
        history = History(in_scope(archive, request.scope, log))
        del archive  # each stage frees the one before
        settled = settle(history, log, Registry(history.new_pages()), cause)
        totals = _totals(settled, with_vias=policy.probability == LEARNED)
        is_flagged = settled.is_standing_post & (settled.post_flags & record.FLAGGED != 0)
        pictured = _Pictured(set(settled.post_keys[is_flagged].tolist()))
        del settled

        passes = Passes()
        setting = Setting(
            executor.threads, own_method=own_method, wants_picture=pictured, most_sources=None, passes=passes
        )
        replay = Replay(history, policy, setting)
        for _ in replay.rounds():
            pass
        cases = [case for case in replay.cases() if case.ending != Status.CLEARED]
        cases.sort(key=lambda case: (case.posted is not None, case.posted, case.post_id))
        top = next((case.plan for case in cases if case.post_id == pictured.post), None)
        result = Run(
            decisions=_decisions(cases, replay.made_up_time),
            own_flags=frozenset(case.post_id for case in cases if case.origin == Origin.SENDER),
            probability=str(policy.probability),
            detector=detector.name,
            threshold=detector.threshold,
            policy=policy,
            seed=policy.seed,
            log=log,
            passed_on_by=passes.by_post(cases, replay.engine.community),
            top_cascade=top.picture if top else None,
            own_method=name_of(own_method) if own_method else None,
            seconds=time.perf_counter() - started,
            **totals,
        )
        result = result.with_posts_renamed(pseudonyms.of_post)
        if out is not None:
            write_results(result, out)
    return result


class _Pictured:
    """The report pictures the round that saves most, of the posts that are still flagged at the end."""

    def __init__(self, flagged: set[int]) -> None:
        self.post: str | None = None
        self._flagged, self._saved = flagged, 0.0

    def __call__(self, case: Case, saving: Saving) -> bool:
        if saving.gains.sum() <= self._saved or quick_keys(pl.Series([case.post_id]))[0] not in self._flagged:
            return False
        self.post, self._saved = case.post_id, float(saving.gains.sum())
        return True


def _decisions(cases: list[Case], made_up_time: int | None) -> list[Decision]:
    """Undated events at the archive's end have a place in the replay, but no time that could be told."""
    decisions = []
    for case in cases:
        decision = case.decision
        if case.flagged_at == made_up_time:
            rounds = [replace(added, time=None) for added in decision.rounds]
            decision = replace(decision, decided_at=None, rounds=rounds)
        decisions.append(decision)
    return decisions


def _totals(settled: Settled, *, with_vias: bool) -> dict[str, Any]:
    """Of the whole archive, whatever the window."""
    registry = settled.registry
    is_on_edge = np.zeros(len(registry.book.users), np.bool_)
    edges = [np.zeros(0, np.int64)]  # the first has no repeats, and the others wait to be joined to it
    for numbers in settled.ties():
        entries = registry.entries(numbers)
        is_relayed = (entries["via"] > 0) & with_vias
        reposters = registry.entries(numbers[is_relayed] - entries["via"][is_relayed])["user"]
        tails = np.concatenate([entries["source"], reposters])
        heads = np.concatenate([entries["user"], entries["user"][is_relayed]])
        is_on_edge[tails] = True
        is_on_edge[heads] = True
        edges.append(tails.astype(np.int64) << 32 | heads)
        if sum(map(len, edges[1:])) > len(edges[0]):
            edges = [distinct(np.concatenate(edges))]
    return {
        "post_count": int(np.count_nonzero(settled.is_standing_post)),
        "unscored_count": settled.count_standing_posts(record.UNSCORED),
        "own_score_count": settled.count_standing_posts(record.OWN_SCORE),
        "node_count": int(np.count_nonzero(is_on_edge)),
        "edge_count": len(distinct(np.concatenate(edges))),
    }


def write_results(result: Run, folder: str | PathLike[str]) -> None:
    """They name users, and hold the text of flagged posts, so only their owner can read them."""
    from sparseshield.jobs.archive_run.page import render_report

    page = render_report(result)
    about = result.provenance | ({"generated": True} if result.log.generated else {})
    with (
        replacing(Path(folder, DECISIONS_FILE), private=True) as lines,
        replacing(Path(folder, REPORT_FILE), private=True) as report,
    ):
        for decision in result.decisions:
            origin = Origin.SENDER if decision.post_id in result.own_flags else Origin.DETECTOR
            lines.write(msgspec.json.encode(msgspec.to_builtins(decision) | {"origin": origin} | about) + b"\n")
        report.write(page.encode())
        users = result.by_user().with_columns(generated=True) if result.log.generated else result.by_user()
        write_table(users, Path(folder, USERS_FILE), private=True)
