"""`report.html`: a run as one page for a moderator. Its size is bounded; `decisions.jsonl` has everything."""

from collections import Counter
from pathlib import Path
from typing import Any

from sparseshield.pipeline.decision import Decision
from sparseshield.pipeline.result import Run
from sparseshield.report import render_page
from sparseshield.report.cascades import MAX_DOTS, MAX_NAMED, cascade_tree, named_tree, spread_curves

LIMITS = {
    "posts": 200,  # in each list
    "open_posts": 8,  # of those, shown before a click
    "users": 50,  # for each post
    "often": 10,
    "files": 20,
    "text": 3000,
    "dots": MAX_DOTS,
}


def render_report(run: Run) -> str:
    """One self-contained HTML page. It holds the text of flagged posts, each hidden until clicked."""
    shielded = sorted((decision for decision in run.decisions if decision.users), key=_saving, reverse=True)
    unhandled = sorted((d for d in run.decisions if not d.users), key=lambda decision: decision.hate, reverse=True)
    times_shielded = Counter(user for decision in shielded for user in decision.users)
    return render_page(
        Path(__file__).with_name("page.html"),
        run=run,
        shielded=shielded,
        unhandled=unhandled,
        user_count=len(times_shielded),
        most_often=times_shielded.most_common(LIMITS["often"]),
        top=_top_post(run, shielded),
        limits=LIMITS,
        minute=_minute,
    )


def _saving(decision: Decision) -> float:
    return decision.estimate.saved if decision.estimate else 0.0


def _top_post(run: Run, shielded: list[Decision]) -> dict[str, Any] | None:
    picture = run.top_cascade
    decision = next((d for d in shielded if picture and d.post_id == picture.post_id), None)
    if not picture or not decision or not decision.estimate:
        return None
    met, marks = set(picture.users), (picture.parents, picture.shielded, picture.still_reached)
    unmet = [user for user in decision.users if user not in met]
    is_named = len(met) <= MAX_NAMED
    listed = unmet[: max(MAX_NAMED - len(met), 0)]
    return {
        "decision": decision,
        "size": len(picture.parents),
        "unmet": len(unmet),
        "is_named": is_named,
        "curves": spread_curves(decision.estimate.reach_by_step_without_plan, decision.estimate.reach_by_step),
        "tree": named_tree(picture.users, *marks, listed) if is_named else cascade_tree(*marks),
    }


def _minute(time: str) -> str:
    return f"{time.replace('T', ' ').rsplit(':', 1)[0]} UTC"
