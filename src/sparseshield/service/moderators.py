"""Named moderators. Each is a file that is named for a hash of their token, so a change needs no restart."""

import hashlib
import os
import re
import secrets
from pathlib import Path

from sparseshield.errors import InputError
from sparseshield.ledger.database import FILE, NoLedgerError
from sparseshield.outputs import replacing

SHARED = "shared"  # stands in the history for whoever used `moderator.token`
_NAME = re.compile(r"\w[\w.@ -]{0,63}")


class Moderators:
    """The named moderators of one state folder."""

    def __init__(self, state: str | os.PathLike[str]) -> None:
        self._state = Path(state)
        self._folder = self._state / "moderators"

    def holder(self, token: bytes) -> str | None:
        """Return the name of the moderator whose token this is."""
        try:
            return self._file(token).read_text("utf-8")
        except FileNotFoundError:
            return None

    def names(self) -> list[str]:
        return sorted(self._files().values(), key=str.casefold)

    def add(self, name: str) -> str:
        """Add a moderator and return their token, of which only a hash is kept."""
        if not _NAME.fullmatch(name) or name != name.strip():
            raise InputError("a name has up to 64 letters, digits, inner spaces and the signs . @ _ -")
        if name.casefold() in map(str.casefold, [SHARED, *self.names()]):
            raise InputError(f"the name {name!r} is taken; to replace a moderator's token, revoke it first")
        token = secrets.token_urlsafe(32)
        self._folder.mkdir(0o700, exist_ok=True)
        with replacing(self._file(token.encode()), private=True) as file:
            file.write(name.encode())
        return token

    def revoke(self, name: str) -> None:
        files = [file for file, holder in self._files().items() if holder.casefold() == name.casefold()]
        if not files:
            raise InputError(f"there is no moderator {name!r}; `sparseshield moderators list` names them")
        for file in files:
            file.unlink()

    def _file(self, token: bytes) -> Path:
        return self._folder / f"{hashlib.sha256(token).hexdigest()}.name"

    def _files(self) -> dict[Path, str]:
        if not (self._state / FILE).is_file():
            raise NoLedgerError(self._state)
        return {file: file.read_text("utf-8") for file in self._folder.glob("*.name")}
