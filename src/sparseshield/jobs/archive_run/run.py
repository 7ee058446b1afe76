"""The main job: from archives to decisions and a report."""

import time
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from sparseshield import pseudonyms
from sparseshield.engine.case import Case, Origin, Status
from sparseshield.engine.decision import Decision
from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.outlook import Saving
from sparseshield.engine.passes import Passes
from sparseshield.execution import checkpointing, connect
from sparseshield.graph.probability.models import LEARNED
from sparseshield.immunization.own_methods import OwnMethod, name_of
from sparseshield.inputs import Location
from sparseshield.jobs.archive import ArchiveJob, checkpoint_folder, with_settings
from sparseshield.jobs.archive_run.result import Run
from sparseshield.jobs.archive_run.totals import totals_of
from sparseshield.jobs.options import JobOptions
from sparseshield.jobs.replay import Replay
from sparseshield.outputs import check_folder, replacing
from sparseshield.posts.events import record
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.history import History
from sparseshield.posts.settled import Settled
from sparseshield.tables import write_table

DECISIONS_FILE = "decisions.jsonl"
REPORT_FILE = "report.html"
USERS_FILE = "by-user.csv"


def run(
    archives: Location | Iterable[Location],
    *,
    out: str | PathLike[str] | None = None,
    method: str | OwnMethod | None = None,
    **options: Any,
) -> Run:
    """Flag harmful posts, and decide for each in whose feeds it should rank last, as the live service would have.

    Each text is scored once, and the time of a decision hardly depends on the size of the graph.

    Args:
        archives: The files, folders or globs that hold the posts and interactions.
        out: A folder for `decisions.jsonl`, `by-user.csv` and `report.html`, which only their owner can read.
            With it, a call that was interrupted resumes.
        method: The name of a method, or a function, as for `immunize`. By default it is the policy's.
        **options: The other options of the command `sparseshield run`, with underscores for hyphens, such as
            `feeds_per_post=10`. Some take more in Python: `policy` takes a file or its contents, `exclude` a list of
            ids or the `Path` of a file, `detector` anything that `load_detector` takes, and `scheduler` an address or
            a Dask client. The dictionary `columns` stands for `--column`.

    Returns:
        A decision for each flagged post, with the totals of the archive.

    Examples:
        >>> result = run("archive.jsonl.gz", feeds_per_post=10, out="results")  # doctest: +SKIP
        >>> [(decision.post_id, decision.users) for decision in result.decisions]  # doctest: +SKIP
    """
    started = time.perf_counter()
    own_method = method if callable(method) else None
    job = ArchiveJob(JobOptions(**options), None if callable(method) else method)
    check_folder(out)
    with (
        connect(job.options.scheduler, job.options.threads) as executor,
        checkpointing(checkpoint_folder(out, "run")) as checkpoints,
    ):
        detector = job.load_detector()
        history = History(job.collect(job.read(archives, detector, executor, checkpoints)))
        policy = with_settings(job.policy, detector=detector.name, threshold=detector.threshold)
        settled = job.settle(history, history.new_registry())
        totals = totals_of(settled, with_vias=policy.probability == LEARNED)
        largest_saving = _LargestSaving(settled)
        del settled  # the replay needs the memory

        passes = Passes()
        driver_options = DriverOptions(
            executor.threads, own_method=own_method, wants_picture=largest_saving, most_sources=None, passes=passes
        )
        replay = Replay(history, policy, driver_options)
        for _ in replay.rounds():
            pass
        cases = [case for case in replay.cases() if case.ending != Status.CLEARED]
        cases.sort(key=lambda case: (case.posted is not None, case.posted, case.post_id))
        top_plan = next((case.plan for case in cases if case.post_id == largest_saving.post_id), None)
        result = Run(
            decisions=_decisions(cases, replay.made_up_time),
            own_flags=frozenset(case.post_id for case in cases if case.origin == Origin.SENDER),
            probability=str(policy.probability),
            detector=detector.name,
            threshold=detector.threshold,
            policy=policy,
            seed=policy.seed,
            log=job.log,
            passed_on_by=passes.by_post(cases, replay.engine.community),
            top_cascade=top_plan.picture if top_plan else None,
            own_method=name_of(own_method) if own_method else None,
            seconds=time.perf_counter() - started,
            **totals._asdict(),
        )
        result = result.with_posts_renamed(pseudonyms.of_post)
        if out is not None:
            write_results(result, out)
    return result


class _LargestSaving:
    """Asks for a picture of each round that saves the most so far, among the posts that are flagged to the end."""

    def __init__(self, settled: Settled) -> None:
        is_flagged = settled.is_present_post & (settled.post_flags & record.FLAGGED != 0)
        self._flagged_keys = set(settled.post_keys[is_flagged].tolist())
        self._most_saved = 0.0
        self.post_id: str | None = None

    def __call__(self, case: Case, saving: Saving) -> bool:
        saved = float(saving.gains.sum())
        if saved <= self._most_saved or quick_keys(pl.Series([case.post_id]))[0] not in self._flagged_keys:
            return False
        self._most_saved = saved
        self.post_id = case.post_id
        return True


def _decisions(cases: list[Case], made_up_time: int | None) -> list[Decision]:
    """Return the cases' decisions, without the time that the replay made up for undated events."""
    decisions = []
    for case in cases:
        decision = case.decision
        if case.flagged_at == made_up_time:
            rounds = [replace(added, time=None) for added in decision.rounds]
            decision = replace(decision, decided_at=None, rounds=rounds)
        decisions.append(decision)
    return decisions


def write_results(result: Run, folder: str | PathLike[str]) -> None:
    """Write the three files for their owner alone, since they name users and hold the text of flagged posts."""
    from sparseshield.jobs.archive_run.page import render_report

    page = render_report(result)
    provenance = result.provenance
    users = result.by_user()
    if result.log.generated:
        provenance["generated"] = True
        users = users.with_columns(generated=True)
    with (
        replacing(Path(folder, DECISIONS_FILE), private=True) as lines,
        replacing(Path(folder, REPORT_FILE), private=True) as report,
    ):
        for decision in result.decisions:
            origin = Origin.SENDER if decision.post_id in result.own_flags else Origin.DETECTOR
            lines.write(msgspec.json.encode(msgspec.to_builtins(decision) | {"origin": origin} | provenance) + b"\n")
        report.write(page.encode())
        write_table(users, Path(folder, USERS_FILE), private=True)
