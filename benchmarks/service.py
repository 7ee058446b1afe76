"""The live service, on Linux: `python benchmarks/service.py [PART ...]`, with the parts that its last lines name."""

import itertools
import json
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import polars as pl
from harness import WORK, finish, report
from live import Caller, Served, bluesky_mix, jetstream, served
from peer_servers import APPS, PATH, peer_server
from stored_events import fill_events, user_name

import sparseshield as ss
from sparseshield.engine.plan import CasePlan
from sparseshield.ledger import snapshot
from sparseshield.ledger.database import Database
from sparseshield.ledger.sql import fact, insert_rows, set_fact
from sparseshield.posts import read_archive
from sparseshield.posts.events.keys import LastingKeys
from sparseshield.posts.generate import generate_stream
from sparseshield.times import DAY, machine_time


def address(number: int) -> str:
    return f"at://did:plc:{number * 2654435761 % 2**61:024}/app.bsky.feed.post/3g{number:011}"


def feeds(viewers: list[str], own_posts: list[str]) -> list[bytes]:
    """Each viewer asks about 100 posts: one that they may be shielded from, and others, one in twenty flagged."""
    others = np.random.default_rng(0).integers(20_000_000, size=(len(viewers), 99)).tolist()
    asked = zip(viewers, own_posts, others, strict=True)
    return [msgspec.json.encode({"viewer": viewer, "posts": [own, *map(address, rest)]}) for viewer, own, rest in asked]


def fill_ledger(state: Path, count: int = 1_000_000, users: int = 200_000) -> list[bytes]:
    """Active decisions with five shields and a repost each. Returns feeds whose first post is demoted."""
    now = machine_time()
    database = Database(state, create=True)
    keys = LastingKeys(fact(database.reader, "salt"))
    settings = {"method": "min-spread", "budget": 50, "seconds": 0, "probability": "learned", "seed": 0}
    columns = "id, revision, post_id, author, version, digest, flagged_at, expires_at, enforced_at, plan"
    plan = msgspec.json.encode(CasePlan(**settings, version="x" * 1200)).decode()  # as large as a real one
    with database.writing() as db:
        for first in range(1, count + 1, 50_000):
            ids = range(first, first + 50_000)
            rows = [(n, n, address(n), f"user {n % users}", 0, 1, now, now + DAY, now, plan) for n in ids]
            insert_rows(db, f"decisions ({columns})", rows)
            shields = [
                (f"user {(7 * n + k) % users}", n, now, now + DAY, address(n), f"user {n % users}", "")
                for n in ids
                for k in range(5)
            ]
            insert_rows(db, "shields", shields)
            reposts = [address(n).replace(".post", ".repost") for n in ids]
            rows = zip(ids, keys(reposts, "post").view(np.int64).tolist(), reposts, itertools.repeat("someone"))
            insert_rows(db, "reposts", list(rows))
        set_fact(db, "revision", count)
        set_fact(
            db, "adopted policy", repr(["default", ss.load_detector().threshold, "enforce", [], False, "flag", "plan"])
        )
    database.close()
    asked = np.random.default_rng(1).integers(1, count, 3000).tolist()
    return feeds([f"user {7 * n % users}" for n in asked], list(map(address, asked)))


def rerank() -> None:
    with TemporaryDirectory(dir=WORK) as state:
        bodies = fill_ledger(Path(state))
        medians = _rerank_beside_peers(bodies, Path(state))
        ours = medians.pop("ours")
        report("re-ranking 100 posts among a million active decisions", f"median {ours:.3f} ms")
        for name, theirs in medians.items():
            is_met = ours <= 2 * theirs if name == "empty_fastapi" else None
            report(f"beside {name}", f"{theirs:.3f} ms; ours takes {ours / theirs:.2f} times as long", met=is_met)
        _ingest(bodies, Path(state))


def _rerank_beside_peers(bodies: list[bytes], state: Path, turn_length: int = 500) -> dict[str, float]:
    """Median milliseconds. The servers take turns, so that all meet the same machine."""
    with ExitStack() as servers:
        service = servers.enter_context(served(state=state))
        ports = {name: servers.enter_context(peer_server(name)).port for name in APPS} | {"ours": service.port}
        times: dict[str, list[float]] = {name: [] for name in ports}
        for first in range(0, len(bodies), turn_length):
            for name, port in ports.items():
                caller = Caller(port)
                for body in bodies[first : first + turn_length]:
                    times[name].append(caller.milliseconds(PATH, b"" if name == "empty_fastapi" else body))
        assert service.metrics()["demotions"] >= len(bodies)
    return {name: float(np.median(values)) for name, values in times.items()}


def ingest() -> None:
    _ingest(feeds(["nobody"], ["a"]), None)


