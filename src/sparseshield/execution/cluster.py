"""An existing Dask cluster as an executor."""

import logging
import pickle
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker

from sparseshield.errors import InputError
from sparseshield.execution.executor import Executor, Item, Result, Setup, WorkerPool
from sparseshield.execution.tasks import TaskOutcome, TaskRunner, dispatch, pickled
from sparseshield.execution.versions import PACKAGES, versions

CONNECT_SECONDS = 5
FIRST_WORKER_SECONDS = 10  # to wait for a worker at the start
NEXT_WORKER_SECONDS = 120  # and once every worker has gone
_POLL_SECONDS = 0.2
_CHUNK_BYTES = 1 << 28  # a setup is sent in chunks, since Dask's messages hold no string of 2 GB


class _Client(Client):  # type: ignore[misc]
    """A client that closes at once if it cannot start.

    Dask leaves that to the garbage collector, which deadlocks if it happens to run while another client starts.
    """

    def start(self, **options: Any) -> None:
        try:
            super().start(**options)
        except Exception:
            self.close()
            raise


@contextmanager
def client_of(scheduler: object) -> Iterator[Client]:
    """Yield a client as it is, or connect to an address for the length of the block."""
    if isinstance(scheduler, Client):
        if scheduler.asynchronous or scheduler.status != "running":
            raise InputError("the Dask client must be open, and not asynchronous")
        yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler.strip():  # given nothing, Dask would start a cluster
        raise InputError(f"the scheduler is an address such as tcp://HOST:8786, or a Dask client, not {scheduler!r}")
    try:
        client = _Client(scheduler.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
        remedy = "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
        raise InputError(f"no Dask scheduler answers at {scheduler!r} ({error}); {remedy}") from error
    try:
        yield client
    finally:
        client.close()


class Cluster(Executor):
    """Runs tasks on a Dask cluster.

    A job's setup travels as worker plugins, which the scheduler also hands to every worker that joins or restarts.
    Scattered data would not do: Dask drops its idle copies, and loses it for good with the last worker to hold it.
    """

    shares_disk = False

    def __init__(self, client: Client, threads: int) -> None:
        self._client = client
        self.threads = threads
        self.address = client.scheduler.address
        self._without_workers_since: float | None = None
        with self._naming_faults():
            while not self._count_slots(FIRST_WORKER_SECONDS):
                time.sleep(_POLL_SECONDS)
            found = client.get_versions(packages=PACKAGES)
            self.slots = self._count_slots(0)
        # The scheduler unpickles our tasks, but computes nothing.
        check_versions("the scheduler", found["scheduler"]["packages"], {"sparseshield": versions()["sparseshield"]})
        for address, worker in sorted(found["workers"].items()):
            check_versions(f"worker {address}", worker["packages"], versions())

    @contextmanager
    def worker_pool(self, setup: Setup[Item, Result]) -> Iterator[WorkerPool[Item, Result]]:
        client = self._client
        job = f"sparseshield-{secrets.token_hex(8)}"
        payload = pickled(setup)
        chunk_starts = {f"{job}-{start}": start for start in range(0, len(payload), _CHUNK_BYTES)}  # by plugin name
        pool = client.get_executor(pure=False)
        submit = partial(pool.submit, sparseshield_task, tuple(chunk_starts), versions())

        def run_tasks(items: Iterable[Item]) -> Iterator[tuple[int, Result]]:
            with self._naming_faults():
                yield from dispatch(submit, self.slots, items, lambda: self._count_slots(NEXT_WORKER_SECONDS))

        try:
            with self._naming_faults():
                client.register_plugin(_Cleaner(job, client.id, list(chunk_starts)), job)
                for name, start in chunk_starts.items():
                    self._send_chunk(name, payload[start : start + _CHUNK_BYTES])
            del payload
            yield run_tasks
        finally:
            if client.status == "running":
                with suppress(OSError):
                    pool.shutdown(wait=False)
                    client.run_on_scheduler(_remove_job, job)

    def _send_chunk(self, name: str, content: bytes) -> None:
        plugin = WorkerPlugin()  # Dask's own class, or a worker without sparseshield could not start
        plugin.content = content
        try:
            self._client.register_plugin(plugin, name)
        except OSError:  # a worker died meanwhile
            self._client.register_plugin(plugin, name)

    def _count_slots(self, patience: float) -> int:
        """Count the workers' threads. It is an error if there have been none for `patience` seconds."""
        if slots := sum(self._client.nthreads().values()):
            self._without_workers_since = None
        elif self._without_workers_since is None:
            self._without_workers_since = time.monotonic()
            logging.getLogger(__name__).warning("the scheduler has no workers; waiting up to %d s for one", patience)
        elif time.monotonic() > self._without_workers_since + patience:
            raise InputError(f"the scheduler has no workers; start some with `dask worker {self.address}`")
        return slots

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise InputError("one task killed several workers, most likely for lack of memory") from error
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise InputError(f"lost the Dask scheduler at {self.address}, or it cancelled the job") from error
            raise


def check_versions(place: str, found: Mapping[str, str | None], wanted: Mapping[str, str]) -> None:
    """Refuse a machine whose software differs from this one's. Python's patch releases may differ."""
    for package, version in wanted.items():
        theirs = found.get(package)
        parts = 2 if package == "python" else None
        if (theirs or "").split(".")[:parts] != version.split(".")[:parts]:
            has = f"{package} {theirs}" if theirs else f"no {package}"
            raise InputError(f"{place} has {has}, but this machine has {package} {version}; install the same on both")


def sparseshield_task(chunk_names: tuple[str, ...], wanted: Mapping[str, str], item: bytes) -> bytes:
    """Do one task on a worker. The name is long because Dask's dashboard shows a task under its function's name."""
    worker = get_worker()
    check_versions(f"worker {worker.address}", versions(), wanted)  # it may have joined late
    plugins = [worker.plugins.get(name) for name in chunk_names]
    if None in plugins:  # the job has ended
        return pickled(TaskOutcome(None, InputError(f"worker {worker.address} did not receive this job's data"), []))
    # The runner is kept on the job's first plugin, so that it goes with it. `setdefault` is safe among threads.
    runner = vars(plugins[0]).setdefault("runner", TaskRunner(partial(_load_setup, plugins), 1))
    return runner.run(item)


def _load_setup(plugins: list[Any]) -> Any:
    setup = pickle.loads(b"".join(plugin.content for plugin in plugins))
    for plugin in plugins:
        del plugin.content
    return setup


class _Cleaner(SchedulerPlugin):  # type: ignore[misc]
    """Takes a job's data off the cluster, also if its client is killed."""

    def __init__(self, job: str, client: str, chunk_names: list[str]) -> None:
        self.job = job
        self.client = client
        self.chunk_names = chunk_names

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.loop.add_callback(_remove_job, self.job, scheduler)


async def _remove_job(job: str, dask_scheduler: Any) -> None:
    if cleaner := dask_scheduler.plugins.get(job):
        dask_scheduler.remove_plugin(job)
        for name in cleaner.chunk_names:
            with suppress(OSError, ValueError):  # a worker has died, or the chunk was never sent
                await dask_scheduler.unregister_worker_plugin(None, name)
