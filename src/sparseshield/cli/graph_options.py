"""Options for wherever a graph or an archive is read."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sparseshield.cli.job_options import shared_option
from sparseshield.errors import InputError
from sparseshield.jobs.options import OPTIONS

if TYPE_CHECKING:
    from sparseshield.graph.core import Graph
    from sparseshield.inputs import Input
    from sparseshield.jobs.archive_run.result import Run

GraphPath = Annotated[str, typer.Argument(metavar="GRAPH", help="An edge list, an archive or an .ssg file.")]
Reverse = Annotated[bool, typer.Option("--reverse", help="A row 'a b' means that b influences a.")]
Undirected = Annotated[bool, typer.Option("--undirected", help="Influence runs both ways along every edge.")]
Probability = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="given, paper, weighted-cascade, trivalency, learned, a number, or an edge list's column.  "
        "[default: an edge list's own, else weighted-cascade; learned for archives]",
    ),
]
Diffusion = Annotated[str, typer.Option(metavar="MODEL", help="independent-cascade or linear-threshold.")]
Normalize = Annotated[
    bool, typer.Option("--normalize", help="Scale down the probabilities into each user to a sum of at most 1.")
]
RepliesPassOn = Annotated[bool | None, shared_option("replies_pass_on")]
Since = Annotated[str | None, shared_option("since")]
Until = Annotated[str | None, shared_option("until")]
Language = Annotated[str | None, shared_option("language")]
Columns = Annotated[list[str] | None, shared_option("columns")]
SourceFile = Annotated[str | None, typer.Option("--sources", metavar="FILE", help="Who has posted it, one id a line.")]
SourceIds = Annotated[list[str] | None, typer.Option("--source", metavar="ID", help="A source. Can be repeated.")]
ExcludeFile = Annotated[str | None, typer.Option("--exclude", metavar="FILE", help=OPTIONS["exclude"].help)]
Costs = Annotated[
    str | None,
    typer.Option(metavar="feeds|audience|FILE", help="What each user takes from the budget.  [default: 1]"),
]
Efficacy = Annotated[float, typer.Option(help="The chance that a shield holds: a down-ranked post can still be found.")]


def protect_inputs(out: Path | None, *inputs: str | None) -> None:
    if out and out.is_file() and any(name and Path(name).is_file() and out.samefile(name) for name in inputs):
        raise InputError("this is an input, and would be overwritten; give the output another name", file=out)


def users_in(path: "str | Input | None", graph: "Graph", role: str | None = None) -> list[str]:
    """The users that a file lists. With a `role`, a stranger is an error that names the file."""
    if path is None:
        return []
    from sparseshield.graph.files.user_lists import read_users

    users = read_users(path, known=graph.users.__contains__)
    try:
        graph.users.numbers(users if role else (), role or "")
    except InputError as error:
        raise InputError(error.cause, file=str(path)) from None
    return users


def costs_in(choice: str | None, graph: "Graph") -> str | dict[str, float] | None:
    from sparseshield.graph.files.user_lists import read_user_weights
    from sparseshield.immunization.costs import NAMED_COSTS

    if choice is None or choice in NAMED_COSTS:
        return choice
    if not Path(choice).exists() and choice.isalpha():
        raise InputError(f"unknown costs {choice!r}; choose feeds, audience or a file of users and their costs")
    return read_user_weights(choice, known=graph.users.__contains__, meaning="cost")


def sources_in(path: str | None, ids: list[str] | None, graph: "Graph") -> list[str]:
    listed = users_in(path, graph, "source")
    if path is not None and not listed:
        raise InputError("the file lists no sources", file=path)
    return [*listed, *(ids or ())]


def described(graph: "Graph | Run", diffusion: str | None = None) -> str:
    line = f"Graph: {graph.node_count:,} users, {graph.edge_count:,} edges, probabilities: {graph.probability}."
    return f"{line} Diffusion: {diffusion}." if diffusion else line
