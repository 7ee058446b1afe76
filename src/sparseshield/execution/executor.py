"""The one interface behind which work is spread."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Runs once in each worker thread. Given the threads that it may use, it returns the function that does one task.
# That function may keep scratch space between tasks.
Setup = Callable[[int], Callable[[Item], Result]]
# A pool of workers that are set up. Called with items, it does a task for each, and takes items only as it has room.
# It yields each item's position and result, in any order.
WorkerPool = Callable[[Iterable[Item]], Iterator[tuple[int, Result]]]


class Executor(ABC):
    """Runs tasks in this process, in several, or on a cluster.

    Tasks may run anywhere, in any order and more than once, so a result may depend only on its setup and its item.
    """

    threads: int  # for the work that stays in this process
    slots: int = 1  # tasks that run at once
    shares_disk = True  # whether the workers are sure to see the same files as this process

    @abstractmethod
    def worker_pool(self, setup: Setup[Item, Result]) -> AbstractContextManager[WorkerPool[Item, Result]]:
        """Open a pool of workers for one job. `setup` is sent to each worker once, with all that it refers to."""

    def with_processes(self, processes: int) -> "Executor":
        """Return an executor with up to so many processes, unless this one has workers of its own.

        Use it for work that holds the GIL, and is long enough to pay for starting the processes.
        """
        return self


def in_order(results: Iterable[tuple[int, Result]]) -> Iterator[Result]:
    """Yield a pool's results in the order of their items, holding back those that come early.

    >>> list(in_order([(1, "b"), (0, "a"), (2, "c")]))
    ['a', 'b', 'c']
    """
    early: dict[int, Result] = {}
    due = 0
    for place, result in results:
        early[place] = result
        while due in early:
            yield early.pop(due)
            due += 1
