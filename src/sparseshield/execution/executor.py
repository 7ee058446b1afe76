"""The one interface behind which work is spread."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Given the threads that it may use, makes the function that does a task. The function may keep scratch space.
Setup = Callable[[int], Callable[[Item], Result]]
# Does a task for each item, drawing items as it has room. Yields each item's place and result, in any order.
Crew = Callable[[Iterable[Item]], Iterator[tuple[int, Result]]]


class Executor(ABC):
    """Tasks may run anywhere, in any order and more than once, so a result may depend only on its setup and item."""

    threads: int  # for the work that stays in this process
    slots: int = 1  # tasks that run at once
    shares_disk = True

    @abstractmethod
    def crew(self, setup: Setup[Item, Result]) -> AbstractContextManager[Crew[Item, Result]]:
        """Send `setup`, with all that it holds, to each worker once. Each of the worker's threads calls it once."""

    def widened(self, processes: int) -> "Executor":
        """For work that holds the GIL, and is long enough to pay for starting so many processes."""
        return self


def in_order(results: Iterable[tuple[int, Result]]) -> Iterator[Result]:
    """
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
