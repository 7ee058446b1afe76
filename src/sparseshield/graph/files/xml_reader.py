"""The edges of a GraphML or GEXF file, as a table."""

import codecs
import logging
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from xml.parsers import expat

import polars as pl

from sparseshield.errors import InputError
from sparseshield.graph.files.edge_columns import HEADER_NAMES
from sparseshield.inputs import Input
from sparseshield.tables import Table, plain_name

_BATCH_EDGES = 1 << 16
_BLOCK_BYTES = 1 << 20
_MAX_FRACTIONS = 4  # other attributes that are read, for a warning if they look like probabilities
MAX_DEPTH = 100
MAX_TAG_BYTES = 8 << 20  # the parser goes over an unfinished tag again with each block
_DIRECTIONS = {"true": "directed", "false": "undirected"}  # by GraphML's attribute `directed`
_UTF_16_DECLARED = re.compile(rb"(?i)<\?xml[^>]*encoding=.utf-?16")


def is_xml_graph(head: bytes) -> bool:
    is_xml = head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<")
    return is_xml and bool(re.search(rb"<(\w+:)?(graphml|gexf)\b", head))


def read_xml_edges(source: Input, advance: Callable[[float], None], named: Iterable[str] = ()) -> Table:
    """Read `source`, `target`, `type` (directed or not), and the attributes that an edge list knows or are `named`."""
    encoding = "utf-8" if _UTF_16_DECLARED.match(source.head()) else None  # `Input` has already converted it
    reader = _Reader(source.name, encoding, {*HEADER_NAMES, *map(plain_name, named)})
    try:
        with source.open(advance) as stream:
            while data := stream.read(_BLOCK_BYTES):
                reader.parse(data)
            reader.parser.Parse(b"", True)
    except expat.ExpatError as error:
        cause = f"the XML is damaged or cut off: {expat.ErrorString(error.code)}"
        raise InputError(cause, file=source.name, line=error.lineno) from error
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        raise InputError("cannot read the encoding that the file declares; use UTF-8", file=source.name) from error
    return reader.table()


class _OpenText(NamedTuple):
    """The text of an element that has not ended yet, and where it will be stored."""

    record: dict[str, Any]
    name: str
    pieces: list[str]


