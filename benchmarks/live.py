"""A service in its own process, and the traffic that the service's benchmarks send it."""

import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import msgspec
import numpy as np
from harness import ROOT, SHARED, WORK, UnmappedPeak, status_megabytes
from prometheus_client.parser import text_string_to_metric_families
from websockets.frames import Frame, Opcode
from websockets.server import ServerProtocol

from sparseshield.posts.generate import generate_stream

sys.path.append(str(ROOT / "recipe"))
from corpus import test_sets

TOKEN = "benchmark"
_POST_SHARE = 17 / 152


class Served:
    def __init__(self, process: subprocess.Popen[str], address: str, state: Path) -> None:
        self.process, self.state, self.port = process, state, int(address.rpartition(":")[2])
        self.unmapped = UnmappedPeak(process.pid)
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self.client = httpx.Client(base_url=address, headers=headers, timeout=300, trust_env=False)

    def metrics(self) -> dict[str, float]:
        """By name without the prefix, and by name and label."""
        found: dict[str, float] = {}
        for family in text_string_to_metric_families(self.client.get("/metrics").text):
            for sample in family.samples:
                name = sample.name.removeprefix("sparseshield_").removesuffix("_total")
                for key in {name, " ".join([name, *sample.labels.values()])}:
                    found[key] = found.get(key, 0) + sample.value
        return found

    def peak_megabytes(self) -> float:
        return status_megabytes(self.process.pid, "VmHWM")

    def disk_megabytes(self) -> float:
        return sum(path.stat().st_size for path in self.state.iterdir()) / 1e6


def fallback_share(metrics: dict[str, float]) -> float:
    """The share of first plans that the quick fallback made, from `Served.metrics`."""
    return metrics.get("first_plans fallback", 0) / metrics["first_plans"]


@contextmanager
def served(policy: str = "", state: Path | None = None) -> Iterator[Served]:
    """`sparseshield serve --enforce`, once it is ready."""
    WORK.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=WORK) as scratch:
        state, policy_file = state or Path(scratch, "state"), Path(scratch, "policy.toml")
        policy_file.write_text(policy)
        options = ["--state", state, "--policy", policy_file, "--port", "0", "--token", TOKEN, "--enforce"]
        with subprocess.Popen(
            [sys.executable, "-m", "sparseshield", "serve", *options], stderr=-1, text=True
        ) as process:
            try:
                service = Served(process, re.findall(r"http://[\d.:]+", process.stderr.readline())[0], state)
                threading.Thread(
                    target=lambda: [print(line, end="") for line in process.stderr if ": " in line], daemon=True
                ).start()
                while service.client.get("/health").status_code != 200:
                    time.sleep(0.2)
                yield service
            finally:
                process.kill()


def bluesky_mix(count: int, days: float = 1) -> list[bytes]:
    """Generated Jetstream events, with the shares of posts and reposts that the real sample has: 11% and 10%.

    Ordinary posts get the halves of two real English tweets, so that no text repeats.
    """
    truth = generate_stream(path := WORK / "live.jsonl", events=count * 4 // 3, days=days)
    tweets = [tweet.split() for tweet in test_sets(SHARED / "data/text")["ordinary"]["text"]]
    random, hostile, lines = np.random.default_rng(0), set(truth.hostile_posts), path.read_bytes().splitlines()[1:]
    for place, line in enumerate(lines):
        if b'"collection":"app.bsky.feed.repost"' in line and random.random() < 0.75:
            lines[place] = line.replace(b'"app.bsky.feed.repost"', b'"app.bsky.feed.like"')
        elif b'"text"' in line:
            event = msgspec.json.decode(line)
            if "at://{}/{collection}/{rkey}".format(event["did"], **event["commit"]) not in hostile:
                one, other = (tweets[number] for number in random.integers(len(tweets), size=2))
                event["commit"]["record"]["text"] = " ".join(one[: len(one) // 2] + other[len(other) // 2 :])
                lines[place] = msgspec.json.encode(event)
    likes = [place for place, line in enumerate(lines) if b'"collection":"app.bsky.feed.like"' in line]
    surplus = len(lines) - round(sum(b'"text"' in line for line in lines) / _POST_SHARE)
    dropped = set(random.permutation(likes)[:surplus].tolist())
    return [line for place, line in enumerate(lines) if place not in dropped][:count]


@contextmanager
def jetstream(lines: list[bytes], start: threading.Event, rate: float = np.inf) -> Iterator[str]:
    """A policy's table for a loopback server that sends these events once `start` is set, at most so many a second."""
    blocks = [
        b"".join(Frame(Opcode.TEXT, line).serialize(mask=False) for line in lines[first : first + 100])
        for first in range(0, len(lines), 100)
    ]

    def send(listener: socket.socket) -> None:
        with suppress(OSError), listener.accept()[0] as connection:
            protocol = ServerProtocol()
            protocol.receive_data(connection.recv(1 << 16))
            protocol.send_response(protocol.accept(protocol.events_received()[0]))
            connection.sendall(b"".join(protocol.data_to_send()))
            start.wait()
            started = time.perf_counter()
            for number, block in enumerate(blocks):
                time.sleep(max(started + 100 * number / rate - time.perf_counter(), 0))
                connection.sendall(block)
            while connection.recv(1 << 16):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send, args=(listener,), daemon=True).start()
        yield f'[[sources]]\nkind = "jetstream"\nurl = "ws://127.0.0.1:{listener.getsockname()[1]}/subscribe"\n'


class Caller:
    """One connection and a bare socket, so that the client adds next to nothing to a latency."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))

    def milliseconds(self, path: str, body: bytes) -> float:
        head = (
            f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        request = head.encode() + body
        answer = b""
        started = time.perf_counter()
        self._socket.sendall(request)
        while not answer.endswith((b"}", b"null")):
            answer += self._socket.recv(1 << 16)
        elapsed = time.perf_counter() - started
        assert answer.startswith(b"HTTP/1.1 200"), answer[:300]
        return 1000 * elapsed
