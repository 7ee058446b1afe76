"""The `run` and `demo` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparseshield.cli import graph_options
from sparseshield.cli.common import (
    DEFAULT_OUT,
    Archives,
    AsJson,
    FigureFolder,
    Seed,
    first_few,
    printable,
    show,
    write_figures,
)
from sparseshield.cli.detector_options import unscored_lines
from sparseshield.cli.job_options import with_job_options

if TYPE_CHECKING:
    from sparseshield.jobs.archive_run.result import Run

Out = Annotated[
    Path, typer.Option(metavar="DIR", help="Write decisions.jsonl, by-user.csv and report.html to this folder.")
]
_POSTS_SHOWN = 5
_USERS_SHOWN = 3


@with_job_options("feeds_per_post", "budget", "detector", "threads")
def demo(
    out: Out = DEFAULT_OUT, seed: Seed = 0, save_figures: FigureFolder = None, as_json: AsJson = False, **options: Any
) -> None:
    """Try `run` on a generated stream of invented accounts."""
    from sparseshield.jobs.archive_run.demo import demo

    result = demo(out, seed=seed, **options)
    write_figures(result, save_figures)
    _show(result, out, as_json)


@with_job_options()
def run(
    archives: Archives,
    out: Out = DEFAULT_OUT,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Choose users by this method, which is any of immunize's.  [default: min-spread]"
        ),
    ] = None,
    save_figures: FigureFolder = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find harmful posts in archives, and decide for whom each ranks last."""
    from sparseshield.jobs.archive_run.run import run

    result = run(archives, out=out, method=method, **options)
    write_figures(result, save_figures)
    _show(result, out, as_json)


def _show(result: "Run", out: Path, as_json: bool) -> None:
    from sparseshield.jobs.archive_run.run import DECISIONS_FILE, REPORT_FILE, USERS_FILE

    flagged = f"Flagged {len(result.decisions):,} of {result.post_count:,} posts"
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in result.outcomes.items() if count)
    lines = [
        result.log.summary(),
        graph_options.described(result),
        f"{flagged}: {outcomes}." if outcomes else f"{flagged}.",
        *unscored_lines(result.unscored_count),
    ]
    if result.own_score_count:
        lines.append(f"Flags come from {result.flags_from}, from a score of {result.threshold:g}.")
    lines += _saving_lines(result)
    if stranger_count := sum(decision.among_strangers for decision in result.decisions):
        lines.append(f"Review first: {stranger_count:,} spreading among strangers, which shielding cannot hold.")
    lines += [f"Decisions: {out / DECISIONS_FILE}", f"By user:   {out / USERS_FILE}", f"Report:    {out / REPORT_FILE}"]
    show(result.to_dict() | {"out": str(out)}, "\n".join(lines), as_json=as_json)


def _saving_lines(result: "Run") -> list[str]:
    """Describe the whole saving, and the posts that save the most."""
    from sparseshield.jobs.generated import GENERATED_CAVEAT

    shielded = [
        (decision, decision.estimate) for decision in result.decisions if decision.feeds_touched and decision.estimate
    ]
    if not shielded:
        return []
    lines = [
        f"Ranking them last in {result.feeds_touched:,} feeds saves an estimated {result.saved:,.1f} "
        f"of the {result.onward_reach_without_plan:,.1f} further users whom they would reach."
    ]
    if result.log.generated:
        lines.append(GENERATED_CAVEAT)
    lines.append("The largest savings:")
    shielded.sort(key=lambda pair: -pair[1].saved)
    for decision, estimate in shielded[:_POSTS_SHOWN]:
        users = first_few([printable(user) for user in decision.users], _USERS_SHOWN)
        lines.append(f"  {estimate.saved:7,.1f} ({decision.onward_reduction:4.0%})  {printable(decision.post_id)}")
        lines.append(f"{'':18}ranks last for {users}")
    return lines
