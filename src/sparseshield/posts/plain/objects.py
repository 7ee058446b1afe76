"""Plain events: JSON objects as a forum writes them, in a request or a file. Each is read by its own keys."""

import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import msgspec
import polars as pl

from sparseshield.errors import InputError
from sparseshield.posts.batch import FOLLOWS, INTERACTIONS, PLACE, POSTS, PRIVATE, REMOVALS, PostBatch
from sparseshield.posts.extras import CONTEXT, NO_EXTRAS, NOBODY, Extras
from sparseshield.posts.formats.reddit import ALL_GONE, BY_NOBODY, GONE_USERS, NOT_USERS, REMOVED_TEXTS
from sparseshield.posts.log import GENERATED_MARK, PLAIN_EVENTS, FileLog, ReadLog
from sparseshield.posts.own_scores import ScoreError, as_score, named_score
from sparseshield.posts.plain.columns import (
    BARE_REPOSTS,
    FOLLOW_OF_NAME,
    KIND_OF_NAME,
    LINK_ROLES,
    NOT_SET,
    OTHER_KINDS,
    POST_KINDS,
    PRIVATE_KIND,
    PUBLIC_VISIBILITIES,
    REFERENCES,
    RETWEET,
    YES,
    Roles,
    replies_pass_on,
    retweets_carry_text,
)
from sparseshield.posts.plain.object_dates import Dates, is_whole_day, usual_date
from sparseshield.posts.plain.spelling import MOST_SPELLINGS, Event, Keys, Spelling, roles_of, spelling_of
from sparseshield.posts.rows import NOT_PUBLIC, AddedColumns, drain
from sparseshield.tables import plain_name, shown
from sparseshield.tables.cells import MISSING_VALUES
from sparseshield.tables.records import lists_inside
from sparseshield.tables.tidying import PADDING

