"""GraphML and GEXF files for Gephi."""

import os
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import polars as pl

from sparseshield.errors import InputError
from sparseshield.outputs import replacing
from sparseshield.tables import shown

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_BATCH_ROWS = 1 << 16
_ROW_NUMBER = "\0row"  # a name that no attribute has


class _Field(NamedTuple):
    """An attribute of the nodes or of the edges."""

    key: str
    name: str
    xml_type: str
    text: pl.Expr


def write_graphml(edges: pl.DataFrame, users: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write GraphML. `edges` has `source` and `target`, `users` has `id`, and other columns become attributes."""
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
    """Write GEXF 1.2, from the same frames as `write_graphml`."""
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
        parts = pl.col(_ROW_NUMBER), _escaped("source"), _escaped("target"), _values(edge_fields, value)
        _write_rows(file, edges.with_row_index(_ROW_NUMBER), edge, *parts)
        file.write(b"</edges>\n</graph>\n</gexf>\n")


def _fields(
    users: pl.DataFrame, edges: pl.DataFrame, path: str | os.PathLike[str]
) -> tuple[list[_Field], list[_Field]]:
    """Describe the attributes of the nodes and those of the edges."""
    for column in users.select(pl.selectors.string()):
        if (unwritable := column.filter(column.str.contains(_NOT_XML))).len():
            raise InputError(f"XML cannot hold the control character in {shown(unwritable[0])}; use CSV", file=path)

    return _fields_of(users.drop("id"), "n"), _fields_of(edges.drop("source", "target"), "e")


def _fields_of(frame: pl.DataFrame, key_prefix: str) -> list[_Field]:
    fields = []
    for number, (name, kind) in enumerate(frame.schema.items()):
        xml_type = _xml_type(kind)
        text = _escaped(name) if xml_type == "string" else pl.col(name)
        escaped_name = pl.select(_escaped(pl.lit(name))).item()
        fields.append(_Field(f"{key_prefix}{number}", escaped_name, xml_type, text))
    return fields


def _xml_type(kind: pl.DataType) -> str:
    if kind == pl.Boolean:
        return "boolean"
    if kind.is_integer():
        return "long"
    return "double" if kind.is_numeric() else "string"


def _escaped(column: str | pl.Expr) -> pl.Expr:
    return (pl.col(column) if isinstance(column, str) else column).cast(pl.String).str.replace_many(_ESCAPES)


def _values(fields: Sequence[_Field], template: str) -> pl.Expr:
    """Format the elements of a row's attributes, leaving out those that are null."""
    elements = (pl.format(template.replace("KEY", field.key), field.text) for field in fields)
    return pl.concat_str(pl.lit(""), *elements, ignore_nulls=True)


def _write_rows(file: BinaryIO, frame: pl.DataFrame, template: str, *parts: pl.Expr) -> None:
    for batch in frame.iter_slices(_BATCH_ROWS):
        batch.select(pl.format(template, *parts)).write_csv(file, include_header=False, quote_style="never")
