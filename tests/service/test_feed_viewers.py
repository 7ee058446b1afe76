import asyncio
import base64
import ssl
import threading
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from atproto_crypto.did import format_did_key_multikey
from atproto_server.auth.jwt import verify_jwt
from bluesky import FEED, HOST, Account, encoded, plc, serving_directory
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from sparseshield.service.feed import documents, keys
from sparseshield.service.feed.generator import Generator
from sparseshield.service.feed.settings import FeedSettings
from sparseshield.service.feed.tokens import UnverifiedError
from sparseshield.service.health import Health

WEB_HOST = "ann.example.org"
WELL_KNOWN = "/.well-known/did.json"
VERIFIED = "verified"


@pytest.fixture
def directory():
    with serving_directory() as directory:
        yield directory


@pytest.fixture
def checker(directory):
    """Calling it gives what became of each token. Several are checked at the same time."""
    with asyncio.Runner() as runner:
        yield Checker(runner, directory)


class Checker:
    def __init__(self, runner, directory):
        self.health = Health()
        self._runner = runner
        settings = FeedSettings(hostname=HOST, uri=FEED, directory=directory.address)
        self._generator = Generator(settings, Mock(), Mock(), Mock(), Mock(), self.health, Mock())

    def __call__(self, *authorizations):
        async def outcome(authorization):
            try:
                return await self._generator.verified(authorization) and VERIFIED
            except UnverifiedError as error:
                return error.failure

        async def outcomes():
            return await asyncio.gather(*map(outcome, authorizations))

        found = self._runner.run(outcomes())
        return found if len(found) > 1 else found[0]


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead=0)
    for module in "keys", "generator":
        ahead = SimpleNamespace(monotonic=lambda: time.monotonic() + clock.ahead)
        monkeypatch.setattr(f"sparseshield.service.feed.{module}.time", ahead)
    return clock


@pytest.mark.parametrize("algorithm", ["ES256K", "ES256"])
def test_tokens_that_atproto_accepts_are_verified_with_one_look_up(checker, directory, algorithm):
    ann = directory.register("ann", algorithm)
    tokens = [ann.authorization(aud=f"did:web:{HOST}{name}") for name in ("", "#bsky_fg") * 10]
    assert set(checker(*tokens)) == {VERIFIED} == {checker(tokens[0])}
    assert len(directory.asked) == 1
    key = format_did_key_multikey(ann.document["verificationMethod"][0]["publicKeyMultibase"])
    accepted = 0
    for token in tokens:  # it may refuse the half with a high S
        try:
            accepted += verify_jwt(token.removeprefix("Bearer "), lambda *_: key).iss == ann.did
        except Exception:
            continue
    assert accepted


@pytest.mark.parametrize("algorithm", ["ES256K", "ES256"])
def test_either_form_of_a_signature_passes_as_does_a_clock_that_is_ahead(checker, directory, algorithm):
    ann = directory.register("ann", algorithm)
    message, _, signature = ann.authorization(iat=int(time.time()) + 60).rpartition(".")
    signature = base64.urlsafe_b64decode(signature + "==")
    other_s = ann.key.curve.group_order - int.from_bytes(signature[32:])
    for form in signature, signature[:32] + other_s.to_bytes(32):
        assert checker(f"{message}.{encoded(form)}") == VERIFIED


def test_tokens_that_are_not_for_us_cost_no_look_up(checker, directory):
    ann = directory.register("ann")
    assert checker(ann.authorization(aud="did:web:other.example.org")) == "wrong_audience"
    assert checker(ann.authorization(exp=time.time() - 1)) == "expired"
    assert set(checker(ann.authorization(lxm=None), ann.authorization(lxm="app.bsky.feed.like"))) == {"wrong_method"}
    headers = {"alg": "none"}, {"alg": "HS256"}, {"typ": "at+jwt"}, {"typ": "refresh+jwt"}, {"kid": "#atproto_label"}
    issuers = "did:plc:../x", f"{ann.did}#label", f"{ann.did}\n", "did:web:localhost", "did:web:127.0.0.1", 7
    malformed = [
        *(ann.authorization(header) for header in headers),
        *(ann.authorization(iss=issuer) for issuer in (*issuers, f"did:web:{WEB_HOST}%3A1", f"did:web:{WEB_HOST}:a")),
        *(ann.authorization(exp=expiry) for expiry in (None, [], float("inf"), "9999999999")),
        ann.authorization(aud=[f"did:web:{HOST}"]),
        ann.authorization()[:-2],
        ann.authorization(padding="x" * 5000),
        f"Bearer {encoded(b'[' * 700)}.{encoded(bytes([255]))}.{'a' * 86}",
        "Bearer a.b.c",
        "Basic é",
    ]
    assert set(checker(*malformed)) == {"malformed"}
    assert directory.connection_count == 0


