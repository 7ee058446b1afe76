"""Room for large arrays, and room on disk for what does not fit in memory.

The files have no name, so only this process can read them, and the system frees them even if it is killed.
"""

import mmap
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sparseshield.errors import InputError

MIN_PAGED_BYTES = 128 << 20
_BYTES_AT_ONCE = 64 << 20
_FOLDER_FOR_LARGE_FILES = "/var/tmp"  # on many systems /tmp is itself in memory


def scratch_folder() -> str:
    if "TMPDIR" not in os.environ and os.access(_FOLDER_FOR_LARGE_FILES, os.W_OK):
        return _FOLDER_FOR_LARGE_FILES
    return tempfile.gettempdir()


def scratch_file() -> IO[bytes]:
    with naming_a_full_disk():
        return tempfile.TemporaryFile(dir=scratch_folder())


@contextmanager
def naming_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "set TMPDIR to a folder with more room"
        raise InputError(f"cannot keep working files in {scratch_folder()}: {error.strerror}; {remedy}") from error


class _Memory(mmap.mmap):
    """A mapping without a file, whose pages can be given back one by one."""


def discard(array: NDArray[Any], stop: int) -> None:
    """Free the memory of the items before `stop`, if `Pages` made the array and it is large. They are lost."""
    if isinstance(array.base, _Memory):
        array.base.madvise(mmap.MADV_DONTNEED, 0, stop * array.itemsize // mmap.PAGESIZE * mmap.PAGESIZE)


def copy_bytes(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Copy a contiguous array. NumPy would copy records field by field, which takes several times as long."""
    target.view(np.uint8)[:] = source.view(np.uint8)


class Pages:
    """Makes arrays. With `on_disk`, a large one is a mapped file, of which the system keeps in memory what it can."""

    def __init__(self, *, on_disk: bool = False, folder: Path | None = None) -> None:
        self._folder = folder  # in place of the scratch folder
        self._on_disk = on_disk
        self._mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self._lock = threading.Lock()

    def zeros(self, length: int, dtype: DTypeLike, *, is_seldom_filled: bool = False) -> NDArray[Any]:
        """Make an array of zeros. If it `is_seldom_filled`, disk space is reserved for its start only."""
        size = length * np.dtype(dtype).itemsize
        if size < MIN_PAGED_BYTES or sys.platform != "linux":
            return np.zeros(length, dtype)  # its pages are allocated only once they are written
        if not self._on_disk:
            memory = _Memory(-1, size, mmap.MAP_PRIVATE)
            with suppress(OSError):  # as NumPy does, for a kernel without huge pages
                memory.madvise(mmap.MADV_HUGEPAGE)
            return np.ndarray(length, dtype, memory)
        with (
            nullcontext() if self._folder else naming_a_full_disk(),
            tempfile.TemporaryFile(dir=self._folder or scratch_folder()) as file,
        ):
            file.truncate(size)
            # Without reserving its room, a write to a mapped file on a full disk would kill the process.
            os.posix_fallocate(file.fileno(), 0, min(size, _BYTES_AT_ONCE) if is_seldom_filled else size)
            mapping = mmap.mmap(file.fileno(), size)
        with self._lock:
            self._mappings.add(mapping)
        return np.ndarray(length, dtype, mapping)

    def copy(self, array: NDArray[Any], length: int) -> NDArray[Any]:
        """Copy an array, and pad it with zeros to that length."""
        longer = self.zeros(length, array.dtype)
        for stretch in self.stretches(array):
            copy_bytes(array[stretch], longer[stretch])
        return longer

    def stretches(self, array: NDArray[Any]) -> Iterator[slice]:
        """Yield slices that cover an array, and release the pages after each, so that it is never all in memory."""
        step = _BYTES_AT_ONCE // array.itemsize
        for start in range(0, len(array), step):
            yield slice(start, min(start + step, len(array)))
            self.release()

    def release(self) -> None:
        """Hand the mapped pages back to the system. Their content stays, and is fetched again when it is needed."""
        with self._lock:
            for mapping in self._mappings:
                mapping.madvise(mmap.MADV_DONTNEED)


IN_MEMORY = Pages()
