"""The tokens in a state folder."""

import hmac
import os
import secrets
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from sparseshield.errors import InputError
from sparseshield.ledger.folder import keep_private
from sparseshield.outputs import replacing
from sparseshield.service.moderators import SHARED, Moderators


class Role(StrEnum):
    PLATFORM = "platform"  # sends events, re-ranks, scores, and sees decisions without their text
    MODERATOR = "moderator"  # also reads flagged text, judges and exports


class Holder(NamedTuple):
    """Who sent a request. The role is None without a known token."""

    role: Role | None
    moderator: str | None = None


class Tokens:
    """Recognises tokens. The first start makes one for each role; a given `platform` token replaces the stored one."""

    def __init__(self, folder: str | os.PathLike[str], platform: str | None = None) -> None:
        self._moderators = Moderators(folder)
        self._tokens = {role: _stored(token_file(folder, role)) for role in Role}
        if platform is not None:
            self._tokens[Role.PLATFORM] = checked_token(platform)
        if self._tokens[Role.PLATFORM] == self._tokens[Role.MODERATOR]:
            raise InputError("the platform's token must differ from the moderator's", file=folder)

    def holder(self, token: bytes) -> Holder:
        if hmac.compare_digest(token, self._tokens[Role.PLATFORM]):
            return Holder(Role.PLATFORM)
        if hmac.compare_digest(token, self._tokens[Role.MODERATOR]):
            return Holder(Role.MODERATOR, SHARED)
        name = self._moderators.holder(token) if token else None
        return Holder(Role.MODERATOR, name) if name else Holder(None)


def token_file(folder: str | os.PathLike[str], role: Role) -> Path:
    return Path(folder, f"{role}.token")


def _stored(path: Path) -> bytes:
    if not path.exists():
        with replacing(path, private=True) as file:
            file.write(secrets.token_urlsafe(32).encode() + b"\n")
    keep_private(path)
    return checked_token(path.read_text("utf-8-sig", "replace").strip(), path)


def checked_token(token: str, file: Path | None = None) -> bytes:
    """Refuse a token that could not be sent in a header."""
    if not (token and token.isascii() and token.isprintable()) or " " in token:
        raise InputError("a token is one word of ASCII letters, digits and signs, and cannot be empty", file=file)
    return token.encode()
