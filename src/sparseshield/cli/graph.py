"""The `graph` command."""

from pathlib import Path
from typing import Annotated

import typer

from sparseshield import __version__
from sparseshield.cli import graph_options as options
from sparseshield.cli.common import AsJson, SchedulerAddress, Threads, protect_inputs, show
from sparseshield.cli.job_options import column_roles
from sparseshield.errors import InputError


def graph(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Read these archives or edge lists, or one .ssg file.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write the graph to this file: .ssg, .csv, .tsv, .parquet, .graphml or .gexf."
        ),
    ] = None,
    probability: options.Probability = None,
    reverse: options.Reverse = False,
    undirected: options.Undirected = False,
    replies_pass_on: options.RepliesPassOn = None,
    since: options.Since = None,
    until: options.Until = None,
    language: options.Language = None,
    columns: options.Columns = None,
    trim: Annotated[int | None, typer.Option(metavar="N", help="Keep only the N users of highest degree.")] = None,
    source_file: options.SourceFile = None,
    source_ids: options.SourceIds = None,
    plan: Annotated[
        str | None, typer.Option(metavar="FILE", help="Mark the users of this plan in a GraphML or GEXF file.")
    ] = None,
    risk: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Add the risks in this table from `users rank` to a GraphML or GEXF file."),
    ] = None,
    threads: Threads = None,
    scheduler: SchedulerAddress = None,
    as_json: AsJson = False,
) -> None:
    """Build, describe and convert an influence graph."""
    from sparseshield.execution import checkpointing, checkpoints_beside, connect
    from sparseshield.graph.files.reader import read_graph
    from sparseshield.graph.files.user_lists import read_user_weights
    from sparseshield.posts import ReadLog

    if out is None and (plan or risk or source_file or source_ids):
        raise InputError("sources, plans and risks are marked in a file: add --out with a .graphml or .gexf name")
    protect_inputs(out, *inputs, source_file, plan, risk)
    log = ReadLog()
    with connect(scheduler, threads) as executor, checkpointing(checkpoints_beside(out)) as checkpoints:
        built = read_graph(
            inputs,
            probability=probability,
            reverse=reverse,
            undirected=undirected,
            replies_pass_on=replies_pass_on,
            since=since,
            until=until,
            language=language,
            columns=column_roles(columns),
            log=log,
            scheduler=executor,
            checkpoints=checkpoints,
        )
        if trim is not None:
            built = built.trimmed(trim)
        if out is not None:
            sources = options.sources_in(source_file, source_ids, built)
            risks = read_user_weights(risk, known=built.users.__contains__) if risk else None
            built.save(out, sources=sources, shielded=options.users_in(plan, built, "shielded user"), risks=risks)
    totals = {name: values.sum().item() for name, values in built.counts.items()}
    mean = float(built.probabilities.mean())
    largest = int((built.offsets[1:] - built.offsets[:-1]).max())
    lines = [log.summary(), options.described(built), f"Mean probability {mean:.3g}; largest audience {largest:,}."]
    if kinds := [f"{name} {total:,}" for name, total in totals.items() if name != "count"]:
        lines.append(f"Interactions: {', '.join(kinds)}.")
    if out is not None:
        lines.append(f"Wrote {out}.")
    result = built.describe() | {"mean_probability": mean, "largest_audience": largest, "interactions": totals}
    result |= {"skipped_count": log.skipped_count, "version": __version__}
    if log.files:
        result["read"] = log.to_dict()
    show(result, "\n".join(filter(None, lines)), as_json=as_json)
