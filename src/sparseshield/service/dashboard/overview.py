"""The state of the service at a glance."""

import time
from typing import Any, NamedTuple

from sparseshield.graph.history import to_text
from sparseshield.service.core import Service
from sparseshield.service.dashboard import queue
from sparseshield.service.dashboard.cache import Kept
from sparseshield.service.dashboard.pulse import Pulse, sparkline
from sparseshield.service.dashboard.wrong_flags import FEWEST_FLAGS, wrong_flags
from sparseshield.service.metrics import readings


class GraphFacts(NamedTuple):
    users: int
    edges: int
    events: int
    span: tuple[str | None, ...]  # the dates of the first and the last event
    seconds: float  # between them
    age: float
    probability: str


class Overview:
    def __init__(self, service: Service) -> None:
        self._service, self.pulse = service, Pulse(service.metrics)
        self._decision_count = Kept(lambda: self._total("count(*) FROM decisions"))
        self._event_count = Kept(lambda: self._total("total(row_count) FROM chunks"))

    def facts(self) -> dict[str, Any]:
        service, metrics, db = self._service, self._service.metrics, self._service.database.reader
        scored, unscored, flagged, reranks, demotions = (
            int(readings(counter)[""])
            for counter in (metrics.scored, metrics.unscored, metrics.flagged, metrics.reranks, metrics.demotions)
        )
        first_plans, evicted, limits = readings(metrics.first_plans), readings(metrics.evicted), service.settings.limits
        return {
            "flows": self.pulse.flows(),
            "history_seconds": self.pulse.seconds,
            "uptime": time.monotonic() - self.pulse.started_at,
            "sparkline": sparkline,
            "scored": scored,
            "unscored": unscored,
            "flagged": flagged,
            "reranks": reranks,
            "demotions": demotions,
            "to_review": queue.count(db, "review"),
            "backlog": service.planner.backlog,
            "planned": int(sum(first_plans.values())),
            "fell_back": int(first_plans.get("fallback", 0)),
            "detector": service.detector,
            "wrong": wrong_flags(db, service.detector, scored, flagged),
            "fewest_flags": FEWEST_FLAGS,
            "graph": self._graph(),
            "usage": [
                ("Events", self._event_count.get(), limits.events, int(evicted.get("events", 0))),
                ("Decisions", self._decision_count.get(), limits.decisions, int(evicted.get("decisions", 0))),
                ("Disk, MB", service.database.used_bytes / 1e6, limits.disk_mb, None),
            ],
        }

    def _graph(self) -> GraphFacts | None:
        influence = self._service.influence
        if not (snapshot := influence.snapshot):
            return None
        first, last = snapshot.span or (0, 0)
        sizes, dates = (len(snapshot.ids), snapshot.edge_count, snapshot.event_count), map(to_text, snapshot.span or ())
        return GraphFacts(*sizes, tuple(dates), (last - first) / 1e6, influence.age, snapshot.probability)

    def _total(self, query: str) -> int:
        return int(self._service.database.reader.execute(f"SELECT {query}").fetchall()[0][0])
