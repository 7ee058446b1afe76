"""The `prevalence` command."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparseshield.cli import graph_options as options
from sparseshield.cli.common import (
    DEFAULT_OUT,
    AsJson,
    FigureFolder,
    SchedulerAddress,
    Seed,
    Threads,
    protect_inputs,
    show,
    write_figures,
)
from sparseshield.cli.detector_options import Threshold
from sparseshield.cli.job_options import column_roles, shared_option
from sparseshield.errors import InputError

if TYPE_CHECKING:
    from sparseshield.jobs.prevalence.result import Prevalence

_GROUPS_SHOWN = 20
_NAME_WIDTH = 22


def prevalence(
    archives: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ARCHIVE...",
            help="Read these files, folders or globs, or - for standard input. With --labels none is needed.",
        ),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="GROUP", help="Group the posts by day, week, month, community or all.  [default: week]"),
    ] = None,
    sample: Annotated[int, typer.Option(help="Draw this many posts for labelling, or 0 for none.")] = 1000,
    labels: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Read the labels from this filled sample. Repeat it for several labellers."),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Write the results and the sample to this folder.")
    ] = DEFAULT_OUT,
    detector: Annotated[str | None, shared_option("detector")] = None,
    threshold: Threshold = None,
    since: options.Since = None,
    until: options.Until = None,
    language: options.Language = None,
    columns: options.Columns = None,
    save_figures: FigureFolder = None,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: SchedulerAddress = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the share of harmful posts, over time or by community."""
    from sparseshield.jobs.prevalence.labels import SHEET_FILES
    from sparseshield.jobs.prevalence.prevalence import PAGE_FILE, TABLE_FILE, prevalence

    if not archives and not labels:
        raise InputError("name an archive, or give the filled sample as --labels")
    for name in TABLE_FILE, *SHEET_FILES:
        protect_inputs(out / name, *(archives or ()))
    protect_inputs(out / TABLE_FILE, *(labels or ()))
    result = prevalence(
        archives or (),
        by=by,
        sample=sample,
        labels=labels or None,
        out=out,
        detector=detector,
        threshold=threshold,
        since=since,
        until=until,
        language=language,
        columns=column_roles(columns),
        seed=seed,
        threads=threads,
        scheduler=scheduler,
    )
    write_figures(result, save_figures)
    lines = [result.survey.source.summary, "", *_table(result), "", *_notes(result)]
    if result.sheet is not None:
        sheet = shlex.quote(str(out / SHEET_FILES[0]))
        folder = shlex.quote(str(out))
        size = result.sheet.height
        fewest = f", or at least the first {result.fewest_labels:,}" if result.fewest_labels < size else ""
        lines.append(f"To estimate the harmful share, label the {size:,} posts in {sheet}{fewest}, and run:")
        lines.append(f"  sparseshield prevalence --labels {sheet} --out {folder}")
    lines.append(f"Page: {out / PAGE_FILE}")
    show(result.to_dict() | {"out": str(out)}, "\n".join(lines), as_json=as_json)


def _table(result: "Prevalence") -> list[str]:
    from sparseshield.report.formatting import fine_percent, visible

    kinds = ("flagged", "harmful") if result.is_labelled else ("flagged",)

    def line(name: str, row: dict[str, Any]) -> str:
        text = f"{visible(name, _NAME_WIDTH - 2):{_NAME_WIDTH}}{row['post_count']:10,}"
        text += f"{fine_percent(row['unscored_share']):>10}"
        for kind in kinds:
            share, low, high = (fine_percent(row[f"{kind}_{end}"]) for end in ("share", "low", "high"))
            mark = "*" if kind == "harmful" and _is_borrowed(row) else " "
            interval = "" if row[f"{kind}_low"] is None else f"{low} to {high}"
            text += f"{share:>9}{mark}{interval:>17}"
        return text.rstrip()

    heading = f"{result.by.removeprefix('all'):{_NAME_WIDTH}}{'posts':>10}{'unscored':>10}"
    heading += "".join(f"{kind:>9} {'95% interval':>17}" for kind in kinds)
    rows = [] if result.by == "all" else result.shown_groups(_GROUPS_SHOWN)
    lines = [heading, *(line(row["group"], row) for row in rows)]
    if 0 < len(rows) < result.groups.height:
        lines.append(f"and {result.groups.height - len(rows):,} smaller")
    lines.append(line("all posts", result.overall))
    if any(map(_is_borrowed, [*rows, result.overall])):
        lines.append("* Some strata have no label and borrow a share, so this may be biased.")
        lines.append(f"  {result.remedy_for_borrowing}")
    return lines


def _is_borrowed(row: dict[str, Any]) -> bool:
    return row["harmful_share"] is not None and row["borrowed_share"] > 0


def _notes(result: "Prevalence") -> list[str]:
    overall = result.overall
    source = result.survey.source
    lines = [f"Flags come from {source.flags_from}, from a score of {source.threshold:g}."]
    if overall["textless_count"]:
        lines.append(f"Without text, and in no share: {overall['textless_count']:,} more posts.")
    if result.is_labelled:
        lines.append(
            f"Labelled: {overall['labelled_count']:,} of {overall['sampled_count']:,} sampled posts, "
            f"{overall['labelled_harmful_count']:,} of them harmful. Unsure: {overall['unsure_count']:,}."
        )
        if overall["harmful_share"] is None:
            lines.append(f"That is too few for an estimate. Label at least the first {result.fewest_labels:,} rows.")
    return lines
