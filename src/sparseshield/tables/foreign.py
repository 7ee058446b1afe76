"""Files that are no tables, known by their start. Some would pass for one, with a title above its rows."""

import codecs
import re
from typing import NamedTuple

from sparseshield.errors import InputError

_SEARCHED_BYTES = 1 << 14
_COMMENTS = rb"(?:[ \t]*(?:[#%].*|//.*)?\r?\n)*+[ \t]*"


class _Format(NamedTuple):
    start: bytes  # a pattern
    description: str
    remedy: str = ""


def _by_networkx(reader: str) -> str:
    return f"read it with networkx.{reader} and Graph.from_networkx"


_AS_GRAPHML = "open it in Gephi, and export it as GraphML"
_CONVERT_OWN_EXPORT = 'the manual shows how to convert it, under "An account\'s own export" in docs/archives.md'
_FORMATS = (
    _Format(
        rb"<(?:\?xml|!doctype|html|head|body|table|svg|!--)|%PDF-|\{\\rtf", "a web page or a document, not a table"
    ),
    _Format(rb'(?:(?:```|//|/\*|#).*\n)+\s*[\[{][\s{]*"', "JSON under a comment or a code fence", "remove that"),
    _Format(rb"```", "inside a Markdown code fence", "remove its first and last lines"),
    _Format(rb"%+ ?MatrixMarket", "a Matrix Market file", "read it with scipy.io.mmread and Graph.from_scipy"),
    _Format(_COMMENTS + rb"\*(?:vertices|network|arcs|edges)\b", "a Pajek file", _by_networkx("read_pajek")),
    _Format(_COMMENTS + rb"(?:(?:creator|version) .*\s+)*graph\s*\[", "a GML file", _by_networkx("read_gml")),
    _Format(_COMMENTS + rb"(?:strict )?(?:di)?graph\b[^\n,;\t]*\s*\{\s", "a Graphviz file", _AS_GRAPHML),
    _Format(_COMMENTS + rb"dl[\s,]+(?:n|nr|nm|format)\b", "a UCINET DL file", _AS_GRAPHML),
    _Format(_COMMENTS + rb"nodedef>", "a GDF file", _AS_GRAPHML),
    _Format(_COMMENTS + rb"\*node data", "a NetDraw VNA file", _AS_GRAPHML),
    _Format(_COMMENTS + rb"LEDA\.GRAPH", "a LEDA file", _by_networkx("read_leda")),
    _Format(
        rb"(?:c(?: .*)?\r?\n)*+p (?:edge|col|sp|max) +\d+ +\d+", "a DIMACS file", "keep only the two users of each edge"
    ),
    _Format(rb"#.*\n# GMT .*\d{4}\r?\n#", "a NetworkX adjacency list", _by_networkx("read_adjlist")),
    _Format(
        rb"window\.YTD\.",
        "one account's own export from Twitter, whose posts name no author",
        _CONVERT_OWN_EXPORT,
    ),
    _Format(
        rb'\{\s*"@context"[\s\S]{0,5000}"type":\s*"OrderedCollection"',
        "an ActivityPub collection, such as one account's own export from Mastodon",
        _CONVERT_OWN_EXPORT,
    ),
)


class ForeignFileError(InputError):
    """A file is of a known format that is no table. The message names the format."""


def refuse_foreign(head: bytes, file: str) -> None:
    start = head[:_SEARCHED_BYTES].removeprefix(codecs.BOM_UTF8).lstrip()
    for known in _FORMATS:
        if re.match(known.start, start, re.IGNORECASE):
            cause = f"this is {known.description}"
            raise ForeignFileError(f"{cause}; {known.remedy}" if known.remedy else cause, file=file)
