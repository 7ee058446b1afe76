"""Files that are no tables, known by their start. Some would pass for one, with a title above its rows."""

import re

from sparseshield.errors import InputError

_COMMENTS = rb"(?:[ \t]*(?:[#%].*|//.*)?\r?\n)*+[ \t]*"


def _by_networkx(reader: str) -> str:
    return f"read it with networkx.{reader} and Graph.from_networkx"


_AS_GRAPHML = "open it in Gephi, and export it as GraphML"
_KINDS = (  # how it starts, what it is, and the way out
    (rb"<(?:\?xml|!doctype|html|head|body|table|svg|!--)|%PDF-|\{\\rtf", "a web page or a document, not a table", ""),
    (rb'(?:(?:```|//|/\*|#).*\n)+\s*[\[{][\s{]*"', "JSON under a comment or a code fence", "remove that"),
    (rb"```", "inside a Markdown code fence", "remove its first and last lines"),
    (rb"%+ ?MatrixMarket", "a Matrix Market file", "read it with scipy.io.mmread and Graph.from_scipy"),
    (_COMMENTS + rb"\*(?:vertices|network|arcs|edges)\b", "a Pajek file", _by_networkx("read_pajek")),
    (_COMMENTS + rb"(?:(?:creator|version) .*\s+)*graph\s*\[", "a GML file", _by_networkx("read_gml")),
    (_COMMENTS + rb"(?:strict )?(?:di)?graph\b[^\n,;\t]*\s*\{\s", "a Graphviz file", _AS_GRAPHML),
    (_COMMENTS + rb"dl[\s,]+(?:n|nr|nm|format)\b", "a UCINET DL file", _AS_GRAPHML),
    (_COMMENTS + rb"nodedef>", "a GDF file", _AS_GRAPHML),
    (_COMMENTS + rb"\*node data", "a NetDraw VNA file", _AS_GRAPHML),
    (_COMMENTS + rb"LEDA\.GRAPH", "a LEDA file", _by_networkx("read_leda")),
    (rb"(?:c(?: .*)?\r?\n)*+p (?:edge|col|sp|max) +\d+ +\d+", "a DIMACS file", "keep only the two users of each edge"),
    (rb"#.*\n# GMT .*\d{4}\r?\n#", "a NetworkX adjacency list", _by_networkx("read_adjlist")),
    (
        rb"window\.YTD\.",
        "one account's own export from Twitter, whose posts name no author",
        'the manual shows how to convert it, under "An account\'s own export" in docs/archives.md',
    ),
    (
        rb'\{\s*"@context"[\s\S]{0,5000}"type":\s*"OrderedCollection"',
        "an ActivityPub collection, such as one account's own export from Mastodon",
        'the manual shows how to convert it, under "An account\'s own export" in docs/archives.md',
    ),
)


class ForeignFileError(InputError):
    """The message says what the file is."""


def refuse_foreign(head: bytes, file: str) -> None:
    start = head[: 1 << 14].removeprefix(b"\xef\xbb\xbf").lstrip()
    for pattern, kind, remedy in _KINDS:
        if re.match(pattern, start, re.IGNORECASE):
            raise ForeignFileError(f"this is {kind}; {remedy}" if remedy else f"this is {kind}", file=file)
