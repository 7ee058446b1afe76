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

TABLE_OF_POSTS, PLAIN_EVENTS = "table of posts", "plain events"
NO_ARCHIVES = "files that are not archives"
SHARED_IDS = "ids that posts by several authors share"
GENERATED_MARK = b'{"sparseshield":"generated"'
_EXAMPLES_PER_FILE = 10
_FILES_IN_SUMMARY = 10
_MEANINGFUL_NAME = re.compile(
    r"(?i)repl(y|ied)|parent|retweet|repost|reblog|boost|quot|mention|shared|direct(ed|ion)|^(is.?)?rt\b|^(to|rt)[_ ]"
    r"|time(?!.?zone|line)|(?<![a-z])date|(?-i:Date)|created|posted|published|^(kind|type|action|interaction)$"
)
_TALLY_NAME = re.compile(r"(?i)count|(^|_)(n|num|number)[_ ]|(retweets|replies|reposts|quotes|boosts)$|settings$")
_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}|^[0-9]{1,2}[./][0-9]{1,2}[./][0-9]{4}"


def looks_meaningful(column: str) -> bool:
    """Whether its name speaks of a link, a time or a repost.

    >>> [looks_meaningful(name) for name in ("answers_parent", "postedOn", "retweet_count", "candidate")]
    [True, True, False, False]
    """
    return bool(_MEANINGFUL_NAME.search(column)) and not _TALLY_NAME.search(column)


@dataclass
class FileLog:
    name: str
    format: str = "unknown"
    events: int = 0
    skipped_count: int = 0
    skipped: list[tuple[int, str]] = field(default_factory=list)  # line and cause of the first ones
    unit: str = "line"  # what the numbers in `skipped` count: a JSON array has items
    columns: dict[str, str] = field(default_factory=dict)  # of a table, by their roles
    unused_columns: list[str] = field(default_factory=list)  # those that look like links, times or marks of a repost

    def note_columns(self, table: "Table", roles: Mapping[str, str]) -> None:
        self.columns = dict(roles)
        for cells in table.frame.head(1000).drop(roles.values(), strict=False):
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
        if self.unused_columns:
            logging.getLogger(__name__).warning(
                "%s: not used, though they may hold links, times or marks of a repost: %s; "
                "if one is, give it its role with --column ROLE=NAME",
                self.name,
                ", ".join(repr(name[:60]) for name in self.unused_columns[:_EXAMPLES_PER_FILE]),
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
    """Filled in by `read_batches` and `merge`. The counters map a plain description to a number."""

    files: list[FileLog] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)  # sound, but of no use here, such as private posts
    deleted: Counter[str] = field(default_factory=Counter)
    unresolved: Counter[str] = field(default_factory=Counter)
    repeated_count: int = 0  # posts and interactions that came more than once, edits included
    filter: str | None = None  # which events count, in words, if not all do
    outside_count: int = 0  # the posts that it leaves out
    generated: bool = False  # a file says that it is invented

    @property
    def event_count(self) -> int:
        return sum(file.events for file in self.files)

    @property
    def skipped_count(self) -> int:
        return sum(file.skipped_count for file in self.files)

    def hide_file_names(self) -> None:
        """Under pseudonyms files go by number, since a file is often named after the user whose posts it holds."""
        if pseudonyms.in_use():
            for number, file in enumerate(self.files, 1):
                file.name = f"file {number}"

    def refuse(self, what: str, count: int) -> None:
        """Count sound events that the rules turn down, which their sender will want to mend."""
        if count:
            self.unresolved[what] += int(count)
            logging.getLogger(__name__).warning("not used: %s (%d)", what, count)

    def to_dict(self) -> dict[str, Any]:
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
        """A few lines for people."""
        lines = []
        columns: dict[str, str] = {}
        for file in self.files[:_FILES_IN_SUMMARY]:
            lines.append(f"Read {counted(file.events, 'event')} from {file.name} ({file.format}).")
            if file.columns and file.columns != columns:
                columns = file.columns
                roles = (role if role == name else f"{role} = {name[:60]!r}" for role, name in columns.items())
                lines.append(f"  Columns: {', '.join(roles)}.")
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
