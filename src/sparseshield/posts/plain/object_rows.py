"""Turning each plain event into rows of posts, interactions, removals or follows."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from sparseshield.errors import InputError
from sparseshield.posts.batch import FOLLOWS, INTERACTIONS, PLACE, POSTS, PRIVATE, REMOVALS, PostBatch
from sparseshield.posts.extras import COMMUNITY, NOBODY, THREAD, Extras
from sparseshield.posts.formats.base import DamagedEventError
from sparseshield.posts.formats.reddit import ALL_GONE, BY_NOBODY, GONE_USERS, NOT_USERS, REMOVED_TEXTS
from sparseshield.posts.log import ReadLog
from sparseshield.posts.own_scores import ScoreError, as_score, named_score
from sparseshield.posts.plain.columns import (
    BARE_REPOSTS,
    FOLLOW_OF_NAME,
    KIND_OF_NAME,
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
from sparseshield.posts.plain.object_dates import Dates, usual_date
from sparseshield.posts.plain.object_deletions import DELETION_KINDS, Deletion
from sparseshield.posts.plain.object_keys import MAX_SPELLINGS, Columns, Event, Keys, Spelling, first_key, roles_of
from sparseshield.posts.plain.object_values import (
    as_id,
    as_link,
    as_text,
    as_word,
    is_set,
    known_values,
    made_up_id,
    refuse_nested_ids,
    refuse_rounded_ids,
)
from sparseshield.posts.rows import NOT_PUBLIC, AddedColumns, drain
from sparseshield.tables import shown

_LINK_ROLES = [(kind, role, f"{role}_user") for kind, role in REFERENCES.items()]
_REMEDY = "not a known event: a post needs author and text, and an interaction needs user, kind and post"
_DELETION_REMEDY = 'a deletion gives the "id" of a post, repost or like, or an "account" alone'
_POSTS, _INTERACTIONS, _REMOVALS, _FOLLOWS = (
    pl.Schema({**schema, PLACE: pl.Int64()}) for schema in (POSTS, INTERACTIONS, REMOVALS, FOLLOWS)
)
_SCHEMAS = (_POSTS, _INTERACTIONS, _REMOVALS, _FOLLOWS)


@dataclass(slots=True)
class _Act:
    """A post or an interaction whose keys have been given their roles."""

    user: str  # the author, or whoever acted
    cells: Event  # its values by role
    roles: Roles
    event: Event  # its values by key
    spelling: Spelling

    def with_cells(self, changed: Event) -> "_Act":
        return replace(self, cells=self.cells | changed)


class _Link(NamedTuple):
    """The post that a reply, repost or quote is of. One of the two may be unknown."""

    author: str | None
    post: str | None


class ObjectRows:
    """Collects the rows of plain events in flat lists, as `Rows` does. Each row ends in its place in the stream."""

    def __init__(self, log: ReadLog, *, text: bool, columns: Columns, extras: Extras) -> None:
        self._log = log
        self._keeps_text = text
        self._columns = columns
        self._extras = extras
        self._takes_labels = bool(dict(columns).get("hate"))
        self._spellings: set[Keys] = set()
        self._posts: list[Any] = []
        self._interactions: list[Any] = []
        self._removals: list[Any] = []
        self._follows: list[Any] = []
        self._lists = self._posts, self._interactions, self._removals, self._follows
        self._added = AddedColumns()
        self._line = 0  # of the event that is being added, in its file
        self._place = 0  # of the same event, in the whole stream
        self.start_file("")

    def __len__(self) -> int:
        return sum(len(rows) // len(schema) for rows, schema in zip(self._lists, _SCHEMAS, strict=True))

    @property
    def removal_count(self) -> int:
        return len(self._removals) // len(_REMOVALS)

    def start_file(self, name: str) -> None:
        self._file = name
        self._dates = Dates(name)

    def resolve_dates(self) -> None:
        """Read the dates whose spelling can be told only from all of them together."""
        self._dates.resolve(self._lists)

    def take(self) -> PostBatch:
        """Return all the rows, and start afresh."""
        self.resolve_dates()
        posts, interactions, removals, follows = (
            drain(rows, schema.names(), schema) for rows, schema in zip(self._lists, _SCHEMAS, strict=True)
        )
        return PostBatch(self._added.add_to(posts), interactions, removals, follows=follows)

    def add(self, given: Event, spelling: Spelling, line: int, place: int) -> None:
        """Add one object. Raises `DamagedEventError` if it is no event, and `ScoreError` if its score is none."""
        self._line = line
        self._place = place
        event = known_values(given, spelling)
        refuse_rounded_ids(event, spelling)
        kinds = {as_word(event[key]) for key in spelling.keys["kind"] if key in event}
        is_deleted = bool(kinds & DELETION_KINDS) or is_set(spelling.value(event, "deleted"))
        if follow_kinds := kinds & FOLLOW_OF_NAME.keys():
            self._add_follow(event, spelling, min(follow_kinds), is_deleted=is_deleted)
        elif is_deleted:
            self._add_deletion(event, spelling, kinds)
        elif act := self._act(given, event, spelling, kinds):
            if "author" not in act.roles:
                self._add_interaction(act)
            elif kinds:
                self._add_by_kind(act)
            else:
                self._add_post(act)

    def _act(self, given: Event, event: Event, spelling: Spelling, kinds: set[str]) -> _Act | None:
        """Give each value its role. Return None, and count the event, if no real user is behind it."""
        roles = self._roles(event, spelling, kinds)
        if not roles:
            raise DamagedEventError(_REMEDY)
        refuse_nested_ids(event, roles)
        cells = {role: event.get(key) for role, key in roles.items()}
        user_role = "author" if "author" in roles else "target"
        user = as_id(cells[user_role])
        if user is None:
            raise DamagedEventError(f"no {user_role}")
        if user in GONE_USERS and user_role == "author" and self._extras.authorless:
            user = NOBODY
        elif user in NOT_USERS:
            text = cells.get("text")
            is_text_gone = "title" not in roles and isinstance(text, str) and text in REMOVED_TEXTS
            self._log.ignored[ALL_GONE if is_text_gone else BY_NOBODY] += 1
            return None
        if "hate" in cells:
            cells["hate"] = self._score(cells["hate"], roles["hate"])
        if self._extras.context:
            cells |= {role: given[key] for role, key in spelling.context.items()}
        return _Act(user, cells, roles, event, spelling)

    def _roles(self, event: Event, spelling: Spelling, kinds: set[str]) -> Roles | None:
        has_interaction_kind = not KIND_OF_NAME.keys().isdisjoint(kinds)
        post = spelling.value(event, "post")  # a key of that name holds an id, or else the text
        acts_on_post = has_interaction_kind and post is not None
        keys = tuple(event)
        if not acts_on_post and event.keys().isdisjoint(spelling.texts):  # a post whose text is null is still a post
            keys += tuple(spelling.texts[:1])
        self._spellings.add(keys)
        if len(self._spellings) > MAX_SPELLINGS:
            raise InputError(f"the events spell their keys in more than {MAX_SPELLINGS:,} ways", file=self._file)
        post_is_text = not has_interaction_kind and " " in str(post)
        try:
            return roles_of(keys, post_is_text, self._columns)
        except InputError as error:
            raise InputError(error.cause, file=self._file, line=self._line) from None

    def _score(self, value: object, key: str) -> float | None:
        """Read the sender's own score. Only a key that the user has named may hold labels."""
        if value is None or not self._keeps_text:
            return None
        if self._takes_labels:
            return named_score(value, key)
        score = as_score(value)
        if score is None:
            raise ScoreError(f"{shown(key)} must be a score from 0 to 1")
        return score

    def _add_by_kind(self, act: _Act) -> None:
        """Add an event that has a text and a kind. A `type` may mean anything, but a `kind` must be known."""
        cells = act.cells
        name = as_word(cells.get("kind", "post"))
        kind = KIND_OF_NAME.get(name)
        linked = cells.get("post") or cells.get("reply_to")
        if PRIVATE_KIND.search(name):
            self._add_post(act.with_cells({"visibility": name}))
        elif kind == "like":
            self._add_interaction(act.with_cells({"post": linked}))
        elif kind in REFERENCES and linked is not None and cells.get(REFERENCES[kind]) is None:
            self._add_post(act.with_cells({"reply_to": None, REFERENCES[kind]: linked}))
        elif kind or name in POST_KINDS or act.roles["kind"].lower() != "kind":
            self._add_post(act)
        else:
            self._log.ignored[OTHER_KINDS] += 1

    def _add_post(self, act: _Act) -> None:
        """Add an event in the shape of a post, which may turn out to be private, or a repost."""
        cells = act.cells
        post = as_id(cells.get("id")) or made_up_id(cells)
        time = self._date(act.roles.get("time"), act.event, act.spelling)
        edited = self._date(act.roles.get("edited"), act.event, act.spelling)
        if not _is_public(cells):
            self._log.ignored[NOT_PUBLIC] += 1
            self._removals += (post, None, edited, PRIVATE, act.user, self._place)
            return
        links = _links(cells)
        if "repost" in links:
            self._add_repost(act, post, links["repost"], time)
            return
        if "is_repost" in cells and YES.match(str(cells["is_repost"])):
            self._log.ignored[BARE_REPOSTS] += 1
        language = as_id(cells.get("language"))
        self._add_columns(cells)
        self._posts += (post, act.user, time, edited, self._text(cells), language, None, self._place)
        for kind, (source, parent) in links.items():
            passes_on = kind == "quote" or replies_pass_on(act.roles)
            self._interactions += (post, kind, source, act.user, parent, None, passes_on, time, language, self._place)

    def _add_repost(self, act: _Act, repost: str, link: _Link, time: object) -> None:
        """Add a repost, and its original too if the repost carries a copy of the text."""
        source, original = link
        language = as_id(act.cells.get("language"))
        via = as_link(act.cells.get("via"))
        self._interactions += (repost, "repost", source, act.user, original, via, True, time, language, self._place)
        text = self._text(act.cells)
        if not (source and original and text):
            return
        if retweet := re.match(RETWEET, text):
            text = retweet[2]
        elif not retweets_carry_text(act.roles):
            return
        self._add_columns(act.cells)
        # The copy may be cut short. It gets no place, so that it does not pass for a later version.
        self._posts += (original, source, None, None, text, language, None, None)

    def _text(self, cells: Event) -> str | None:
        parts = [as_text(cells[role]) for role in ("title", "text") if cells.get(role) is not None]
        return "\n".join(filter(None, parts)) if parts and self._keeps_text else None

    def _add_columns(self, cells: Event) -> None:
        """Note the score, community and thread of the post that is added next."""
        row = len(self._posts) // len(_POSTS)
        if cells.get("hate") is not None:
            self._added.scores[row] = cells["hate"]
        if self._extras.context:
            self._added.locate(row, as_id(cells.get(COMMUNITY)), as_id(cells.get(THREAD)))

    def _add_interaction(self, act: _Act) -> None:
        cells = act.cells
        kind = KIND_OF_NAME.get(as_word(cells.get("kind", "repost")))
        if kind is None:
            self._log.ignored[OTHER_KINDS] += 1
            return
        source = as_link(cells.get("source"))
        post = as_link(cells.get("post"))
        via = as_link(cells.get("via"))
        time = self._date(act.roles.get("time"), act.event, act.spelling)
        own_id = as_id(cells.get("id"))
        if own_id is None and (post or time is not None):  # without either, events that look alike may be separate
            own_id = made_up_id(cells)
        passes_on = kind in ("repost", "quote", "reply")
        language = as_id(cells.get("language"))
        self._interactions += (own_id, kind, source, act.user, post, via, passes_on, time, language, self._place)

    def _add_follow(self, event: Event, spelling: Spelling, kind_name: str, *, is_deleted: bool) -> None:
        """Add a follow, a block, or the undoing of one, which may give nothing but an id."""
        kind, stands = FOLLOW_OF_NAME[kind_name]
        stands = stands and not is_deleted
        own_id = as_id(spelling.value(event, "id"))
        source = as_link(spelling.value(event, "source"))
        user = as_id(spelling.value(event, "author"))
        target = as_id(spelling.value(event, "target"))
        if source is None and user and target:  # then the target is whom the user follows
            source = target
        elif source:
            user = target or user
        if not (user and source) and (stands or own_id is None):
            raise DamagedEventError(f'a {kind} gives the "user" who acts, and the "source" whom they {kind}')
        time = self._date(first_key(event, spelling.keys["time"]), event, spelling)
        if is_deleted:
            time = usual_date(spelling.value(event, "deleted")) or time
        self._follows += (own_id, kind, source if user else None, user, time, stands, self._place)

    def _add_deletion(self, event: Event, spelling: Spelling, kinds: set[str]) -> None:
        deletion = Deletion(event, spelling, kinds)
        deleted = deletion.id()
        if deleted is None:  # the whole row of a post without an id gets the id that was made up for it before
            roles = self._roles(event, spelling, kinds) if deletion.has_text else None
            if not roles:
                raise DamagedEventError(_DELETION_REMEDY)
            deleted = made_up_id({role: event.get(key) for role, key in roles.items()})
        if deletion.is_of_account:
            self._removals += (None, deleted, deletion.time(), None, None, self._place)
        else:
            self._removals += (deleted, None, deletion.time(), deletion.kind(), deletion.author(), self._place)

    def _date(self, key: str | None, event: Event, spelling: Spelling) -> object:
        """Read the date under this key. If it gives only the time of day, another key may give the day."""
        if key is None:
            return None
        for day_key in spelling.days:
            if day_key != key and day_key in event:
                return self._dates.read(event[key], event[day_key], key, self._line)
        return self._dates.read(event[key], None, key, self._line)


def _is_public(cells: Event) -> bool:
    if "visibility" in cells and as_word(cells["visibility"]) not in ("", *PUBLIC_VISIBILITIES):
        return False
    return not is_set(cells.get("is_private"))


def _links(cells: Event) -> dict[str, _Link]:
    """Return the posts that this one answers, reposts or quotes, by the kind of interaction."""
    links = {}
    for kind, post_role, user_role in _LINK_ROLES:
        if post_role in cells or user_role in cells:
            link = _Link(as_link(cells.get(user_role)), as_link(cells.get(post_role)))
            if link.author or link.post:
                links[kind] = link
    return links
