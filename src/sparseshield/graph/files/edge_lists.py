"""Edge lists: tables, GraphML and GEXF."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, Literal

import polars as pl

from sparseshield import progress
from sparseshield.errors import InputError
from sparseshield.graph.assembly import KIND_COLUMNS, oriented
from sparseshield.graph.files.declarations import SAMPLE_ROWS, check_first_row, is_undirected
from sparseshield.graph.files.edge_columns import HEADER_NAMES, KIND_WORD, with_roles
from sparseshield.graph.files.xml_reader import is_xml_graph, read_xml_edges
from sparseshield.graph.probability.attributes import looks_like_probabilities, unused_fractions_warning
from sparseshield.inputs import Input, Location, find_input, with_small_ones_held
from sparseshield.posts.log import FileLog, ReadLog
from sparseshield.tables import Table, read_table_batches, to_ids, to_numbers, to_times
from sparseshield.tables.joining import alike_runs, joined_table

Weights = Literal["auto", "probability", "ignore"]

_COLUMNS = ("source", "target", "probability", "count", "time", "topic", *KIND_COLUMNS)
_ALLOWED_MEANINGS = {"auto": ("count", "probability"), "probability": ("probability",), "ignore": ("count",)}
_REMEDY = "name the column probability or count, or choose a model such as --probability weighted-cascade"


def read_edges(
    location: Location,
    *,
    weights: Weights = "auto",
    reverse: bool = False,
    topics: bool = False,
    columns: Mapping[str, str] | None = None,
    log: ReadLog | None = None,
) -> pl.DataFrame:
    """Read a file's rows as `source` and `target`, with any `probability`, `count`, `time` and counts by kind.

    Loops and repeats are kept, and an undirected edge gives a row each way. A column named `weight`, or a third
    column without a name, depends on `weights`:

    - `auto`: counts if all are whole numbers from 1 up, else probabilities if all lie in 0 to 1, else an error;
    - `probability`: probabilities, which the file must have;
    - `ignore`: counts if they can be, and never an error. No probabilities are read.

    With `topics`, a `topic` column holds each row's hashtags, whichever other columns they stand in.
    `columns` maps a role, such as `source`, to its column. The `log` is told which column had which role.
    """
    source = find_input(location)
    given = dict(columns or {})
    if weights == "ignore":
        given.setdefault("probability", "")  # so that no choice among several columns is needed
    head = source.head()
    with progress.task(f"Reading {source}", source.size) as advance:
        batches: Iterator[Table]
        if is_xml_graph(head):
            batches = iter([read_xml_edges(source, advance, given.values())])
        else:
            batches = read_table_batches(source, names=(*HEADER_NAMES, *given.values()), min_names=2, advance=advance)
        meaning = _WeightMeaning(weights)
        named = with_roles(batches, given, reverse)
        first, roles = next(named)
        is_symmetric = is_undirected(first)
        edges = pl.concat(_edges(table, roles, meaning, topics) for table, roles in chain([(first, roles)], named))
    if not first.has_header:
        check_first_row(edges, source.name)
    if log is not None:
        file = FileLog(source.name, "undirected edge list" if is_symmetric else "edge list", edges.height)
        if first.has_header:
            file.note_columns(first, roles)
        log.files.append(file)
        file.warn()
    edges = oriented(edges, reverse=False, undirected=is_symmetric)
    if "weight" in edges.columns and meaning.column not in (None, *edges.columns):
        edges = edges.rename({"weight": str(meaning.column)})
    if weights == "probability" and "probability" not in edges.columns:
        raise InputError("the file has no probabilities; add a probability column, or choose a model", file=source.name)
    if weights == "auto" and "probability" not in edges.columns:
        _warn_of_unused_fractions(first, roles)
    return edges.select(column for column in _COLUMNS if column in edges.columns)


def read_edge_lists(sources: list[Input], log: ReadLog, **options: Any) -> Iterator[tuple[Input, pl.DataFrame]]:
    """Call `read_edges` on each file. Small files under the same header are read as one, unless that shows a fault."""
    for run in alike_runs(with_small_ones_held(sources)):
        if len(run) > 1:
            whole, row_counts = joined_table(run)
            own_log = ReadLog()
            with suppress(InputError):
                edges = read_edges(whole, log=own_log, **options)
                if own_log.files[0].columns and own_log.event_count >= sum(row_counts):
                    log.files += own_log.files
                    yield whole, edges
                    continue
        for source in run:
            yield source, read_edges(source, log=log, **options)


def _edges(table: Table, roles: dict[str, str], meaning: "_WeightMeaning", topics: bool) -> pl.DataFrame:
    """Convert one batch's cells to edges."""
    columns = {end: to_ids(table, roles[end]) for end in ("source", "target")}
    if "probability" in roles and meaning.wanted != "ignore":
        columns["probability"] = _probabilities(table, roles["probability"])
    elif "weight" in roles:
        columns["weight"] = meaning.read(table, roles["weight"])
    if "count" in roles:
        columns["count"] = _counts(table, roles["count"])
    if "time" in roles:
        columns["time"] = to_times(table, roles["time"])
    for kind in roles.keys() & KIND_COLUMNS:
        columns[kind] = to_numbers(table, roles[kind]).fill_null(0)
        table.reject(columns[kind] < 0, roles[kind], "is not a count: it is negative")
    if topics:
        rest = pl.concat_str(pl.lit(""), pl.exclude(roles.values()), separator=" ", ignore_nulls=True)
        tags = rest.str.to_lowercase().str.extract_all(r"#\w+").list.unique().list.sort().list.join(" ")
        columns["topic"] = table.frame.with_columns(topic=tags)["topic"]
    edges = pl.DataFrame(columns)
    if "type" not in roles:
        return edges
    remedy = "write Directed or Undirected, or rename the column if it says something else"
    table.reject(~table.frame[roles["type"]].str.contains(KIND_WORD), roles["type"], f"is no type of edge; {remedy}")
    both_ways = table.frame[roles["type"]].str.to_lowercase().is_in(["undirected", "mutual"])
    backward = edges.filter(both_ways, pl.col("source") != pl.col("target"))
    return pl.concat([edges, backward.with_columns(source="target", target="source")])


