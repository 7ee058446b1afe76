"""Which columns of a table make it an edge list, and which tables are none."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain

import polars as pl

from sparseshield import pseudonyms
from sparseshield.errors import InputError
from sparseshield.graph.assembly import KIND_COLUMNS
from sparseshield.graph.files.declarations import SAMPLE_ROWS, check_pairs
from sparseshield.graph.probability.attributes import NOR_A_MODEL, PROBABILITY_NAMES, probability_attribute
from sparseshield.tables import Table, plain_name, shown

_SUFFIXES = ("", "id", "node", "nodeid", "user", "userid", "name")
_NAMES_BY_ROLE = {
    "source": [end + suffix for end in ("source", "src", "from", "influencer", "sender") for suffix in _SUFFIXES],
    "target": [
        end + suffix
        for end in ("target", "dst", "dest", "destination", "tgt", "trg", "to", "influenced", "receiver", "recipient")
        for suffix in _SUFFIXES
    ],
    "probability": list(PROBABILITY_NAMES),
    "count": ["count", "counts"],
    "weight": ["weight", "weights", "edgeweight"],
    "time": ["time", "timestamp", "datetime", "date", "createdat", "unixtime", "ts", "relationshipdateutc"],
    "type": ["type"],  # Gephi's, which may say Undirected
    **{kind: [kind] for kind in KIND_COLUMNS},
}
# These show that a row is a header, so that a table of posts or users is refused and not read as edges.
_OTHER_TABLES = ("id", "postid", "tweetid", "author", "user", "userid", "text", "body", "content", "label", "name")
_NODEXL_ENDS = ("vertex1", "vertex2")
HEADER_NAMES = (*chain(*_NAMES_BY_ROLE.values()), *_OTHER_TABLES, *_NODEXL_ENDS)

_USER_WORD = (
    "(?i)user|node|vertex|account|author|actor|ego$|alter$|follow|friend|tweet(er|ed)|repost(er|ed)|parent|child"
    "|^(speak|listen|call|mention|quot|lik|repli|cit)(er|ee|ed|ing)$"
    "|source|target|^(from|to)(_|$)|(^|[ _])id[ _]?[12ab]$|^(head|tail|start|end)$"
)
_ACTOR_WORD = "follower|retweeter|reposter|replier|quoter|liker|mentioner"
_UNNAMED_ENDS = ("u v", "i j", "v1 v2", "x1 x2", "var1 var2", "col1 col2", "column1 column2", "field1 field2")
KIND_WORD = (
    r"(?i)^(rt|mt|re$|repl|retweet|repost|quot|like|mention|follow|friend|comment|share|mutual|(un)?directed)\w*$"
)
_NUMBER = r"^[-+]?[0-9.,]*[0-9]\.?([eE][-+]?[0-9]+)? ?%?$"
_TIME = r"^([0-9]{9,19}(\.[0-9]+)?$|[0-9]{1,4}[-/. ]\w{1,9}[-/. ][0-9]{2,4})"
_DIRECTION = "(?i)^((un)?directed|mutual)$"
_SENTENCE = r"(\pL\S* +){3}|\pL +\pL.*[.!?]$"
_MATRIX_ENTRY = r"^(0|1|0?\.[0-9]+|1\.0+)$"
_SMALLEST_MATRIX = 4  # rows; a smaller square table may well be an edge list
_VARIABLE_NAME = r"^(?i)\pL$|^(v|x|var)[0-9]+$"
_MAX_ATTRIBUTES = 100
_HEADER_REMEDY = "an edge list needs the columns source and target, for who influences whom"


def with_roles(
    batches: Iterator[Table], given: Mapping[str, str], reverse: bool
) -> Iterator[tuple[Table, dict[str, str]]]:
    """Yield each batch with its roles: the column that holds `source`, `target` and whichever others it has.

    `given` holds the roles that the user has chosen; an empty name there means that no column has that role. Source and
    target are swapped if `reverse` asks for it, or if the header says that the first column is the one who acts.
    """
    first = next(batches)
    if not first.frame.height:
        raise InputError("the file has no edges", file=first.file)
    if first.frame.width < 2:
        raise InputError("this is not an edge list: each row must hold two users", file=first.file, line=first.lines[0])
    if not first.has_header and _starts_with_column_names(first):
        names = {old: new or old for old, new in first.frame.row(0, named=True).items()}
        batches = (replace(batch, frame=batch.frame.rename(names), has_header=True) for batch in batches)
        first = replace(first, frame=first.frame.rename(names)[1:], lines=first.lines[1:], has_header=True)
    if not first.has_header and first.frame.width > 2 and first.frame["column_3"].str.starts_with("{").all():
        keys = _dictionary_keys(first)
        batches = (_with_dictionary_columns(batch, keys) for batch in batches)
        first = _with_dictionary_columns(first, keys)
        ends = {"source": "column_1", "target": "column_2"}
        roles = _named_roles(replace(first, has_header=True), ends | dict(given), reverse)
    elif first.has_header or any(given.values()):
        roles = _named_roles(first, given, reverse)
    else:
        roles = _unnamed_roles(first)
        check_pairs(first, roles)
        _warn_of_possible_header(first)
    if reverse or ("source" not in given and _acts_on(roles["source"], roles["target"])):
        roles["source"], roles["target"] = roles["target"], roles["source"]
    for batch in chain([first], batches):
        if not batch.has_header:
            batch = _with_time_of_day(batch, roles.get("time"))
        yield batch, roles


def _named_roles(table: Table, given: Mapping[str, str], reverse: bool) -> dict[str, str]:
    """Find the roles from the header. If it names no source and target, the first two columns may stand in."""
    if unknown := sorted(given.keys() - _NAMES_BY_ROLE.keys()):
        raise InputError(f"this is read as an edge list, which has no {unknown[0]} column", file=table.file)
    remedies = {"probability": NOR_A_MODEL}
    chosen = {role: table.require([name], remedies.get(role, "")) for role, name in given.items() if name}
    roles = {
        role: column for role, names in _NAMES_BY_ROLE.items() if role not in given and (column := table.find(names))
    }
    roles = {role: column for role, column in roles.items() if column not in chosen.values()} | chosen
    if "probability" in roles and "probability" not in given:
        free = [column for column in table.frame.columns if column not in chosen.values()]
        roles["probability"] = str(probability_attribute(free, file=table.file))
    if "source" in roles and "target" in roles:
        return roles
    source, target = table.frame.columns[:2]
    are_users = all(re.search(_USER_WORD, name) or len(name) == 1 for name in (source, target))
    are_users |= _are_unnamed_ends(source, target)
    in_place = roles.get("source", source) == source and roles.get("target", target) == target
    taken = {column for role, column in roles.items() if role not in ("source", "target")} & {source, target}
    if not are_users or not in_place or taken or table.find(["text", "body", "content"]):
        table.require(["target" if "source" in roles else "source"], _HEADER_REMEDY)  # raises, naming what is missing
    if not (reverse or _acts_on(source, target) or _acts_on(target, source)):
        message = "%s: taking %s to influence %s; use --reverse if it is the other way"
        logging.getLogger(__name__).warning(message, table.file, shown(source), shown(target))
    return roles | {"source": source, "target": target}


def _acts_on(column: str, other: str) -> bool:
    """Tell whether only the first name is that of someone who acts, as `follower` is beside `followed`."""
    return bool(re.match(_ACTOR_WORD, plain_name(column))) and not re.match(_ACTOR_WORD, plain_name(other))


def _starts_with_column_names(table: Table) -> bool:
    """Tell a header, like `follower,followed` above `ann,bob`, from an edge, like `user1,user2` above `user2,user3`."""
    names = [name for name in table.frame.row(0) if name]
    if table.frame.height < 2 or len(names) < 2 or len(set(names)) < len(names):
        return False
    if _are_unnamed_ends(*names[:2]):
        return _first_users_never_recur(table) and not table.frame[1:SAMPLE_ROWS, 0].str.contains(_VARIABLE_NAME).any()
    ends = table.frame[:SAMPLE_ROWS, :2].select(pl.all().str.contains(_USER_WORD).fill_null(False))
    return all(ends.row(0)) and not any(column[1:].any() for column in ends)


def _are_unnamed_ends(source: str, target: str) -> bool:
    """Tell whether these are the default names that R, spreadsheets or textbooks give two columns."""
    return f"{plain_name(source)} {plain_name(target)}" in _UNNAMED_ENDS


def _first_users_never_recur(table: Table) -> bool:
    ends = table.frame[:, :2]
    return not any(column[1:].is_in([cell or "" for cell in ends.row(0)]).any() for column in ends)


def _warn_of_possible_header(table: Table) -> None:
    """Two words that never recur may be a header or a lone pair of users. As an edge they touch nobody else."""
    first = table.frame.row(0)[:2]
    if (
        table.frame.height > 2
        and all(cell and plain_name(cell).isalpha() for cell in first)
        and _first_users_never_recur(table)
    ):
        logging.getLogger(__name__).warning(
            "%s, line %d: taking %s and %s for users; if this is a header, write source and target instead",
            table.file,
            table.lines[0],
            *(pseudonyms.in_message(shown(cell)) for cell in first),
        )


def _unnamed_roles(table: Table) -> dict[str, str]:
    """Find the roles in a table without a header: two users, then perhaps a weight, and a time anywhere."""
    sample = table.frame.head(SAMPLE_ROWS)
    source, target, *others = sample.get_columns()
    roles = {"source": source.name, "target": target.name}
    if time := next((column.name for column in others if _mostly(column, _TIME)), None):
        roles["time"] = time
    if others and others[0].name != time and _mostly(others[0], _NUMBER):
        roles["weight"] = others[0].name
    if direction := next((column.name for column in others if _mostly(column, _DIRECTION)), None):
        roles["type"] = direction
    if _is_another_table(sample, roles):
        cause = "this does not look like an edge list; if it is one, add a header that starts with source and target"
        raise InputError(cause, file=table.file, line=table.lines[0])
    return roles


def _is_another_table(sample: pl.DataFrame, roles: Mapping[str, str]) -> bool:
    """Tell whether the rows hold sentences, an adjacency matrix, or words that no edge list would have."""
    if any(_mostly(column, _SENTENCE) for column in sample if column.name != roles.get("time")):
        return True
    if sample.height == sample.width >= _SMALLEST_MATRIX and all(_mostly(column, _MATRIX_ENTRY) for column in sample):
        return True
    source, target, *others = sample.get_columns()
    if not others or others[0].name in roles.values() or _mostly(others[0], KIND_WORD):
        return False
    has_numbered_users = _mostly(source, _NUMBER) and _mostly(target, _NUMBER)
    return not has_numbered_users or _mostly(others[0], " ")


def _mostly(column: pl.Series, pattern: str) -> bool:
    return column.str.contains(pattern).sum() * 2 >= max(column.count(), 1)


def _with_time_of_day(table: Table, time: str | None) -> Table:
    """Join a date to its time of day again, where the spaces between cells have parted them."""
    if time is None or time == table.frame.columns[-1]:
        return table
    clock = table.frame.to_series(table.frame.get_column_index(time) + 1)
    if not clock.head(SAMPLE_ROWS).str.contains("^[0-9]+:[0-9]").any():
        return table
    return replace(table, frame=table.frame.with_columns(pl.concat_str(time, clock, separator=" ", ignore_nulls=True)))


def _dictionary_keys(table: Table) -> list[str]:
    """List the attributes in a file from NetworkX, which writes a row's as `{'weight': 0.5}`."""
    quoted = table.frame["column_3"].str.extract_all("'[^']+':").explode().drop_nulls().unique(maintain_order=True)
    return quoted.head(_MAX_ATTRIBUTES).str.strip_chars("':").to_list()


def _with_dictionary_columns(table: Table, keys: list[str]) -> Table:
    attributes = pl.col("column_3").str
    values = {key: attributes.extract(rf"'{pl.escape_regex(key)}': *(?:np\.\w+\()?'?([^,')}}]*)") for key in keys}
    return replace(table, frame=table.frame.with_columns(**values))
