"""Invented Bluesky accounts with real keys, and a DID directory on loopback."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from atproto_crypto.did import format_multikey
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

HOST, FEED = "feed.example.org", "at://did:plc:publisher/app.bsky.feed.generator/garden"
SKELETON = "/xrpc/app.bsky.feed.getFeedSkeleton"
CURVES = {"ES256K": ec.SECP256K1(), "ES256": ec.SECP256R1()}


def plc(name):
    return f"did:plc:{name.translate(str.maketrans('0189', 'wxyz')):7<24}"


def encoded(part):
    return base64.urlsafe_b64encode(part if isinstance(part, bytes) else json.dumps(part).encode()).decode().rstrip("=")


class Account:
    def __init__(self, did, algorithm="ES256K"):
        self.did, self.algorithm, self.key = did, algorithm, ec.generate_private_key(CURVES[algorithm])

    @property
    def document(self):
        point = self.key.public_key().public_bytes(
            serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        )
        method = {"id": f"{self.did}#atproto", "type": "Multikey", "controller": self.did}
        multikey = format_multikey(self.algorithm, point)
        return {"id": self.did, "verificationMethod": [method | {"publicKeyMultibase": multikey}]}

    def authorization(self, header=None, **claims):
        header = {"typ": "JWT", "alg": self.algorithm} | (header or {})
        usual = {"iss": self.did, "aud": f"did:web:{HOST}", "exp": int(time.time()) + 600}
        message = f"{encoded(header)}.{encoded(usual | {'lxm': 'app.bsky.feed.getFeedSkeleton'} | claims)}"
        r, s = utils.decode_dss_signature(self.key.sign(message.encode(), ec.ECDSA(hashes.SHA256())))
        return f"Bearer {message}.{encoded(r.to_bytes(32) + s.to_bytes(32))}"


class Directory(ThreadingHTTPServer):
    """`answers` maps a path to a document, or to a function that answers for itself."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.asked, self.connection_count = {}, [], 0
        self.address = f"http://127.0.0.1:{self.server_port}"

    def register(self, name, algorithm="ES256K"):
        account = Account(plc(name), algorithm)
        self.answers[f"/{account.did}"] = account.document
        return account

    def get_request(self):
        self.connection_count += 1
        return super().get_request()

    def handle_error(self, *_):
        """A client may hang up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        answer = self.server.answers.get(self.path)
        answer(self) if callable(answer) else self.reply(200 if answer else 404, answer)

    def reply(self, status, document=None, **headers):
        body = json.dumps(document).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving_directory(tls=None):
    with Directory() as directory:
        if tls:
            directory.socket = tls.wrap_socket(directory.socket, server_side=True)
        threading.Thread(target=directory.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield directory
        finally:
            directory.shutdown()
