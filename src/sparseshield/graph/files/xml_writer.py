"""GraphML and GEXF files for Gephi."""

import os
from collections.abc import Sequence
from typing import BinaryIO

import polars as pl

from sparseshield.errors import InputError
from sparseshield.outputs import replacing
from sparseshield.tables import shown

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_BATCH_ROWS = 1 << 16


def write_graphml(edges: pl.DataFrame, users: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """`edges` has `source` and `target`, and `users` has `id`. Their other columns become attributes."""
    node_fields, edge_fields = _fields(users, edges, path)
    with replacing(path) as file:
        file.write(f'{_DECLARATION}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'.encode())
        for owner, fields in (("node", node_fields), ("edge", edge_fields)):
            for key, name, kind, _ in fields:
                file.write(f'<key id="{key}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'.encode())
        file.write(b'<graph edgedefault="directed">\n')
        value = '<data key="KEY">{}</data>'
        _write_rows(file, users, '<node id="{}">{}</node>', _escaped("id"), _values(node_fields, value))
        ends = _escaped("source"), _escaped("target")
        _write_rows(file, edges, '<edge source="{}" target="{}">{}</edge>', *ends, _values(edge_fields, value))
        file.write(b"</graph>\n</graphml>\n")


def write_gexf(edges: pl.DataFrame, users: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """As `write_graphml`, in GEXF 1.2."""
    node_fields, edge_fields = _fields(users, edges, path)
    with replacing(path) as file:
        file.write(f'{_DECLARATION}<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'.encode())
        file.write(b'<graph defaultedgetype="directed" mode="static">\n')
        for owner, fields in (("node", node_fields), ("edge", edge_fields)):
            declared = (f'<attribute id="{key}" title="{name}" type="{kind}"/>\n' for key, name, kind, _ in fields)
            file.write(f'<attributes class="{owner}" mode="static">\n{"".join(declared)}</attributes>\n'.encode())
        value = '<attvalue for="KEY" value="{}"/>'
        file.write(b"<nodes>\n")
        node = '<node id="{}" label="{}"><attvalues>{}</attvalues></node>'
        _write_rows(file, users, node, _escaped("id"), _escaped("id"), _values(node_fields, value))
        file.write(b"</nodes>\n<edges>\n")
        edge = '<edge id="{}" source="{}" target="{}"><attvalues>{}</attvalues></edge>'
        parts = pl.col("\0row"), _escaped("source"), _escaped("target"), _values(edge_fields, value)
        _write_rows(file, edges.with_row_index("\0row"), edge, *parts)
        file.write(b"</edges>\n</graph>\n</gexf>\n")


_Field = tuple[str, str, str, pl.Expr]  # an attribute's key, name, type and text


def _fields(users: pl.DataFrame, edges: pl.DataFrame, path: str | os.PathLike[str]) -> list[list[_Field]]:
    for column in users.select(pl.selectors.string()):
        if (unwritable := column.filter(column.str.contains(_NOT_XML))).len():
            raise InputError(f"XML cannot hold the control character in {shown(unwritable[0])}; use CSV", file=path)

    def field(key: str, name: str, kind: pl.DataType) -> _Field:
        title = pl.select(_escaped(pl.lit(name))).item()
        if kind == pl.Boolean or kind.is_numeric():
            xml_type = "boolean" if kind == pl.Boolean else "long" if kind.is_integer() else "double"
            return key, title, xml_type, pl.col(name)
        return key, title, "string", _escaped(name)

    return [
        [field(f"{prefix}{number}", *column) for number, column in enumerate(frame.schema.items())]
        for prefix, frame in (("n", users.drop("id")), ("e", edges.drop("source", "target")))
    ]


def _escaped(column: str | pl.Expr) -> pl.Expr:
    return (pl.col(column) if isinstance(column, str) else column).cast(pl.String).str.replace_many(_ESCAPES)


def _values(fields: Sequence[_Field], template: str) -> pl.Expr:
    """The elements of a row's attributes, leaving out those that are null."""
    elements = (pl.format(template.replace("KEY", key), text) for key, _, _, text in fields)
    return pl.concat_str(pl.lit(""), *elements, ignore_nulls=True)


def _write_rows(file: BinaryIO, frame: pl.DataFrame, template: str, *parts: pl.Expr) -> None:
    for batch in frame.iter_slices(_BATCH_ROWS):
        batch.select(pl.format(template, *parts)).write_csv(file, include_header=False, quote_style="never")
