"""The Python client, against the real service and against ones that fail."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from live import eventually
from streams import reading

import sparseshield as ss

RECEIPT = json.dumps({"skipped_count": 0})


@contextmanager
def answering(*answers):
    """Each is a status, a body, and the seconds before each of its bytes. Yields the address and the bodies sent."""
    left = list(answers)
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            status, body, pause = left.pop(0)
            self.send_response(status)
            self.end_headers()
            with suppress(OSError):
                for byte in body.encode():
                    time.sleep(pause)
                    self.wfile.write(bytes([byte]))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        server.shutdown()


def test_events_arrive_in_spite_of_a_faulty_one_and_the_feed_is_reranked(live, caplog):
    with ss.Client(live.address, live.tokens["platform"], timeout=60) as client:
        client.send({"id": 1, "author": "ann", "text": "hello", "time": datetime.now(UTC)})
        client.send({"id": 2, "author": "bob", "text": "hello", "reply_to": 1})
        client.send({"id": 3, "author": "ann", "text": "hello", "time": "teatime"})
        client.send({"id": 4, "author": "ann", "text": "BADWORD"})
        assert client.flush(60)
        assert reading(live.service, "events", "http") == 3
        assert "refused an event" in caplog.text
        eventually(lambda: client.rerank("bob", [4, 2]) == [2, 4])
    assert (client.send({"id": 5}), client.rerank("bob", [4, 2])) == (False, [4, 2])


def test_a_batch_is_sent_again_until_it_is_taken():
    with answering((503, "", 0), (200, "not JSON", 0), (200, RECEIPT, 0)) as (address, bodies):
        with ss.Client(address, "token", most_waiting=2) as client:
            assert [client.send({"id": number}) for number in range(3)] == [True, True, False]
        assert bodies[-1] == b'{"id": 0}\n{"id": 1}'
        assert len(bodies) == 3


@pytest.mark.parametrize(
    "answer",
    [
        (500, "", 0),
        (200, "<html>", 0),
        (200, '{"posts": ["b"]}', 0),
        (200, '{"posts": "ba"}', 0),
        (200, '{"posts": ["b", "a"]}', 0.03),
    ],
)
def test_the_feed_is_unchanged_on_any_failure(answer):
    with answering(answer) as (address, _), ss.Client(address, "token", timeout=0.2) as client:
        assert client.rerank("bob", ["a", "b"]) == ["a", "b"]