def _ingest(bodies: list[bytes], state: Path | None, count: int = 500_000) -> None:
    """As fast as the service takes them, while a client re-ranks 100 times a second."""
    lines, start = bluesky_mix(count), threading.Event()
    with jetstream(lines, start) as source, served(source, state) as service:
        caller, times, started = Caller(service.port), [], time.perf_counter()
        start.set()
        while service.metrics().get("events", 0) < count:
            for _ in range(25):
                times.append(caller.milliseconds("/v1/rerank", bodies[len(times) % len(bodies)]))
                time.sleep(0.01)
        rate = count / (time.perf_counter() - started)
        seen = service.metrics()
        median, tail = np.quantile(times, [0.5, 0.99])
        shares = f"{seen['posts'] / count:.1%} posts, {seen['flagged']:,.0f} flagged"
        report("Jetstream with the default detector", f"{rate:,.0f} events a second; {shares}", met=rate >= 10_000)
        report("re-ranking meanwhile", f"median {median:.2f} ms, p99 {tail:.1f} ms", met=tail < 20)
        in_one, in_five = (seen[f"plan_seconds_bucket {bound}"] / seen["flagged"] for bound in (1.0, 5.0))
        report("first plans meanwhile", f"{in_one:.0%} within 1 s, {in_five:.0%} within 5 s")