def _warn_of_unused_fractions(table: Table, roles: dict[str, str]) -> None:
    sample = replace(table, frame=table.frame.head(SAMPLE_ROWS), lines=table.lines.head(SAMPLE_ROWS))
    for column in sample.frame.drop(roles.values(), strict=False).columns:
        with suppress(InputError):  # it holds other things than numbers
            if looks_like_probabilities(to_numbers(sample, column, required=False).drop_nulls().to_numpy()):
                logging.getLogger(__name__).warning("%s: %s", table.file, unused_fractions_warning(column))


def _probabilities(table: Table, column: str) -> pl.Series:
    numbers = to_numbers(table, column, required=True)
    table.reject(~numbers.is_between(0, 1), column, "is not a probability: it lies outside 0 to 1")
    return numbers


def _counts(table: Table, column: str) -> pl.Series:
    numbers = to_numbers(table, column, required=True)
    cells = table.frame[column]
    table.reject(numbers <= 0, column, "is not a count: it must be above 0")
    has_point = cells.str.contains(".", literal=True)
    if cells.filter(has_point).str.contains(r"^[1-9][0-9]{0,2}\.[0-9]{3}$").all():
        table.reject(has_point & (numbers < 1000), column, "may have a thousands point; write counts without one")
    return numbers


class _WeightMeaning:
    """What a weight column can still be, after the batches so far."""

    def __init__(self, wanted: Weights) -> None:
        self.wanted = wanted
        self._ruled_out: dict[str, int] = {}  # the first line that a meaning does not fit

    @property
    def column(self) -> str | None:
        """The name of the column that the weights become, or None if they fit no allowed meaning."""
        return next((meaning for meaning in _ALLOWED_MEANINGS[self.wanted] if meaning not in self._ruled_out), None)

    def read(self, table: Table, column: str) -> pl.Series:
        if self.wanted == "probability":
            return _probabilities(table, column)
        try:
            numbers = to_numbers(table, column, required=True)
        except InputError:
            if self.wanted == "auto":
                raise
            numbers = pl.zeros(table.frame.height, eager=True)  # which rules out counts, so the column is dropped
        misfits = {"count": (numbers < 1) | (numbers != numbers.floor()), "probability": ~numbers.is_between(0, 1)}
        for meaning, misfit in misfits.items():
            if misfit.any():
                self._ruled_out.setdefault(meaning, table.lines[misfit.arg_true()[0]])
        if self.wanted == "auto" and self.column is None:
            cause = "leaves the weights neither all counts (whole numbers from 1) nor all probabilities (0 to 1)"
            table.reject(table.lines == max(self._ruled_out.values()), column, f"{cause}; {_REMEDY}")
        return numbers
