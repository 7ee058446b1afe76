"""Reducing many batches of rows, in memory that follows the size of the result."""

from collections.abc import Callable

import polars as pl


class Accumulator:
    """Applies `reduce` to the rows whenever they have doubled. Reducing in steps must give what reducing once does.

    >>> distinct = Accumulator(pl.DataFrame({"user": ["ann"]}), pl.DataFrame.unique)
    >>> distinct.add(pl.DataFrame({"user": ["ann", "bob"]}))
    >>> distinct.result().height
    2
    """

    def __init__(self, first: pl.DataFrame, reduce: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self._frames = [first]
        self._reduce = reduce

    def add(self, frame: pl.DataFrame) -> None:
        self._frames.append(frame)
        if sum(map(len, self._frames)) > 2 * len(self._frames[0]):
            self._frames = [self.result()]

    def result(self) -> pl.DataFrame:
        return self._reduce(pl.concat(self._frames))
