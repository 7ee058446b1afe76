"""Whether an archive's Mastodon files come from one server."""

import io
import logging
import re
from pathlib import PurePath

from sparseshield.inputs import Input, with_small_ones_held
from sparseshield.posts.formats.mastodon_servers import Servers
from sparseshield.posts.read.decoder import Decoder
from sparseshield.posts.read.framing import is_plain_lines
from sparseshield.posts.read.recognition import first_lines

SEVERAL = ""  # as the home server: there is none, and every id names its own
_MAX_PENDING_ROWS = 10_000
_ACCOUNT = re.compile(rb'"account":\s*\{\s*"id":\s*"?(\w+)[^{}]*?"acct":\s*"([^"]+)"')


def home_server(sources: list[Input]) -> str | None:
    """Return the one server that the files start with, or `SEVERAL`, or None if no file shows any."""
    if len(sources) < 2:
        return None
    servers: dict[str, None] = {}
    handles: dict[bytes, bytes] = {}
    has_unknown = False
    has_clash = False  # one account number with two handles, which shows two servers without naming them
    decoder = Decoder(text=False)
    for source in with_small_ones_held(sources):
        head = source.head()
        if b"acct" not in head:
            continue
        if server := _first_server(head, decoder):
            servers[server] = None
        else:
            has_unknown = True
        for number, handle in _ACCOUNT.findall(head):
            if handles.setdefault(number, handle) != handle:
                has_clash = True
    if len(servers) < 2 and not (has_unknown and has_clash):
        return next(iter(servers), None)
    logging.getLogger(__name__).warning("the statuses come from several Mastodon servers, so each id ends in @SERVER")
    return SEVERAL


def servers_for(source: Input, home: str | None) -> Servers:
    """Return what keeps one file's ids apart. Among several servers, a file that shows none goes by its own name."""
    if home != SEVERAL:
        return Servers(home)
    return Servers(home, _first_server(source.head(), Decoder(text=False)) or PurePath(source.name).name)


def _first_server(head: bytes, decoder: Decoder) -> str | None:
    servers = Servers()
    decoder.start_file("", servers)
    for line in io.BytesIO(head if is_plain_lines(head) else first_lines(head)):
        decoder.feed(line)
        if servers.met:
            break
    if decoder.pending_count > _MAX_PENDING_ROWS:
        decoder.take()
    return next(iter(servers.met), None)
