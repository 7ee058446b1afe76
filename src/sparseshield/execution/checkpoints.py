"""Finished parts of a job, kept until the job succeeds."""

import hashlib
import logging
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from sparseshield import pseudonyms
from sparseshield.errors import InputError
from sparseshield.execution.versions import code_checksum, versions
from sparseshield.outputs import replacing

FORMAT_VERSION = 1
_SUFFIX = ".checkpoint"
_CHECKSUM_BYTES = 4
_logger = logging.getLogger(__name__)


class Checkpoints:
    """A folder with a file for each part. Its name is a hash of all that it depends on, so no stale one is found."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._is_writable = True
        self._pseudonyms = pseudonyms.in_use()

    def load(self, key: object) -> bytes | None:
        """Return a saved part, or None if its file is missing or damaged. The part is then simply done again."""
        with suppress(OSError), self._path(key).open("rb") as file:
            checksum = file.read(_CHECKSUM_BYTES)
            content = file.read()
            if content and checksum == _checksum(content):
                return self._pseudonyms.unsealed(content) if self._pseudonyms else content
        return None

    def save(self, key: object, content: bytes) -> None:
        """Save a part for its owner alone, since it may hold flagged text. A full disk does not end the job."""
        if not self._is_writable:
            return
        if self._pseudonyms:
            content = self._pseudonyms.sealed(content)
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(self._path(key), private=True) as file:
                file.writelines([_checksum(content), content])
        except (OSError, InputError) as error:
            self._is_writable = False
            _logger.warning("going on without checkpoints: %s", error)

    def files(self) -> list[Path]:
        """List every checkpoint, including stale ones and the drafts of a killed job."""
        return [*self.folder.glob(f"*{_SUFFIX}"), *self.folder.glob(f".*{_SUFFIX}.*")]

    def remove(self) -> None:
        for file in self.files():
            file.unlink(missing_ok=True)
        with suppress(OSError):  # it was never made, or holds something else too
            self.folder.rmdir()

    def _path(self, key: object) -> Path:
        secret = self._pseudonyms and self._pseudonyms.fingerprint
        described = msgspec.json.encode([FORMAT_VERSION, versions(), code_checksum(), secret, key], enc_hook=repr)
        return self.folder / f"{hashlib.sha256(described).hexdigest()[:32]}{_SUFFIX}"


def checkpoints_beside(out: str | os.PathLike[str] | None) -> Path | None:
    """Name the folder for the checkpoints of a job that writes this file. A stream has none."""
    if out is None or os.fspath(out).startswith("/dev/") or (Path(out).exists() and not Path(out).is_file()):
        return None
    return Path(out).with_name(f".{Path(out).name}.checkpoints")


@contextmanager
def checkpointing(folder: str | os.PathLike[str] | Checkpoints | None) -> Iterator[Checkpoints | None]:
    """Keep checkpoints in a folder, and remove them if the block succeeds. Those of an outer block are left to it."""
    if folder is None or isinstance(folder, Checkpoints):
        yield folder
        return
    checkpoints = Checkpoints(Path(folder))
    try:
        yield checkpoints
    except BaseException:
        if checkpoints.files():
            _logger.warning("finished files are kept in %s; run the job again to resume, or delete that", folder)
        raise
    checkpoints.remove()


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
