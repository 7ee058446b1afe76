"""`users evaluate` and `users rank`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sparseshield.cli import graph_options as options
from sparseshield.cli.common import AsJson, Seed, Threads, printable, protect_inputs, show
from sparseshield.errors import InputError
from sparseshield.users.risk.kinds import DEFAULT, MODELS

_MODEL_HELP = f"Use this model, one of: {', '.join(MODELS)}."
_DEFAULT_MODEL_HELP = f"[default: {DEFAULT}]"
_SET_HELP = "Use this set of features: all, user+glove, glove or user."
_EDGES = typer.Option(metavar="FILE", help="Read the graph from this edge list, archive or .ssg file.")
Features = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Read the features from this table: the user id, then columns of numbers."),
]
Labels = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="Read the labels from this table: the user id, then 0/1, true/false or hateful/normal."
    ),
]
LabelColumn = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Read the labels from this column.  [default: label, else the second]"),
]


def evaluate(
    edges: Annotated[str | None, _EDGES] = None,
    features: Features = None,
    labels: Labels = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"{_MODEL_HELP} Can be repeated.  {_DEFAULT_MODEL_HELP}")
    ] = None,
    feature_set: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"{_SET_HELP} Can be repeated.  [default: all]")
    ] = None,
    label_column: LabelColumn = None,
    folds: Annotated[int, typer.Option(help="Cross-validate in this many stratified folds.")] = 5,
    ratio: Annotated[
        float | None, typer.Option(help="Keep this many normal users for each harmful one. The paper keeps 9.")
    ] = None,
    paper: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Make the paper's Table 2 from the folder of its own files.")
    ] = None,
    reverse: options.Reverse = False,
    undirected: options.Undirected = False,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Cross-validate models of which users are harmful."""
    from sparseshield.users.reposts import as_graph
    from sparseshield.users.risk.evaluate import evaluate, model_names
    from sparseshield.users.risk.paper import PAPER_MODELS, table2

    shared: dict[str, Any] = {"folds": folds, "seed": seed, "threads": threads}
    if paper is not None:
        if any((edges, features, labels, feature_set, label_column, ratio, reverse, undirected)):
            raise InputError("--paper sets the files, their direction, the feature sets and the ratio; leave those out")
        result = table2(paper, model=model or PAPER_MODELS, **shared)
    elif edges is None or labels is None:
        raise InputError("give --edges, --features and --labels, or --paper with the folder of the paper's files")
    else:
        shared |= {"model": model_names(model or DEFAULT), "feature_set": feature_set or "all"}
        graph = as_graph(edges, reverse=reverse, undirected=undirected)
        result = evaluate(graph, features, labels, label_column=label_column, ratio=ratio, **shared)
    show(result.to_dict(), f"{result}\nPercent: means and standard deviations over {folds} folds.", as_json=as_json)


def rank(
    edges: Annotated[str, _EDGES],
    features: Features = None,
    labels: Labels = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every user's risk and its reasons to this file.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help=f"{_MODEL_HELP}  {_DEFAULT_MODEL_HELP}")] = None,
    feature_set: Annotated[str, typer.Option(metavar="NAME", help=_SET_HELP)] = "all",
    label_column: LabelColumn = None,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the model to this folder, to use it on a new graph.")
    ] = None,
    load: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use the model saved in this folder, in place of labels.")
    ] = None,
    reverse: options.Reverse = False,
    undirected: options.Undirected = False,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Score every user's risk, with reasons, for a person to review."""
    from sparseshield.tables.writing import table_suffix
    from sparseshield.users.reposts import as_graph
    from sparseshield.users.risk.rank import rank

    protect_inputs(out, edges, features, labels)
    if out is not None:
        table_suffix(out)
    graph = as_graph(edges, reverse=reverse, undirected=undirected)
    result = rank(
        graph,
        features,
        labels,
        model=model,
        feature_set=feature_set,
        label_column=label_column,
        save=save,
        load=load,
        seed=seed,
        threads=threads,
    )
    if out is not None:
        result.write(out)
    summary = result.to_dict()
    lines = [f"{result.model} ranked {summary['user_count']:,} users, for review only. The highest risks:"]
    lines += [f"{row['risk']:.3f}  {printable(row['user'])}  {printable(row['reasons'])}" for row in summary["top"]]
    lines.append(f"All are in {out}." if out else "--out FILE writes them all.")
    show(summary, "\n".join(lines), as_json=as_json)