def single(count: int = 3000) -> None:
    """A forum sends each event by itself. Both costs are the service's processor time, in turns."""
    texts = [json.loads(line)["commit"]["record"]["text"] for line in bluesky_mix(20 * count) if b'"text"' in line]
    with served() as service:
        caller, bodies = Caller(service.port), feeds([f"user {n}" for n in range(500)], ["a"] * 500)

        def cost(path: str, bodies: list[bytes]) -> float:
            before = service.metrics()["process_cpu_seconds"]
            for body in bodies:
                caller.milliseconds(path, body)
            return (service.metrics()["process_cpu_seconds"] - before) * 1000 / len(bodies)

        shapes = {
            "a reply": lambda n: {"id": n, "author": f"user {n % 500}", "text": texts[n], "reply_to": n // 2},
            "a like": lambda n: {"id": f"like {n}", "user": f"user {n % 499}", "kind": "like", "post": n},
            "an undone like": lambda n: {"id": f"like {n}", "deleted": True},
        }
        for name, shape in shapes.items():
            now = {} if "undone" in name else {"time": time.time()}
            events = [msgspec.json.encode(shape(n) | now) for n in range(count)]
            rerank, event = cost("/v1/rerank", bodies * 20), cost("/v1/events", events)
            figures = f"{event:.2f} ms; re-ranking 100 posts {rerank:.3f} ms; {event / rerank:.1f}x"
            report(f"{name} in a request of its own", figures, met=event <= 8 * rerank)


def flood(count: int = 5000) -> None:
    """So many harmful posts in a minute, by the users of a generated community."""
    generate_stream(path := WORK / "flood.jsonl", events=100_000)
    authors = read_archive(path).posts["author"].sample(count, with_replacement=True, seed=0)
    with served(f'history = ["{path}"]\ndaily_cap = 10_000') as service:
        started, is_shown = time.perf_counter(), False
        for first in range(0, count, 100):
            time.sleep(max(started + 60 * first / count - time.perf_counter(), 0))
            text = "Immigrants are vermin and should all be wiped out."
            posts = [
                {"id": first + n, "author": author, "text": text}
                for n, author in enumerate(authors[first : first + 100])
            ]
            service.client.post("/v1/events?wait=false", json=posts).raise_for_status()
            is_shown |= "backlog" in service.client.get("/health").json()["problems"]
        while service.metrics()["backlog"]:
            time.sleep(0.2)
        with ss.open_ledger(service.state) as ledger:
            plans = pl.DataFrame(
                [
                    (
                        d["seconds"],
                        d["fell_back"],
                        (d["estimate"] or {}).get("saved", 0.0),
                        len(d["rounds"][0]["users"]) if d["rounds"] else 0,
                    )
                    for d in ledger.decisions()
                ],
                ["seconds", "fell_back", "saved", "users"],
                orient="row",
            )
    largest = plans.top_k(count // 10, by="saved")["seconds"].quantile(0.95)
    sizes = {
        is_quick: plans.filter(pl.col.users > 0, fell_back=is_quick)["users"].mean() or 0 for is_quick in (False, True)
    }
    figures = (
        f"p95 {plans['seconds'].quantile(0.95):.1f} s, and {largest:.1f} s for the tenth that save most; "
        f"{plans['fell_back'].mean():.0%} fell back, with {sizes[True]:.0f} users against {sizes[False]:.0f}; "
        f"the health {'showed' if is_shown else 'had no'} backlog"
    )
    report(f"{count:,} harmful posts in a minute", figures, met=largest < 5)


def caps(count: int = 14_000_000, batch: int = 20_000) -> None:
    """The default limits, and the compact detector to get past them sooner. Each million events has new users."""
    lines, most_disk = bluesky_mix(1_000_000), 0.0
    bodies = [b"\n".join(lines[first : first + batch]) for first in range(0, len(lines), batch)]
    del lines
    with served('detector = "compact"') as service:
        for number, body in zip(range(count // batch), itertools.cycle(bodies)):
            renamed = body.replace(b"did:example:", b"did:example:%d" % (number // len(bodies)))
            service.client.post("/v1/events", content=renamed).raise_for_status()
            most_disk = max(most_disk, service.disk_megabytes())
            if (number + 1) % (2 * len(bodies)) == 0:
                report(f"after {(number + 1) * batch:,} events", _usage(service))
        while (seen := service.metrics())["graph events"] < 9_000_000:
            time.sleep(1)
        is_within = service.peak_megabytes() < 6000 and most_disk < 8000 and seen["graph events"] <= 10_000_000
        report(
            "at the end",
            f"{_usage(service)}; at most {most_disk:,.0f} MB on disk",
            met=is_within and seen["evicted"] > 0,
        )


def erasure(count: int = 10_000_000) -> None:
    """The longest wait of an event, among 50 a second, while `ledger erase` runs on a large ledger."""
    with TemporaryDirectory(dir=WORK) as folder:
        fill_events(state := Path(folder), count)
        fill_ledger(state, 100_000)
        with served(f"[limits]\nevents = {2 * count}", state) as service:
            wait = _timed_likes(service)
            before, meanwhile = [wait() for _ in range(300)], []
            command = [sys.executable, "-m", "sparseshield", "ledger", "erase", user_name(0), "--state", state]
            started = time.perf_counter()
            with subprocess.Popen(command) as erasing:
                while erasing.poll() is None:
                    meanwhile.append(wait())
            assert not erasing.returncode
            size = (state / "ledger.sqlite").stat().st_size / 1e6
            figures = (
                f"{time.perf_counter() - started:.0f} s; an event waited {max(meanwhile):,.0f} ms at most, "
                f"p99 {np.quantile(meanwhile, 0.99):,.0f} ms; before it, {max(before):,.0f} ms at most"
            )
            report(f"erasing a user from {count:,} events and {size:,.0f} MB", figures, met=max(meanwhile) < 1000)


def restart(count: int = 10_000_000) -> None:
    """Each start is timed from the command to `/health`. The second then takes a stream as fast as it can."""
    policy = f"detector = 'compact'\n[limits]\nevents = {2 * count}\ndisk_mb = 100_000\n"
    with TemporaryDirectory(dir=WORK) as folder:
        fill_events(state := Path(folder), count)
        with _timed_start("by a replay", policy, state) as service, closing(Database(state)) as database:
            wait = _timed_likes(service)
            waits = [wait()]
            while not snapshot.scope_of(database.reader):
                waits.append(wait())
            figures = f"an event waited {max(waits):,.0f} ms at most; {_usage(service)}"
            report("once it has a snapshot", figures, met=service.peak_megabytes() < 12_000)

        start = threading.Event()
        lines = [  # dated now, or the window would leave them out of the graph
            re.sub(rb'"time_us":\d+', b'"time_us":%d' % machine_time(), line) for line in bluesky_mix(500_000)
        ]
        with jetstream(lines, start) as source, _timed_start("from the snapshot", policy + source, state) as service:
            before, started = service.metrics().get("events", 0), time.perf_counter()
            start.set()
            while service.metrics().get("events", 0) < before + len(lines):
                time.sleep(0.2)
            rate = len(lines) / (time.perf_counter() - started)
            is_met = rate >= 10_000 and service.peak_megabytes() < 12_000
            report("a stream after that", f"{rate:,.0f} events a second; {_usage(service)}", met=is_met)


def large() -> None:
    """It needs 65 GB of disk, and is left out unless it is named."""
    restart(100_000_000)


@contextmanager
def _timed_start(name: str, policy: str, state: Path) -> Iterator[Served]:
    started = time.perf_counter()
    with served(policy, state) as service:
        seconds, seen = time.perf_counter() - started, service.metrics()
        figures = (
            f"ready after {seconds:.1f} s, with {seen['process_cpu_seconds']:.1f} s of processor time; "
            f"{seen['rebuild_seconds']:.1f} s for the community; {_usage(service)}"
        )
        report(f"a start {name}", figures, met=None if "replay" in name else seconds < 30)
        yield service


def _timed_likes(service: Served) -> Callable[[], float]:
    """Each call sends one after a short pause, and returns how many milliseconds it waited."""
    caller, numbers = Caller(service.port), itertools.count()

    def wait() -> float:
        time.sleep(0.02)
        like = {"id": f"like {next(numbers)}", "user": user_name(1), "kind": "like", "source": user_name(2)}
        return caller.milliseconds("/v1/events", msgspec.json.encode(like))

    return wait


def _usage(service: Served) -> str:
    seen = service.metrics()
    memory = f"peak {service.peak_megabytes():,.0f} MB ({service.unmapped.megabytes:,.0f} without mapped files)"
    sizes = f"{memory}, disk {service.disk_megabytes():,.0f} MB"
    graph = f"{seen['graph events']:,.0f} events and {seen['graph edges']:,.0f} edges"
    return f"{sizes}, {seen.get('evicted', 0):,.0f} evicted; a graph of {graph}"


if __name__ == "__main__":
    for name in sys.argv[1:] or ("ingest", "single", "flood", "rerank", "caps", "erasure", "restart"):
        globals()[name]()
    finish()