class _Reader:
    """Collects edges from the parser's events, so that the document is never held as a tree."""

    def __init__(self, file: str, encoding: str | None, wanted: set[str]) -> None:
        self._file = file
        self._wanted = wanted
        self._fraction_count = 0
        self._names: dict[str, str] = {}  # of edge attributes, by their ids
        self._defaults: dict[str, str] = {}
        self._edges: list[dict[str, str | None]] = []
        self._frames: list[pl.DataFrame] = []
        self._open_tags: list[str] = []  # the tags that enclose the parser's position
        self._default_type = "undirected"
        self._declares_edges = False  # within GEXF's list of the edges' attributes
        self._declared: str | None = None  # the attribute to which a `default` element would belong
        self._text: _OpenText | None = None
        self._name_key: str | None = None  # of the nodes' attribute `name`
        self._node: str = ""
        self._node_names: dict[str, str] = {}
        self._bytes_in_tag = 0
        self.parser = expat.ParserCreate(encoding)
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.EntityDeclHandler = lambda *_: self._refuse("XML entity declarations are not supported")

    def parse(self, data: bytes) -> None:
        self._bytes_in_tag += len(data)
        self.parser.Parse(data)
        if self._bytes_in_tag > MAX_TAG_BYTES:
            self._refuse(f"a tag or a text is longer than the limit of {MAX_TAG_BYTES >> 20} MB")

    def table(self) -> Table:
        self._flush()
        frame = pl.concat(self._frames, how="diagonal").with_columns(pl.exclude("source", "target").str.strip_chars())
        frame = frame.drop(column.name for column in frame if not column.count() and column.name != "line")
        if not frame.height:
            raise InputError("the file has no edges", file=self._file)
        defaults = {"weight": "1"} | self._defaults  # Gephi leaves out a weight of 1
        frame = frame.with_columns(
            pl.col(name).fill_null(value) if name in frame.columns else pl.lit(value.strip()).alias(name)
            for name, value in defaults.items()
            if name in frame.columns or name in self._defaults
        )
        return Table(self._file, self._with_igraph_names(frame).drop("line"), frame["line"].cast(pl.Int64))

    def _with_igraph_names(self, frame: pl.DataFrame) -> pl.DataFrame:
        """igraph numbers its nodes n0, n1 and so on, and keeps their own ids in `name`."""
        names = self._node_names
        if not names or list(names) != [f"n{number}" for number in range(len(names))]:
            return frame
        users = pl.concat([frame["source"], frame["target"]])
        if len(set(names.values()) - {""}) == len(names) and users.is_in(list(names)).all():
            return frame.with_columns(pl.col("source", "target").replace_strict(names))
        message = "%s: users go by their node ids, such as n0, because their names are not all there and distinct"
        logging.getLogger(__name__).warning(message, self._file)
        return frame

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]  # without its namespace
        parent = self._open_tags[-1] if self._open_tags else None
        self._open_tags.append(tag)
        self._bytes_in_tag = 0
        if tag == "edge":
            self._add_edge(attributes)
        elif tag == "data" and parent == "edge":
            self._collect_text(self._edges[-1], self._names.get(attributes.get("key", "")))
        elif tag == "node":
            self._node = attributes.get("id", "")
        elif tag == "data" and parent == "node" and attributes.get("key", "") == self._name_key:
            self._collect_text(self._node_names, self._node)
        elif tag == "attvalue" and self._open_tags[-3:-2] == ["edge"]:
            if name := self._names.get(attributes.get("for", "")):
                self._edges[-1][name] = attributes.get("value")
        elif tag == "graph":
            self._default_type = attributes.get("edgedefault") or attributes.get("defaultedgetype") or "undirected"
        elif tag == "attributes":
            self._declares_edges = attributes.get("class") == "edge"
        elif tag in ("key", "attribute"):
            self._declare(attributes, self._declares_edges or (tag == "key" and attributes.get("for") != "node"))
        elif tag == "default":
            self._collect_text(self._defaults, self._declared)
        elif tag == "hyperedge":
            self._refuse("hyperedges are not supported")
        if len(self._open_tags) > MAX_DEPTH:
            self._refuse(f"the XML is nested more than {MAX_DEPTH} deep")

    def _end(self, tag: str) -> None:
        self._open_tags.pop()
        if self._text:
            record, name, pieces = self._text
            record[name] = "".join(pieces)
            self._text = None
            self.parser.CharacterDataHandler = None

    def _declare(self, attributes: dict[str, str], is_for_edges: bool) -> None:
        """Note an attribute's declaration, if its values are to be read."""
        key = attributes.get("id", "")
        name = plain_name(attributes.get("attr.name") or attributes.get("title") or key)
        if name == "name" and attributes.get("for") == "node":
            self._name_key = key
        self._declared = None
        if not is_for_edges or attributes.get("for") == "graph" or name in ("source", "target", "type", "line"):
            return
        if name not in self._wanted:
            is_fraction = attributes.get("attr.type", attributes.get("type")) in ("float", "double")
            if not is_fraction or self._fraction_count == _MAX_FRACTIONS:
                return
            self._fraction_count += 1
        self._declared = self._names[key] = name

    def _collect_text(self, record: dict[str, Any], name: str | None) -> None:
        if name:
            self._text = _OpenText(record, name, [])
            self.parser.CharacterDataHandler = self._text.pieces.append

    def _add_edge(self, attributes: dict[str, str]) -> None:
        if len(self._edges) == _BATCH_EDGES:
            self._flush()
        get = attributes.get
        if not get("source") or not get("target"):
            self._refuse("an edge lacks its source or its target")
        kind = _DIRECTIONS.get(get("directed", "")) or get("type", self._default_type)
        line = str(self.parser.CurrentLineNumber)
        self._edges.append(
            {"source": get("source"), "target": get("target"), "type": kind, "weight": get("weight"), "line": line}
        )

    def _flush(self) -> None:
        names = dict.fromkeys(["source", "target", "type", "weight", "line", *self._names.values()])
        columns = {name: [edge.get(name) for edge in self._edges] for name in names}
        self._frames.append(pl.DataFrame(columns, schema=dict.fromkeys(names, pl.String)))
        self._edges = []

    def _refuse(self, cause: str) -> None:
        raise InputError(cause, file=self._file, line=self.parser.CurrentLineNumber)
