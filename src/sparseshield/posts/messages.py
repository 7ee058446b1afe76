"""Events that come as one message, such as the body of a request, rather than in a file."""

import io
from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl

from sparseshield.errors import InputError
from sparseshield.inputs import HEAD_BYTES
from sparseshield.posts.batch import REMOVALS, PostBatch, joined
from sparseshield.posts.columns import REFERENCES, USUAL_NAMES, find_roles
from sparseshield.posts.decoder import GENERATED_MARK, Decoder
from sparseshield.posts.framing import MAX_LINE_BYTES, json_lines
from sparseshield.posts.log import FileLog, ReadLog
from sparseshield.posts.recognition import starts_with_events
from sparseshield.posts.table import decode_tables
from sparseshield.tables import plain_name
from sparseshield.tables.layout import Expected
from sparseshield.tables.records import table_of

Objects = dict[int, dict[str, Any]]  # by line

_TEXT_KEYS = frozenset(map(plain_name, USUAL_NAMES["text"] + USUAL_NAMES["title"])) - {"post"}
_LINK_KEYS = {
    plain_name(name) for role in REFERENCES.values() for name in USUAL_NAMES[role] + USUAL_NAMES[f"{role}_user"]
}
_KNOWN_KEYS = frozenset(plain_name(name) for names in USUAL_NAMES.values() for name in names) | {"linkid", "day"}
_EXPECTED = Expected(_KNOWN_KEYS, _TEXT_KEYS, True, 1)
_MOST_KEYS = 200
_REMEDY = "not a known event: a post needs author and text, and an interaction needs user, kind and post"
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def decode_message(message: bytes, name: str, log: ReadLog) -> PostBatch:
    """JSON lines, or one JSON array, in a platform's format or as plain objects. Damaged lines are logged.

    Plain objects are read like the rows of a table, but posts, interactions and deletions may be mixed.

    >>> batch = decode_message(b'{"id":"1","author":"ann","text":"hi"}\\n{"id":"0","deleted":true}', "", ReadLog())
    >>> batch.posts["text"].to_list(), batch.removals["id"].to_list()
    (['hi'], ['0'])
    """
    head = message[:HEAD_BYTES]
    blocks = list(json_lines(io.BytesIO(message), head))
    if None in blocks:
        raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB", file=name)
    if not starts_with_events(head):
        return joined(list(_from_objects(b"".join(filter(None, blocks)), name, log)))
    decoder = Decoder(name, log=log)
    for lines in filter(None, blocks):
        decoder.feed(lines)
    return decoder.take()


def _from_objects(lines: bytes, name: str, log: ReadLog) -> Iterator[PostBatch]:
    log.files.append(file := FileLog(name))
    tables: dict[bool, Objects] = {True: {}, False: {}}  # of posts, and of interactions
    are_posts: dict[tuple[str, ...], bool] = {}
    removals = []
    for number, line in enumerate(lines.removeprefix(b"\xef\xbb\xbf").split(b"\n"), 1):
        log.generated |= line.startswith(GENERATED_MARK)
        if not line.strip() or line.startswith(GENERATED_MARK):
            continue
        try:
            event = _decode_object(line)
        except (ValueError, msgspec.DecodeError, RecursionError):
            file.skip(number, "each line must be one JSON object, in UTF-8")
            continue
        if event.get("deleted") is not True:
            if (keys := tuple(event)) not in are_posts:
                are_posts[keys] = any(key in _TEXT_KEYS or key in _LINK_KEYS for key in map(plain_name, keys))
            tables[are_posts[keys]][number] = event
        elif isinstance(post := event.get("id"), str | int):
            removals.append((str(post), None, None))
        elif isinstance(account := event.get("account"), str | int) and event.keys() <= {"account", "deleted", "time"}:
            removals.append((None, str(account), None))
        else:
            file.skip(number, 'a deletion gives the "id" of a post, repost or like, or an "account" alone')
    file.events += len(removals)
    yield PostBatch(removals=pl.DataFrame(removals, REMOVALS, orient="row"))
    for objects in filter(None, tables.values()):
        yield from _from_table(objects, file, log)


def _from_table(objects: Objects, file: FileLog, log: ReadLog) -> Iterator[PostBatch]:
    keys = [key for key in {key: None for event in objects.values() for key in event} if plain_name(key) in _KNOWN_KEYS]
    if len(keys) > _MOST_KEYS:
        raise InputError(f"the events use more than {_MOST_KEYS} different keys", file=file.name)
    table = table_of(objects, keys, file.name, _EXPECTED) if keys else None
    if table and (roles := find_roles(table, {})):
        yield from decode_tables(roles, [table], file.name, log, text=True)
    else:
        for line in objects:
            file.skip(line, _REMEDY)
