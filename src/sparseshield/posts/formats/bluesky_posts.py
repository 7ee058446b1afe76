"""A Bluesky post's record, however it came."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import inspect

from sparseshield.posts.formats.base import DamagedEventError, microseconds
from sparseshield.posts.formats.jetstream_records import POST, Embed, Link, Record
from sparseshield.posts.rows import Rows

_POST_SEGMENT = f"/{POST}/"
_AUTHOR_START = len("at://")
_MAX_DEPTH = 6  # of the fields that are read
_LEFT_OUT = object()
_RECORD = inspect.type_info(Record)
_decode_record = msgspec.json.Decoder(Record).decode
_decode_link = msgspec.json.Decoder(Link).decode


def author_of(address: str) -> str:
    """Return the author in a post's address, or an empty text for the address of anything else."""
    end = address.find(_POST_SEGMENT)
    return address[_AUTHOR_START:end] if end > 0 else ""


def own_date(record: Record) -> int | None:
    """Return the date that the author's client gave a record, if it is readable."""
    try:
        return microseconds(record.created_at or record.created_at_in_python)
    except DamagedEventError:  # the client wrote it, and the record is out there all the same
        return None


def add_post(address: str, user: str, seen: int, is_edit: bool, record: Record, rows: Rows) -> None:
    """Add a post with its reply, quote and mentions."""
    time = min(own_date(record) or seen, seen)
    language = record.langs[0] if record.langs else None
    embed = record.embed
    text = _with_descriptions(record.text, embed) if embed and rows.text else record.text
    rows.post(address, user, time, seen if is_edit else None, text, language, seen)
    if rows.extras.context:
        rows.locate(None, _address_in(record.reply.root) if record.reply else address)
    if rows.details:
        rows.details.links += (address, seen, *_link_counts(record))
    answered = ""
    if record.reply:
        parent = record.reply.parent.uri
        answered = author_of(parent)
        if answered:
            rows.interaction(address, "reply", answered, user, parent, seen, language)
    quoted = ""
    if embed and embed.record:
        original = (embed.record.record or embed.record).uri
        quoted = author_of(original or "")
        if quoted:
            rows.interaction(address, "quote", quoted, user, original, seen, language)
    for facet in record.facets or ():
        for feature in facet.features:
            if feature.did and feature.did not in (answered, quoted):
                rows.interaction(address, "mention", feature.did, user, None, seen, language)


def read_record(record: msgspec.Raw) -> Record:
    """Decode a record, leaving out the fields whose type does not fit.

    Any client may add fields, also under names that mean something in another kind of record or embed. Bluesky
    ignores them and shows the post, so they must not keep it from being scored.

    >>> read_record(msgspec.Raw(b'{"text": "hi", "subject": 7, "embed": {"alt": "a cat", "images": [3]}}')).embed.alt
    'a cat'
    """
    try:
        return _decode_record(record)
    except msgspec.ValidationError:
        return msgspec.convert(_fitting(msgspec.json.decode(record), _RECORD, _MAX_DEPTH), Record)


def _fitting(value: Any, kind: inspect.Type, depth: int) -> Any:
    """Return the value without its parts of the wrong type."""
    if isinstance(kind, inspect.UnionType):
        fits = (_fitting(value, member, depth) for member in kind.types)
        return next((fit for fit in fits if fit is not _LEFT_OUT), _LEFT_OUT)
    if isinstance(kind, inspect.ListType) and isinstance(value, list):
        fits = (_fitting(item, kind.item_type, depth) for item in value)
        return [fit for fit in fits if fit is not _LEFT_OUT]
    if isinstance(kind, inspect.StructType) and isinstance(value, dict) and depth:
        fields = {
            field.encode_name: _fitting(value.get(field.encode_name), field.type, depth - 1) for field in kind.fields
        }
        fields = {name: fit for name, fit in fields.items() if fit is not _LEFT_OUT}
        with suppress(msgspec.ValidationError):
            msgspec.convert(fields, kind.cls)
            return fields
    return value if isinstance(kind, inspect.StrType) and isinstance(value, str) else _LEFT_OUT


def _address_in(link: msgspec.Raw) -> str | None:
    try:
        return _decode_link(link).uri
    except msgspec.DecodeError:  # the client wrote it
        return None


def _link_counts(record: Record) -> tuple[int, int]:
    """Count a post's links and its hashtags. The text shows a link cut short, or not at all when it has a card."""
    features = [feature for facet in record.facets or () for feature in facet.features]
    has_card = bool(record.embed and (record.embed.media or record.embed).external)
    link_count = sum(bool(feature.uri) for feature in features)
    return link_count or int(has_card), sum(bool(feature.tag) for feature in features)


def _with_descriptions(text: str, embed: Embed) -> str:
    """Join all the text that readers are shown.

    The author writes a link card too, and could add a `media` that is not shown, so both levels of the embed are read.
    """
    parts: list[str | None] = [text]
    for media in filter(None, (embed, embed.media)):
        parts.append(media.alt)
        for images in media.images, media.items:
            if images:
                parts += [image.alt for image in images]
        if card := media.external:
            parts += (card.title, card.description)
    return "\n".join(filter(None, parts))
