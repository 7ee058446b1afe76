"""`read_graph`: from a graph file, edge lists or archives."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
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
    """Read an influence graph from an `.ssg` file, edge lists or archives of posts, recognised by their content.

    An `.ssg` file is mapped into memory and checked in one pass. Edge lists cost a sort of their rows, and archives a
    replay of their events in order of time.

    Args:
        paths: Files, folders, globs or zip files, or `-` for standard input.
        probability: A model, a number, or the name of an edge list's column. By default an archive's probabilities are
            `learned`, and an edge list keeps its own, or gets `weighted-cascade` if it has none.
        reverse: Turn every edge round, for a file that lists the influenced user first.
        undirected: Add the opposite of each edge that lacks one.
        since: Keep only the events from this time on.
        until: Keep only the events before this time.
        language: Keep only the events that the platform marked with this language.
        columns: The column for each role, such as `{"source": "caller"}`, in a table with unusual names.
        replies_pass_on: Whether a reply passes a post on. By default that depends on the archive's format.
        log: A `sparseshield.posts.ReadLog`, which receives the tally of what was read and what was left out.
        threads: The most processes that may decode a large archive. By default, one for each core.
        scheduler: The address or client of a Dask cluster on which to decode archives.
        checkpoints: A folder in which finished files are kept, so that an interrupted call can resume.

    Returns:
        The graph.

    Examples:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     _ = Path(folder, "edges.csv").write_text("source,target\\nann,bob\\nbob,cy\\n")
        ...     read_graph(folder, probability=0.1)
        Graph(3 users, 2 edges, 0.1 probabilities)
    """
    model, column = _model_and_column(probability)
    sources = find_inputs(paths)
    if not sources:
        raise InputError("name at least one file")
    with _naming_a_lone_file(sources):
        if any(is_graph_file(source) for source in sources if len(sources) == 1 or source.name.endswith(".ssg")):
            if len(sources) > 1 or any(value is not None for value in (since, until, language)):
                raise InputError("a graph file cannot be joined with other files, or filtered by time or language")
            graph = Graph.of(open_graph_file(os.fspath(sources[0].path or "")))
            graph = _oriented_graph(_under_pseudonyms(graph), reverse=reverse, undirected=undirected)
            return graph if probability is None else graph.with_probability(probability)

        # These load Polars, which opening a graph file does without.
        from sparseshield.graph.from_posts import graph_from_posts
        from sparseshield.posts import ReadLog, is_archive
        from sparseshield.posts.archive import Archive
        from sparseshield.posts.read.archives import read_compact_batches
        from sparseshield.posts.scope import Scope

        scope = Scope(since, until, language)
        log = log or ReadLog()
        if not is_archive(sources, columns=columns):
            if model == LEARNED:
                from sparseshield.graph.files.timed_edges import read_timed_edges

                timed = read_timed_edges(sources, reverse, log, columns)
                graph = graph_from_posts(Archive(timed), log, model, scope)
                return _oriented_graph(graph, reverse=False, undirected=undirected)
            roles = {**(columns or {}), "probability": column} if column else columns
            return _read_edge_lists(sources, model, reverse, undirected, scope, roles, log)
        if column:
            model_name(column)  # raises, since an archive has no such columns
        with connect(scheduler, threads) as executor, checkpointing(checkpoints) as kept:
            options: dict[str, Any] = {"log": log, "columns": columns, "executor": executor, "checkpoints": kept}
            batches = read_compact_batches(as_given(paths, sources), text=False, **options)
            # The archive gets no name here, so that it can be freed early.
            graph = graph_from_posts(Archive.of(batches), log, model, scope, replies_pass_on=replies_pass_on)
        return _oriented_graph(graph, reverse=reverse, undirected=undirected)


def _model_and_column(probability: str | float | None) -> tuple[str | None, str | None]:
    """Return the model that was asked for, and the column if one was named instead."""
    if is_array(probability):
        raise InputError("give an array of probabilities to the graph's with_probability, once it is read")
    if probability is None:
        return None, None
    if isinstance(probability, str) and probability and not is_model(probability):
        return GIVEN, probability
    return model_name(probability), None


@contextmanager
def _naming_a_lone_file(sources: list[Input]) -> Iterator[None]:
    """With only one input, every fault is that file's."""
    try:
        yield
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

    weights: Weights = "auto"
    if model is not None:
        weights = "probability" if model == GIVEN else "ignore"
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
    return Graph.of(assemble(ids, graph.tails, graph.heads, graph.probability, graph.probabilities, dict(graph.counts)))


def _oriented_graph(graph: Graph, *, reverse: bool, undirected: bool) -> Graph:
    if not reverse and not undirected:
        return graph
    from sparseshield.graph.assembly import graph_from_frame, oriented

    edges = oriented(graph.to_polars(), reverse=reverse, undirected=undirected)
    model = graph.probability if graph.probability in DEGREE_MODELS else GIVEN
    turned = Graph.of(graph_from_frame(edges, model, graph.users.to_series()))
    return replace(turned, probability=graph.probability)
