"""The decoder of plain events: JSON objects as a forum writes them, in a request or a file."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from sparseshield.posts.batch import PostBatch
from sparseshield.posts.extras import NO_EXTRAS, Extras
from sparseshield.posts.formats.base import JSON_ERRORS, TRIED_ITEMS, DamagedEventError
from sparseshield.posts.log import GENERATED_MARK, PLAIN_EVENTS, FileLog, ReadLog
from sparseshield.posts.own_scores import ScoreError
from sparseshield.posts.plain.columns import PRIVATE_KIND
from sparseshield.posts.plain.object_keys import MAX_SPELLINGS, Event, spelling_of
from sparseshield.posts.plain.object_rows import ObjectRows
from sparseshield.posts.plain.object_values import has_nested_values
from sparseshield.posts.rows import NOT_PUBLIC
from sparseshield.tables.records import lists_inside

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class ObjectDecoder:
    """Decodes one stream of plain events, as a `Decoder` does for a platform's. Each object is read by its own keys."""

    def __init__(
        self,
        name: str,
        log: ReadLog,
        *,
        text: bool = True,
        columns: Mapping[str, str] | None = None,
        extras: Extras = NO_EXTRAS,
    ) -> None:
        self.line_count = 0
        self._log = log
        self._columns = tuple((columns or {}).items())
        self._rows = ObjectRows(log, text=text, columns=self._columns, extras=extras)
        self._doubtful_keys: dict[str, None] = {}  # not read, though they may be worth it
        self._reported_keys: set[str] = set()
        self._lines_before = 0  # in earlier files
        self.start_file(name)

    @property
    def pending_count(self) -> int:
        """The number of rows that `take` would return."""
        return len(self._rows)

    def start_file(self, name: str) -> None:
        """Go on with another file, whose rows join the same batch."""
        self.file = FileLog(name, PLAIN_EVENTS)
        self._log.files.append(self.file)
        self._rows.start_file(name)
        self._lines_before += self.line_count
        self.line_count = 0
        self._has_bare_events = False  # once a line is an event, no later one is searched for lists of events

    def end_file(self) -> None:
        """Note the keys that may have been worth reading, unless an earlier file had them too."""
        self._rows.resolve_dates()
        self.file.unused_columns = [key for key in self._doubtful_keys if key not in self._reported_keys]
        self._reported_keys.update(self._doubtful_keys)

    def feed(self, lines: bytes) -> None:
        """Decode whole lines. The last needs no line end."""
        if not lines:
            return
        for line in lines.removeprefix(BOM_UTF8).removesuffix(b"\n").split(b"\n"):
            self.line_count += 1
            if line.startswith(GENERATED_MARK):
                self._log.generated = True
            elif line.strip():
                self._read_line(line)

    def skip(self, cause: str) -> None:
        """Count a line that could not be fed."""
        self.line_count += 1
        self.file.skip(self.line_count, cause)

    def take(self) -> PostBatch:
        """Return what was decoded since the last call."""
        return self._rows.take()

    def _read_line(self, line: bytes) -> None:
        try:
            event = _decode_object(line)
        except JSON_ERRORS:
            self.file.skip(self.line_count, "each line must be one JSON object, in UTF-8")
            return
        if not self._has_bare_events and (lists := self._wrapped_lists(event)):
            self._read_lists(lists)
        elif self._read_event(event):
            self._has_bare_events = True

    def _read_event(self, event: Event) -> bool:
        """Add one object to the rows, or log why it is no event. Return whether it is one."""
        spelling = spelling_of(tuple(event), self._columns)
        if spelling.doubtful and len(self._doubtful_keys) < MAX_SPELLINGS:
            self._doubtful_keys |= spelling.doubtful
        try:
            self._rows.add(event, spelling, self.line_count, self._lines_before + self.line_count)
        except (DamagedEventError, ScoreError) as error:
            self.file.skip(self.line_count, str(error))
            return False
        self.file.events += 1
        return True

    def _wrapped_lists(self, wrapper: Event) -> dict[str, list[Event]]:
        """Return the lists of events that an object wraps, by key. A post that has a list of comments wraps none."""
        if not has_nested_values(wrapper):
            return {}
        lists = {key: items for key, items in lists_inside(wrapper) if self._starts_with_events(items)}
        text_keys = spelling_of(tuple(wrapper), self._columns).keys["text"]
        if any(isinstance(wrapper[key], str) for key in text_keys):
            self._doubtful_keys |= dict.fromkeys(lists)
            return {}
        return lists

    def _read_lists(self, lists: dict[str, list[Event]]) -> None:
        """Read the items of a wrapper's lists, which are then counted in place of lines."""
        self.file.unit = "item"
        self.line_count -= 1
        for key, items in lists.items():
            if PRIVATE_KIND.search(key.lower()):
                self._log.ignored[NOT_PUBLIC] += len(items)
                continue
            for item in items:
                self.line_count += 1
                self._read_event(item)

    def _starts_with_events(self, items: list[Event]) -> bool:
        """Try the first items of a list. Any list may have a `deleted` item, so deletions do not count."""
        trial = ObjectRows(ReadLog(), text=True, columns=self._columns, extras=NO_EXTRAS)
        for item in items[:TRIED_ITEMS]:
            with suppress(DamagedEventError, ScoreError):
                trial.add(item, spelling_of(tuple(item), self._columns), line=0, place=0)
        return len(trial) > trial.removal_count
