"""`[feed]` in the policy file."""

import re
from typing import Annotated

from msgspec import Meta, field

from sparseshield.engine.policy import Positive, Section
from sparseshield.errors import InputError

SERVICE_NAME = "#bsky_fg"
DID = r"did:[a-z]+:[a-zA-Z0-9._:%-]*[a-zA-Z0-9._-]"
RECORD_KEY = r"[a-zA-Z0-9._:~-]+"
HOST = r"(?:[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z](?:[a-z0-9-]{0,61}[a-z0-9])?"
_ADDRESS = r"https?://[^\s/?#@]+(?:/[^\s?#]*)?"


class FeedSettings(Section, frozen=True):
    """The settings of the Bluesky feed. docs/bluesky.md explains each."""

    hostname: str
    uri: str
    directory: str  # resolves did:plc
    did: str | None = None
    accounts: list[str] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)
    keywords: Annotated[list[Annotated[str, Meta(max_length=100)]], Meta(max_length=1000)] = field(default_factory=list)
    keep_hours: Positive = 72
    keep_posts: Annotated[int, Meta(ge=1, le=10_000_000)] = 100_000

    def __post_init__(self) -> None:
        generator = rf"at://{DID}/app\.bsky\.feed\.generator/{RECORD_KEY}"
        _check("hostname", [self.hostname], f"(?i){HOST}", "a bare host name, such as feed.example.org")
        _check("uri", [self.uri], generator, "of the form at://PUBLISHER_DID/app.bsky.feed.generator/NAME")
        _check("directory", [self.directory], _ADDRESS, "an address that starts with https:// or http://")
        _check("did", [self.service_did], DID, "a DID")
        _check("accounts", self.accounts, DID, "a DID; events name accounts as did:plc:..., never by their handle")
        _check("languages", self.languages, "[a-zA-Z]{2,3}(?:-[a-zA-Z0-9]+)*", "a language code, such as en or pt-BR")
        _check("keywords", self.keywords, r"(?s).*\S.*", "a word")

    @property
    def web_did(self) -> str:
        return f"did:web:{self.hostname.lower()}"

    @property
    def service_did(self) -> str:
        return self.did or self.web_did


def _check(setting: str, values: list[str], pattern: str, expected: str) -> None:
    for value in values:
        if not re.fullmatch(pattern, value):
            raise InputError(f"{setting}: {value!r} is not {expected}")
