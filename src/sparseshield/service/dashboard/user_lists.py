"""Lists of users: who is shielded most, and who is ranked as risky."""

from typing import Any

import polars as pl

from sparseshield.growing import MISSING
from sparseshield.ledger import views
from sparseshield.service.core import Service
from sparseshield.service.dashboard.cache import CachedValue

PAGE = 50


class MostShielded:
    """The users who were shielded most in the last day.

    Who they are is cached, but their counts are read afresh, so an erased user leaves the list at once.
    """

    def __init__(self, service: Service) -> None:
        self._database = service.database
        self._clock = service.clock
        self._leaders = CachedValue(lambda: [user for user, _ in self._counts(None)])

    def counts(self) -> list[tuple[str, int]] | None:
        leaders = self._leaders.get()
        return None if leaders is None else self._counts(leaders)

    def _counts(self, among: list[str] | None) -> list[tuple[str, int]]:
        return views.most_shielded(self._database.reader, PAGE, self._clock(), among)


def risky(service: Service, risk: pl.DataFrame, start: int) -> list[dict[str, Any]]:
    """Return a page of the risk table, without accounts that have been erased since it was made."""
    rows = risk.slice(start, PAGE).with_row_index("rank", start + 1)
    with service.driver.remembering() as community:
        erasures = community.registry.erased_until(community.keys(rows["user"].to_list(), "account"))
    return rows.filter(erasures == MISSING).to_dicts()
