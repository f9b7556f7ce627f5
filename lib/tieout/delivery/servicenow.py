"""Opens tickets through ServiceNow's Table API.

It has no idempotency key, so every try first looks for the ticket by its correlation id.
"""

import hashlib
from http import HTTPStatus
from typing import Any

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from tieout.control.outputs import ServiceNowConfig
from tieout.errors import RunError
from tieout.evidence.records.follow_up import Incident

_TRIES = 3
_LONGEST_WAIT = 10
_CORRELATION_CHARACTERS = 100
_TITLE_CHARACTERS = 160
_FIXES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "check `user` and `password`, and give the user the role snc_basic_auth_api_access",
    HTTPStatus.FORBIDDEN: "give the user a role that may read and create incidents",
}


class _PassingError(Exception):
    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


def open_ticket(config: ServiceNowConfig, incident: Incident) -> str:
    """Opens the incident's ticket, unless it has one, and returns the ticket's number."""
    correlation = incident.correlation_id
    if len(correlation) > _CORRELATION_CHARACTERS:  # ServiceNow would cut it, and never find it again
        correlation = f"{incident.incident_id}:{hashlib.sha256(correlation.encode()).hexdigest()}"
    ticket = {
        "correlation_id": correlation,
        "correlation_display": "tieout",
        "short_description": incident.summary[:_TITLE_CHARACTERS],
        "description": f"{incident.summary}\n\n{incident.runbook}",
        "impact": str(incident.severity.value),
        "urgency": str(incident.severity - 1),
    } | ({"assignment_group": config.assignment_group} if config.assignment_group else {})
    search = {
        "sysparm_query": f"correlation_id={correlation}",
        "sysparm_fields": "number,correlation_id",
        "sysparm_limit": "10",
    }

    def find_or_create() -> str:
        # An invalid query term is ignored, and any tickets come back.
        ours = [row for row in _call(config, "GET", params=search) if row.get("correlation_id") == correlation]
        return str((ours[0] if ours else _call(config, "POST", json=ticket))["number"])

    retrying = Retrying(
        retry=retry_if_exception_type(_PassingError), stop=stop_after_attempt(_TRIES), wait=_wait, reraise=True
    )
    try:
        return retrying(find_or_create)
    except _PassingError as error:
        raise RunError(f"ServiceNow did not take the ticket: {error}") from None
    except (KeyError, TypeError, AttributeError):
        raise RunError(
            "ServiceNow's answer has no ticket number: check `url`, and that the user may read incidents"
        ) from None


def _wait(state: RetryCallState) -> float:
    """The seconds that ServiceNow asked for, or else twice as many as the last time."""
    error = state.outcome.exception() if state.outcome else None
    asked = error.wait if isinstance(error, _PassingError) else None
    return min(asked or wait_exponential(0.5)(state), _LONGEST_WAIT)


def try_login(config: ServiceNowConfig) -> str:
    search = {"sysparm_query": "correlation_id=tieout-check", "sysparm_fields": "number", "sysparm_limit": "1"}
    try:
        _call(config, "GET", params=search)
    except (_PassingError, KeyError, TypeError) as error:
        raise RunError(f"ServiceNow did not answer a search: {error}") from None
    return f"{config.user} logged in and searched the incidents; creating one cannot be tried without making it"


def _call(
    config: ServiceNowConfig, method: str, params: dict[str, str] | None = None, json: dict[str, str] | None = None
) -> Any:
    try:
        response = requests.request(
            method,
            f"{config.url}/api/now/table/incident",
            auth=(config.user, config.password.get_secret_value()),
            headers={"Accept": "application/json"},
            timeout=config.timeout.total_seconds(),
            allow_redirects=False,
            params=params,
            json=json,
        )
        if (
            response.status_code == HTTPStatus.TOO_MANY_REQUESTS
            or response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR
        ):
            wait = response.headers.get("Retry-After", "")
            raise _PassingError(f"HTTP {response.status_code}", float(wait) if wait.isdigit() else None)
        if response.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            fix = _FIXES.get(response.status_code, "check `url`")
            raise RunError(f"ServiceNow refused the request: HTTP {response.status_code}: {fix}")
        return response.json()["result"]
    except requests.RequestException as error:
        raise _PassingError(type(error).__name__) from None
