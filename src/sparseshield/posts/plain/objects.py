"""Plain events: JSON objects as a forum writes them, in a request or a file. Each is read by its own keys."""

import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import msgspec
import polars as pl

from sparseshield.errors import InputError
from sparseshield.posts.batch import FOLLOWS, INTERACTIONS, PLACE, POSTS, PRIVATE, REMOVALS, PostBatch
from sparseshield.posts.formats.reddit import BY_NOBODY, NOT_USERS, REMOVED_TEXTS
from sparseshield.posts.log import GENERATED_MARK, PLAIN_EVENTS, FileLog, ReadLog
from sparseshield.posts.plain.columns import (
    FOLLOW_OF_NAME,
    KIND_OF_NAME,
    NOT_DELETED,
    OTHER_KINDS,
    PRIVATE_VISIBILITIES,
    REFERENCES,
    RETWEET,
    Roles,
    replies_pass_on,
)
from sparseshield.posts.plain.object_dates import Dates, is_whole_day, usual_date
from sparseshield.posts.plain.spelling import MOST_SPELLINGS, Event, Keys, Spelling, roles_of, spelling_of
from sparseshield.posts.rows import NOT_PUBLIC, drain
from sparseshield.tables import plain_name
from sparseshield.tables.cells import MISSING_VALUES
from sparseshield.tables.tidying import PADDING

