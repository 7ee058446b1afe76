"""The `immunize` command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparseshield.cli import graph_options as options
from sparseshield.cli.common import AsJson, Seed, Threads, printable, protect_inputs, show
from sparseshield.immunization.methods import METHODS
from sparseshield.outputs import replacing
from sparseshield.plurals import counted

if TYPE_CHECKING:
    from sparseshield.immunization.planning import Plan


def immunize(
    path: options.GraphPath,
    budget: Annotated[
        int | None,
        typer.Option(
            help="Shield at most this many users, or spend at most this much of --costs.  "
            "[default: 50; with --reduction, up to 1000]"
        ),
    ] = None,
    source_file: options.SourceFile = None,
    source_ids: options.SourceIds = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"Choose by this method, one of: {', '.join(METHODS)}.  "
            "[default: min-spread with sources, else sparse-shield]",
        ),
    ] = None,
    reduction: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Find the smallest budget that cuts the reach by this share.")
    ] = None,
    costs: options.Costs = None,
    exclude: options.ExcludeFile = None,
    candidates: Annotated[
        str | None, typer.Option(metavar="FILE", help="Shield only users whom this file lists.")
    ] = None,
    source_weights: Annotated[
        str | None,
        typer.Option(
            metavar="uniform|activity|FILE",
            help="For min-spread without sources, say how likely each user is to be a source.",
        ),
    ] = None,
    source_count: Annotated[
        int, typer.Option(help="For min-spread without sources, suppose that a post has this many.")
    ] = 1,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Stop min-spread after this many seconds, with its best plan so far."),
    ] = None,
    effort: Annotated[
        float, typer.Option(help="Multiply the work that min-spread may spend on sampling, by up to 10.")
    ] = 1.0,
    batch: Annotated[
        int | None,
        typer.Option(
            help="For netshield-plus, compute a new eigenvector after this many picks.  "
            "[default: a tenth of the budget]"
        ),
    ] = None,
    alpha: Annotated[float, typer.Option(help="Set the paper's priority multiplier, which changes no pick.")] = 2.0,
    diffusion: options.Diffusion = "independent-cascade",
    probability: options.Probability = None,
    normalize: options.Normalize = False,
    reverse: options.Reverse = False,
    undirected: options.Undirected = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PLAN.json", help="Write the plan to this file, which simulate takes as --plan."),
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Choose the users in whose feeds a post should rank last."""
    from sparseshield.graph.files.reader import read_graph
    from sparseshield.graph.files.user_lists import read_user_weights
    from sparseshield.immunization import planning
    from sparseshield.immunization import reduction as reducing

    planning.check_budget(budget or 0)
    protect_inputs(out, path, source_file, exclude, candidates, source_weights, costs)
    graph = read_graph(path, probability=probability, reverse=reverse, undirected=undirected)
    if normalize:
        graph = graph.normalized()
    sources = options.sources_in(source_file, source_ids, graph)
    weights: Any = source_weights
    if source_weights not in (None, *planning.NAMED_WEIGHTS):
        weights = read_user_weights(weights, known=graph.users.__contains__)
    settings: dict[str, Any] = {
        "diffusion": diffusion,
        "costs": options.costs_in(costs, graph),
        "exclude": options.users_in(exclude, graph),
        "candidates": options.users_in(candidates, graph) if candidates else None,
        "source_weights": weights,
        "source_count": source_count,
        "time_limit": time_limit,
        "effort": effort,
        "batch": batch,
        "alpha": alpha,
        "seed": seed,
        "threads": threads,
    }
    if reduction is None:
        plan = planning.immunize(
            graph, planning.DEFAULT_BUDGET if budget is None else budget, sources, method, **settings
        )
    else:
        most = reducing.DEFAULT_MAX_BUDGET if budget is None else budget
        plan = reducing.smallest_budget(graph, reduction, sources, method, max_budget=most, **settings)
    if out is not None:
        with replacing(out) as file:
            file.write(json.dumps(plan.to_dict(), indent=1).encode() + b"\n")
    show(plan.to_dict(), "\n".join([options.described(graph, plan.diffusion), *_described(plan)]), as_json=as_json)


def _described(plan: "Plan") -> list[str]:
    size = f"{len(plan.users):,} of at most {plan.budget:,} users"
    if plan.costs:
        size = f"{counted(len(plan.users), 'user')} at a cost of {plan.cost:,.10g} of at most {plan.budget:,}"
    lines = [f"{plan.method} shields {size}; feeds touched: {plan.feeds_touched:,}."]
    if plan.interval and plan.saved is not None:
        saved = "{:,.2f} (95% interval {:,.2f} to {:,.2f})".format(plan.saved, *plan.interval)
        lines.append(f"Estimated users saved: {saved} of {plan.reach_without_plan:,.2f} reached, counting the sources.")
    if plan.upper_bound is not None:
        lines.append(f"No plan within this budget saves more than {plan.upper_bound:,.2f} (95% confidence).")
    if plan.timed_out:
        lines.append("The time limit cut in; this is the best plan found by then.")
    users = [printable(user) for user in plan.users]
    if not plan.gains:
        return lines + users
    width = max(map(len, [*users, "user"]))
    rows = (f"{user:{width}}  {gain:10,.2f}" for user, gain in zip(users, plan.gains, strict=True))
    return [*lines, f"{'user':{width}}  {'saves':>10}", *rows]
