"""The `simulate` command."""

from typing import Annotated

import typer

from sparseshield.cli import graph_options as options
from sparseshield.cli.common import AsJson, SchedulerAddress, Seed, Threads, show
from sparseshield.errors import InputError


def simulate(
    path: options.GraphPath,
    source_file: options.SourceFile = None,
    source_ids: options.SourceIds = None,
    plan: Annotated[str | None, typer.Option(metavar="FILE", help="A plan from immunize, or a list of users.")] = None,
    runs: Annotated[int, typer.Option(help="Cascades to run.")] = 1000,
    efficacy: options.Efficacy = 1.0,
    probability: options.Probability = None,
    reverse: options.Reverse = False,
    undirected: options.Undirected = False,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: SchedulerAddress = None,
    as_json: AsJson = False,
) -> None:
    """Estimate how far a post spreads, with and without a plan."""
    from sparseshield.cascade import simulation
    from sparseshield.execution import connect
    from sparseshield.graph.files.reader import read_graph

    if source_file is None and not source_ids:
        raise InputError("a simulation needs at least one source: give --sources FILE or --source ID")
    simulation.check_settings(runs, efficacy)
    with connect(scheduler, threads) as executor:
        graph = read_graph(path, probability=probability, reverse=reverse, undirected=undirected, scheduler=executor)
        sources = options.sources_in(source_file, source_ids, graph)
        shielded = None if plan is None else options.users_in(plan, graph, "shielded user")
        spread = simulation.simulate(
            graph, sources, shielded, runs=runs, efficacy=efficacy, seed=seed, scheduler=executor
        )
    interval = "(95% interval {:,.2f} to {:,.2f}, {:,} runs)".format(*spread.interval, runs)
    if plan is None:
        lines = [f"Users reached: {spread.reach:,.2f} {interval}."]
    else:
        lines = [
            f"Users reached: {spread.reach_without_plan:,.2f} without the plan, {spread.reach:,.2f} with it.",
            f"Users saved: {spread.saved:,.2f} {interval}, or {spread.reduction:.1%}.",
            f"Feeds touched: {spread.feeds_touched:,}.",
        ]
    show(spread.to_dict(), "\n".join([options.described(graph), *lines]), as_json=as_json)
