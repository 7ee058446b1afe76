"""A viewer's token, and the key in their DID document that must have signed it."""

import base64
import re
import time
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256

from sparseshield.service.feed.settings import HOST

METHOD = "app.bsky.feed.getFeedSkeleton"
_KEY_NAME = "#atproto"
_TOKEN = re.compile(r"Bearer +(([\w-]{1,1000})\.([\w-]{1,3000}))\.([\w-]{86})", re.ASCII | re.IGNORECASE)
_VIEWER = re.compile(rf"did:plc:[a-z2-7]{{24}}|did:web:(?=.{{1,253}}$){HOST}")
_CURVES = {"ES256K": ec.SECP256K1(), "ES256": ec.SECP256R1()}
_PREFIXES = {b"\xe7\x01": "ES256K", b"\x80\x24": "ES256"}
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_MULTIKEY = re.compile(f"z[{_BASE58}]{{48}}")
_MULTIKEY_BYTES = 35


class Failure(StrEnum):
    MALFORMED = "malformed"
    EXPIRED = "expired"
    WRONG_AUDIENCE = "wrong_audience"
    WRONG_METHOD = "wrong_method"
    BAD_SIGNATURE = "bad_signature"
    NO_KEY = "no_key"
    PRIVATE_ADDRESS = "private_address"
    UNREACHABLE = "unreachable"
    BUSY = "busy"


class UnverifiedError(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.value)
        self.failure = failure


class Key(NamedTuple):
    algorithm: str
    point: bytes


class Token(NamedTuple):
    viewer: str
    algorithm: str
    message: bytes
    signature: bytes

    def is_signed_by(self, key: Key) -> bool:
        """A high S passes, as it does in Bluesky's own checker of tokens."""
        if key.algorithm != self.algorithm:
            return False
        signature = encode_dss_signature(int.from_bytes(self.signature[:32]), int.from_bytes(self.signature[32:]))
        try:
            public = ec.EllipticCurvePublicKey.from_encoded_point(_CURVES[key.algorithm], key.point)
            public.verify(signature, self.message, ec.ECDSA(SHA256()))
        except (InvalidSignature, ValueError):
            return False
        return True


class _Header(msgspec.Struct):
    alg: str
    typ: str = "JWT"
    kid: str = _KEY_NAME


class _Claims(msgspec.Struct):
    iss: str
    aud: str
    exp: float
    lxm: str | None = None


class _Method(msgspec.Struct, rename="camel"):
    id: str = ""
    public_key_multibase: str = ""


class _Document(msgspec.Struct, rename="camel"):
    id: str
    verification_method: list[_Method]


def read_token(authorization: str, audiences: Collection[str]) -> Token:
    """Checks all but the signature, so that a token which is not for us costs no look-up."""
    if not (parts := _TOKEN.fullmatch(authorization)):
        raise UnverifiedError(Failure.MALFORMED)
    try:
        head, body, signature = (base64.urlsafe_b64decode(part + "==") for part in parts.groups()[1:])
        header, claims = msgspec.json.decode(head, type=_Header), msgspec.json.decode(body, type=_Claims)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise UnverifiedError(Failure.MALFORMED) from None
    for holds, failure in (
        (header.alg in _CURVES and header.typ.upper() == "JWT" and header.kid == _KEY_NAME, Failure.MALFORMED),
        (_VIEWER.fullmatch(claims.iss), Failure.MALFORMED),
        (claims.aud in audiences, Failure.WRONG_AUDIENCE),
        (claims.lxm == METHOD, Failure.WRONG_METHOD),
        (claims.exp > time.time(), Failure.EXPIRED),
    ):
        if not holds:
            raise UnverifiedError(failure)
    return Token(claims.iss, header.alg, parts[1].encode(), signature)


def read_key(document: bytes, did: str) -> Key:
    try:
        found = msgspec.json.decode(document, type=_Document)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise UnverifiedError(Failure.NO_KEY) from None
    for method in found.verification_method if found.id == did else ():
        if method.id in (_KEY_NAME, did + _KEY_NAME) and _MULTIKEY.fullmatch(text := method.public_key_multibase):
            number = sum(_BASE58.index(digit) * 58**place for place, digit in enumerate(reversed(text[1:])))
            point_bytes = _MULTIKEY_BYTES - 2
            for prefix, algorithm in _PREFIXES.items():
                if number >> 8 * point_bytes == int.from_bytes(prefix):
                    return Key(algorithm, number.to_bytes(_MULTIKEY_BYTES)[2:])
            break
    raise UnverifiedError(Failure.NO_KEY)
