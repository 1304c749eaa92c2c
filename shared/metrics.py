"""Prometheus metrics, read off the log's events, so that they can hold nothing that the log does not."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, start_http_server
from structlog.typing import EventDict, Processor

from shared.errors import InputError
from shared.net.federation import Card, split_address


def serve_metrics(address: str, card: Card) -> Processor:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    events = Counter("mergeworth_events", "Events in the log.", ["event", "status"], registry=registry)
    seconds = Histogram("mergeworth_seconds", "How long rounds and sessions took.", ["event"], registry=registry)
    expiry = Gauge("mergeworth_certificate_expiry_seconds", "When this node's certificate ends.", registry=registry)
    expiry.set(card.expires.timestamp())
    name, port = split_address(address)
    try:
        start_http_server(port, name, registry)
    except OSError as error:
        raise InputError(f"cannot serve metrics at {address}: {error.strerror}. Change `metrics`.") from None

    def observe(logger: Any, level: str, event: EventDict) -> EventDict:
        events.labels(event["event"], event.get("status", "")).inc()
        if "seconds" in event:
            seconds.labels(event["event"]).observe(event["seconds"])
        return event

    return observe
