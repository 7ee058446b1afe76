"""What the dashboard costs the service, on Linux: `python benchmarks/dashboard.py [DECISIONS]`."""

import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import WORK, best_seconds, finish, report
from live import Caller, Served, served
from service import feeds

from sparseshield.ledger.database import Database
from sparseshield.posts.generate import generate_stream
from sparseshield.times import machine_time

_POLICY = 'detector = "compact"\n[limits]\ndisk_mb = 20_000'
_REFRESHED = ["overview", "review", "review?show=unhandled", "review?show=judged", "shielded"]
_OWN = ("id", "post_id", "flagged_at", "verdict", "judged_at")


def send_stream(service: Served, events: int = 20_000) -> None:
    generate_stream(stream := service.state / "stream.jsonl", events=events)
    lines = stream.read_bytes().splitlines(keepends=True)
    for first in range(0, len(lines), 100):
        service.client.post("/v1/events?wait=true", content=b"".join(lines[first : first + 100])).raise_for_status()


def fill_ledger(state: Path, count: int) -> tuple[int, int]:
    """Copies of the ledger's decisions, a tenth of them judged, with five shields each.

    Returns the id of the decision with the longest plan, and a time halfway down the queue.
    """
    now = machine_time()
    with Database(state).writing() as db:
        (made,) = db.execute("SELECT max(id) FROM decisions").fetchone()
        (longest,) = db.execute("SELECT id FROM decisions ORDER BY length(plan) DESC").fetchone()
        db.execute("UPDATE decisions SET due = NULL, appeal = NULL")
        copied = ", ".join(name for _, name, *_ in db.execute("PRAGMA table_info(decisions)") if name not in _OWN)
        db.execute(
            f"""WITH RECURSIVE numbers(n) AS (SELECT {made} + 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
            INSERT INTO decisions ({", ".join(_OWN)}, {copied})
            SELECT n, 'post ' || n, {now} + (n - {count}) * 10000, iif(n % 10, NULL, 'confirmed'), n, {copied}
            FROM numbers CROSS JOIN decisions ON id = 1 + n % {made}"""
        )
        db.execute(
            f"""INSERT OR IGNORE INTO shields
            SELECT 'user ' || ((7 * own.id + value) % 200000), own.id, {now}, expires_at, post_id, author, ''
            FROM decisions AS own, json_each('[0, 1, 2, 3, 4]') ORDER BY 1, 3"""
        )
    return longest, now - count * 5000


def cpu_seconds(service: Served) -> float:
    return service.metrics()["process_cpu_seconds"]


def time_view(service: Served, view: str, repeats: int, target: float | None) -> None:
    def fetch() -> None:
        service.client.get(f"/dashboard/{view}").raise_for_status()

    fetch()
    before, seconds = cpu_seconds(service), best_seconds(fetch, repeats)
    used = (cpu_seconds(service) - before) / repeats
    figures = f"{1000 * seconds:.0f} ms; {1000 * used:.0f} ms of CPU time in the service's own process"
    report(view, figures, met=seconds < target if target else None)


def rerank_while(service: Served, doing: str, views: list[str]) -> None:
    done, caller, (body,), times = threading.Event(), Caller(service.port), feeds(["user 700"], ["post 100"]), []

    def browse() -> None:
        while views and not done.is_set():
            for view in views:
                service.client.get(f"/dashboard/{view}").raise_for_status()

    (browser := threading.Thread(target=browse)).start()
    for _ in range(500):
        times.append(caller.milliseconds("/v1/rerank", body))
        time.sleep(0.01)
    done.set()
    browser.join()
    median, tail = np.quantile(times, [0.5, 0.99])
    report(f"re-ranking {doing}", f"median {median:.2f} ms, p99 {tail:.1f} ms", met=tail < 20)


def main(count: int = 1_000_000) -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=WORK) as state:
        with served(_POLICY, Path(state)) as service:
            send_stream(service)
        decision, halfway = fill_ledger(Path(state), count)
        with served(_POLICY, Path(state)) as service:
            report("stored", f"{count:,} decisions in {service.disk_megabytes():,.0f} MB")
            while "Counting" in service.client.get("/dashboard/shielded").text:
                time.sleep(1)
            for view in *_REFRESHED, f"review?before={halfway}", f"review?post=post {count}", f"decisions/{decision}":
                time_view(service, view, 30, 0.05)
            drawings = [f"decisions/{decision}/figures", "budget"]
            for view in drawings:
                time_view(service, view, 3, None)
            rerank_while(service, "alone", [])
            rerank_while(service, "while views are fetched without pause", _REFRESHED)
            rerank_while(service, "while figures are drawn without pause", drawings)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
    finish()
