"""An endpoint on loopback that speaks OpenAI's moderation and chat shapes."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    """Calls a post hateful if it holds "zorgle". The server's `script` holds what to do first instead."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, dict(self.headers), body))
        if self.server.script:
            self.server.script.pop(0)(self)
        elif "messages" in body:
            reply = "1" if "zorgle" in body["messages"][-1]["content"] else "0"
            self.answer(200, {"choices": [{"message": {"role": "assistant", "content": reply}}]})
        elif any("poison" in text for text in body["input"]):
            self.answer(400, {"error": {"message": "too long"}})
        else:
            hate = [0.9 if "zorgle" in text else 0.1 for text in body["input"]]
            scores = [{"hate": score, "harassment": 0.3, "violence": 0.7, "illicit": None} for score in hate]
            self.answer(200, {"results": [{"flagged": True, "category_scores": found} for found in scores]})

    def answer(self, status, body, **headers):
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def moderation_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script = [], []
        server.moderation = f"http://127.0.0.1:{server.server_port}/v1/moderations"
        server.chat = f"http://127.0.0.1:{server.server_port}/v1/chat/completions"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
