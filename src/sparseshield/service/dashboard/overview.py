"""The state of the service at a glance."""

import time
from typing import Any, NamedTuple

from sparseshield.ledger import chunks, views
from sparseshield.service.core import Service
from sparseshield.service.dashboard.cache import CachedValue
from sparseshield.service.dashboard.traffic import Traffic, sparkline
from sparseshield.service.dashboard.wrong_flags import wrong_flags
from sparseshield.service.totals import UNCOUNTED
from sparseshield.times import SECOND, to_text


class GraphFacts(NamedTuple):
    users: int
    edges: int
    events: int
    span: tuple[str | None, ...]  # the dates of the first and the last event
    seconds: float  # between them
    probability: str


class Usage(NamedTuple):
    """A row of the table of limits."""

    name: str
    used: float | None
    limit: float
    evicted: int | None


class Overview:
    """Gathers what the overview page shows."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self.traffic = Traffic(service.metrics)
        self._decision_count = CachedValue(lambda: views.decision_count(service.database.reader))
        self._event_count = CachedValue(lambda: chunks.event_count(service.database.reader))

    def facts(self) -> dict[str, Any]:
        """Return the variables of `overview.html`."""
        service = self._service
        db = service.database.reader
        totals = service.totals.read()
        limits = service.settings.limits
        return {
            "sources": self.traffic.by_source([source.label for source in service.settings.sources]),
            "kinds": {source.label: source.kind for source in service.settings.sources},
            "history_seconds": self.traffic.seconds,
            "uptime": time.monotonic() - self.traffic.started_at,
            "sparkline": sparkline,
            **{name: totals[name] for name in ("scored", "unscored", "flagged", "reranks", "demotions")},
            "flagged_earlier": totals[UNCOUNTED],
            "to_review": views.count(db, "review", service.clock()),
            "backlog": service.backlog,
            "planned": totals["first_plans method"] + totals["first_plans fallback"],
            "fell_back": totals["first_plans fallback"],
            "detector": service.detector,
            "wrong": wrong_flags(db, service.detector),
            "graph": self._graph(),
            "usage": [
                Usage("Events", self._event_count.get(), limits.events, totals["evicted events"]),
                Usage("Decisions", self._decision_count.get(), limits.decisions, totals["evicted decisions"]),
                Usage("Disk, MB", service.database.used_bytes / 1e6, limits.disk_mb, None),
            ],
        }

    def _graph(self) -> GraphFacts | None:
        if not self._service.ready.is_set():
            return None
        community = self._service.driver.community
        graph = community.graph
        span = graph.span
        seconds = (span[1] - span[0]) / SECOND if span else 0
        dates = tuple(map(to_text, span or ()))
        return GraphFacts(graph.user_count, graph.edge_count, len(community.registry), dates, seconds, graph.model)
