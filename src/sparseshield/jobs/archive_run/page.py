"""`report.html`: a run as one page for a moderator. Its size is bounded; `decisions.jsonl` has everything."""

from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl

from sparseshield.detect.loading import BUILT_IN, load_detector
from sparseshield.engine.decision import Decision
from sparseshield.engine.figures import draw_decision
from sparseshield.engine.plan import ERASED_USER
from sparseshield.jobs.archive_run.result import Run
from sparseshield.jobs.generated import GENERATED_CAVEAT
from sparseshield.posts.omissions import unjudged
from sparseshield.report import render_page

LIMITS = {
    "posts": 200,  # in each list
    "open_posts": 8,  # of those, shown before a click
    "explained": 3,  # of those, with the words behind the flag, which cost a scoring for each word
    "users": 50,  # for each post
    "often": 10,  # in each table of users
    "text": 3000,
}
_MAX_FIRST: dict[str, Any] = {"descending": True, "maintain_order": True}


def render_report(run: Run) -> str:
    """Return one self-contained HTML page. It holds the text of flagged posts, each hidden until clicked."""
    shielded = sorted((decision for decision in run.decisions if decision.feeds_touched), key=_saving, reverse=True)
    unhandled = [decision for decision in run.decisions if decision.among_strangers or not decision.feeds_touched]
    unhandled.sort(key=lambda decision: (decision.among_strangers, decision.hate), reverse=True)
    times_shielded = Counter(user for decision in shielded for user in decision.users if user != ERASED_USER)
    top = run.top_decision
    users = run.by_user()
    return render_page(
        Path(__file__).with_name("page.html"),
        run=run,
        shielded=shielded,
        unhandled=unhandled,
        user_count=len(times_shielded),
        most_often=times_shielded.most_common(LIMITS["often"]),
        authors=users.filter(pl.col.flagged_posts > 0).sort("flagged_posts", "passed_on_by_others", **_MAX_FIRST),
        passers=users.filter(pl.col.passed_on > 0).sort("passed_on", **_MAX_FIRST),
        unjudged=unjudged(run.log, run.unscored_count),
        top=top and draw_decision(top, run.top_cascade),
        words=_words(run, unhandled[: LIMITS["explained"]] + shielded[: LIMITS["explained"]]),
        limits=LIMITS,
        caveat=GENERATED_CAVEAT,
    )


def _words(run: Run, decisions: list[Decision]) -> dict[str, list[str]]:
    """Return the words behind each flag. A run holds only its detector's name, so only a built-in one can be asked."""
    decisions = [decision for decision in decisions if decision.post_id not in run.own_flags]
    if run.detector not in BUILT_IN or not decisions:
        return {}
    detector = load_detector(run.detector, threshold=run.threshold)
    return {one.post_id: detector.explain(one.text[: LIMITS["text"]]) for one in decisions if one.text}


def _saving(decision: Decision) -> float:
    return decision.estimate.saved if decision.estimate else 0.0
