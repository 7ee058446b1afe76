"""Servers on loopback that speak the sources' protocols."""

import json
import threading
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import polars as pl
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from sparseshield.ledger import chunks
from sparseshield.posts import PostBatch
from sparseshield.posts.batch import joined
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
    db = service.database.reader
    return joined([PostBatch(), *(chunks.read(db, chunk.number) for chunk in chunks.listing(db))])


def stored_count(service, kind):
    return stored(service).interactions.filter(pl.col.kind == kind).height


def reading(service, metric, source):
    return readings(getattr(service.metrics, metric)).get(source, 0)
