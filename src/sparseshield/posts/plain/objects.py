"""Plain JSON objects as a forum writes them. Each is read by its own keys, whatever the others in its message use."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import polars as pl

from sparseshield.errors import InputError
from sparseshield.posts.batch import REMOVALS, PostBatch
from sparseshield.posts.log import FileLog, ReadLog
from sparseshield.posts.plain.columns import KIND_OF_NAME, NOT_DELETED, REFERENCES, USUAL_NAMES, Roles, find_roles
from sparseshield.posts.plain.table import decode_tables
from sparseshield.tables import plain_name
from sparseshield.tables.layout import Expected
from sparseshield.tables.records import table_of

Event = dict[str, Any]
Keys = tuple[str, ...]

_NAMES = {role: tuple(map(plain_name, names)) for role, names in USUAL_NAMES.items()}
_TEXT_KEYS = frozenset(_NAMES["text"] + _NAMES["title"]) - {"post"}
_KNOWN_KEYS = frozenset(name for names in _NAMES.values() for name in names) | {"linkid", "day"}
_EXPECTED = Expected(_KNOWN_KEYS, _TEXT_KEYS, True, 1)
_DELETIONS, _ACCOUNTS = {"delete", "deleted"}, {"account", "user"}  # as kinds
_MOST_SHAPES, _MOST_TABLES, _MOST_KEYS, _LONGEST_KEY = 1000, 100, 200, 1000
_REMEDY = "not a known event: a post needs author and text, and an interaction needs user, kind and post"
_DELETION_REMEDY = 'a deletion gives the "id" of a post, repost or like, or an "account" alone'


class Spelling:
    """Which of an object's keys can play each role, best first."""

    def __init__(self, keys: Keys) -> None:
        names = {key: plain_name(key) for key in keys}
        self.known = [key for key in keys if names[key] in _KNOWN_KEYS and len(key) <= _LONGEST_KEY]
        self.texts = [key for key in self.known if names[key] in _TEXT_KEYS]
        self.keys = {
            role: [key for name in usual for key in self.known if names[key] == name] for role, usual in _NAMES.items()
        }

    def value(self, event: Event, role: str) -> Any:
        return next((event[key] for key in self.keys[role] if key in event), None)


@lru_cache(_MOST_SHAPES)  # across messages, since a forum may send one event in each
def _roles_of_keys(keys: Keys, post_is_text: bool, name: str) -> Roles | None:
    kinds = () if post_is_text else Spelling(keys).keys["kind"]
    sample = {key: "like" if key in kinds else "x" for key in keys}
    return find_roles(table_of({1: sample}, keys, name, _EXPECTED), {}) if keys else None


@dataclass
class Group:
    """Objects whose keys mean the same, and so make one table."""

    roles: Roles
    events: dict[int, Event] = field(default_factory=dict)  # by line

    def admits(self, roles: Roles) -> bool:
        both = self.roles.keys() & roles.keys()
        return (
            ("author" in roles) == ("author" in self.roles)
            and all(roles[role] == self.roles[role] for role in both)
            and {roles[role] for role in roles.keys() - both}.isdisjoint(self.roles.values())
            and {self.roles[role] for role in self.roles.keys() - both}.isdisjoint(roles.values())
        )


