"""`report.html`: a run as one page for a moderator. Its size is bounded; `decisions.jsonl` has everything."""

from collections import Counter
from pathlib import Path

from sparseshield.pipeline.decision import Decision
from sparseshield.pipeline.figures import draw_decision
from sparseshield.pipeline.result import Run
from sparseshield.report import render_page

LIMITS = {
    "posts": 200,  # in each list
    "open_posts": 8,  # of those, shown before a click
    "users": 50,  # for each post
    "often": 10,
    "files": 20,
    "text": 3000,
}


def render_report(run: Run) -> str:
    """One self-contained HTML page. It holds the text of flagged posts, each hidden until clicked."""
    shielded = sorted((decision for decision in run.decisions if decision.users), key=_saving, reverse=True)
    unhandled = sorted((d for d in run.decisions if not d.users), key=lambda decision: decision.hate, reverse=True)
    times_shielded = Counter(user for decision in shielded for user in decision.users)
    picture = run.top_cascade
    top = next((d for d in shielded if picture and d.post_id == picture.post_id), None)
    return render_page(
        Path(__file__).with_name("page.html"),
        run=run,
        shielded=shielded,
        unhandled=unhandled,
        user_count=len(times_shielded),
        most_often=times_shielded.most_common(LIMITS["often"]),
        top=top and draw_decision(top, picture),
        limits=LIMITS,
    )


def _saving(decision: Decision) -> float:
    return decision.estimate.saved if decision.estimate else 0.0
