"""Writing a graph in the format that a file name asks for."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from sparseshield.errors import InputError
from sparseshield.graph.arrays import GraphArrays
from sparseshield.graph.files.ssg import save_graph_file
from sparseshield.graph.files.xml_writer import write_gexf, write_graphml
from sparseshield.tables import shown, write_table
from sparseshield.tables.tidying import PADDING

_XML_WRITERS = {".graphml": write_graphml, ".gexf": write_gexf}
_TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")


def write_graph(
    graph: GraphArrays,
    path: str | PathLike[str],
    sources: Iterable[str],
    shielded: Iterable[str],
    risks: Mapping[str, float] | None,
) -> None:
    name = Path(path).name.lower()
    marked = {"source": graph.users.numbers(sources, "source"), "shielded": graph.users.numbers(shielded)}
    if writer := _XML_WRITERS.get(Path(name).suffix):
        marks = {title: np.isin(np.arange(graph.node_count), users) for title, users in marked.items()}
        users = pl.DataFrame({"id": graph.users.to_series(), **marks})
        if risks:
            users = users.with_columns(risk=pl.Series(map(risks.get, users["id"]), dtype=pl.Float64))
            if not users["risk"].count():
                raise InputError("none of the ranked users is in the graph")
        writer(graph.to_polars(), users, path)
    elif risks or any(map(len, marked.values())):
        raise InputError("only .graphml and .gexf files can mark sources, shielded users and risks", file=path)
    elif name.endswith(".ssg"):
        save_graph_file(graph, path)
    elif name.endswith(_TABLE_SUFFIXES):
        _check_unpadded(graph.users.to_series(), path)
        write_table(graph.to_polars(), path)
    else:
        raise InputError("name a .ssg, .csv, .tsv, .parquet, .graphml or .gexf file to write", file=path)


def _check_unpadded(ids: pl.Series, path: str | PathLike[str]) -> None:
    """Reading a table drops the spaces around its cells, which would rename such users, or merge them with others."""
    if len(padded := ids.filter(ids != ids.str.strip_chars(PADDING))):
        cause = f"a table would lose the spaces around the id {shown(padded[0])}; write .ssg, .graphml or .gexf"
        raise InputError(cause, file=path)
