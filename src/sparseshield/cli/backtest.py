"""The `backtest` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparseshield.cli import graph_options
from sparseshield.cli.common import DEFAULT_OUT, Archives, AsJson, FigureFolder, listed, show, write_figures
from sparseshield.cli.job_options import with_job_options

if TYPE_CHECKING:
    from sparseshield.jobs.backtesting.result import Backtest

_REFERENCES = {
    "most-active": "shield the most active",
    "regulars": "shield the regulars",
    "everyone": "demote for everyone",
    "nothing": "do nothing",
}


@with_job_options()
def backtest(
    archives: Archives,
    all_posts: Annotated[
        bool, typer.Option("--all-posts", help="Treat every post as flagged, and load no detector.")
    ] = False,
    sample: Annotated[
        float, typer.Option(metavar="SHARE", help="Decide about only this share of the flagged posts, to save time.")
    ] = 1.0,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Write backtest.html, .csv and .json to this folder.")
    ] = DEFAULT_OUT,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="NAME",
            help="Test this method. Can be repeated.  [default: min-spread, degree, sparse-shield]",
        ),
    ] = None,
    reverse: graph_options.Reverse = False,
    save_figures: FigureFolder = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Replay an archive, and count the real reposts that shielding would have prevented."""
    from sparseshield.jobs.backtesting.backtest import PAGE_FILE, backtest

    result = backtest(
        archives, out=out, all_posts=all_posts, sample=sample, methods=listed(methods), reverse=reverse, **options
    )
    write_figures(result, save_figures)
    text = f"{_described(result)}\nPage and assumptions: {out / PAGE_FILE}"
    show(result.to_dict() | {"out": str(out)}, text, as_json=as_json)


def _described(result: "Backtest") -> str:
    from sparseshield.jobs.generated import GENERATED_CAVEAT

    lines = [
        result.log.summary(),
        f"Decided about {result.flagged_count:,} of {result.post_count:,} posts. Reposts (on forums, replies) after "
        f"the first decision: {result.engagement_count:,}; before it: {result.early_count:,}.",
    ]
    if result.flags_from:
        lines.append(f"Flags come from {result.flags_from}.")
    if result.log.generated:
        lines.append(GENERATED_CAVEAT)
    lines += ["", *_table(result), ""]
    if len(result.methods) > 1:
        lines.append(f"Best at equal feeds, by a paired comparison: {result.winner or 'no method is shown to be'}.")
    lines.append(f"Further reach without shields: {result.predicted_reach:,.0f} predicted, {result.real_reach:,} real.")
    return "\n".join(lines)


def _table(result: "Backtest") -> list[str]:
    lines = [f"{'method':22} prevented   95% interval      feeds   direct descended inferred estimated  at equal feeds"]
    for name, method in result.methods.items():
        interval = "{:.1%} to {:.1%}".format(*method.interval)
        lines.append(
            f"{name:22} {method.prevented_share:9.1%} {interval:>14} {method.feeds_touched:10,} {method.direct:8,.0f} "
            f"{method.descended:9,.0f} {method.inferred:8,.0f} {method.estimated_saved:9,.0f} "
            f"{method.at_equal_feeds.prevented_share:15.1%}"
        )
    for name, title in _REFERENCES.items():
        effect = result.references[name]
        or_more = " or more" if name == "everyone" else ""
        lines.append(f"{title:22} {effect.prevented_share:9.1%} {effect.feeds_touched:25,}{or_more}")
    return lines
