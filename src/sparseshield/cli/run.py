"""The `run` and `demo` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparseshield.cli import graph_options as options
from sparseshield.cli.common import AsJson, FigureFolder, Seed, Threads, printable, show, write_figures
from sparseshield.cli.detector_options import DetectorName, unscored_lines
from sparseshield.cli.job_options import with_job_options

if TYPE_CHECKING:
    from sparseshield.jobs.archive_run.result import Run

FeedsPerPost = Annotated[float, typer.Option(help="The feeds that a flagged post may cost on average.")]
Budget = Annotated[int, typer.Option(help="The most users who may be shielded from one post.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="For decisions.jsonl, by-user.csv and report.html.")]
Archives = Annotated[list[str], typer.Argument(metavar="ARCHIVE...", help="Files, folders, globs, or - for a pipe.")]
DEFAULT_OUT = Path("sparseshield-out")
_POSTS_SHOWN, _USERS_SHOWN = 5, 3


def demo(
    out: Out = DEFAULT_OUT,
    feeds_per_post: FeedsPerPost = 20,
    budget: Budget = 2000,
    detector_name: DetectorName = "default",
    seed: Seed = 0,
    threads: Threads = None,
    save_figures: FigureFolder = None,
    as_json: AsJson = False,
) -> None:
    """Try the main job on a generated stream of invented accounts."""
    from sparseshield.jobs.archive_run.demo import demo

    result = demo(out, feeds_per_post=feeds_per_post, budget=budget, detector=detector_name, seed=seed, threads=threads)
    write_figures(result, save_figures)
    _show(result, out, as_json)


@with_job_options
def run(
    archives: Archives,
    out: Out = DEFAULT_OUT,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="Any method of immunize.  [default: min-spread]")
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

    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in result.outcomes.items() if count)
    lines = [
        result.log.summary(),
        options.described(result),
        f"Flagged {len(result.decisions):,} of {result.post_count:,} posts{outcomes and ': '}{outcomes}.",
        *unscored_lines(result.unscored_count),
    ]
    if result.own_score_count:
        lines.append(f"Flags come from {result.flags_from}, from a score of {result.threshold:g}.")
    shielded = [
        (decision, decision.estimate) for decision in result.decisions if decision.feeds_touched and decision.estimate
    ]
    if shielded:
        lines.append(
            f"Ranking them last in {result.feeds_touched:,} feeds saves an estimated {result.saved:,.1f} "
            f"of the {result.onward_reach_without_plan:,.1f} further users whom they would reach. The largest savings:"
        )
    for decision, estimate in sorted(shielded, key=lambda pair: -pair[1].saved)[:_POSTS_SHOWN]:
        users = ", ".join(map(printable, decision.users[:_USERS_SHOWN]))
        more = len(decision.users) - _USERS_SHOWN
        lines.append(f"  {estimate.saved:7,.1f} ({decision.onward_reduction:4.0%})  {printable(decision.post_id)}")
        lines.append(f"{'':18}ranks last for {users}{f' and {more} more' if more > 0 else ''}")
    if stranger_count := sum(decision.among_strangers for decision in result.decisions):
        lines.append(f"Review first: {stranger_count:,} spreading among strangers, which shielding cannot hold.")
    lines += [f"Decisions: {out / DECISIONS_FILE}", f"By user:   {out / USERS_FILE}", f"Report:    {out / REPORT_FILE}"]
    show(result.to_dict() | {"out": str(out)}, "\n".join(lines), as_json=as_json)
