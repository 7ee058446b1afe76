"""The unused middle of SQLite's pages, where a row that has moved may have left a copy.

With `secure_delete`, SQLite zeroes all else that it frees. The layout is that of https://sqlite.org/fileformat.html.
Nothing reads the slack, so zeroing it is safe beside readers and in a crash. It must not meet a checkpoint.
"""

import atexit
import os
import threading
from collections.abc import Iterable
from io import FileIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MAX_PAGES = 1 << 25  # from here on, the page number that begins another kind of page can look like a tree's mark
# The first byte of a tree's page.
_INTERIOR_MARKS = (2, 5)
_LEAF_MARKS = (10, 13)
# The sizes of headers, in bytes.
_INTERIOR_HEADER = 12
_LEAF_HEADER = 8
_LOG_HEADER = 32
_FRAME_HEADER = 24
_FRAMES_AT_ONCE = 2048
_LOCKED_BYTE = 1 << 30  # its page is never used, and cannot be read on Windows

_open_files: dict[tuple[int, int], FileIO] = {}
_opening = threading.Lock()


@atexit.register
def _close_all() -> None:
    for file in _open_files.values():
        file.close()


class Slack:
    """Finds and zeroes the slack of one database file. It serves one thread. Pages count from 1."""

    def __init__(self, path: Path, page_size: int) -> None:
        self._file = _kept_open(path)
        self._log = path.with_name(f"{path.name}-wal")
        self._page_size = page_size

    def close(self) -> None:
        if os.name == "nt":  # where an open file cannot be deleted, and closing it drops nobody else's locks
            self._file.close()

    def filled_among(self, first: int, count: int) -> list[int]:
        """Return those of `count` pages from the `first` whose slack holds anything."""
        locked = _LOCKED_BYTE // self._page_size + 1
        if first <= locked < first + count:
            return self.filled_among(first, locked - first) + self.filled_among(locked + 1, first + count - locked - 1)
        return [first + row for row in _filled(self._read(first, count))]

    def filled_in_log(self, frame_count: int) -> set[int]:
        """Return the pages in the write-ahead log whose slack holds anything. A frame starts with its page's number."""
        found: set[int] = set()
        frame_size = _FRAME_HEADER + self._page_size
        for first in range(0, frame_count, _FRAMES_AT_ONCE):
            size = min(frame_count - first, _FRAMES_AT_ONCE) * frame_size
            frames = np.fromfile(self._log, np.uint8, size, offset=_LOG_HEADER + first * frame_size)
            frames = frames.reshape(-1, frame_size)
            found.update(int.from_bytes(frames[row, :4].tobytes()) for row in _filled(frames[:, _FRAME_HEADER:]))
        return found

    def clear(self, pages: Iterable[int]) -> None:
        for page in pages:
            self._file.seek((page - 1) * self._page_size)
            start, end = _bounds(self._file.read(_INTERIOR_HEADER))
            if start < end <= self._page_size:
                self._file.seek((page - 1) * self._page_size + start)
                self._file.write(bytes(end - start))

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def _read(self, first: int, count: int) -> NDArray[np.uint8]:
        self._file.seek((first - 1) * self._page_size)
        content = self._file.read(count * self._page_size)
        whole = len(content) // self._page_size * self._page_size
        return np.frombuffer(content, np.uint8, whole).reshape(-1, self._page_size)


def _bounds(header: bytes) -> tuple[int, int]:
    """Return where a page's slack starts and ends: between its list of cells and the cells. Only trees have any."""
    if len(header) < _INTERIOR_HEADER or header[0] not in _INTERIOR_MARKS + _LEAF_MARKS:
        return 0, 0
    cell_count = int.from_bytes(header[3:5])
    start = (_LEAF_HEADER if header[0] in _LEAF_MARKS else _INTERIOR_HEADER) + 2 * cell_count
    end = int.from_bytes(header[5:7]) or 1 << 16  # zero stands for 65,536
    return start, end


def _filled(pages: NDArray[np.uint8]) -> Iterable[int]:
    for row in np.flatnonzero(np.isin(pages[:, 0], _INTERIOR_MARKS + _LEAF_MARKS)).tolist():
        page = pages[row].tobytes()
        start, end = _bounds(page)
        if start < end and page[start:end] != bytes(end - start):
            yield row


def _kept_open(path: Path) -> FileIO:
    """Closing a file drops all of this process's locks on it, SQLite's too. So it stays open until it is deleted."""
    status = path.stat()
    with _opening:
        for identity, file in list(_open_files.items()):
            if file.closed or not os.fstat(file.fileno()).st_nlink:
                _open_files.pop(identity).close()
        identity = status.st_dev, status.st_ino
        if identity not in _open_files:
            _open_files[identity] = FileIO(path, "r+")
        return _open_files[identity]
