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
    """Erased decisions are left out, and so is text unless it is asked for. Days are in UTC."""

    def __init__(self, state: str | os.PathLike[str]) -> None:
        self._database = Database(state)

    def __repr__(self) -> str:
        return f"Ledger({str(self._database.path.parent)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def decisions(self, *, text: bool = False, since: Day = None, before: Day = None) -> Iterator[dict[str, Any]]:
        """Oldest first, each with the keys of `GET /v1/decisions`."""
        pages = exports.pages(self._database, Format.JSONL, _day(since), _day(before))
        return (case.to_dict(machine_time(), text=text, for_moderator=True) for page in pages for case in page)

    def to_polars(self, *, text: bool = False, since: Day = None, before: Day = None) -> pl.DataFrame:
        """The columns of the CSV export."""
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
        """Write `csv`, `jsonl`, `verdicts`, `history`, `holdout`, `trials` or `dsa`. Returns the row count."""
        if self._database.path.parent.resolve() in Path(out).resolve().parents:
            raise InputError("write exports outside the state folder, since erasure does not reach them", file=out)
        return exports.write(
            self._database, out, format, text=text, since=_day(since), before=_day(before), grounds=grounds
        )

    def erase(self, user: str | int, *, patience: float = 600) -> Erasure:
        """Erase what is held of a user. `patience` is how many seconds to wait for a running service to do its part."""
        from sparseshield.service.erasure import erase  # which loads the engine

        return erase(self._database, str(user), patience)


def open_ledger(state: str | os.PathLike[str] = DEFAULT_STATE) -> Ledger:
    """Open the ledger in the folder that `serve` was given. The service may be running."""
    return Ledger(state)


def _day(day: Day) -> date | None:
    try:
        return date.fromisoformat(day) if isinstance(day, str) else day
    except ValueError:
        raise InputError(f"{day!r} is not a day; write it as 2027-01-31") from None
