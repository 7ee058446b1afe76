"""Which server a Mastodon status was fetched from. Each numbers its own accounts and statuses, remote ones too."""

import re

from msgspec import Raw

_HOST = re.compile(r"https?://([^/]+)")
_TAG_HOST = re.compile(rb'https?:\\?/\\?/([^/\\"]+)\\?/tags')
_NO_TAGS = len(b"null")


class Servers:
    """Follows which server a file's statuses come from, and gives the `suffix` that keeps their ids apart.

    The ids of the `home` server stay as they are, and those of any other end in `@server`. Without a `home`, it is
    the first that is met. `first` stands for the server until a status shows it.
    """

    def __init__(self, home: str | None = None, first: str | None = None) -> None:
        self.met: dict[str, None] = {}
        self.suffix = f"@{first}" if first and first != home else ""
        self._home = home
        self._address_start = "\0"  # as the current server's addresses start
        self._tag_mark = b"\0"

    def note(self, handle: str | None, address: str | None, tags: Raw) -> None:
        """Look for a change of server in a status.

        Only a server's own accounts have a handle without a domain, and every hashtag links to the server.
        """
        if handle and address and "@" not in handle:
            if not address.startswith(self._address_start) and (found := _HOST.match(address)):
                self._meet(found[1])
        elif len(tags) > _NO_TAGS:
            text = bytes(tags)
            if self._tag_mark not in text and (tag := _TAG_HOST.search(text)):
                self._meet(tag[1].decode(errors="replace"))

    def _meet(self, server: str) -> None:
        self.met[server] = None
        if self._home is None:
            self._home = server
        self.suffix = "" if server == self._home else f"@{server}"
        self._address_start = f"https://{server}/"
        self._tag_mark = f"//{server}/tags".encode()
