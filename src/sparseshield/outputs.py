"""Output files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sparseshield.errors import InputError


def check_folder(out: str | os.PathLike[str] | None) -> None:
    """A mistake here should not wait for the end of a long job."""
    for path in () if out is None else (Path(out), *Path(out).parents):
        if path.exists() and not path.is_dir():
            raise InputError("this is a file; name a folder for the results", file=path)


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place on success. A private file is for its owner alone."""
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
        file = open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror}", file=path) from error
    try:
        with file:
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
