"""A viewer's token, and the key in their DID document that must have signed it."""

import re
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric import ec

from sparseshield.service.feed.settings import HOST

METHOD = "app.bsky.feed.getFeedSkeleton"
_KEY_NAME = "#atproto"
_MAX_TOKEN_CHARACTERS = 4096  # anyone may send one, and PyJWT has no limit of its own
_SIGNATURE_BYTES = 64
_VIEWER = re.compile(rf"did:plc:[a-z2-7]{{24}}|did:web:(?=.{{1,253}}$){HOST}")
_CURVES = {"ES256K": ec.SECP256K1(), "ES256": ec.SECP256R1()}
_SIGNATURES = jwt.PyJWS(algorithms=list(_CURVES))

# A Multikey is "z" and then, in base 58, two bytes that name the curve and a compressed point on it.
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_MULTIKEY = re.compile(f"z[{_BASE58}]{{48}}")
_ALGORITHM_OF_PREFIX = {0xE701: "ES256K", 0x8024: "ES256"}
_POINT_BYTES = 33


class Failure(StrEnum):
    """Why a token was not verified. The value is a label in the metrics."""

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
    """An account's public key."""

    algorithm: str
    point: bytes


class Token(NamedTuple):
    """A token whose claims are in order, and whose signature is still to be checked."""

    viewer: str
    encoded: str

    def is_signed_by(self, key: Key) -> bool:
        """Check the signature. One with a high S passes, as it does in Bluesky's own checker of tokens."""
        try:
            public_key = ec.EllipticCurvePublicKey.from_encoded_point(_CURVES[key.algorithm], key.point)
            web_key = jwt.PyJWK(jwt.algorithms.ECAlgorithm.to_jwk(public_key, as_dict=True), key.algorithm)
            _SIGNATURES.decode(self.encoded, web_key, algorithms=[key.algorithm])
        except (jwt.PyJWTError, ValueError):
            return False
        return True


class _Header(msgspec.Struct):
    alg: str
    typ: str = "JWT"
    kid: str = _KEY_NAME


class _Claims(msgspec.Struct):
    """Stricter than PyJWT, which also takes a list of audiences, and an expiry that is text or is missing."""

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
    """Check all of an `Authorization` header but the signature, so that a token for others costs no look-up."""
    scheme, _, encoded = authorization.partition(" ")
    encoded = encoded.lstrip(" ")
    if scheme.lower() != "bearer" or len(encoded) > _MAX_TOKEN_CHARACTERS:
        raise UnverifiedError(Failure.MALFORMED)
    try:
        parts = jwt.decode_complete(
            encoded, audience=audiences, options={"verify_signature": False, "verify_aud": True, "verify_exp": True}
        )
        header = msgspec.convert(parts["header"], _Header)
        claims = msgspec.convert(parts["payload"], _Claims)
    except jwt.ExpiredSignatureError:
        raise UnverifiedError(Failure.EXPIRED) from None
    except jwt.InvalidAudienceError:
        raise UnverifiedError(Failure.WRONG_AUDIENCE) from None
    except (jwt.PyJWTError, msgspec.ValidationError, ValueError):
        raise UnverifiedError(Failure.MALFORMED) from None
    is_service_token = header.alg in _CURVES and header.typ.upper() == "JWT" and header.kid == _KEY_NAME
    if not (is_service_token and len(parts["signature"]) == _SIGNATURE_BYTES and _VIEWER.fullmatch(claims.iss)):
        raise UnverifiedError(Failure.MALFORMED)
    if claims.lxm != METHOD:
        raise UnverifiedError(Failure.WRONG_METHOD)
    return Token(claims.iss, encoded)


def read_key(document: bytes, did: str) -> Key:
    """Find the account's signing key in its DID document."""
    try:
        found = msgspec.json.decode(document, type=_Document)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise UnverifiedError(Failure.NO_KEY) from None
    if found.id == did:
        for method in found.verification_method:
            if method.id in (_KEY_NAME, did + _KEY_NAME) and _MULTIKEY.fullmatch(method.public_key_multibase):
                return _decode_multikey(method.public_key_multibase)
    raise UnverifiedError(Failure.NO_KEY)


def _decode_multikey(multikey: str) -> Key:
    number = 0
    for digit in multikey[1:]:
        number = number * len(_BASE58) + _BASE58.index(digit)
    prefix, point = divmod(number, 256**_POINT_BYTES)
    if prefix not in _ALGORITHM_OF_PREFIX:
        raise UnverifiedError(Failure.NO_KEY)
    return Key(_ALGORITHM_OF_PREFIX[prefix], point.to_bytes(_POINT_BYTES))
