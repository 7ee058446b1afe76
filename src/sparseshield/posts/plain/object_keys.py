"""What the keys of a plain JSON object mean. A sender uses few spellings, so each is worked out once."""

from functools import lru_cache
from typing import Any

from sparseshield.posts.log import looks_meaningful
from sparseshield.posts.plain.columns import REFERENCES, USUAL_NAMES, Roles, context_roles
from sparseshield.posts.plain.roles import find_roles
from sparseshield.tables import plain_name
from sparseshield.tables.layout import Expected
from sparseshield.tables.records import table_of

Event = dict[str, Any]
Keys = tuple[str, ...]
Columns = tuple[tuple[str, str], ...]  # pairs of a role and the key that the user has named for it

MAX_SPELLINGS = 1000
_NAMES = {role: tuple(map(plain_name, names)) for role, names in USUAL_NAMES.items()}
_TEXT_KEYS = frozenset(_NAMES["text"] + _NAMES["title"]) - {"post"}
_KNOWN_KEYS = frozenset(name for names in _NAMES.values() for name in names) | {"day"}
_EXPECTED = Expected(_KNOWN_KEYS, _TEXT_KEYS, True, 1)
_LONGEST_KEY = 1000


class Spelling:
    """Says which of an object's keys can play each role. `keys` lists them by role, best first."""

    def __init__(self, keys: Keys, columns: Columns = ()) -> None:
        names = {key: plain_name(key) for key in keys if len(key) <= _LONGEST_KEY}
        chosen = {plain_name(name): role for role, name in columns if name}
        unwanted = [role for role, name in columns if not name]
        self.known = [key for key, name in names.items() if name in _KNOWN_KEYS or name in chosen]
        self.doubtful = dict.fromkeys(key for key in names if key not in self.known and looks_meaningful(key))
        self.keys: dict[str, list[str]] = {role: [] for role in unwanted}
        for role, usual_names in _NAMES.items():
            if role not in unwanted:
                named = [key for key in self.known if chosen.get(names[key]) == role]
                free_names = [name for name in usual_names if name not in chosen]
                self.keys[role] = named or [key for name in free_names for key in self.known if names[key] == name]
        self.context = context_roles(names, dict(columns))
        self.texts = [key for key in self.keys["text"] + self.keys["title"] if names[key] != "post"]
        self.links = [key for role in REFERENCES.values() for key in self.keys[role]]
        self.days = [key for key in self.known if names[key] in ("date", "day")]
        self.accounts = [key for key in self.known if names[key] in ("account", "accountid")]
        self.authors = [key for key in self.keys["author"] if names[key].startswith("author")]

    def value(self, event: Event, role: str) -> Any:
        """Return the value under the best key for this role, or None."""
        for key in self.keys[role]:
            if key in event:
                return event[key]
        return None


spelling_of = lru_cache(MAX_SPELLINGS)(Spelling)


def first_key(event: Event, keys: list[str]) -> str | None:
    """Return the first of the keys that the event has."""
    for key in keys:
        if key in event:
            return key
    return None


@lru_cache(MAX_SPELLINGS)
def roles_of(keys: Keys, post_is_text: bool, columns: Columns) -> Roles | None:
    """Give each key the role that it would have as a table's column, by making a table of one sample row."""
    kinds = () if post_is_text else spelling_of(keys, columns).keys["kind"]
    sample = {key: "like" if key in kinds else "x" for key in keys}
    names = set(map(plain_name, keys))
    given = {role: name for role, name in columns if not name or plain_name(name) in names}
    return find_roles(table_of({1: sample}, keys, "", _EXPECTED), given) if keys else None
