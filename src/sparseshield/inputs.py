"""Files, folders, globs, zip members and pipes, opened as plain bytes: unpacked, and UTF-16 as UTF-8."""

import bz2
import codecs
import glob
import gzip
import io
import logging
import lzma
import math
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, Any

from sparseshield.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

HEAD_BYTES = 1 << 18  # how much a fresh stream's `peek` shows
SMALL_BYTES = 1 << 16
_BLOCK_BYTES = 1 << 22
_COMPRESSED_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zstd"}
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_GZIP_MARK = b"\x1f\x8b"
_BZIP2_MARK = b"BZh"
_BZIP2_BLOCK_MARKS = (b"1AY&SY", b"\x17rE8P\x90")  # one follows the mark and a digit; text may start with "BZh" too
_XZ_MARK = b"\xfd7zXZ\0"
_ZSTD_MARKS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # pzstd opens with a skippable frame
_ENCODED_MARKS = (_GZIP_MARK, _BZIP2_MARK, _XZ_MARK, *_ZSTD_MARKS, *_UTF_16_MARKS)
_DAMAGE = (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Input:
    """One stream of bytes. A file can be opened again and again; a pipe once, after any number of `head` calls."""

    name: str  # for messages
    size: int | None  # what `open` reports as progress in all; unknown for a pipe
    path: Path | None = None  # None for standard input
    member: str | None = None  # inside the zip file at `path`
    _pipe: "_Pipe | None" = field(default=None, repr=False, compare=False)
    _real_path: str | None = field(default=None, repr=False, compare=False)  # the same by whichever link it is found

    def __str__(self) -> str:
        return self.name

    @property
    def suffix(self) -> str:
        """The suffix of the content, in lower case: `.csv` for `edges.CSV.gz`."""
        name = PurePath(self.name.lower())
        return PurePath(name.stem).suffix if name.suffix in _COMPRESSED_SUFFIXES else name.suffix

    def head(self) -> bytes:
        """Return the first `HEAD_BYTES` of the content, without using them up."""
        with self.open(keep=True) as stream:
            return stream.peek()

    @contextmanager
    def open(
        self, advance: Callable[[float], None] | None = None, *, keep: bool = False
    ) -> Iterator[io.BufferedReader]:
        """Open the content as plain bytes. `advance` is told how many of the `size` bytes each read used.

        With `keep`, what is read from a pipe stays in memory for the next `open`.
        """
        with ExitStack() as stack:
            if self._pipe and self.path and not keep:
                stack.callback(self._pipe.close)
            read = self._pipe.reader(keep=keep) if self._pipe else self._open_stored(stack).read
            stream: io.BufferedReader = io.BufferedReader(_Checked(read, self.name, advance), HEAD_BYTES)
            if decompressed := _decompressing(stream):
                stack.enter_context(decompressed)
                stream = io.BufferedReader(_Checked(decompressed.read, self.name, None), HEAD_BYTES)
            if stream.peek()[:2] in _UTF_16_MARKS:
                stream = io.BufferedReader(_Checked(_Utf16(stream).read, self.name, None), HEAD_BYTES)
            if not stream.peek():
                raise InputError("the file is empty", file=self.name)
            yield stream

    def _open_stored(self, stack: ExitStack) -> IO[bytes]:
        assert self.path
        with _naming_faults(self.name):
            if self.member is None:
                return stack.enter_context(self.path.open("rb"))
            try:
                return stack.enter_context(stack.enter_context(zipfile.ZipFile(self.path)).open(self.member))
            except RuntimeError as error:  # a password, or a compression method that Python lacks
                raise InputError("cannot be read inside its zip file; unpack it first", file=self.name) from error


@dataclass(frozen=True)
class Held(Input):
    """An input whose plain content is in memory."""

    content: bytes = field(default=b"", repr=False)

    def head(self) -> bytes:
        return self.content[:HEAD_BYTES]

    @contextmanager
    def open(
        self, advance: Callable[[float], None] | None = None, *, keep: bool = False
    ) -> Iterator[io.BufferedReader]:
        if advance:
            advance(self.size or 0)
        yield io.BufferedReader(io.BytesIO(self.content), min(len(self.content), HEAD_BYTES))


def is_small(source: Input) -> bool:
    return source.size is not None and source.size <= SMALL_BYTES


def with_small_ones_held(sources: Iterable[Input], most_bytes: float = math.inf) -> Iterator[Input]:
    """Yield the inputs, with the small ones read into memory, up to `most_bytes` in all.

    Each is read in one call, and a zip file of them is opened once, which is many times quicker than streaming them.
    """
    with ExitStack() as stack:
        archives: dict[Path | None, zipfile.ZipFile] = {}
        for source in sources:
            if not is_small(source) or source.path is None or isinstance(source, Held) or most_bytes <= 0:
                yield source
                continue
            try:
                if source.member is None:
                    with io.FileIO(source.path) as file:
                        content = file.readall()
                else:
                    if source.path not in archives:
                        stack.close()
                        archives = {source.path: stack.enter_context(zipfile.ZipFile(source.path))}
                    content = archives[source.path].read(source.member)
                if content.startswith(_ENCODED_MARKS):
                    content = source.head()
            except (*_DAMAGE, EOFError, RuntimeError, InputError):  # reading it the usual way names the cause
                content = b""
            most_bytes -= len(content)
            is_whole = 0 < len(content) < HEAD_BYTES
            yield Held(source.name, source.size, source.path, source.member, content=content) if is_whole else source


Location = str | os.PathLike[str] | Input


def find_inputs(locations: Location | Iterable[Location]) -> list[Input]:
    """Find everything that paths, folders, globs, zip files and `-` stand for, each once, in a repeatable order."""
    if isinstance(locations, str | os.PathLike | Input):
        locations = [locations]
    elif isinstance(locations, io.IOBase) or hasattr(locations, "columns") or not isinstance(locations, Iterable):
        raise InputError(f"give the path of a file, not a {type(locations).__name__}")
    found: dict[tuple[str | None, str | None], Input] = {}
    for location in locations:
        if not isinstance(location, str | os.PathLike | Input):
            raise InputError(f"give the paths of files, not a {type(locations).__name__} of {type(location).__name__}")
        for source in [location] if isinstance(location, Input) else _expand(os.fspath(location)):
            real_path = source._real_path or (os.path.realpath(source.path) if source.path else None)
            found.setdefault((real_path, source.member), source)
    return list(found.values())


def as_given(paths: Location | Iterable[Location], sources: list[Input]) -> Location | Iterable[Location]:
    """Return the paths as the user gave them if they can be expanded again, or else the inputs that were found.

    Readers prefer the paths, since they skip a stray file in a folder but refuse one that is named. A pipe or an
    iterator, though, cannot be used twice.
    """
    can_repeat = isinstance(paths, str | os.PathLike | list | tuple) and all(source.size for source in sources)
    return paths if can_repeat else sources


def find_input(location: Location) -> Input:
    """Find the one input at a location. Several are an error."""
    first, *others = find_inputs(location)
    if others:
        raise InputError(f"holds {len(others) + 1} files, such as {first}, where one is expected", file=str(location))
    return first


def _expand(location: str) -> list[Input]:
    if location == "-":
        return [Input("standard input", None, _pipe=_Pipe(lambda: sys.stdin.buffer))]
    path = Path(location) if Path(location).exists() else Path(os.path.expanduser(location))  # noqa: PTH111
    matches = [path] if location and path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not location or not matches:
        raise InputError("no such file or folder", file=location or '""')
    found = [source for match in matches for source in (_files_under(match) if match.is_dir() else _contents(match))]
    filled = [source for source in found if source.size != 0]
    if not filled:
        raise InputError("the file is empty" if found else "holds no files", file=found[0].name if found else location)
    for source in found:
        if source.size == 0:
            logging.getLogger(__name__).warning("%s: skipped, because it is empty", source)
    return filled


def _files_under(folder: Path) -> Iterator[Input]:
    """Yield the files under a folder, without following links to folders.

    A folder may hold a million files, so a plain one costs only one system call.
    """
    real_folder = os.path.realpath(folder)
    with _naming_faults(str(folder)), os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if _is_hidden(entry.name):
            continue
        path = folder / entry.name
        if entry.is_dir(follow_symlinks=False):
            yield from _files_under(path)
        elif entry.is_symlink() or entry.name.lower().endswith(".zip"):
            if entry.is_file():
                yield from _contents(path)
        elif entry.is_file():
            yield Input(str(path), entry.stat().st_size, path, _real_path=real_folder + os.sep + entry.name)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _contents(path: Path) -> list[Input]:
    """Return the input for a file or a pipe, or one for each member of a zip file."""
    if not path.is_file():
        return [Input(str(path), None, path, _pipe=_Pipe(lambda: path.open("rb")))]
    size = path.stat().st_size
    if path.suffix.lower() != ".zip" or not size:
        return [Input(str(path), size, path)]
    with _naming_faults(str(path)), zipfile.ZipFile(path) as archive:
        members = sorted((member.filename, member.file_size) for member in archive.infolist() if not member.is_dir())
    shown = [(name, size) for name, size in members if not any(map(_is_hidden, PurePath(name).parts))]
    real_path = os.path.realpath(path)
    return [Input(f"{path}/{name}", size, path, name, _real_path=real_path) for name, size in shown]


def _decompressing(stream: io.BufferedReader) -> io.BufferedIOBase | None:
    start = stream.peek()[:10]
    if start.startswith(_GZIP_MARK):
        return gzip.GzipFile(fileobj=stream)
    if start.startswith(_BZIP2_MARK) and start[4:] in _BZIP2_BLOCK_MARKS:
        return bz2.BZ2File(stream)
    if start.startswith(_XZ_MARK):
        return lzma.LZMAFile(stream)
    if start.startswith(_ZSTD_MARKS):
        return zstd.ZstdFile(stream, options={zstd.DecompressionParameter.window_log_max: 31})  # as Reddit dumps need
    return None


@contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except EOFError as error:
        raise InputError("the compressed file is cut off; copy or download it again", file=name) from error
    except UnicodeError as error:
        raise InputError("the file starts as UTF-16, but is cut off or does not go on so", file=name) from error
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"the file is damaged or cut off ({error})"
        raise InputError(f"cannot read: {cause}", file=name) from error


class _Checked(io.RawIOBase):
    """Reads that report their progress, and name the file when they fail."""

    def __init__(self, read: Callable[[int], bytes], name: str, advance: Callable[[float], None] | None) -> None:
        self._read = read
        self.name = name
        self._advance = advance

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_BLOCK_BYTES), b""))

    def readinto(self, buffer: Any) -> int:
        with _naming_faults(self.name):
            data = self._read(len(buffer))
        buffer[: len(data)] = data
        if self._advance:
            self._advance(len(data))
        return len(data)


class _Utf16:
    """Converts UTF-16 to UTF-8 as it is read. A spreadsheet's "Unicode text" and PowerShell's `>` write UTF-16."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._text = io.TextIOWrapper(stream, "utf-16", newline="")
        self._left = b""

    def read(self, size: int) -> bytes:
        data = self._left + self._text.read(max(size - len(self._left), 0)).encode()
        self._left = data[size:]
        return data[:size]


class _Pipe:
    """Keeps the bytes that were read for a look at the start, and serves them again."""

    def __init__(self, connect: Callable[[], IO[bytes]]) -> None:
        self._connect = connect
        self._stream: IO[bytes] | None = None
        self._start = bytearray()

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    def reader(self, *, keep: bool) -> Callable[[int], bytes]:
        start = io.BytesIO(self._start)

        def read(size: int) -> bytes:
            self._stream = self._stream or self._connect()
            old = start.read(size)
            new = self._stream.read(size - len(old))
            if keep:
                self._start += new
            return old + new

        return read
