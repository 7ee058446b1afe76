"""What the sources rely on in their WebSocket client. Every address is that of a server which the test runs."""

import itertools
import socket
import ssl
import subprocess
import threading

import pytest
from conftest import program
from live import eventually
from streams import Server, hang_up, serving

from sparseshield.service.sources import websocket
from sparseshield.service.sources.follower import SourceError
from sparseshield.service.sources.websocket import RefusedError, connected


def read_to_the_end(host, headers=None, scheme="ws"):
    """Return the messages, and the error that ended them."""
    received = []
    with pytest.raises(SourceError) as ending, connected(f"{scheme}://{host}", headers) as connection:
        for messages in connection.arrivals():
            received += messages or []
    return received, ending.value


def test_messages_before_a_close_are_all_read():
    with serving([*map(str, range(2000)), hang_up]) as server:
        received, error = read_to_the_end(server.host)
    assert received == [b"%d" % number for number in range(2000)]
    assert str(error) == "the server closed the connection (code 1000)"


def test_leaving_a_backlog_ends_the_librarys_thread_quietly(caplog):
    def readers():
        return {thread for thread in threading.enumerate() if "recv_events" in thread.name}

    before = readers()
    with serving(itertools.repeat("x" * 500)) as server, connected(f"ws://{server.host}") as connection:
        next(filter(None, connection.arrivals()))
    eventually(lambda: readers() <= before)
    assert [record for record in caplog.records if record.name == websocket.__name__] == []


def test_a_certificate_must_be_trusted(tmp_path, monkeypatch):
    options = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out certificate.pem"
    names = "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), "req", "-x509", *options.split(), *names.split()]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    monkeypatch.setattr(websocket, "tls_context", ssl.create_default_context)  # which is not cached
    with serving(["x" * 100_000, hang_up], ssl=context) as server:
        with pytest.raises(ssl.SSLCertVerificationError):
            read_to_the_end(server.host, scheme="wss")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
        assert read_to_the_end(server.host, scheme="wss")[0] == [b"x" * 100_000]


def test_a_message_over_the_limit_ends_the_connection(monkeypatch):
    monkeypatch.setattr(websocket, "MAX_MESSAGE_BYTES", 1 << 20)
    with serving(["small", "x" * (2 << 20)]) as server:
        received, error = read_to_the_end(server.host)
    assert (received, str(error)) == ([b"small"], "a message is larger than the limit of 1 MB")


def test_a_proxy_in_the_environment_is_not_used(monkeypatch):
    with serving(["hello", hang_up]) as server, socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in "ws_proxy", "http_proxy", "https_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        assert read_to_the_end(server.host)[0] == [b"hello"]


def test_a_redirect_is_not_followed(monkeypatch):
    def redirect(_, connection, request):
        response = connection.respond(302, "")
        response.headers["Location"] = f"ws://{other.host}"
        return response

    with serving([hang_up]) as other:
        monkeypatch.setattr(Server, "receive", redirect)
        with serving() as server:
            _, error = read_to_the_end(server.host, {"Authorization": "Bearer secret"})
    assert (type(error), str(error), other.requests) == (RefusedError, "the server answered HTTP 302", [])


def test_a_server_that_speaks_no_http_is_not_quoted():
    def answer():
        with listener.accept()[0] as connection:
            connection.recv(1 << 16)
            connection.sendall(b"its own words\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        _, error = read_to_the_end(f"127.0.0.1:{listener.getsockname()[1]}")
    assert str(error) == "the server did not answer as a WebSocket"
