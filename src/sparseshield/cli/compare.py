"""The `compare` command."""

import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sparseshield.cli import graph_options as options
from sparseshield.cli.common import (
    DEFAULT_OUT,
    AsJson,
    FigureFolder,
    SchedulerAddress,
    Seed,
    Threads,
    listed,
    show,
    write_figures,
)
from sparseshield.errors import InputError
from sparseshield.immunization.methods import METHODS

if TYPE_CHECKING:
    from sparseshield.graph.core import Graph
    from sparseshield.jobs.comparison.result import Comparison

_TEXT_WIDTH = 100


def compare(
    path: options.GraphPath,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--methods",
            "--method",
            metavar="A,B",
            help=f"Compare these methods, of: {', '.join(METHODS)}.  [default: all but netshield]",
        ),
    ] = None,
    preventive: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Let these methods plan once, without the sources.  "
            "[default: min-spread,degree, unless --methods is given]",
        ),
    ] = None,
    budgets: Annotated[
        list[str] | None,
        typer.Option(
            "--budgets", "--budget", metavar="K,K", help="Plan for each of these budgets.  [default: 10,25,50]"
        ),
    ] = None,
    source_file: options.SourceFile = None,
    source_ids: options.SourceIds = None,
    draws: Annotated[
        int | None, typer.Option(help="Draw this many sets of sources, if none are given.  [default: 5]")
    ] = None,
    source_count: Annotated[
        int | None, typer.Option(help="Draw this many sources for each set.  [default: up to 10]")
    ] = None,
    hubs: Annotated[
        int | None,
        typer.Option(
            help="Draw the sources from this many users of highest out-degree.  [default: all with an audience]"
        ),
    ] = None,
    runs: Annotated[int, typer.Option(help="Simulate this many cascades for each set of sources.")] = 1000,
    efficacy: options.Efficacy = 1.0,
    costs: options.Costs = None,
    exclude: options.ExcludeFile = None,
    memory: Annotated[
        bool, typer.Option(help="Measure peak memory, which takes one more selection for each method and budget.")
    ] = True,
    diffusion: options.Diffusion = "independent-cascade",
    probability: options.Probability = None,
    normalize: options.Normalize = False,
    reverse: options.Reverse = False,
    undirected: options.Undirected = False,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Write comparison.csv and comparison.html to this folder.")
    ] = DEFAULT_OUT,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: SchedulerAddress = None,
    save_figures: FigureFolder = None,
    as_json: AsJson = False,
) -> None:
    """Compare methods at several budgets, on the same cascades."""
    from sparseshield.execution import connect
    from sparseshield.graph.files.reader import read_graph
    from sparseshield.jobs.comparison.compare import DEFAULT_BUDGETS, checked_budgets, compare

    sizes = checked_budgets(map(_budget, listed(budgets) or ()) if budgets else DEFAULT_BUDGETS)
    with connect(scheduler, threads) as executor:
        graph = read_graph(path, probability=probability, reverse=reverse, undirected=undirected, scheduler=executor)
        if normalize:
            graph = graph.normalized()
        result = compare(
            graph,
            listed(methods),
            sizes,
            options.sources_in(source_file, source_ids, graph) or None,
            preventive=listed(preventive),
            diffusion=diffusion,
            source_count=source_count,
            hubs=hubs,
            draws=draws,
            runs=runs,
            efficacy=efficacy,
            costs=options.costs_in(costs, graph),
            exclude=options.users_in(exclude, graph),
            memory=memory,
            out=out,
            seed=seed,
            scheduler=executor,
        )
    write_figures(result, save_figures)
    show(result.to_dict() | {"out": str(out)}, _described(result, graph, out), as_json=as_json)


def _described(result: "Comparison", graph: "Graph", out: Path) -> str:
    from sparseshield.jobs.comparison import table
    from sparseshield.jobs.comparison.result import PAGE_FILE, TABLE_FILE
    from sparseshield.plurals import counted
    from sparseshield.report.formatting import number

    paragraphs = [
        f"{options.described(graph, result.diffusion)}\nSources: {result.source_description}.\n"
        f"Users reached without a plan: {number(result.reach_without_plan)} ({counted(result.runs, 'run')} a draw), "
        f"of whom {number(result.onward_reach_without_plan)} are not sources."
    ]
    if result.costs:
        paragraphs.append(result.budget_unit)
    paragraphs += [table.as_text(title, rows) for title, rows in result.by_kind().items()]
    paragraphs.append(textwrap.fill(table.KEY, _TEXT_WIDTH))
    paragraphs.append(f"Table: {out / TABLE_FILE}\nPage:  {out / PAGE_FILE}")
    return "\n\n".join(paragraphs)


def _budget(text: str) -> int:
    if re.fullmatch("0[0-9]{2}", text):
        raise InputError("commas separate budgets, so write a thousand as 1000")
    if not re.fullmatch("-?[0-9]{1,18}", text):
        raise InputError(f"write budgets as whole numbers between commas, such as 10,25,50, not {text!r}")
    return int(text)
