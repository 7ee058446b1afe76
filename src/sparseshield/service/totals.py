"""Counts over the ledger's whole life: what earlier runs of the service counted, and what this one has."""

from collections import Counter

import msgspec

from sparseshield.ledger.database import Database
from sparseshield.ledger.sql import fact, set_fact
from sparseshield.ledger.views import decision_count
from sparseshield.service.metrics import Metrics, readings

UNCOUNTED = "flagged_earlier"  # the decisions that a ledger had before it kept totals
_FACT = "totals"
_COUNTERS = ("scored", "unscored", "flagged", "reranks", "demotions", "first_plans", "evicted")


class Totals:
    """Keeps totals in the ledger, apart from the metrics.

    Those start from zero at each start, since Prometheus would take a counter that resumed a little lower for a burst.
    """

    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database = database
        self._metrics = metrics
        stored = fact(database.reader, _FACT)
        self._earlier = Counter(msgspec.json.decode(stored) if stored else {UNCOUNTED: decision_count(database.reader)})
        self._saved = self._earlier if stored else None

    def read(self) -> Counter[str]:
        """Return the totals so far. A counter with labels has an entry for each, such as `evicted events`."""
        totals = self._earlier.copy()
        for name in _COUNTERS:
            for label, value in readings(getattr(self._metrics, name)).items():
                totals[f"{name} {label}".strip()] += int(value)
        return +totals

    def save(self) -> None:
        totals = self.read()
        if totals != self._saved:
            with self._database.writing() as db:
                set_fact(db, _FACT, msgspec.json.encode(dict(totals)).decode())
            self._saved = totals