_DELETIONS, _ACCOUNTS = {"delete", "deleted"}, {"account", "user"}  # as kinds
_DELETED_KINDS = {"post": "post", "topic": "post"} | {
    name: kind if kind in ("repost", "like") else "post" for name, kind in KIND_OF_NAME.items()
}
_TRIED_ITEMS = 5
_LINKS = [(kind, role, f"{role}_user") for kind, role in REFERENCES.items()]
_ID_ROLES = ("id", "author", "target", *LINK_ROLES)
_NESTED = frozenset({dict, list})
_EXACT_FLOATS = 1 << 53
_NO_LINK = frozenset(MISSING_VALUES) | {name.lower() for name in NOT_USERS}
_REMEDY = "not a known event: a post needs author and text, and an interaction needs user, kind and post"
_DELETION_REMEDY = 'a deletion gives the "id" of a post, repost or like, or an "account" alone'
_SCHEMAS = [pl.Schema({**schema, PLACE: pl.Int64()}) for schema in (POSTS, INTERACTIONS, REMOVALS, FOLLOWS)]
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class Objects:
    """Decodes one stream, like a `Decoder`. A null counts as a missing key, and a nested object as its `id`."""

    def __init__(
        self,
        name: str,
        log: ReadLog,
        *,
        text: bool = True,
        columns: Mapping[str, str] | None = None,
        extras: Extras = NO_EXTRAS,
    ) -> None:
        self.file = FileLog(name, PLAIN_EVENTS)
        log.files.append(self.file)
        self.line_count = 0
        self._log, self._keeps_text = log, text
        self._columns = tuple((columns or {}).items())
        self._extras = extras
        self._takes_labels = bool(columns and columns.get("hate"))
        self._dates = Dates(name)
        self._shapes: set[Keys] = set()
        self._doubtful_keys: dict[str, None] = {}  # not read, though they may be worth it
        self._named_keys: set[str] = set()
        self._lines_before = 0  # in earlier files
        self._has_bare_events = False
        self._posts: list[Any] = []  # flat, as in `Rows`
        self._interactions: list[Any] = []
        self._removals: list[Any] = []
        self._follows: list[Any] = []
        self._added = AddedColumns()

    @property
    def pending_count(self) -> int:
        return sum(len(rows) // len(schema) for rows, schema in zip(self._lists, _SCHEMAS, strict=True))

    @property
    def _lists(self) -> tuple[list[Any], ...]:
        return self._posts, self._interactions, self._removals, self._follows

    def start_file(self, name: str) -> None:
        """Go on with another file, whose rows join the same batch."""
        self.file = FileLog(name, PLAIN_EVENTS)
        self._log.files.append(self.file)
        self._dates = Dates(name)
        self._lines_before += self.line_count
        self.line_count = 0
        self._has_bare_events = False

    def end_file(self) -> None:
        """Note the keys that may have been worth reading, unless an earlier file had them too."""
        self._dates.settle(self._lists)
        self.file.unused_columns = [key for key in self._doubtful_keys if key not in self._named_keys]
        self._named_keys.update(self._doubtful_keys)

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
                    self.file.skip(self.line_count, "each line must be one JSON object, in UTF-8")
                else:
                    if self._has_bare_events or not self._take_lists(event):
                        self._has_bare_events |= self._take(event)

    def skip(self, cause: str) -> None:
        """Count a line that could not be fed."""
        self.line_count += 1
        self.file.skip(self.line_count, cause)

    def take(self) -> PostBatch:
        """What was decoded since the last call."""
        self._dates.settle(self._lists)
        frames = [drain(rows, schema.names(), schema) for rows, schema in zip(self._lists, _SCHEMAS, strict=True)]
        posts, interactions, removals, follows = frames
        return PostBatch(self._added.add_to(posts), interactions, removals, follows=follows)

    def _take(self, event: Event) -> bool:
        if cause := self._add(event):
            self.file.skip(self.line_count, cause)
        else:
            self.file.events += 1
        return not cause

    def _take_lists(self, wrapper: Event) -> bool:
        """Whether it is an object around lists of events. Their items then count in place of lines."""
        if _NESTED.isdisjoint(map(type, wrapper.values())):
            return False
        lists = {key: items for key, items in lists_inside(wrapper) if self._starts_with_events(items)}
        spelling = spelling_of(tuple(wrapper), self._columns)
        if not lists or any(isinstance(wrapper[key], str) for key in spelling.keys["text"]):  # a post, with comments
            self._doubtful_keys |= dict.fromkeys(lists)
            return False
        self.file.unit = "item"
        self.line_count -= 1
        for key, items in lists.items():
            if PRIVATE_KIND.search(key.lower()):
                self._log.ignored[NOT_PUBLIC] += len(items)
                continue
            for item in items:
                self.line_count += 1
                self._take(item)
        return True

    def _starts_with_events(self, items: list[Event]) -> bool:
        """Any list may have a `deleted` item, so deletions do not count."""
        trial = Objects("", ReadLog(), columns=dict(self._columns))
        for item in items[:_TRIED_ITEMS]:
            trial._add(item)
        return bool(trial._posts or trial._interactions or trial._follows)

    @property
    def _place(self) -> int:
        return self._lines_before + self.line_count

    def _add(self, given: Event) -> str | None:
        """Returns the cause if it is no event."""
        spelling = spelling_of(tuple(given), self._columns)
        if spelling.doubtful and len(self._doubtful_keys) < MOST_SPELLINGS:
            self._doubtful_keys |= spelling.doubtful
        event = {
            key: value.get("id", value) if type(value) is dict and key not in spelling.texts else value
            for key in spelling.known
            if (value := given[key]) is not None
        }
        kinds = {str(event[key]).strip().lower() for key in spelling.keys["kind"] if key in event}
        if float in map(type, event.values()) and (key := _rounded_id(event, spelling)):
            return f"{shown(key)} is a decimal number too long to be exact; write ids as text"
        is_deleted = bool(kinds & _DELETIONS) or _is_set(spelling.value(event, "deleted"))
        if names := kinds & FOLLOW_OF_NAME.keys():
            return self._add_follow(event, spelling, min(names), is_deleted=is_deleted)
        if is_deleted:
            return self._add_deletion(event, spelling, kinds)
        roles = self._roles(event, spelling, kinds)
        if not roles:
            return _REMEDY
        if not _NESTED.isdisjoint(map(type, event.values())) and (key := _nested_id(event, roles)):
            return f"{shown(key)} is a list, or an object without an id; give the id itself"
        user = _name(event.get(roles["author" if "author" in roles else "target"]))
        if user is None:
            return "no author" if "author" in roles else "no target"
        if user in GONE_USERS and "author" in roles and self._extras.authorless:
            user = NOBODY
        elif user in NOT_USERS:
            text = event.get(roles["text"]) if "text" in roles and "title" not in roles else None
            self._log.ignored[ALL_GONE if isinstance(text, str) and text in REMOVED_TEXTS else BY_NOBODY] += 1
            return None
        cells = {role: event.get(key) for role, key in roles.items()}
        if "hate" in cells:
            try:
                cells["hate"] = self._score(cells["hate"], roles["hate"])
            except ScoreError as error:
                return str(error)
        if self._extras.context:
            cells |= {role: given[key] for role, key in spelling.context.items()}
        if "author" not in roles:
            self._add_interaction(cells, user, roles, event, spelling)
        elif kinds:
            self._add_by_kind(cells, user, roles, event, spelling)
        else:
            self._add_post(cells, user, roles, event, spelling)
        return None

    def _score(self, value: object, key: str) -> float | None:
        """Only a key that the user has named may hold labels."""
        if value is None or not self._keeps_text:
            return None
        if self._takes_labels:
            return named_score(value, key)
        if (score := as_score(value)) is None:
            raise ScoreError(f"{shown(key)} must be a score from 0 to 1")
        return score

    def _add_by_kind(self, cells: Event, user: str, roles: Roles, event: Event, spelling: Spelling) -> None:
        """An event with a text and a kind. A `type` or an `event` may mean anything, but a `kind` must be known."""
        name = str(cells.get("kind", "post")).strip().lower()
        kind = KIND_OF_NAME.get(name)
        linked = cells.get("post") or cells.get("reply_to")
        if PRIVATE_KIND.search(name):
            self._add_post(cells | {"visibility": name}, user, roles, event, spelling)
        elif kind == "like":
            self._add_interaction(cells | {"post": linked}, user, roles, event, spelling)
        elif kind in REFERENCES and linked is not None and cells.get(REFERENCES[kind]) is None:
            self._add_post(cells | {"reply_to": None, REFERENCES[kind]: linked}, user, roles, event, spelling)
        elif kind or name in POST_KINDS or roles["kind"].lower() != "kind":
            self._add_post(cells, user, roles, event, spelling)
        else:
            self._log.ignored[OTHER_KINDS] += 1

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
        place = self._place
        post = _name(cells.get("id")) or _made_up_id(cells)
        time = self._date(roles.get("time"), event, spelling)
        edited = self._date(roles.get("edited"), event, spelling)
        is_public = "visibility" not in cells or str(cells["visibility"]).strip().lower() in ("", *PUBLIC_VISIBILITIES)
        if not is_public or _is_set(cells.get("is_private")):
            self._log.ignored[NOT_PUBLIC] += 1
            self._removals += (post, None, edited, PRIVATE, author, place)
            return
        language = _name(cells.get("language"))
        parts = [_text(cells[role]) for role in ("title", "text") if cells.get(role) is not None]
        text = "\n".join(filter(None, parts)) if parts and self._keeps_text else None
        links = {}
        for kind, role, user_role in _LINKS:
            if role in cells or user_role in cells:
                link = _link(cells.get(user_role)), _link(cells.get(role))
                if link != (None, None):
                    links[kind] = link
        if "repost" in links:
            source, original = links["repost"]
            via = _link(cells.get("via"))
            self._interactions += (post, "repost", source, author, original, via, True, time, language, place)
            spelled = re.match(RETWEET, text or "")
            copy = spelled[2] if spelled else text if retweets_carry_text(roles) else None
            if source and original and copy:  # it may be cut, so it has no place
                self._add_columns(cells)
                self._posts += (original, source, None, None, copy, language, None, None)
            return
        if "is_repost" in cells and YES.match(str(cells["is_repost"])):
            self._log.ignored[BARE_REPOSTS] += 1
        self._add_columns(cells)
        self._posts += (post, author, time, edited, text, language, None, place)
        for kind, (source, parent) in links.items():
            passes_on = kind == "quote" or replies_pass_on(roles)
            self._interactions += (post, kind, source, author, parent, None, passes_on, time, language, place)

    def _add_columns(self, cells: Event) -> None:
        """For the post that is added next."""
        row = len(self._posts) // len(_SCHEMAS[0])
        if cells.get("hate") is not None:
            self._added.scores[row] = cells["hate"]
        if self._extras.context:
            self._added.locate(row, *(_name(cells.get(role)) for role in CONTEXT))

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
        self._interactions += (name, kind, source, user, post, via, passes_on, time, language, self._place)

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
        self._follows += (own_id, kind, source if user else None, user, time, stands, self._place)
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
            self._removals += (None, name, time, None, None, self._place)
            return None
        kind = next((_DELETED_KINDS[kind] for kind in sorted(kinds) if kind in _DELETED_KINDS), None)
        if spelling.value(event, "repost_of") is not None:
            kind = "repost"
        elif kind is None and (has_text or has_link or any(plain_name(key) == "postid" for key in own[:1])):
            kind = "post"
        author = _name(next((event[key] for key in spelling.authors if key in event), None))
        self._removals += (name, None, time, kind, author, self._place)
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


def _is_set(value: object) -> bool:
    return value is not None and not NOT_SET.fullmatch(str(value).strip())


def _rounded_id(event: Event, spelling: Spelling) -> str | None:
    """The key of an id that has lost its last digits, so that different users or posts would merge."""
    keys = (key for role in _ID_ROLES for key in spelling.keys[role])
    return next((key for key in keys if type(event.get(key)) is float and abs(event[key]) >= _EXACT_FLOATS), None)


def _nested_id(event: Event, roles: Roles) -> str | None:
    """The key that should hold an id, and holds more. R writes an empty list for a missing value."""
    keys = (roles[role] for role in _ID_ROLES if role in roles)
    return next((key for key in keys if type(event.get(key)) in _NESTED and event[key]), None)


def _link(value: object) -> str | None:
    name = _name(value)
    return None if name is None or name.lower() in _NO_LINK else name


def _text(value: object) -> str:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return "" if text in REMOVED_TEXTS or not text.strip(PADDING) else text


def _made_up_id(cells: Event) -> str:
    """The same for the same event in any message, so that it counts once."""
    content = sorted((role, str(value)) for role, value in cells.items() if role not in ("deleted", "hate", *CONTEXT))
    return f"row-{blake2b(msgspec.json.encode(content), digest_size=8).hexdigest()}"
