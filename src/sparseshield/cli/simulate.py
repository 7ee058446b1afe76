"""The `simulate` command."""

from pathlib import Path
from typing import Annotated

import typer

from sparseshield.cli import graph_options as options
from sparseshield.cli.common import (
    AsJson,
    FigureFolder,
    SchedulerAddress,
    Seed,
    Threads,
    protect_inputs,
    show,
    write_figures,
)
from sparseshield.errors import InputError


def simulate(
    path: options.GraphPath,
    source_file: options.SourceFile = None,
    source_ids: options.SourceIds = None,
    plan: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Shield the users in this file: a plan from immunize, or a list of users."),
    ] = None,
    runs: Annotated[int, typer.Option(help="Simulate this many cascades.")] = 1000,
    efficacy: options.Efficacy = 1.0,
    diffusion: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="Spread posts by this model: independent-cascade or linear-threshold.  "
            "[default: the plan's, else independent-cascade]",
        ),
    ] = None,
    probability: options.Probability = None,
    normalize: options.Normalize = False,
    reverse: options.Reverse = False,
    undirected: options.Undirected = False,
    by_run: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a table of each run's reach to this file.")
    ] = None,
    by_user: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a table of each user's chance of being reached to this file."),
    ] = None,
    save_figures: FigureFolder = None,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: SchedulerAddress = None,
    as_json: AsJson = False,
) -> None:
    """Estimate how far a post spreads, with and without a plan."""
    from sparseshield.cascade import simulation
    from sparseshield.execution import connect
    from sparseshield.graph.files.reader import read_graph
    from sparseshield.graph.files.user_lists import read_plan_diffusion
    from sparseshield.inputs import find_input
    from sparseshield.tables import write_table

    if source_file is None and not source_ids:
        raise InputError("a simulation needs at least one source: give --sources FILE or --source ID")
    simulation.check_settings(runs, efficacy)
    _check_tables([table for table in (by_run, by_user) if table], path, source_file, plan)
    plan_file = None if plan is None else find_input(plan)
    if plan_file is not None and diffusion is None:
        diffusion = read_plan_diffusion(plan_file)
    with connect(scheduler, threads) as executor:
        graph = read_graph(path, probability=probability, reverse=reverse, undirected=undirected, scheduler=executor)
        if normalize:
            graph = graph.normalized()
        sources = options.sources_in(source_file, source_ids, graph)
        shielded = None if plan is None else options.users_in(plan_file, graph, "shielded user")
        spread = simulation.simulate(
            graph, sources, shielded, diffusion=diffusion, runs=runs, efficacy=efficacy, seed=seed, scheduler=executor
        )
    interval = "(95% interval {:,.2f} to {:,.2f}, {:,} runs)".format(*spread.interval, runs)
    onward = f"Onward reach without a plan, which leaves out the sources: {spread.onward_reach_without_plan:,.2f}."
    if plan is None:
        lines = [f"Users reached: {spread.reach:,.2f} {interval}.", onward]
    else:
        lines = [
            f"Users reached: {spread.reach_without_plan:,.2f} without the plan, {spread.reach:,.2f} with it.",
            onward,
            f"Users saved: {spread.saved:,.2f} {interval}, or {spread.onward_reduction:.1%} of the onward reach.",
            f"Feeds touched: {spread.feeds_touched:,}.",
        ]
    write_figures(spread, save_figures)
    for table, make_frame in (by_run, spread.by_run), (by_user, spread.by_user):
        if table:
            write_table(make_frame(), table)
            lines.append(f"Wrote {table}.")
    show(spread.to_dict(), "\n".join([options.described(graph, spread.diffusion), *lines]), as_json=as_json)


def _check_tables(tables: list[Path], *inputs: str | None) -> None:
    """Check the names of the tables to write, so that a mistake does not wait for the end of the runs."""
    from sparseshield.tables.writing import table_suffix

    for table in tables:
        table_suffix(table)
        protect_inputs(table, *inputs)
    if len({table.resolve() for table in tables}) < len(tables):
        raise InputError("--by-run and --by-user need a file each", file=tables[0])