_DELETIONS, _ACCOUNTS = {"delete", "deleted"}, {"account", "user"}  # as kinds
_DELETED_KINDS = {"post": "post", "topic": "post"} | {
    name: kind if kind in ("repost", "like") else "post" for name, kind in KIND_OF_NAME.items()
}
_NO_LINK = frozenset(MISSING_VALUES) | {name.lower() for name in NOT_USERS}
_REMEDY = "not a known event: a post needs author and text, and an interaction needs user, kind and post"
_DELETION_REMEDY = 'a deletion gives the "id" of a post, repost or like, or an "account" alone'
_SCHEMAS = [pl.Schema({**schema, PLACE: pl.Int64()}) for schema in (POSTS, INTERACTIONS, REMOVALS, FOLLOWS)]
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class Objects:
    """Decodes one stream, like a `Decoder`. A null counts as a missing key, and a nested object as its `id`."""

    def __init__(self, name: str, log: ReadLog, *, text: bool = True, columns: Mapping[str, str] | None = None) -> None:
        self.file = FileLog(name, PLAIN_EVENTS)
        log.files.append(self.file)
        self.line_count = 0
        self._log, self._keeps_text = log, text
        self._columns = tuple((columns or {}).items())
        self._dates = Dates(name)
        self._shapes: set[Keys] = set()
        self._posts: list[Any] = []  # flat, as in `Rows`
        self._interactions: list[Any] = []
        self._removals: list[Any] = []
        self._follows: list[Any] = []

    @property
    def pending_count(self) -> int:
        return sum(len(rows) // len(schema) for rows, schema in zip(self._lists, _SCHEMAS, strict=True))

    @property
    def _lists(self) -> tuple[list[Any], ...]:
        return self._posts, self._interactions, self._removals, self._follows

    def feed(self, lines: bytes) -> None:
        """Decode whole lines. The last needs no line end."""
        for line in lines.removeprefix(b"\xef\xbb\xbf").removesuffix(b"\n").split(b"\n") if lines else ():
            self.line_count += 1
            if line.startswith(GENERATED_MARK):
                self._log.generated = True
            elif line.strip():
                try:
                    event = _decode_object(line)
                except (ValueError, msgspec.DecodeError, RecursionError):
                    cause: str | None = "each line must be one JSON object, in UTF-8"
                else:
                    cause = self._add(event)
                if cause:
                    self.file.skip(self.line_count, cause)
                else:
                    self.file.events += 1

    def skip(self, cause: str) -> None:
        """Count a line that could not be fed."""
        self.line_count += 1
        self.file.skip(self.line_count, cause)

    def take(self) -> PostBatch:
        """What was decoded since the last call."""
        self._dates.settle(self._lists)
        frames = [drain(rows, schema.names(), schema) for rows, schema in zip(self._lists, _SCHEMAS, strict=True)]
        posts, interactions, removals, follows = frames
        return PostBatch(posts, interactions, removals, follows=follows)

    def _add(self, given: Event) -> str | None:
        """Returns the cause if it is no event."""
        spelling = spelling_of(tuple(given), self._columns)
        event = {
            key: value.get("id", value) if type(value) is dict and key not in spelling.texts else value
            for key in spelling.known
            if (value := given[key]) is not None
        }
        kinds = {str(event[key]).strip().lower() for key in spelling.keys["kind"] if key in event}
        deleted = spelling.value(event, "deleted")
        is_deleted = bool(kinds & _DELETIONS) or not (deleted is None or NOT_DELETED.fullmatch(str(deleted).strip()))
        if names := kinds & FOLLOW_OF_NAME.keys():
            return self._add_follow(event, spelling, min(names), is_deleted=is_deleted)
        if is_deleted:
            return self._add_deletion(event, spelling, kinds)
        roles = self._roles(event, spelling, kinds)
        if not roles:
            return _REMEDY
        user = _name(event.get(roles["author" if "author" in roles else "target"]))
        if user is None:
            return "no author" if "author" in roles else "no target"
        if user in NOT_USERS:
            self._log.ignored[BY_NOBODY] += 1
        elif "author" in roles:
            self._add_post({role: event.get(key) for role, key in roles.items()}, user, roles, event, spelling)
        else:
            self._add_interaction({role: event.get(key) for role, key in roles.items()}, user, roles, event, spelling)
        return None

    def _roles(self, event: Event, spelling: Spelling, kinds: set[str]) -> Roles | None:
        is_act = not KIND_OF_NAME.keys().isdisjoint(kinds)
        post = spelling.value(event, "post")
        keys = tuple(event)
        if event.keys().isdisjoint(spelling.texts) and (post is None or not is_act):  # a post may have no words
            keys += tuple(spelling.texts[:1])
        self._shapes.add(keys)
        if len(self._shapes) > MOST_SPELLINGS:
            raise InputError(f"the events spell their keys in more than {MOST_SPELLINGS:,} ways", file=self.file.name)
        try:
            return roles_of(keys, not is_act and " " in str(post), self._columns)
        except InputError as error:
            raise InputError(error.cause, file=self.file.name, line=self.line_count) from None

    def _add_post(self, cells: Event, author: str, roles: Roles, event: Event, spelling: Spelling) -> None:
        place = self.line_count
        post = _name(cells.get("id")) or _made_up_id(cells)
        time = self._date(roles.get("time"), event, spelling)
        edited = self._date(roles.get("edited"), event, spelling)
        if "visibility" in cells and str(cells["visibility"]).strip().lower() in PRIVATE_VISIBILITIES:
            self._log.ignored[NOT_PUBLIC] += 1
            self._removals += (post, None, edited, PRIVATE, author, place)
            return
        language = _name(cells.get("language"))
        parts = [_text(cells[role]) for role in ("title", "text") if cells.get(role) is not None]
        text = "\n".join(filter(None, parts)) if parts and self._keeps_text else None
        links = {}
        for kind, role in REFERENCES.items():
            link = _link(cells.get(f"{role}_user")), _link(cells.get(role))
            if link != (None, None):
                links[kind] = link
        if "repost" in links:
            source, original = links["repost"]
            via = _link(cells.get("via"))
            self._interactions += (post, "repost", source, author, original, via, True, time, language, place)
            if source and original and (copy := re.match(RETWEET, text or "")):  # it may be cut, so it has no place
                self._posts += (original, source, None, None, copy[1], language, None, None)
            return
        self._posts += (post, author, time, edited, text, language, None, place)
        for kind, (source, parent) in links.items():
            passes_on = kind == "quote" or replies_pass_on(roles)
            self._interactions += (post, kind, source, author, parent, None, passes_on, time, language, place)

    def _add_interaction(self, cells: Event, user: str, roles: Roles, event: Event, spelling: Spelling) -> None:
        kind = KIND_OF_NAME.get(str(cells.get("kind", "repost")).strip().lower())
        if kind is None:
            self._log.ignored[OTHER_KINDS] += 1
            return
        source, post, via = (_link(cells.get(role)) for role in ("source", "post", "via"))
        time = self._date(roles.get("time"), event, spelling)
        name = _name(cells.get("id"))
        if name is None and (post or time is not None):  # without either, events that look alike may be separate
            name = _made_up_id(cells)
        passes_on = kind in ("repost", "quote", "reply")
        language = _name(cells.get("language"))
        self._interactions += (name, kind, source, user, post, via, passes_on, time, language, self.line_count)

    def _add_follow(self, event: Event, spelling: Spelling, name: str, *, is_deleted: bool) -> str | None:
        kind, stands = FOLLOW_OF_NAME[name]
        stands = stands and not is_deleted
        own_id, source = _name(spelling.value(event, "id")), _link(spelling.value(event, "source"))
        user = _name(spelling.value(event, "author"))
        target = _name(spelling.value(event, "target"))
        if source is None and user and target:  # then the target is whom the user follows
            source = target
        elif source:
            user = target or user
        if not (user and source) and (stands or own_id is None):
            return f'a {kind} gives the "user" who acts, and the "source" whom they {kind}'
        time = self._date(next((key for key in spelling.keys["time"] if key in event), None), event, spelling)
        if is_deleted:
            time = usual_date(spelling.value(event, "deleted")) or time
        self._follows += (own_id, kind, source if user else None, user, time, stands, self.line_count)
        return None

    def _add_deletion(self, event: Event, spelling: Spelling, kinds: set[str]) -> str | None:
        keys = spelling.keys
        has_text = not event.keys().isdisjoint(spelling.texts)
        has_link = not event.keys().isdisjoint(spelling.links)
        rest = list(event.keys() - {*keys["deleted"], *keys["time"], *keys["kind"]})
        # The whole row of a deleted post or like has the time of its making, which says nothing about the deletion.
        dated_by = keys["deleted"] + (keys["time"] if len(rest) == 1 else [])
        dates = [usual_date(event[key]) for key in dated_by if key in event and not is_whole_day(event[key])]
        time = next((date for date in dates if date is not None), None)

        is_account = kinds <= _DELETIONS | _ACCOUNTS and len(rest) == 1 and rest[0] in spelling.accounts
        own = rest if is_account else keys["id"] + (keys["post"] if kinds & _DELETIONS else [])
        if (kinds & KIND_OF_NAME.keys() or has_link) and not has_text:  # an undone like's `post_id` is not its own
            own = [key for key in own if key not in keys["post"]]
        name = _name(next((event[key] for key in own if key in event), None))
        if name is None:
            roles = self._roles(event, spelling, kinds) if has_text else None
            if not roles:
                return _DELETION_REMEDY
            name = _made_up_id({role: event.get(key) for role, key in roles.items()})
        if is_account or kinds & _ACCOUNTS:
            self._removals += (None, name, time, None, None, self.line_count)
            return None
        kind = next((_DELETED_KINDS[kind] for kind in sorted(kinds) if kind in _DELETED_KINDS), None)
        if spelling.value(event, "repost_of") is not None:
            kind = "repost"
        elif kind is None and (has_text or has_link or any(plain_name(key) == "postid" for key in own[:1])):
            kind = "post"
        author = _name(next((event[key] for key in spelling.authors if key in event), None))
        self._removals += (name, None, time, kind, author, self.line_count)
        return None

    def _date(self, key: str | None, event: Event, spelling: Spelling) -> object:
        if key is None:
            return None
        day = next((event[other] for other in spelling.days if other != key and other in event), None)
        return self._dates.read(event[key], day, key, self.line_count)


def _name(value: object) -> str | None:
    """An id as text. Some senders write every number as a float."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return (str(value).strip(PADDING) or None) if type(value) in (str, int, float) else None


def _link(value: object) -> str | None:
    name = _name(value)
    return None if name is None or name.lower() in _NO_LINK else name


def _text(value: object) -> str:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return "" if text in REMOVED_TEXTS or not text.strip(PADDING) else text


def _made_up_id(cells: Event) -> str:
    """The same for the same event in any message, so that it counts once."""
    content = sorted((role, str(value)) for role, value in cells.items() if role != "deleted")
    return f"row-{blake2b(msgspec.json.encode(content), digest_size=8).hexdigest()}"
