"""Pages through PagerDuty's Events API v2.

It answers with the dedup key and no incident number, so the key is the reference.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

import pagerduty

from tieout.control.outputs import PagerDutyConfig
from tieout.errors import RunError
from tieout.evidence.records.follow_up import Incident, Severity

_SUMMARY_CHARACTERS = 1024
_KEY_CHARACTERS = 255


def page(config: PagerDutyConfig, incident: Incident) -> str:
    severity = "critical" if incident.severity is Severity.FAILURE else "warning"
    return trigger(config, incident.correlation_id, incident.summary, incident.control_id, severity, incident.runbook)


def trigger(config: PagerDutyConfig, key: str, summary: str, source: str, severity: str, details: str) -> str:
    with _client(config) as client:
        return client.trigger(
            summary[:_SUMMARY_CHARACTERS], source, key[:_KEY_CHARACTERS], severity, custom_details={"runbook": details}
        )


def resolve(config: PagerDutyConfig, key: str) -> None:
    with _client(config) as client:
        client.resolve(key)


def try_login(config: PagerDutyConfig) -> str:
    """Resolves an alert that does not exist, which PagerDuty accepts and then drops."""
    resolve(config, f"tieout-check-{uuid.uuid4().hex}")
    return "it accepted an event that pages nobody; only a real page shows that the routing key leads to a service"


@contextmanager
def _client(config: PagerDutyConfig) -> Iterator[pagerduty.EventsApiV2Client]:
    client = pagerduty.EventsApiV2Client(config.routing_key.get_secret_value(), base_url=config.url)
    # Left alone, the client would wait out a 429 for ever.
    client.retry = dict.fromkeys((HTTPStatus.TOO_MANY_REQUESTS, 500, 502, 503, 504), 2)
    client.sleep_timer, client.max_network_attempts = 0.25, 2
    client.timeout = max(1, int(config.timeout.total_seconds()))
    try:
        yield client
    except pagerduty.Error as error:
        raise RunError(f"PagerDuty did not take the event: {error}") from None
    finally:
        client.close()
