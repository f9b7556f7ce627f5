"""`alerts.openlineage`: one OpenLineage event for each run. It has names, counts and totals, and no value of a row."""

import uuid
from collections.abc import Iterator
from datetime import date
from itertools import takewhile
from urllib.parse import urlsplit

import requests
from openlineage.client.event_v2 import InputDataset, Job, RunEvent, RunState
from openlineage.client.event_v2 import Run as LineageRun
from openlineage.client.facet_v2 import InputDatasetFacet, RunFacet, nominal_time_run, tags_run
from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality
from openlineage.client.transport.http import HttpConfig, HttpTransport

from tieout.control.control import Policy
from tieout.control.outputs import OpenLineageConfig
from tieout.delivery.history import history_of
from tieout.errors import RunError
from tieout.evidence.records.follow_up import Notice
from tieout.evidence.records.run import Manifest, SealedRun
from tieout.evidence.writer import EvidenceWriter
from tieout.history.coverage import PastRun
from tieout.model.formats import CODE_VERSION
from tieout.model.plan import ROLES, Role
from tieout.model.verdict import Metric, Status

_PRODUCER = f"urn:tieout:{CODE_VERSION}"
_SUBJECT = "lineage:"
_PORTS = {"postgres": 5432, "mysql": 3306}
_TOTALS = (Metric.COUNT, Metric.SUM)


def send_events(policy: Policy, config: OpenLineageConfig, evidence: EvidenceWriter) -> None:
    """Send the events that are still owed, the oldest first. Runs from before the setting existed get none."""
    told = {subject for entry in evidence.entries.of(Notice) for subject in entry.body.subjects}

    def is_owed(past: PastRun) -> bool:
        if _SUBJECT + past.run.run_id in told:
            return False
        alerts = evidence.manifest(past.run.run_id).control.get("alerts")
        return isinstance(alerts, dict) and "openlineage" in alerts

    settings = {"url": config.url, "timeout": config.timeout.total_seconds(), "retry": {"total": 0}}
    login = {"auth": {"type": "api_key", "apiKey": config.api_key.get_secret_value()}} if config.api_key else {}
    transport, sent = HttpTransport(HttpConfig.from_dict(settings | login)), []
    try:
        for past in reversed(list(takewhile(is_owed, reversed(history_of(policy, evidence).runs)))):
            transport.emit(_event(config.namespace, past, evidence.run(past.run.run_id), policy.starts_on))
            sent.append(_SUBJECT + past.run.run_id)
    except requests.RequestException as error:
        answer = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise RunError(f"alerts.openlineage: {config.url} did not take the event: {answer}") from None
    finally:
        transport.close()
        if sent:
            evidence.append(Notice(subjects=tuple(sent), address=None))


def _event(namespace: str, past: PastRun, run: SealedRun, start: date | None) -> RunEvent:
    """The event's id comes from the run's, so a server that gets it twice has one run."""
    manifest, period = run.manifest, past.period
    labels = {"run_id": manifest.run_id, "period": manifest.period, "kind": manifest.kind, "status": manifest.status}
    tags = [tags_run.TagsRunFacetFields(name, str(value), "TIEOUT") for name, value in labels.items()]
    facets: dict[str, RunFacet] = {"tags": tags_run.TagsRunFacet(tags, producer=_PRODUCER)}
    if period:
        first, end = period.start.isoformat(), period.end.isoformat()
        facets["nominalTime"] = nominal_time_run.NominalTimeRunFacet(first, end, producer=_PRODUCER)
    checked: dict[str, InputDatasetFacet] = {
        "dataQualityAssertions": quality.DataQualityAssertionsDatasetFacet(
            list(_assertions(past, run, start)), producer=_PRODUCER
        )
    }
    name = f"{manifest.control_id}/{manifest.run_id}/{manifest.timestamp.isoformat()}"
    return RunEvent(
        eventType=RunState.COMPLETE if manifest.status is Status.PASS and past.counts else RunState.FAIL,
        eventTime=manifest.timestamp.isoformat(),
        producer=_PRODUCER,
        run=LineageRun(str(uuid.uuid5(uuid.NAMESPACE_URL, name)), facets),
        job=Job(namespace, manifest.control_id),
        inputs=[InputDataset(*dataset_of(manifest, r), inputFacets=checked if r == "target" else {}) for r in ROLES],
    )


def _assertions(past: PastRun, run: SealedRun, start: date | None) -> Iterator[quality.Assertion]:
    """Yield one for each check, and a last one for the run as a whole."""
    for check in run.checks:
        is_a_total = check.metric_type in _TOTALS
        yield quality.Assertion(
            assertion=check.metric_type.value,
            success=check.status is Status.PASS,
            severity="warn" if check.status is Status.WARN else "error",
            expected=check.source_value if is_a_total else None,
            actual=check.target_value if is_a_total else None,
        )
    days = [day for day in past.period.days() if day >= (start or day)] if past.period and not past.day else []
    each_day = all((own := (past.run.days or {}).get(str(day))) and own.verdict is Status.PASS for day in days)
    passes = past.counts and past.verdict is Status.PASS and past.run.compared_every_row and each_day
    description = "The run passed, on all rows of a closed period, under a control that awaits no approval."
    yield quality.Assertion(assertion="period_reconciled", success=passes, severity="error", description=description)


def dataset_of(manifest: Manifest, role: Role) -> tuple[str, str]:
    """Return a side's namespace and name by OpenLineage's conventions, so that other tools' events meet these."""
    settings = manifest.control[role]
    side = {name: str(value) for name, value in settings.items()} if isinstance(settings, dict) else {}
    if path := side.get("path"):
        place = urlsplit(path)
        return (f"s3://{place.netloc}", place.path.strip("/")) if place.scheme == "s3" else ("file", path)
    system = manifest.coverage.systems.get(role) if manifest.coverage else None
    table = ((system and system.table) or side.get("table") or f"{manifest.control_id}_{role}").replace('"', "")
    url = urlsplit((side.get("url") or side.get("jdbc_url") or "").removeprefix("jdbc:"))
    if url.hostname and "account" not in side:
        scheme = url.scheme.partition("+")[0].replace("postgresql", "postgres")
        port = url.port or _PORTS.get(scheme)
        namespace, above = f"{scheme}://{url.hostname}" + (f":{port}" if port else ""), [url.path.strip("/")]
        levels = 2 if scheme == "mysql" else 3
    else:
        namespace, levels = side["type"] + (f"://{side['account']}" if "account" in side else ""), 3
        above = [side[name] for name in ("database", "project", "catalog", "schema", "dataset") if name in side]
    return namespace, ".".join([*above[: max(0, levels - 1 - table.count("."))], table])
