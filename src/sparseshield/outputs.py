"""Output files that appear whole or not at all."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sparseshield.errors import InputError

_OPEN_FILES = Path("/proc/self/fd")


def check_folder(out: str | os.PathLike[str] | None) -> None:
    """Refuse a folder for results that cannot be made, now rather than at the end of a long job."""
    if out is None:
        return
    for path in (Path(out), *Path(out).parents):
        if path.exists() and not path.is_dir():
            raise InputError("this is a file; name a folder for the results", file=path)


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a draft that replaces `path` if the block succeeds. Only its owner can read a private file.

    A pipe or a device cannot be replaced, so it is written to directly.
    """
    if Path(path).is_dir():
        raise InputError("this is a folder; name a file to write", file=path)
    is_stream = Path(path).exists() and not Path(path).is_file()
    if is_stream or os.fspath(path).startswith(("/dev/std", "/dev/fd/")):  # which may lead to a file in use
        with Path(path).open("ab") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    mode = 0o600 if private else 0o666
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        file, is_named = _open_draft(draft, mode)
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror}", file=path) from error
    try:
        with file:
            yield file
            if not is_named:
                file.flush()
                _give_name(file, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _open_draft(draft: Path, mode: int) -> tuple[BinaryIO, bool]:
    """Open a draft, and say whether it has a name yet.

    On Linux it has none until it is whole, so that not even a process that is killed leaves it behind.
    """
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        with suppress(OSError):  # some file systems cannot
            return os.fdopen(os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, mode), "wb"), False
    return open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)), True


def _give_name(file: BinaryIO, path: Path) -> None:
    folder = os.open(_OPEN_FILES, os.O_RDONLY)
    try:
        os.link(str(file.fileno()), path, src_dir_fd=folder)
    finally:
        os.close(folder)
