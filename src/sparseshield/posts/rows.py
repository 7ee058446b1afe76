"""Where decoders put what they find, until it becomes a batch."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from sparseshield.posts.batch import ALIAS, FOLLOWS, INTERACTIONS, POSTS, PRIVATE, REMOVALS, SENDERS_HATE, PostBatch
from sparseshield.posts.details import ACCOUNT_EVENTS, LINKS, PROFILES, Details
from sparseshield.posts.extras import COMMUNITY, NO_EXTRAS, THREAD, Extras, place_name
from sparseshield.tables.constants import constant, empty_frame

if TYPE_CHECKING:
    from sparseshield.posts.formats.mastodon_servers import Servers

NOT_PUBLIC = "private and direct posts"
_FEW_ROWS = 2000  # below this, Python is done before a Polars query has started
_LIVE_ROWS = 50  # so few become a frame sooner row by row than column by column
# The columns that are stored for likes and reposts, which are most of a stream, and for other interactions.
_BRIEF = ("id", "source", "target", "post", "via", "time")
_FULL = ("id", "kind", "source", "target", "post", "passes_on", "time", "language")


class DetailRows:
    """Collects `Details` in flat lists, as `Rows` does, with a value for each column of their schemas."""

    def __init__(self) -> None:
        self.profiles: list[Any] = []
        self.links: list[Any] = []
        self.account_events: list[Any] = []
        self.id_suffix = ""  # of the Mastodon server whose status was read last

    def take(self) -> Details:
        return Details(
            profiles=drain(self.profiles, PROFILES.names(), PROFILES),
            links=drain(self.links, LINKS.names(), LINKS),
            account_events=drain(self.account_events, ACCOUNT_EVENTS.names(), ACCOUNT_EVENTS),
        )


class AddedColumns:
    """Collects the values that only some posts have, by the row of their post."""

    def __init__(self) -> None:
        self.scores: dict[int, float] = {}  # the sender's own
        self._communities: dict[int, str | None] = {}
        self._threads: dict[int, str | None] = {}

    def locate(self, row: int, community: object, thread: object) -> None:
        self._communities[row] = place_name(community)
        self._threads[row] = place_name(thread)

    def add_to(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Return the posts with a column for each kind of value that was collected, and start afresh."""
        columns: list[tuple[str, dict[int, Any], type[pl.DataType]]] = [
            (SENDERS_HATE, self.scores, pl.Float64),
            (COMMUNITY, self._communities, pl.String),
            (THREAD, self._threads, pl.String),
        ]
        for name, values, dtype in columns:
            if values:
                posts = posts.with_columns(pl.Series(name, list(map(values.get, range(posts.height))), dtype))
                values.clear()
        return posts


