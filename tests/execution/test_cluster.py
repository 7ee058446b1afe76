"""A real scheduler and worker processes, on loopback."""

import json
import os
import signal
import socket
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import clusters
import dask
import polars as pl
import pytest
from distributed import Client, get_task_stream
from twins import random_graph

import sparseshield as ss
from sparseshield.detect.loading import MODELS
from sparseshield.execution import cluster, connect
from sparseshield.posts import ReadLog

PATIENCE = 60


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        clusters.scheduler(tmp_path_factory.mktemp("cluster")) as (address, _),
        clusters.workers(address, 2),
        Client(address, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, PATIENCE)
        yield client


@pytest.fixture
def bare_scheduler(tmp_path):
    with clusters.scheduler(tmp_path) as scheduler:
        yield scheduler


@contextmanager
def one_worker(address, env=None):
    with clusters.workers(address, 1, "--no-nanny", env=env):
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(1, PATIENCE)
        yield


def some_posts():
    """A detector that flags about one post in twelve. It is a closure, so that it is sent by value."""
    return lambda texts: [float(len(text) % 12 == 0) for text in texts]


def jobs_on(client):
    on_scheduler = client.run_on_scheduler(
        lambda dask_scheduler: [*dask_scheduler.worker_plugins, *dask_scheduler.plugins]
    )
    on_workers = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    return [name for names in (on_scheduler, *on_workers) for name in names if name.startswith("sparseshield")]


def test_a_graph_its_tally_and_its_warnings_are_the_same(client, archives, caplog):
    here = ss.read_graph(archives, log=(log := ReadLog()))
    warnings, _ = caplog.messages, caplog.clear()
    there = ss.read_graph(archives, log=(their_log := ReadLog()), scheduler=client)
    assert there.to_polars().equals(here.to_polars())
    assert their_log == log
    assert (log.skipped_count, log.ignored["files that are not archives"]) == (3, 1)
    assert [record.message for record in caplog.records if record.name.startswith("sparseshield")] == warnings
    assert not jobs_on(client)


def test_a_run_outlives_a_killed_worker_and_sends_its_detector_once(client, archives, tmp_path):
    score, arrivals, fuse = some_posts(), tmp_path / "arrivals", tmp_path / "fuse"

    class Fatal:
        def __init__(self):
            self.calls = 0

        def __setstate__(self, state):
            self.calls = 0
            with arrivals.open("a") as file:
                file.write(f"{os.getpid()}\n")

        def __call__(self, texts):
            self.calls += 1
            if self.calls == 2:  # it has finished a file by now
                try:
                    fuse.unlink()
                    os.kill(os.getpid(), signal.SIGKILL)
                except FileNotFoundError:
                    pass
            return score(texts)

    here = ss.run(archives, detector=Fatal(), threads=1)
    before = set(client.run(os.getpid).values())
    fuse.touch()
    there = ss.run(archives, detector=Fatal(), scheduler=client)
    assert there == here
    assert here.feeds_touched and here.top_cascade
    client.wait_for_workers(2, PATIENCE)
    assert len(before - set(client.run(os.getpid).values())) == 1
    processes = arrivals.read_text().split()
    assert len(processes) == len(set(processes))


@pytest.mark.parametrize("is_on_disk", [False, True])
def test_a_backtest_is_the_same(client, archives, monkeypatch, is_on_disk):
    options = {"all_posts": True, "sample": 0.15, "methods": ["min-spread", "degree"], "budget": 3}
    here = ss.backtest(archives, **options)
    if is_on_disk:
        monkeypatch.setattr("sparseshield.posts.archive.MAX_HELD_ROWS", 0)
        monkeypatch.setattr("sparseshield.posts.archive.SPILLED_ROWS", 100)
    with get_task_stream(client) as stream:
        there = ss.backtest(archives, scheduler=client, **options)
    assert len(stream.data) == len(list(archives.iterdir())) + len(options["methods"])
    assert there.to_dict() | {"seconds": 0} == here.to_dict() | {"seconds": 0}
    assert here.methods["degree"].feeds_touched


@pytest.mark.parametrize(
    ("high", "diffusion"), [(0.1, "ic"), (1.0, "ic"), (0.1, "lt")], ids=["skipping", "in lanes", "thresholds"]
)
def test_a_simulation_is_the_same(client, high, diffusion, monkeypatch):
    monkeypatch.setattr(cluster, "_CHUNK_BYTES", 20_000)
    graph = random_graph(0, 300, 1500, high=high)
    arguments, options = (graph, ["0", "1"], ["2", "3"]), {"runs": 777, "efficacy": 0.7, "diffusion": diffusion}
    here, there = ss.simulate(*arguments, **options), ss.simulate(*arguments, **options, scheduler=client)
    assert there == here
    assert there.by_run().equals(here.by_run())
    assert there.by_user().equals(here.by_user())


def test_a_comparison_under_linear_threshold_is_the_same(client):
    arguments = random_graph(1, 60, 300).normalized(), "degree", 3
    options = {"draws": 2, "runs": 50, "diffusion": "lt", "memory": False}
    assert ss.compare(*arguments, **options, scheduler=client) == ss.compare(*arguments, **options)


