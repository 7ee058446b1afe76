"""Lists of users: sources, exclusions, plans and weights."""

import json
import re
from collections.abc import Callable
from typing import Any

import polars as pl

from sparseshield import pseudonyms
from sparseshield.errors import InputError
from sparseshield.graph.user_ids import Risks
from sparseshield.inputs import Input, Location, find_input
from sparseshield.tables import ONE_COLUMN, Table, plain_name, read_table, shown, to_ids, to_numbers
from sparseshield.tables.constants import constant

_USER_NAMES = (
    *("user", "userid", "users", "userids", "accountid", "account", "accounts", "authorid", "author", "did"),
    *("id", "ids", "node", "nodes", "nodeid", "source", "sources", "sourceid", "seed", "seeds", "shielded"),
    *("username", "screenname", "handle", "name"),
)
_COLUMN_NAMES = {
    "weight": ("weight", "risk", "score", "probability", "count"),
    "cost": ("cost", "costs", "price", "feeds", "followers"),
}
_HEADING = re.compile(r"(?i)[a-z]+[ _](user|account|source|node|id)s?")
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[]["{0-9-])')
_SEPARATED_ROW = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?+(?![#%])[^\n]*[,;|\t]")

Known = Callable[[str], bool]


def read_users(location: Location, *, known: Known | None = None) -> list[str]:
    """Read a list of user ids. The file is read whole, into memory.

    Args:
        location: A file with one id a line, a table with a column of users, a JSON array of ids, or a saved plan.
        known: A function that says whether an id is a user, such as `graph.users.__contains__`. It settles whether the
            first line is a header.

    Returns:
        The ids in the file's order, each once.

    Examples:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     _ = Path(folder, "users.csv").write_text("rank,user\\n1,ann\\n2,bob\\n")
        ...     read_users(Path(folder, "users.csv"))
        ['ann', 'bob']
    """
    source = find_input(location)
    content = _content(source)
    users = _json_users(content, source.name)
    if users is None:
        separator = None if _SEPARATED_ROW.search(content) else ONE_COLUMN
        table = read_table(source, names=(*_USER_NAMES, "target"), separator=separator)
        is_list = table.frame.width == 1 and not content.lstrip().startswith((b"PAR1", b"{", b"[{"))
        users = _listed_users(table, known) if is_list else _users_of_table(table)
    else:
        users = [user if known and known(user) else user.strip() for user in users]
    return list(dict.fromkeys(map(pseudonyms.of_user, users)))


def read_plan_diffusion(source: Input) -> str | None:
    """Read the diffusion that a saved plan was made for. Any other list of users has none."""
    whole = _whole_json(_content(source), source.name)
    return whole.get("diffusion") if isinstance(whole, dict) else None


def read_user_weights(location: Location, *, known: Known | None = None, meaning: str = "weight") -> dict[str, float]:
    """Read each user's weight, which may not be negative, from a table or a JSON object.

    With `meaning="cost"`, it reads costs, whose column has other names.
    """
    names = _COLUMN_NAMES[meaning]
    source = find_input(location)
    whole = _whole_json(_content(source), source.name)
    if isinstance(whole, dict) and whole and not any(plain_name(key) in names for key in whole):
        frame = pl.DataFrame({"user": list(whole), meaning: [str(weight) for weight in whole.values()]})
        table = Table(source.name, frame, constant(None, pl.Int64(), frame.height))
    else:
        table = read_table(source, names=(*_USER_NAMES, *names), min_names=2)
    user = table.find(_USER_NAMES) or table.frame.columns[0]
    others = [name for name in table.frame.columns if name != user]
    if not others:
        raise InputError(f"each row must hold a user and a {meaning}", file=table.file)
    weight = others[0] if len(others) == 1 else table.require(names, f"give the columns user and {meaning}")
    if weight == user:
        table.require(_USER_NAMES)  # raises: the first column was only guessed to hold the users
    if known and table.has_header and known(user) and not table.find([*_USER_NAMES, *names]):
        raise InputError(f"the {meaning} {shown(weight)} of {shown(user)} is not a number", file=table.file)
    users = to_ids(table, user)
    weights = to_numbers(table, weight, required=True)
    if len(users) and not (known and known(users[-1])):
        is_last = pl.int_range(len(users), eager=True) == len(users) - 1
        table.reject(is_last & users.str.contains("(?i)^(grand )?total:?$"), user, "is no user; remove the totals row")
    table.reject(weights < 0, weight, "is negative")
    users = pseudonyms.of_users(users)
    first_weights = pl.DataFrame([users, weights]).select(pl.last().first().over(pl.first())).to_series()
    table.reject(weights != first_weights, user, f"has another {meaning} further up")
    by_user = zip(users, weights, strict=True)
    return Risks(by_user) if plain_name(weight) == "risk" else dict(by_user)


def _content(source: Input) -> bytes:
    with source.open(keep=True) as stream:
        return stream.read()


def _whole_json(content: bytes, file: str) -> Any:
    """Parse a file that is one JSON value, keeping numbers as written. Any other file gives None."""
    if not _JSON_START.match(content):
        return None
    try:
        return json.loads(content, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # JSON lines
            return None
        raise InputError(f"this is not valid JSON: {error.msg}", file=file, line=error.lineno) from error
    except (UnicodeDecodeError, RecursionError) as error:
        raise InputError("this JSON is not UTF-8 text, or is nested too deeply", file=file) from error


def _json_users(content: bytes, file: str) -> list[str] | None:
    """Return the ids of a JSON array or a plan, or None if the file is to be read as a table."""
    whole = _whole_json(content, file)
    if isinstance(whole, dict):
        lists = {plain_name(key): value for key, value in whole.items() if plain_name(key) in ("users", "sources")}
        whole = lists.get("users", lists.get("sources"))
        if lists and not (isinstance(whole, list) and all(isinstance(user, str) for user in whole)):
            raise InputError('"users" must be a list of ids', file=file)
    if whole is None or (whole and all(isinstance(row, dict) for row in whole)):
        return None
    if not all(isinstance(user, str) and user.strip() for user in whole):
        raise InputError("the array must hold only ids", file=file)
    return list(whole)


def _listed_users(table: Table, known: Known | None) -> list[str]:
    """A list may mix names and numbers, and a user may be called `source`, so the first line is judged here."""
    column = table.frame.columns[0]
    users = to_ids(table, column).to_list()
    if table.has_header:
        users.insert(0, column)
    first = users[0] if users else ""
    if (plain_name(first) in _USER_NAMES or _HEADING.fullmatch(first)) and not (known and known(first)):
        users = users[1:]
    if known and len(users) == 1 and not known(users[0]) and all(map(known, users[0].split())):
        return users[0].split()
    return users


def _users_of_table(table: Table) -> list[str]:
    if table.find(["source"]) and table.find(["target"]):
        raise InputError("this is an edge list, not a list of users", file=table.file)
    if table.frame.width == 1 and table.frame.height > 1:
        return to_ids(table, table.frame.columns[0]).to_list()
    if not table.has_header and table.frame.height == 1:
        return [user for user in table.frame.row(0) if user]
    return to_ids(table, table.require(_USER_NAMES, "give one id a line, or name the column user")).to_list()