class Rows:
    """Collects what a platform's decoder finds.

    Values lie row after row in flat lists, which fill and turn into columns much faster than lists of tuples do.
    """

    def __init__(self, *, text: bool = True, details: bool = False, extras: Extras = NO_EXTRAS) -> None:
        self.text = text
        self.extras = extras
        self.added = AddedColumns()
        self.details = DetailRows() if details else None
        self.ignored: Counter[str] = Counter()
        self.extra_events = 0  # beyond one for each line: a page holds many
        self.faults: list[str] = []  # of such a page's items, since the decoder last looked
        self.aliases: dict[str, str] = {}  # by post
        self.resyncs: dict[str, str] = {}  # for the Bluesky accounts that were sent again lately, the revision
        self.servers: Servers | None = None  # where statuses of several Mastodon servers may meet
        self.originals: dict[str, object] = {}  # the latest embedded in reposts, whose exact copies add nothing
        self.likes: list[Any] = []  # `_BRIEF` rows: most of a stream, so decoders may extend these directly
        self.reposts: list[Any] = []
        self._others: list[Any] = []
        self._posts: list[Any] = []
        self._removals: list[Any] = []
        self._follows: list[Any] = []

    def __len__(self) -> int:
        brief = (len(self.likes) + len(self.reposts)) // len(_BRIEF)
        return (
            brief
            + len(self._others) // len(_FULL)
            + self.post_count
            + len(self._removals) // len(REMOVALS)
            + len(self._follows) // len(FOLLOWS)
        )

    def post(
        self,
        post: str,
        author: str,
        time: int | None,
        edited: int | None,
        text: str | None,
        language: str | None,
        seen: int | None = None,
    ) -> None:
        self._posts += (post, author, time, edited, text, language, seen)

    @property
    def post_count(self) -> int:
        return len(self._posts) // len(POSTS)

    def post_ids(self, first: int) -> list[str]:
        return self._posts[first * len(POSTS) :: len(POSTS)]

    def locate(self, community: object, thread: object) -> None:
        """Note where the latest post appeared. Call it only if `extras.context` is wanted."""
        self.added.locate(self.post_count - 1, community, thread)

    def interaction(
        self,
        event: str,
        kind: str,
        source: str | None,
        target: str,
        post: str | None,
        time: int | None,
        language: str | None,
        forum: bool = False,
    ) -> None:
        """Add an interaction. `source` is None where only the post is named. On a `forum`, replies pass a post on."""
        passes_on = forum or kind == "repost" or kind == "quote"
        self._others += (event, kind, source, target, post, passes_on, time, language)

    def follow(self, event: str, kind: str, source: str | None, target: str, time: int | None) -> None:
        """Add a follow or a block. Without a `source`, the one with this id is undone."""
        self._follows += (event, kind, source, target, time, source is not None)

    def remove(self, event: str, time: int | None, kind: str | None = None) -> None:
        self._removals += (event, None, time, kind, None)

    def make_private(self, post: str, author: str, edited: int | None) -> None:
        """Leave out a private post, and withdraw any version of it that was public before."""
        self.ignored[NOT_PUBLIC] += 1
        self._removals += (post, None, edited, PRIVATE, author)

    def remove_account(self, account: str, time: int | None) -> None:
        self._removals += (None, account, time, None, None)

    def take(self) -> PostBatch:
        """Return all the rows, and start afresh."""
        self.originals.clear()
        post_columns = [name if self.text or name != "text" else "" for name in POSTS]
        posts = self.added.add_to(drain(self._posts, post_columns, POSTS))
        if self.aliases:
            posts = posts.with_columns(pl.Series(ALIAS, map(self.aliases.get, posts["id"]), pl.String))
            self.aliases.clear()
        parts = [
            drain(self.likes, _BRIEF, INTERACTIONS, kind="like", passes_on=False),
            drain(self.reposts, _BRIEF, INTERACTIONS, kind="repost", passes_on=True),
            drain(self._others, _FULL, INTERACTIONS),
        ]
        return PostBatch(
            posts=posts,
            interactions=pl.concat([part for part in parts if part.height] or parts[:1]),
            removals=drain(self._removals, REMOVALS.names(), REMOVALS),
            details=self.details.take() if self.details else None,
            follows=drain(self._follows, FOLLOWS.names(), FOLLOWS),
        )


def primary_languages(tags: pl.Series) -> pl.Series:
    """Shorten `en-GB` to `en`, and make an empty or undetermined language null."""
    distinct = set(tags.to_list()) if len(tags) < _FEW_ROWS else tags.unique()
    codes = {tag: tag.partition("-")[0].lower() for tag in distinct if tag is not None}
    changes = {tag: None if code in ("", "und") else code for tag, code in codes.items()}
    return tags if all(tag == code for tag, code in changes.items()) else tags.replace(changes)


def conform(frame: pl.DataFrame, schema: pl.Schema, **given: pl.Series) -> pl.DataFrame:
    """Return exactly the schema's columns. Each is `given`, or taken from the frame, or else null."""
    present = frame.to_dict() | given
    return pl.DataFrame(
        {
            name: present[name] if name in present else constant(None, dtype, frame.height)
            for name, dtype in schema.items()
        }
    )


def drain(values: list[Any], names: Sequence[str], schema: pl.Schema, **constants: object) -> pl.DataFrame:
    """Make a frame of the rows in a flat list, and empty the list. A column whose name is empty is dropped."""
    if not values:
        return empty_frame(schema)
    width = len(names)
    if len(values) <= _LIVE_ROWS * width:
        rows = [
            dict(zip(names, values[at : at + width], strict=True), **constants) for at in range(0, len(values), width)
        ]
        frame = pl.from_dicts(rows, schema)
    else:
        columns = {name: pl.Series(values[at::width], dtype=schema[name]) for at, name in enumerate(names) if name}
        for name, value in constants.items():
            columns[name] = constant(value, schema[name], len(values) // width)
        frame = conform(pl.DataFrame(columns), schema)
    values.clear()
    if "language" in names:
        frame.replace_column(frame.get_column_index("language"), primary_languages(frame.get_column("language")))
    return frame
