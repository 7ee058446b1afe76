"""Counts since the service started, for Prometheus and the dashboard."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_PLAN_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.events = self.counter("events", "Events read and stored, repeats included.", "source")
        self.skipped = self.counter("skipped", "Damaged events that were passed over.", "source")
        self.lag = self.gauge("lag_seconds", "How far the stored events are behind the source.", "source")
        self.repeats = self.counter("repeats", "Posts and interactions that had come before.")
        self.unused = self.counter("unused", "Sound events that changed nothing.", "why")
        self.posts = self.counter("posts", "New posts.")
        self.interactions = self.counter("interactions", "New interactions.", "kind")
        self.scored = self.counter("scored", "New posts that the detector scored.")
        self.unscored = self.counter("unscored", "New posts with a text that the detector could not score.")
        self.flagged = self.counter("flagged", "Posts that were flagged.")
        self.reports = self.counter("reports", "Reports, by where their post's flag first came from.", "origin")
        self.first_plans = self.counter("first_plans", "First attempts, in full or as the quick fallback.", "by")
        self.plan_seconds = Histogram(
            "sparseshield_plan_seconds",
            "From a post's arrival to its first attempt.",
            registry=self.registry,
            buckets=_PLAN_BUCKETS,
        )
        self.backlog = self.gauge("backlog", "Flagged posts that are due to be planned.")
        self.notices = self.gauge("notices_waiting", "Notices that the platform has not yet taken.")
        self.graph = self.gauge("graph", "The users, edges and events of the graph in use.", "of")
        self.rebuild_seconds = self.gauge("rebuild_seconds", "How long the graph took to build, at start.")
        self.reranks = self.counter("reranks", "Lists of posts re-ranked.")
        self.demotions = self.counter("demotions", "Posts ranked last, or that would have been in shadow mode.")
        self.ledger_bytes = self.gauge("ledger_bytes", "The part of the ledger's file that is in use.")
        self.evicted = self.counter("evicted", "What was dropped early to keep within the limits.", "what")
        self.problems = self.gauge("problems", "The problems that /health lists.")

    def counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"sparseshield_{name}", meaning, labels, registry=self.registry)

    def gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"sparseshield_{name}", meaning, labels, registry=self.registry)


def readings(metric: Counter | Gauge) -> dict[str, float]:
    """Return a metric's current values by its label. One without a label has its value under the empty string."""
    samples = (sample for family in metric.collect() for sample in family.samples)
    return {"".join(sample.labels.values()): sample.value for sample in samples if not sample.name.endswith("_created")}
