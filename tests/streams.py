"""Servers on loopback that speak the sources' protocols."""

import json
import threading
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from sparseshield.ledger import chunks
from sparseshield.posts import KINDS
from sparseshield.posts.events.record import EVENT, POST, UNSHOWN
from sparseshield.service.metrics import readings


class Server:
    """Each WebSocket gets the next script: a list of messages, and of functions that are given the connection.

    After its script, a connection stays open and silent. `answer(path, query)` may give a status and a JSON body.
    """

    def __init__(self, scripts, answer):
        self.scripts, self.answer, self.requests = list(scripts), answer, []

    def queries(self, path=""):
        return [query for own, query, _ in self.requests if own.startswith(path)]

    def receive(self, connection, request):
        address = urlsplit(request.path)
        self.requests.append((address.path, query := parse_qs(address.query), request.headers))
        if answer := self.answer(address.path, query):
            return connection.respond(answer[0], json.dumps(answer[1]))
        return None

    def play(self, connection):
        with suppress(ConnectionClosed):
            for step in self.scripts.pop(0) if self.scripts else ():
                if callable(step):
                    step(connection)
                else:
                    connection.send(json.dumps(step, ensure_ascii=False) if isinstance(step, dict) else step)
            connection.recv()


def hang_up(connection):
    connection.close()


@contextmanager
def serving(*scripts, answer=lambda path, query: None, ssl=None):
    server = Server(scripts, answer)
    with serve(server.play, "127.0.0.1", 0, process_request=server.receive, close_timeout=1, ssl=ssl) as listener:
        server.host = f"127.0.0.1:{listener.socket.getsockname()[1]}"
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield server


def stored(service):
    """The events on disk."""
    db = service.database.reader
    with service.driver.chunk_lock:
        listing = chunks.listing(db)
        return chunks.read(db, listing).events if listing else np.zeros(0, EVENT)


def stored_posts(service):
    """Their keys, in order."""
    events = stored(service)
    return events["id"][(events["kind"] == POST) & (events["flags"] & UNSHOWN == 0)].tolist()


def keys(service, ids):
    return service.driver.keys(list(ids), "post").tolist()


def stored_count(service, kind):
    return int((stored(service)["kind"] == KINDS.index(kind)).sum())


def reading(service, metric, source):
    return readings(getattr(service.metrics, metric)).get(source, 0)