def test_a_rotated_key_is_fetched_again_but_forgeries_do_not_flood_the_directory(checker, directory, clock):
    old = directory.register("ann")
    assert checker(old.authorization()) == VERIFIED
    new = directory.register("ann", "ES256")
    assert checker(new.authorization()) == VERIFIED
    for token in old.authorization(), Account(new.did, "ES256").authorization(), new.authorization({"alg": "ES256K"}):
        assert checker(token) == "bad_signature"
    assert len(directory.asked) == 2
    clock.ahead = keys.RETRY_SECONDS
    assert checker(directory.register("ann").authorization()) == VERIFIED


def test_failures_are_remembered_for_a_while_and_the_cache_is_bounded(checker, directory, clock, monkeypatch):
    token = Account(plc("ann")).authorization()
    assert [checker(token), checker(token), len(directory.asked)] == ["no_key", "no_key", 1]
    clock.ahead = keys.RETRY_SECONDS
    token = directory.register("ann").authorization()
    assert checker(token) == VERIFIED
    monkeypatch.setattr(keys, "MAX_KEYS", 1)
    assert [checker(directory.register("bob").authorization()), checker(token)] == [VERIFIED] * 2
    assert len(directory.asked) == 4


def test_a_dead_directory_shows_in_the_health_while_known_viewers_still_pass(checker, directory, clock):
    ann = directory.register("ann")
    bob = directory.register("bob")
    assert checker(ann.authorization()) == VERIFIED
    directory.answers = dict.fromkeys(directory.answers, lambda handler: handler.reply(500))
    clock.ahead = keys.KEY_SECONDS
    assert checker(ann.authorization(), bob.authorization()) == [VERIFIED, "unreachable"]
    assert list(checker.health.problems) == ["DID directory"]
    directory.answers = {}
    clock.ahead = 2 * keys.KEY_SECONDS
    assert checker(ann.authorization()) == "no_key"
    assert not checker.health.problems


def test_look_ups_are_bounded_in_number_time_and_size(checker, directory, monkeypatch):
    other = directory.register("other")
    for name, answer, outcome in (
        ("large", Account(plc("large")).document | {"padding": "x" * documents.MAX_BYTES}, "no_key"),
        ("another", other.document, "no_key"),
        ("odd", ["not", "a", "document"], "no_key"),
        ("moved", lambda handler: handler.reply(302, Location=f"{directory.address}/{other.did}"), "unreachable"),
    ):
        directory.answers[f"/{plc(name)}"] = answer
        assert checker(Account(plc(name)).authorization()) == outcome
    assert f"/{other.did}" not in directory.asked

    monkeypatch.setattr(documents, "LOOKUP_SECONDS", 0.2)
    monkeypatch.setattr(keys, "MAX_LOOKUPS", 2)
    slow = [Account(plc(name)) for name in "abc"]
    done = threading.Event()
    directory.answers = {f"/{account.did}": lambda _: done.wait() for account in slow}
    try:
        assert checker(*(account.authorization() for account in slow)) == ["unreachable", "unreachable", "busy"]
    finally:
        done.set()


def test_which_addresses_are_public():
    """Only classifies text: nothing is contacted."""
    private = "127.0.0.1 10.1.2.3 172.16.0.9 192.168.1.9 169.254.7.7 100.64.0.9 0.0.0.0 224.0.0.9 255.255.255.255"
    private += " ::1 :: fe80::9 fe80::9%1 fd00::9 ff0e::9 ::ffff:10.1.2.3 64:ff9b::a01:203 2002:a01:203:: 2001::9"
    assert not any(map(documents.is_public, private.split()))
    assert all(map(documents.is_public, ["1.2.3.4", "2a00:1::9"]))


@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_a_did_web_that_leads_to_loopback_is_never_contacted(checker, directory, monkeypatch, address):
    monkeypatch.setattr(documents, "addresses_of", lambda host: [address])
    monkeypatch.setattr(documents, "_HTTPS_PORT", directory.server_port)
    assert checker(Account(f"did:web:{WEB_HOST}").authorization()) == "private_address"
    assert directory.connection_count == 0


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A trusted certificate for `WEB_HOST` alone."""
    key = Account("", "ES256").key
    name = x509.Name.from_rfc4514_string(f"CN={WEB_HOST}")
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(WEB_HOST)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    file = tmp_path / "host.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + secret)
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


def test_a_did_web_is_fetched_from_the_checked_address_under_its_own_name(tls, checker, directory, monkeypatch):
    ann = Account(f"did:web:{WEB_HOST}")
    bob = Account("did:web:bob.example.org")
    named = []
    with serving_directory(tls) as host:
        by_host = {WEB_HOST: ann.document, "bob.example.org": bob.document}
        host.answers[WELL_KNOWN] = lambda handler: handler.reply(200, by_host[handler.headers["Host"]])
        monkeypatch.setattr(documents, "addresses_of", lambda name: named.append(name) or ["127.0.0.1"])
        monkeypatch.setattr(documents, "is_public", lambda address: address == "127.0.0.1")
        monkeypatch.setattr(documents, "_HTTPS_PORT", host.server_port)
        monkeypatch.setenv("HTTPS_PROXY", directory.address)
        assert [checker(ann.authorization()), checker(bob.authorization())] == [VERIFIED, "unreachable"]
        assert (named, host.asked, directory.connection_count) == (list(by_host), [WELL_KNOWN], 0)
