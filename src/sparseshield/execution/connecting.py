"""From what the user gave as a scheduler to an executor."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

from sparseshield.errors import missing_extra
from sparseshield.execution.executor import Executor
from sparseshield.execution.local import Local
from sparseshield.parallel import thread_count

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | Executor | None"


@contextmanager
def connect(scheduler: Scheduler, threads: int | None = None) -> Iterator[Executor]:
    """Yield the executor for a scheduler, or a local one for None.

    The connection to an address is closed after the block. A client or an executor is left for its owner to close.
    """
    if scheduler is None or isinstance(scheduler, Executor):
        yield scheduler or Local(threads)
        return
    if not find_spec("distributed"):
        raise missing_extra("a scheduler needs Dask", "dask")
    from sparseshield.execution.cluster import Cluster, client_of

    threads = thread_count(threads)
    with client_of(scheduler) as client:
        yield Cluster(client, threads)