def test_a_comparison_is_the_same(client):
    def picky(graph, budget, sources):
        raise ss.InputError(f"not {sources[0]}")

    methods = {"mine": lambda graph, budget, sources: [], "picky": picky, "dava": "dava", "blind": "sparse-shield"}
    arguments, options = (random_graph(1, 60, 300, high=0.4), methods, [1, 3]), {"draws": 3, "runs": 50}
    here, there = ss.compare(*arguments, **options), ss.compare(*arguments, **options, scheduler=client)
    assert there == here
    assert all(row.refused or row.peak_mb is not None for row in there.rows)


def test_scores_are_the_same(client, archives, tmp_path):
    pl.DataFrame({"text": [f"post number {n}" for n in range(9000)]}).write_csv(table := tmp_path / "table.csv")
    for source, detector in (table, some_posts()), (archives, "default"), (archives, MODELS / "compact"):
        here = ss.score_file(source, tmp_path / "here.csv", detector=detector)
        assert ss.score_file(source, tmp_path / "there.csv", detector=detector, scheduler=client) == here
        assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_the_command_line_takes_an_address_and_a_pipe(client, archives, stream, cli):
    piped = b"".join(stream[:50]).decode()
    done = cli("graph", "archives/*json*", "-", "--json", "--scheduler", client.scheduler.address, stdin=piped)
    assert json.loads(done.stdout)["fingerprint"] == ss.read_graph(archives).fingerprint
    assert json.loads(done.stdout)["read"]["files"][-1]["name"] == "standard input"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_what_must_be_shared_is_checked(client, archives, tmp_path, monkeypatch):
    """Each process finds its own folder at this path."""
    (tmp_path / "model").symlink_to(MODELS / "compact")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ss.InputError, match=r"a worker cannot read .* same paths"):
        ss.read_graph("/proc/self/cwd/archives", scheduler=client)
    with pytest.raises(ss.InputError, match=r"a worker cannot load this detector .* same path"):
        ss.run(archives, detector="/proc/self/cwd/model", scheduler=client)
    loaded = ss.load_detector("compact")
    with pytest.raises(ss.InputError, match="a different detector"):
        ss.run(archives, detector=replace(loaded, bias=loaded.bias + 1), scheduler=client)
    assert not jobs_on(client)


def test_a_job_that_ends_on_a_damaged_file_resumes_with_or_without_a_cluster(client, archives, tmp_path, caplog):
    expected, whole = ss.read_graph(archives).fingerprint, (archives / "1.jsonl.gz").read_bytes()
    for first, second in (client, None), (None, client):
        (last := archives / "z.jsonl.gz").write_bytes(whole[:-200])
        with pytest.raises(ss.InputError, match=r"z\.jsonl\.gz: the compressed file is cut off"):
            ss.read_graph(archives, scheduler=first, checkpoints=tmp_path / "kept")
        last.unlink()
        caplog.clear()
        assert ss.read_graph(archives, scheduler=second, checkpoints=tmp_path / "kept").fingerprint == expected
        assert "resuming" in caplog.text
        assert not (tmp_path / "kept").exists()


def test_a_lost_scheduler_is_named(bare_scheduler):
    def items():
        bare_scheduler.process.kill()
        yield 0

    with (
        one_worker(bare_scheduler.address),
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        pytest.raises(ss.InputError, match="lost the Dask scheduler"),
        connect(bare_scheduler.address) as executor,
        executor.worker_pool(lambda threads: time.sleep) as worker_pool,
    ):
        list(worker_pool(items()))


def test_a_client_that_goes_away_leaves_nothing_on_the_cluster(client):
    other = Client(client.scheduler.address, set_as_default=False)
    with connect(other) as executor, executor.worker_pool(lambda threads: abs) as worker_pool:
        assert list(worker_pool([-1])) == [(0, 1)]
        assert jobs_on(client)
        other.close()
        deadline = time.monotonic() + 20
        while jobs_on(client) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not jobs_on(client)


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        for wrong in address, "pigeon://127.0.0.1:1", "tcp://127.0.0.1:port", "", 8786:
            with pytest.raises(ss.InputError, match="HOST:8786"), connect(wrong):
                pass


@pytest.mark.parametrize("wrong", ["pigeon://127.0.0.1:1", "tcp://127.0.0.1:port", "tls://127.0.0.1:1"])
def test_a_refused_address_leaves_no_client_for_the_garbage_collector_to_close(wrong):
    """Such a client shows by its running loop."""
    before = set(threading.enumerate())
    with pytest.raises(ss.InputError, match="HOST:8786"), connect(wrong):
        pass
    assert "IO loop" not in {thread.name for thread in set(threading.enumerate()) - before}


def test_a_scheduler_without_workers_is_named(bare_scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "FIRST_WORKER_SECONDS", 0)
    with pytest.raises(ss.InputError, match="has no workers"), connect(bare_scheduler.address):
        pass


def test_a_worker_with_another_version_is_named(bare_scheduler, tmp_path):
    (record := tmp_path / "sparseshield-0.0.1.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: sparseshield\nVersion: 0.0.1\n")
    with (
        one_worker(bare_scheduler.address, {"PYTHONPATH": str(tmp_path)}),
        pytest.raises(ss.InputError, match=r"worker .* has sparseshield 0\.0\.1, but"),
        connect(bare_scheduler.address),
    ):
        pass
