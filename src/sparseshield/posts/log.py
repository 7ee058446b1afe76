"""The tally of what a run read, skipped and could not resolve."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from sparseshield import pseudonyms
from sparseshield.plurals import counted

if TYPE_CHECKING:
    from sparseshield.tables import Table

TABLE_OF_POSTS = "table of posts"
PLAIN_EVENTS = "plain events"
NO_ARCHIVES = "files that are not archives"
SHARED_IDS = "ids that posts by several authors share"
GENERATED_MARK = b'{"sparseshield":"generated"'
_EXAMPLES_PER_FILE = 10
_FILES_IN_SUMMARY = 10
_SAMPLE_ROWS = 1000  # of a table, to see what its unused columns hold
_LONGEST_SHOWN_NAME = 60
_MEANINGFUL_NAME = re.compile(
    r"(?i)repl(y|ied)|parent|retweet|repost|reblog|boost|quot|mention|shared|direct(ed|ion)|^(is.?)?rt\b|^(to|rt)[_ ]"
    r"|time(?!.?zone|line)|(?<![a-z])date|(?-i:Date)|created|posted|published|^(kind|type|action|interaction)$"
)
_TALLY_NAME = re.compile(r"(?i)count|(^|_)(n|num|number)[_ ]|(retweets|replies|reposts|quotes|boosts)$|settings$")
_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}|^[0-9]{1,2}[./][0-9]{1,2}[./][0-9]{4}"


def generated_notice(seed: int) -> bytes:
    """Return the first line of a generated file, which readers know by its `GENERATED_MARK`."""
    return GENERATED_MARK + b',"notice":"Every account and post here is invented.","seed":%d}\n' % seed


def looks_meaningful(column: str) -> bool:
    """Tell whether a column's name speaks of a link, a time or a repost.

    >>> [looks_meaningful(name) for name in ("answers_parent", "postedOn", "retweet_count", "candidate")]
    [True, True, False, False]
    """
    return bool(_MEANINGFUL_NAME.search(column)) and not _TALLY_NAME.search(column)


@dataclass
class FileLog:
    """What was read from one file or stream."""

    name: str
    format: str = "unknown"
    events: int = 0
    skipped_count: int = 0
    skipped: list[tuple[int, str]] = field(default_factory=list)  # line and cause of the first ones
    unit: str = "line"  # what the numbers in `skipped` count: a JSON array has items
    columns: dict[str, str] = field(default_factory=dict)  # of a table, by their roles
    unused_columns: list[str] = field(default_factory=list)  # those that look like links, times or marks of a repost

    def note_columns(self, table: "Table", roles: Mapping[str, str]) -> None:
        """Note which column has which role, and the other columns that may have been worth reading."""
        self.columns = dict(roles)
        for cells in table.frame.head(_SAMPLE_ROWS).drop(roles.values(), strict=False):
            holds_dates = "time" not in roles and cells.str.contains(_DATE).all()
            if cells.count() and (holds_dates or looks_meaningful(cells.name)):
                self.unused_columns.append(cells.name)

    def skip(self, line: int, cause: str) -> None:
        self.skipped_count += 1
        if len(self.skipped) < _EXAMPLES_PER_FILE:
            self.skipped.append((line, cause))

    def extend(self, later: "FileLog", lines_before: int) -> None:
        """Add a later piece of the same file."""
        self.events += later.events
        self.skipped_count += later.skipped_count
        self.skipped += [(lines_before + line, cause) for line, cause in later.skipped]
        del self.skipped[_EXAMPLES_PER_FILE:]

    def warn(self) -> None:
        """Log one warning for the unused columns, and one for the damaged lines."""
        if self.unused_columns:
            logging.getLogger(__name__).warning(
                "%s: not used, though they may hold links, times or marks of a repost: %s; "
                "if one is, give it its role with --column ROLE=NAME",
                self.name,
                ", ".join(repr(name[:_LONGEST_SHOWN_NAME]) for name in self.unused_columns[:_EXAMPLES_PER_FILE]),
            )
        if not self.skipped:
            return
        places = "; ".join(f"{self.unit} {line}: {cause}" for line, cause in self.skipped)
        more = self.skipped_count - len(self.skipped)
        logging.getLogger(__name__).warning(
            "%s: skipped %s: %s",
            self.name,
            counted(self.skipped_count, f"damaged {self.unit}"),
            f"{places}; and {more:,} more" if more else places,
        )


@dataclass
class ReadLog:
    """A tally of what was read, skipped and left out. Pass one to `read_archive`, or to `read_batches` and `merge`.

    Its counters map a plain description to a number. It grows with the number of files, and not with their events.

    Attributes:
        files: For each file, its name, format, number of events and first damaged lines.
        ignored: Sound events that are of no use here, such as private posts.
        deleted: Posts, interactions and accounts that were deleted.
        unresolved: Events that name something that is missing, or that the rules turn down.
        repeated_count: The posts and interactions that came more than once, edits included.
        filter: Which events count, in words, if not all do.
        outside_count: The posts that the filter leaves out.
        generated: Whether a file says that it is invented.

    Examples:
        >>> from sparseshield.posts import Decoder
        >>> log = ReadLog()
        >>> Decoder("tweets", log=log).feed(b'{"id_str":"1","user":{"id_str":"10"},"text":"hello"}')
        >>> print(log.summary())
        Read 1 event from tweets (Twitter v1.1).
    """

    files: list[FileLog] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)
    deleted: Counter[str] = field(default_factory=Counter)
    unresolved: Counter[str] = field(default_factory=Counter)
    repeated_count: int = 0
    filter: str | None = None
    outside_count: int = 0
    generated: bool = False

    @property
    def event_count(self) -> int:
        """The number of sound events in all files."""
        return sum(file.events for file in self.files)

    @property
    def skipped_count(self) -> int:
        """The number of damaged lines in all files."""
        return sum(file.skipped_count for file in self.files)

    def hide_file_names(self) -> None:
        """Under pseudonyms, number the files, since a file is often named after the user whose posts it holds."""
        if pseudonyms.in_use():
            for number, file in enumerate(self.files, 1):
                file.name = f"file {number}"

    def refuse(self, what: str, count: int) -> None:
        """Count sound events that the rules turn down, which their sender will want to mend."""
        if count:
            self.unresolved[what] += int(count)
            logging.getLogger(__name__).warning("not used: %s (%d)", what, count)

    def to_dict(self) -> dict[str, Any]:
        """Return the whole tally in a form that can be written as JSON."""
        return {
            "files": [{key: value for key, value in asdict(file).items() if key != "skipped"} for file in self.files],
            "event_count": self.event_count,
            "skipped_count": self.skipped_count,
            "skipped": [
                {"file": file.name, "line": line, "cause": cause} for file in self.files for line, cause in file.skipped
            ],
            "ignored": dict((+self.ignored).most_common()),
            "deleted": dict((+self.deleted).most_common()),
            "unresolved": dict((+self.unresolved).most_common()),
            "repeated_count": self.repeated_count,
            "filter": self.filter,
            "outside_count": self.outside_count,
            "generated": self.generated,
        }

    def summary(self) -> str:
        """Return the tally as a few lines for people to read."""
        lines = []
        columns: dict[str, str] = {}
        for file in self.files[:_FILES_IN_SUMMARY]:
            lines.append(f"Read {counted(file.events, 'event')} from {file.name} ({file.format}).")
            if file.columns and file.columns != columns:
                columns = file.columns
                lines.append(f"  Columns: {_roles_in_words(columns)}.")
        if rest := self.files[_FILES_IN_SUMMARY:]:
            events = counted(sum(file.events for file in rest), "event")
            lines.append(f"Read {events} from {counted(len(rest), 'more file')}.")
        if self.generated:
            lines.append("Generated data: its accounts and posts are invented.")
        if self.filter:
            outside = counted(self.outside_count, "post")
            lines.append(f"A filter keeps only the events {self.filter}. That leaves out {outside}.")
        if self.skipped_count:
            lines.append(f"Skipped {counted(self.skipped_count, 'damaged line')}.")
        for title, counts in ("Ignored", self.ignored), ("Deleted", self.deleted), ("Not resolved", self.unresolved):
            if parts := [f"{what} ({count:,})" for what, count in (+counts).most_common()]:
                lines.append(f"{title}: {', '.join(parts)}.")
        return "\n".join(lines)


def _roles_in_words(columns: Mapping[str, str]) -> str:
    return ", ".join(
        role if role == name else f"{role} = {name[:_LONGEST_SHOWN_NAME]!r}" for role, name in columns.items()
    )
