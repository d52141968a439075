"""What a served gate has done, for Prometheus. It holds no content."""

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._outcomes = Counter(
            "judgevet_outcomes", "Requests, by how they ended.", ["outcome", "tier"], registry=registry
        )
        self._cost = Counter("judgevet_cost", "The cost of the tiers that were asked.", registry=registry)
        self._latency = Histogram(
            "judgevet_latency_seconds", "Time to a verdict.", ["tier"], registry=registry, buckets=_SECONDS
        )
        self.reloads = Counter("judgevet_reloads", "New versions of the gate folder.", ["result"], registry=registry)

    def count(self, outcome: str, tier: str, cost: float, seconds: float) -> None:
        self._outcomes.labels(outcome, tier).inc()
        self._cost.inc(cost)
        self._latency.labels(tier).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)
