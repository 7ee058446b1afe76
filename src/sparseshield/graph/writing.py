"""Writing a graph in the format that a file name asks for."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.graph.storage import save_graph_file
from sparseshield.graph.xml_graphs import write_gexf, write_graphml
from sparseshield.tables import write_table

_XML_WRITERS = {".graphml": write_graphml, ".gexf": write_gexf}
_TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")


def write_graph(graph: Graph, path: str | PathLike[str], sources: Iterable[str], shielded: Iterable[str]) -> None:
    name = Path(path).name.lower()
    marked = {"source": graph.users.numbers(sources, "source"), "shielded": graph.users.numbers(shielded)}
    if writer := _XML_WRITERS.get(Path(name).suffix):
        marks = {title: np.isin(np.arange(graph.node_count), users) for title, users in marked.items()}
        writer(graph.to_polars(), pl.DataFrame({"id": graph.users.to_series(), **marks}), path)
    elif any(map(len, marked.values())):
        raise InputError("only .graphml and .gexf files can mark sources and shielded users", file=path)
    elif name.endswith(".ssg"):
        save_graph_file(graph, path)
    elif name.endswith(_TABLE_SUFFIXES):
        write_table(graph.to_polars(), path)
    else:
        raise InputError("name a .ssg, .csv, .tsv, .parquet, .graphml or .gexf file to write", file=path)
