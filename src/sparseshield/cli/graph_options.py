"""The options of commands that read a graph or an archive, and the reading of the files of users that they name."""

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

GraphPath = Annotated[
    str, typer.Argument(metavar="GRAPH", help="Read the graph from this edge list, archive or .ssg file.")
]
Reverse = Annotated[bool, typer.Option("--reverse", help="Read a row 'a b' of an edge list as: b influences a.")]
Undirected = Annotated[bool, typer.Option("--undirected", help="Let influence run both ways along every edge.")]
Probability = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="Set the edges' probabilities by this model: given, paper, weighted-cascade, trivalency, learned, "
        "a number, or the name of an edge list's column.  "
        "[default: an edge list's own, else weighted-cascade; learned for archives]",
    ),
]
Diffusion = Annotated[
    str, typer.Option(metavar="MODEL", help="Spread posts by this model: independent-cascade or linear-threshold.")
]
Normalize = Annotated[
    bool, typer.Option("--normalize", help="Scale down the probabilities into each user to a sum of at most 1.")
]
RepliesPassOn = Annotated[bool | None, shared_option("replies_pass_on")]
Since = Annotated[str | None, shared_option("since")]
Until = Annotated[str | None, shared_option("until")]
Language = Annotated[str | None, shared_option("language")]
Columns = Annotated[list[str] | None, shared_option("columns")]
SourceFile = Annotated[
    str | None,
    typer.Option(
        "--sources",
        metavar="FILE",
        help="Read the sources, who have posted or reposted the post, from this file of one id a line.",
    ),
]
SourceIds = Annotated[
    list[str] | None, typer.Option("--source", metavar="ID", help="Take this user as a source. Can be repeated.")
]
ExcludeFile = Annotated[str | None, typer.Option("--exclude", metavar="FILE", help=OPTIONS["exclude"].help)]
Costs = Annotated[
    str | None,
    typer.Option(
        metavar="feeds|audience|FILE",
        help="Count the budget in feeds touched, in the users' audiences, or in the costs that a file gives.  "
        "[default: each user costs 1]",
    ),
]
Efficacy = Annotated[
    float,
    typer.Option(help="Let each shield hold with this probability, since a post that ranks last can still be found."),
]


def users_in(path: "str | Input | None", graph: "Graph", role: str | None = None) -> list[str]:
    """Read the users that a file lists. With a `role`, one who is not in the graph is an error that names the file."""
    if path is None:
        return []
    from sparseshield.graph.files.user_lists import read_users

    users = read_users(path, known=graph.users.__contains__)
    if role:
        try:
            graph.users.numbers(users, role)
        except InputError as error:
            raise InputError(error.cause, file=str(path)) from None
    return users


def costs_in(choice: str | None, graph: "Graph") -> str | dict[str, float] | None:
    """Turn the value of `--costs`, a name or a file, into what the library takes."""
    from sparseshield.graph.files.user_lists import read_user_weights
    from sparseshield.immunization.costs import NAMED_COSTS

    if choice is None or choice in NAMED_COSTS:
        return choice
    if not Path(choice).exists() and choice.isalpha():
        raise InputError(f"unknown costs {choice!r}; choose feeds, audience or a file of users and their costs")
    return read_user_weights(choice, known=graph.users.__contains__, meaning="cost")


def sources_in(path: str | None, ids: list[str] | None, graph: "Graph") -> list[str]:
    """Join the sources from `--sources` and `--source`."""
    listed = users_in(path, graph, "source")
    if path is not None and not listed:
        raise InputError("the file lists no sources", file=path)
    return [*listed, *(ids or ())]


def described(graph: "Graph | Run", diffusion: str | None = None) -> str:
    """Describe the graph in one line."""
    line = f"Graph: {graph.node_count:,} users, {graph.edge_count:,} edges, probabilities: {graph.probability}."
    return f"{line} Diffusion: {diffusion}." if diffusion else line
