"""The Table API. It has no idempotency key, so every try first looks for the ticket by its correlation id."""

import hashlib
import time
from http import HTTPStatus
from typing import Any

import requests

from tieout.control.outputs import ServiceNowConfig
from tieout.errors import RunError
from tieout.model.incident import Incident

_TRIES = 3
_LONGEST_WAIT = 10
_CORRELATION_CHARACTERS = 100
_TITLE_CHARACTERS = 160
_MENDS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "check `user` and `password`, and give the user the role snc_basic_auth_api_access",
    HTTPStatus.FORBIDDEN: "give the user a role that may read and create incidents",
}


class _PassingError(Exception):
    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


def open_ticket(config: ServiceNowConfig, incident: Incident) -> str:
    """The ticket's number."""
    correlation = incident.correlation_id
    if len(correlation) > _CORRELATION_CHARACTERS:  # ServiceNow would cut it, and never find it again
        correlation = f"{incident.incident_id}:{hashlib.sha256(correlation.encode()).hexdigest()}"
    ticket = {
        "correlation_id": correlation,
        "correlation_display": "tieout",
        "short_description": incident.summary[:_TITLE_CHARACTERS],
        "description": f"{incident.summary}\n\n{incident.runbook}",
        "impact": str(incident.severity),
        "urgency": str(incident.severity - 1),
    } | ({"assignment_group": config.assignment_group} if config.assignment_group else {})
    search = {
        "sysparm_query": f"correlation_id={correlation}",
        "sysparm_fields": "number,correlation_id",
        "sysparm_limit": "10",
    }
    for attempt in range(_TRIES):
        try:
            # An invalid query term is ignored, and any tickets come back.
            ours = [row for row in _call(config, "GET", params=search) if row.get("correlation_id") == correlation]
            return str((ours[0] if ours else _call(config, "POST", json=ticket))["number"])
        except _PassingError as error:
            problem = str(error)
            if attempt < _TRIES - 1:
                time.sleep(min(error.wait or 0.5 * 2**attempt, _LONGEST_WAIT))
        except (KeyError, TypeError, AttributeError):
            raise RunError(
                "ServiceNow's answer has no ticket number: check `url`, and that the user may read incidents"
            ) from None
    raise RunError(f"ServiceNow did not take the ticket: {problem}")


def try_login(config: ServiceNowConfig) -> str:
    search = {"sysparm_query": "correlation_id=tieout-check", "sysparm_fields": "number", "sysparm_limit": "1"}
    try:
        _call(config, "GET", params=search)
    except (_PassingError, KeyError, TypeError) as error:
        raise RunError(f"ServiceNow did not answer a search: {error}") from None
    return f"{config.user} logged in and searched the incidents; creating one cannot be tried without making it"


def _call(config: ServiceNowConfig, method: str, **request: Any) -> Any:
    try:
        response = requests.request(
            method,
            f"{config.url}/api/now/table/incident",
            auth=(config.user, config.password.get_secret_value()),
            headers={"Accept": "application/json"},
            timeout=config.timeout.total_seconds(),
            allow_redirects=False,
            **request,
        )
        if (
            response.status_code == HTTPStatus.TOO_MANY_REQUESTS
            or response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR
        ):
            wait = response.headers.get("Retry-After", "")
            raise _PassingError(f"HTTP {response.status_code}", float(wait) if wait.isdigit() else None)
        if response.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            mend = _MENDS.get(response.status_code, "check `url`")
            raise RunError(f"ServiceNow refused the request: HTTP {response.status_code}: {mend}")
        return response.json()["result"]
    except requests.RequestException as error:
        raise _PassingError(type(error).__name__) from None