class Objects:
    """Gathers one message's objects. A null counts as a missing key, and a nested object as its `id`."""

    def __init__(self, file: FileLog) -> None:
        self._file = file
        self._spelling = lru_cache(_MOST_SHAPES)(Spelling)
        self._groups: list[Group] = []
        self._roles: dict[tuple[Keys, bool], Roles | None] = {}
        self._places: dict[tuple[tuple[Keys, bool], int], int] = {}
        self._last_places: dict[str, int] = {}  # of each post
        self._removals: list[tuple[str | None, str | None, None]] = []

    def add(self, line: int, given: Event) -> None:
        spelling = self._spelling(tuple(given))
        event = {
            key: value.get("id", value) if type(value) is dict and key not in spelling.texts else value
            for key in spelling.known
            if (value := given[key]) is not None
        }
        kinds = {str(event[key]).strip().lower() for key in spelling.keys["kind"] if key in event}
        is_act = not KIND_OF_NAME.keys().isdisjoint(kinds)
        deleted = spelling.value(event, "deleted")
        is_deleted = deleted is not None and not NOT_DELETED.fullmatch(str(deleted).strip())
        if (is_deleted or kinds & _DELETIONS) and self._remove(event, spelling, kinds):
            return
        post = spelling.value(event, "post")
        if not event.keys() & spelling.texts and (post is None or not is_act):  # a post may have no words
            event |= dict.fromkeys(spelling.texts[:1])
        shape = tuple(event), not is_act and " " in str(post)
        roles = self._roles_of(shape)
        if kinds & _DELETIONS or (is_deleted and "deleted" not in (roles or ())):
            self._file.skip(line, _DELETION_REMEDY)
        elif not roles:
            self._file.skip(line, _REMEDY)
        else:
            post = str(event[roles["id"]]) if "author" in roles and "id" in roles else None
            place = self._place(shape, roles, self._last_places.get(post, 0) if post else 0)
            self._groups[place].events[line] = event
            if post:
                self._last_places[post] = place

    def batches(self, log: ReadLog) -> Iterator[PostBatch]:
        name = self._file.name
        self._file.events += len(self._removals)
        yield PostBatch(removals=pl.DataFrame(self._removals, REMOVALS, orient="row"))
        for group in self._groups:
            keys = {key: None for event in group.events.values() for key in event}
            if len(keys) > _MOST_KEYS:
                raise InputError(f"the events use more than {_MOST_KEYS} different keys", file=name)
            yield from decode_tables(group.roles, [table_of(group.events, keys, name, _EXPECTED)], name, log, text=True)

    def _remove(self, event: Event, spelling: Spelling, kinds: set[str]) -> bool:
        """False if it does not say what goes. The `post_id` of an undone like is not the like's own."""
        keys = spelling.keys
        links = [key for role in REFERENCES.values() for key in keys[role]]
        own = keys["id"] + (keys["post"] if kinds & _DELETIONS else [])
        if (kinds & KIND_OF_NAME.keys() or event.keys() & links) and not event.keys() & spelling.texts:
            own = [key for key in own if key not in keys["post"]]
        rest = event.keys() - {*keys["deleted"], *keys["time"], *keys["kind"]}
        if is_account := kinds <= _DELETIONS | _ACCOUNTS and [*map(plain_name, rest)] in (["account"], ["accountid"]):
            own = [*rest]
        name = next((event[key] for key in own if key in event), None)
        if type(name) not in (str, int):
            return False
        name = str(name).strip()
        self._removals.append((None, name, None) if is_account or kinds & _ACCOUNTS else (name, None, None))
        return True

    def _roles_of(self, shape: tuple[Keys, bool]) -> Roles | None:
        if shape not in self._roles:
            self._check(len(self._roles), _MOST_SHAPES)
            self._roles[shape] = _roles_of_keys(*shape, self._file.name)
        return self._roles[shape]

    def _place(self, shape: tuple[Keys, bool], roles: Roles, first: int) -> int:
        """A group from the `first` on, so that an edit stays after its post."""
        if (shape, first) not in self._places:
            groups = self._groups
            place = next((at for at in range(first, len(groups)) if groups[at].admits(roles)), len(groups))
            if place == len(groups):
                self._check(place, _MOST_TABLES)
                groups.append(Group({}))
            groups[place].roles |= roles
            self._places[shape, first] = place
        return self._places[shape, first]

    def _check(self, count: int, most: int) -> None:
        if count >= most:
            cause = f"the events spell their keys in more than {most:,} ways; send fewer at once"
            raise InputError(cause, file=self._file.name)
