"""Reading the values of a plain event as ids, links, texts and marks."""

from hashlib import blake2b

import msgspec

from sparseshield.posts.extras import CONTEXT
from sparseshield.posts.formats.base import DamagedEventError
from sparseshield.posts.formats.reddit import NOT_USERS, REMOVED_TEXTS
from sparseshield.posts.plain.columns import ID_ROLES, NOT_SET, Roles
from sparseshield.posts.plain.object_keys import Event, Spelling
from sparseshield.tables import shown
from sparseshield.tables.cells import MISSING_VALUES
from sparseshield.tables.tidying import PADDING

_NESTED_TYPES = frozenset({dict, list})
_EXACT_FLOATS = 1 << 53  # from here on, a float cannot hold every whole number
_NO_LINK = frozenset(MISSING_VALUES) | {name.lower() for name in NOT_USERS}


def known_values(given: Event, spelling: Spelling) -> Event:
    """Return the values whose keys have a role. A null counts as a missing key, and a nested object as its `id`."""
    event = {}
    for key in spelling.known:
        value = given[key]
        if type(value) is dict and key not in spelling.texts:
            event[key] = value.get("id", value)
        elif value is not None:
            event[key] = value
    return event


def has_nested_values(event: Event) -> bool:
    return not _NESTED_TYPES.isdisjoint(map(type, event.values()))


def refuse_rounded_ids(event: Event, spelling: Spelling) -> None:
    """Refuse an id that has lost its last digits, since different users or posts would merge."""
    if float not in map(type, event.values()):
        return
    for role in ID_ROLES:
        for key in spelling.keys[role]:
            if type(event.get(key)) is float and abs(event[key]) >= _EXACT_FLOATS:
                raise DamagedEventError(f"{shown(key)} is a decimal number too long to be exact; write ids as text")


def refuse_nested_ids(event: Event, roles: Roles) -> None:
    """Refuse a list or an object where an id belongs, unless it is empty, which is how R writes a missing value."""
    if not has_nested_values(event):
        return
    for key in (roles[role] for role in ID_ROLES if role in roles):
        if type(event.get(key)) in _NESTED_TYPES and event[key]:
            raise DamagedEventError(f"{shown(key)} is a list, or an object without an id; give the id itself")


def as_id(value: object) -> str | None:
    """Return an id as text. Some senders write every number as a float.

    >>> as_id(" ann "), as_id(7.0), as_id(""), as_id(True)
    ('ann', '7', None, None)
    """
    if value is None:
        return None
    if type(value) is float and value.is_integer():
        value = int(value)
    if type(value) not in (str, int, float):
        return None
    return str(value).strip(PADDING) or None


def as_link(value: object) -> str | None:
    """Return the id of another post or user, or None for a word such as `NA` or `[deleted]`."""
    name = as_id(value)
    return None if name is None or name.lower() in _NO_LINK else name


def as_text(value: object) -> str:
    """Return a post's text, which is empty if it is blank or says that it was removed."""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return "" if text in REMOVED_TEXTS or not text.strip(PADDING) else text


def as_word(value: object) -> str:
    """Return a kind or a visibility in the spelling that it is looked up by."""
    return str(value).strip().lower()


def is_set(value: object) -> bool:
    """Return whether a mark such as `deleted` says yes, or gives a date."""
    return value is not None and not NOT_SET.fullmatch(str(value).strip())


def made_up_id(cells: Event) -> str:
    """Make an id from an event's content. It is the same in any message, so that the event counts once."""
    content = sorted((role, str(value)) for role, value in cells.items() if role not in ("deleted", "hate", *CONTEXT))
    return f"row-{blake2b(msgspec.json.encode(content), digest_size=8).hexdigest()}"
