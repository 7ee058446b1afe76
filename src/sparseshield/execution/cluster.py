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
from sparseshield.execution.executor import Crew, Executor, Item, Result, Setup
from sparseshield.execution.tasks import Station, dispatch, packed
from sparseshield.execution.versions import PACKAGES, versions

CONNECT_SECONDS = 5
FIRST_WORKER_SECONDS, NEXT_WORKER_SECONDS = 10, 120  # at the start, and once every worker has gone
_PARCEL_BYTES = 1 << 28  # Dask's messages hold no string of 2 GB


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
    """A setup travels as worker plugins, which the scheduler also hands to every worker that joins or restarts.

    Scattered data would not do: Dask drops its idle copies, and loses it for good with the last worker to hold it.
    """

    shares_disk = False

    def __init__(self, client: Client, threads: int) -> None:
        self._client, self.threads, self.address = client, threads, client.scheduler.address
        self._deserted_since: float | None = None
        with self._naming_faults():
            while not self._count_slots(FIRST_WORKER_SECONDS):
                time.sleep(0.2)
            found = client.get_versions(packages=PACKAGES)
            self.slots = self._count_slots(0)
        # The scheduler unpickles our tasks, but computes nothing.
        check_versions("the scheduler", found["scheduler"]["packages"], {"sparseshield": versions()["sparseshield"]})
        for address, worker in sorted(found["workers"].items()):
            check_versions(f"worker {address}", worker["packages"], versions())

    @contextmanager
    def crew(self, setup: Setup[Item, Result]) -> Iterator[Crew[Item, Result]]:
        client, payload, job = self._client, packed(setup), f"sparseshield-{secrets.token_hex(8)}"
        parcels = {f"{job}-{start}": start for start in range(0, len(payload), _PARCEL_BYTES)}
        sweeper, pool = _Sweeper(job, client.id, list(parcels)), client.get_executor(pure=False)
        submit = partial(pool.submit, sparseshield_task, tuple(parcels), versions())

        def crew(items: Iterable[Item]) -> Iterator[tuple[int, Result]]:
            with self._naming_faults():
                yield from dispatch(submit, self.slots, items, lambda: self._count_slots(NEXT_WORKER_SECONDS))

        try:
            with self._naming_faults():
                client.register_plugin(sweeper, job)
                for name, start in parcels.items():
                    parcel = WorkerPlugin()  # Dask's own class, or a worker without sparseshield could not start
                    parcel.content = payload[start : start + _PARCEL_BYTES]
                    try:
                        client.register_plugin(parcel, name)
                    except OSError:  # a worker died meanwhile
                        client.register_plugin(parcel, name)
            del payload, parcel
            yield crew
        finally:
            if client.status == "running":
                with suppress(OSError):
                    pool.shutdown(wait=False)
                    client.run_on_scheduler(_sweep, job)

    def _count_slots(self, patience: float) -> int:
        if slots := sum(self._client.nthreads().values()):
            self._deserted_since = None
        elif self._deserted_since is None:
            self._deserted_since = time.monotonic()
            logging.getLogger(__name__).warning("the scheduler has no workers; waiting up to %d s for one", patience)
        elif time.monotonic() > self._deserted_since + patience:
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
    for package, version in wanted.items():
        theirs, parts = found.get(package), 2 if package == "python" else None  # its patch releases may differ
        if (theirs or "").split(".")[:parts] != version.split(".")[:parts]:
            has = f"{package} {theirs}" if theirs else f"no {package}"
            raise InputError(f"{place} has {has}, but this machine has {package} {version}; install the same on both")


def sparseshield_task(parcels: tuple[str, ...], wanted: Mapping[str, str], item: bytes) -> bytes:
    """Dask's dashboard shows a task under its function's name."""
    worker = get_worker()
    check_versions(f"worker {worker.address}", versions(), wanted)  # it may have joined late
    plugins = [worker.plugins.get(name) for name in parcels]
    if None in plugins:  # the job has ended
        return packed((None, InputError(f"worker {worker.address} did not receive this job's data"), []))
    return vars(plugins[0]).setdefault("station", Station(partial(_unpacked, plugins), 1)).serve(item)


def _unpacked(plugins: list[Any]) -> Any:
    setup = pickle.loads(b"".join(plugin.content for plugin in plugins))
    for plugin in plugins:
        del plugin.content
    return setup


class _Sweeper(SchedulerPlugin):  # type: ignore[misc]
    """Takes a job's data off the cluster, also if its client is killed."""

    def __init__(self, job: str, client: str, parcels: list[str]) -> None:
        self.job, self.client, self.parcels = job, client, parcels

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.loop.add_callback(_sweep, self.job, scheduler)


async def _sweep(job: str, dask_scheduler: Any) -> None:
    if sweeper := dask_scheduler.plugins.get(job):
        dask_scheduler.remove_plugin(job)
        for name in sweeper.parcels:
            with suppress(OSError, ValueError):  # a worker has died, or the parcel was never sent
                await dask_scheduler.unregister_worker_plugin(None, name)
