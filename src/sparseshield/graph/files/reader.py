"""`read_graph`: from a graph file, edge lists or archives."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sparseshield import pseudonyms
from sparseshield.errors import InputError
from sparseshield.execution import Checkpoints, Scheduler, checkpointing, connect
from sparseshield.graph.core import Graph
from sparseshield.graph.files.ssg import is_graph_file, open_graph_file
from sparseshield.graph.probability.models import DEGREE_MODELS, GIVEN, LEARNED, is_array, is_model, model_name
from sparseshield.inputs import Input, Location, as_given, find_inputs

if TYPE_CHECKING:
    from sparseshield.posts import ReadLog
    from sparseshield.posts.scope import Moment, Scope


def read_graph(
    paths: Location | Iterable[Location],
    *,
    probability: str | float | None = None,
    reverse: bool = False,
    undirected: bool = False,
    since: "Moment | None" = None,
    until: "Moment | None" = None,
    language: str | None = None,
    columns: Mapping[str, str] | None = None,
    replies_pass_on: bool | None = None,
    log: "ReadLog | None" = None,
    threads: int | None = None,
    scheduler: Scheduler = None,
    checkpoints: str | os.PathLike[str] | Checkpoints | None = None,
) -> Graph:
    """Read an `.ssg` file, edge lists or archives of posts, recognised by their content.

    Unless `probability` names a model or a column, an edge list's own probabilities are used if it has them and
    `weighted-cascade` if not, and an archive's are `learned`. `since`, `until` and `language` choose the interactions
    that count. `columns` names the columns of a table, and `log` receives the tally of an archive.
    `replies_pass_on` overrides the format on whether a reply passes a post on.

    Large archives are read by up to `threads` processes, or on the Dask cluster of `scheduler`, an address or a
    client. With a folder for `checkpoints`, a call that was interrupted resumes after the files that it finished.
    """
    if is_array(probability):
        raise InputError("give an array of probabilities to the graph's with_probability, once it is read")
    column = probability if isinstance(probability, str) and probability and not is_model(probability) else None
    model = GIVEN if column else None if probability is None else model_name(probability)
    sources = find_inputs(paths)
    if not sources:
        raise InputError("name at least one file")
    filters = {"since": since, "until": until, "language": language}
    try:
        if any(is_graph_file(source) for source in sources if len(sources) == 1 or source.name.endswith(".ssg")):
            if len(sources) > 1 or any(value is not None for value in filters.values()):
                raise InputError("a graph file cannot be joined with other files, or filtered by time or language")
            graph = Graph.of(open_graph_file(os.fspath(sources[0].path or "")))
            graph = _turned(_under_pseudonyms(graph), reverse, undirected)
            return graph if probability is None else graph.with_probability(probability)

        from sparseshield.graph.from_posts import graph_from_posts
        from sparseshield.posts import ReadLog, is_archive, read_batches
        from sparseshield.posts.archive import Archive
        from sparseshield.posts.read.archives import Compacting
        from sparseshield.posts.scope import Scope

        scope, log = Scope(since, until, language), log or ReadLog()
        if not is_archive(sources, columns=columns):
            if model == LEARNED:
                from sparseshield.graph.files.timed_edges import read_timed_edges

                timed = read_timed_edges(sources, reverse, log, columns)
                return _turned(graph_from_posts(Archive(timed), log, model, scope), False, undirected)
            roles = {**(columns or {}), "probability": column} if column else columns
            return _read_edge_lists(sources, model, reverse, undirected, scope, roles, log)
        if column:
            model_name(column)  # refuses it: an archive has no such columns
        with connect(scheduler, threads) as executor, checkpointing(checkpoints) as kept:
            options: dict[str, Any] = {"log": log, "columns": columns, "executor": executor, "checkpoints": kept}
            batches = read_batches(as_given(paths, sources), text=False, treatment=Compacting(), **options)
            # The archive gets no name here, so that it can be freed early.
            graph = graph_from_posts(Archive.of(batches), log, model, scope, replies_pass_on=replies_pass_on)
        return _turned(graph, reverse, undirected)
    except InputError as error:
        if error.file or len(sources) > 1:
            raise
        raise InputError(error.cause, file=sources[0].name) from None


def _read_edge_lists(
    sources: list[Input],
    model: str | None,
    reverse: bool,
    undirected: bool,
    scope: "Scope",
    columns: Mapping[str, str] | None,
    log: "ReadLog",
) -> Graph:
    import polars as pl

    from sparseshield.graph.assembly import graph_from_frame, oriented
    from sparseshield.graph.files.edge_lists import Weights, read_edge_lists

    weights: Weights = "auto" if model is None else "probability" if model == GIVEN else "ignore"
    frames = []
    for source, edges in read_edge_lists(sources, log, weights=weights, reverse=reverse, columns=columns):
        frames.append(scope.select(edges).drop("time", strict=False))
        if frames[-1].columns != frames[0].columns:
            raise InputError(f"its columns differ from those of {sources[0]}", file=source.name)
    log.hide_file_names()
    return Graph.of(graph_from_frame(oriented(pl.concat(frames), reverse=False, undirected=undirected), model))


def _under_pseudonyms(graph: Graph) -> Graph:
    if not pseudonyms.in_use():
        return graph
    from sparseshield.graph.assembly import assemble

    ids = graph.users.to_series()
    return Graph.of(assemble(ids, graph.tails, graph.heads, graph.probability, graph.probabilities, graph.counts))


def _turned(graph: Graph, reverse: bool, undirected: bool) -> Graph:
    if not reverse and not undirected:
        return graph
    from sparseshield.graph.assembly import graph_from_frame, oriented

    edges = oriented(graph.to_polars(), reverse=reverse, undirected=undirected)
    model = graph.probability if graph.probability in DEGREE_MODELS else GIVEN
    turned = Graph.of(graph_from_frame(edges, model, graph.users.to_series()))
    return replace(turned, probability=graph.probability)
