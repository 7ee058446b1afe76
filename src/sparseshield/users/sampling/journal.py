"""A file of all that a walk has fetched, so that a later run asks nothing twice."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from sparseshield.errors import InputError

FORMAT_VERSION = 1
_MARK = {"sparseshield": "walk", "format": FORMAT_VERSION}
_LONGEST_HEADER = 1 << 16


class Journal:
    """The same seed retraces the same walk, so replaying the answers in order restores all of its state."""

    def __init__(self, file: BinaryIO | None = None, entries: deque[Any] | None = None) -> None:
        self._file = file
        self._entries = entries or deque()

    def answer(self, user: str | None, ask: Callable[[], Any]) -> Any:
        """Return the next saved answer, or `ask` and save it. With no user, the question is where a jump lands."""
        if self._entries:
            asked, answer = self._entries.popleft()
            if asked != user:
                raise InputError("the saved walk took another path; was its file edited?")
            return answer
        answer = ask()
        if self._file:
            _append(self._file, [user, answer])
        return answer


@contextmanager
def open_journal(path: str | os.PathLike[str] | None, settings: Mapping[str, Any]) -> Iterator[Journal]:
    """Open or make the file, for its owner alone. It has a JSON line of settings, then one for each answer."""
    if path is None:
        yield Journal()
        return
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.seek(0)
        if first := file.readline(_LONGEST_HEADER):
            _check_settings(_parsed(first), settings, path)
        else:
            _append(file, {**_MARK, **settings})
        entries: deque[Any] = deque()
        for number, line in enumerate(file, 2):
            if not line.endswith(b"\n"):  # the run was stopped in the middle of it
                file.truncate(file.tell() - len(line))
                break
            entries.append(_parsed(line))
            if not _is_entry(entries[-1]):
                cause = "this line of the saved walk is damaged; delete it and all below"
                raise InputError(cause, file=path, line=number)
        yield Journal(file, entries)


def _append(file: BinaryIO, entry: object) -> None:
    file.write(json.dumps(entry, separators=(",", ":")).encode() + b"\n")
    file.flush()


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _is_entry(entry: Any) -> bool:
    match entry:
        case [None, str()] | [str(), None]:
            return True
        case [str(), list(users)]:
            return all(isinstance(user, str) for user in users)
    return False


def _check_settings(saved: Any, settings: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    if not isinstance(saved, dict) or not _MARK.items() <= saved.items():
        raise InputError("this is not a walk that this version saved; name another file for the state", file=path)
    for name, value in settings.items():
        if saved.get(name) != value:
            cause = f"the saved walk has the {name.replace('_', ' ')} {saved.get(name)}, not {value}"
            raise InputError(f"{cause}; use the same, or name another file for the state", file=path)
