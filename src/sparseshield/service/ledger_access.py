"""A state folder's ledger, for Python and the command line."""

import os
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, Self

import polars as pl

from sparseshield.errors import InputError
from sparseshield.ledger import exports
from sparseshield.ledger.database import Database
from sparseshield.ledger.erasure import Erasure
from sparseshield.ledger.exports import Format
from sparseshield.ledger.folder import DEFAULT_STATE
from sparseshield.ledger.statements import Grounds
from sparseshield.times import machine_time

Day = date | str | None


class Ledger:
    """A service's ledger, as `open_ledger` returns it. Close it, or use it in a `with` block.

    Erased decisions are always left out, and posts' text unless it is asked for. A day is a `date`, or text such as
    `"2027-01-31"`, and is in UTC.
    """

    def __init__(self, state: str | os.PathLike[str]) -> None:
        self._database = Database(state)

    def __repr__(self) -> str:
        return f"Ledger({str(self._database.path.parent)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the ledger's file."""
        self._database.close()

    def decisions(self, *, text: bool = False, since: Day = None, before: Day = None) -> Iterator[dict[str, Any]]:
        """Read the decisions, oldest first. They are fetched a page at a time, so memory stays small.

        Args:
            text: Include each post's text, where it is still kept.
            since: Leave out the decisions from before this day.
            before: Leave out the decisions from this day on.

        Returns:
            A dictionary for each decision, with the keys of `GET /v1/decisions`.

        Examples:
            >>> [decision["post_id"] for decision in ledger.decisions(since="2027-01-01")]  # doctest: +SKIP
        """
        pages = exports.pages(self._database, Format.JSONL, _day(since), _day(before))
        return (case.to_dict(machine_time(), text=text, for_moderator=True) for page in pages for case in page)

    def to_polars(self, *, text: bool = False, since: Day = None, before: Day = None) -> pl.DataFrame:
        """Read the decisions into one table, which is held in memory.

        Args:
            text: Include each post's text, where it is still kept.
            since: Leave out the decisions from before this day.
            before: Leave out the decisions from this day on.

        Returns:
            A row for each decision, with the columns of the CSV export.

        Examples:
            >>> ledger.to_polars()["status"].value_counts()  # doctest: +SKIP
        """
        pages = exports.pages(self._database, Format.CSV, _day(since), _day(before))
        return pl.concat([exports.table_of(page, text=text) for page in pages], rechunk=True)

    def export(
        self,
        out: str | os.PathLike[str],
        *,
        format: str | None = None,
        text: bool = False,
        since: Day = None,
        before: Day = None,
        grounds: Grounds | None = None,
    ) -> int:
        """Write an export to a file that only its owner can read. Its time grows with the number of decisions.

        Args:
            out: The file to write, outside the state folder.
            format: One of `csv`, `jsonl`, `verdicts`, `history`, `holdout`, `trials` and `dsa`. By default it is
                `jsonl` or `csv`, by the file's name.
            text: Include each post's text, where it is still kept.
            since: Leave out what is from before this day.
            before: Leave out what is from this day on.
            grounds: Your clause and explanation, which `dsa` needs for its statements of reasons.

        Returns:
            The number of rows written.

        Examples:
            >>> ledger.export("january.csv", since="2027-01-01", before="2027-02-01")  # doctest: +SKIP
        """
        if self._database.path.parent.resolve() in Path(out).resolve().parents:
            raise InputError("write exports outside the state folder, since erasure does not reach them", file=out)
        return exports.write(
            self._database, out, format, text=text, since=_day(since), before=_day(before), grounds=grounds
        )

    def erase(self, user: str | int, *, patience: float = 600) -> Erasure:
        """Erase all that is held of a user, and wait until it has left the disk. This reads all stored events.

        Args:
            user: The user's id, as events give it.
            patience: How many seconds to wait for a running service, at each of its two steps.

        Returns:
            Counts of what was held of the user.

        Raises:
            InputError: The erasure is not complete, and has to be run again.

        Examples:
            >>> ledger.erase("ann").events  # doctest: +SKIP
        """
        from sparseshield.service.erasure import erase  # which loads the engine

        return erase(self._database, str(user), patience)


def open_ledger(state: str | os.PathLike[str] = DEFAULT_STATE) -> Ledger:
    """Open a service's ledger, to read or export its decisions, or to erase a user.

    The service may be running. Opening reads no decisions, so it is quick whatever the ledger's size.

    Args:
        state: The state folder that `serve` was given.

    Returns:
        The open ledger, for use in a `with` block.

    Examples:
        >>> import sparseshield as ss
        >>> with ss.open_ledger("sparseshield-state") as ledger:  # doctest: +SKIP
        ...     decisions = ledger.to_polars(since="2027-01-01")
    """
    return Ledger(state)


def _day(day: Day) -> date | None:
    try:
        return date.fromisoformat(day) if isinstance(day, str) else day
    except ValueError:
        raise InputError(f"{day!r} is not a day; write it as 2027-01-31") from None
