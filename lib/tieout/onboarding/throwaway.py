"""`tieout diff`: a whole run of a control that is worked out on the spot, in a folder that is then removed."""

import secrets
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from tieout.audit.signoff import items_of
from tieout.control.references import escaped
from tieout.errors import ControlError, RunError
from tieout.history.items import Selection
from tieout.model.discrepancy import Discrepancy
from tieout.model.environment import Environment
from tieout.model.plan import ROLES, Family
from tieout.model.progress import Progress
from tieout.model.verdict import EngineName, RunKind, Status
from tieout.onboarding.addresses import Addresses
from tieout.onboarding.profile import Profile
from tieout.onboarding.proposals import ProposedColumn
from tieout.report.diff import Difference
from tieout.report.wording import warnings
from tieout.run.loading import control_from
from tieout.run.request import Request
from tieout.runtime.location import Location
from tieout.schedule.runner import Runner
from tieout.sql.schema import loosely

_SAME = "both sides are the same table, which would always agree: give another --target-table"


@dataclass(frozen=True)
class DiffRequest:
    sides: Sequence[tuple[str, str | None]]  # each one's address and table
    key: Sequence[str]
    where: str | None
    all_columns: bool  # a column of the source that the target lacks is a difference
    shown_rows: int
    work: str | None  # a place that a cluster's executors can write to


def difference(asked: DiffRequest, engine: EngineName, environment: Environment, progress: Progress) -> Difference:
    addresses = Addresses.of(asked.sides, Path.cwd(), asked.where)
    if addresses.settings["source"] == addresses.settings["target"]:
        raise ControlError(_SAME)
    profile = addresses.profile(asked.key, engine, environment.clock().date(), unconfirmed=True)
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="tieout-diff-"))
        delta = Location(asked.work or scratch) / f"tieout-diff-{uuid.uuid4().hex}"
        stack.callback(delta.remove)
        settings = _settings(addresses, profile) | {"output": {"delta": delta.uri, "evidence": f"{scratch}/evidence"}}
        control = control_from(settings, Path.cwd(), "diff")
        environment = replace(environment, clock_tolerance=None)  # it closes no day, and keeps no evidence
        runner = Runner(control, addresses.spark, environment, progress, engine=engine)
        result = runner.run(Request(RunKind.FULL, None))
        if result.status is Status.ERROR:
            raise RunError(str(result.error).partition(" If that can be right")[0])  # which names a control's setting
        manifest = runner.evidence.manifest(result.run_id)
        source, target = (manifest.coverage.systems[role] for role in ROLES) if manifest.coverage else (None, None)
        if profile.shared and source and source.table and source == target:
            raise ControlError(_SAME)
        lost = tuple(profile.left["source"])
        found = islice(items_of(control, runner.evidence, Selection(result.run_id)), asked.shown_rows)
        return Difference(
            source=manifest.source_system,
            target=manifest.target_system,
            key=control.key,
            columns=tuple(entry.name for entry in profile.entries),
            assumed=tuple(_assumed(profile)),
            lost_columns=lost,
            status=Status.FAIL if lost and asked.all_columns else result.status,
            warnings=(*warnings(result.checks), *_retyped(profile), *result.notes),
            rows=tuple(
                Discrepancy.model_validate({n: getattr(each, n) for n in Discrepancy.model_fields}) for each in found
            ),
            **{name: getattr(result, name) for name in Difference.OF_THE_RUN},
        )


def _settings(addresses: Addresses, profile: Profile) -> dict[str, object]:
    return {
        "control_id": "diff",
        **{role: {**addresses.settings[role], **profile.settings[role]} for role in ROLES},
        "columns": {entry.name: entry.stored_names() | _strict_options(entry) for entry in profile.entries},
        "ignore_columns": [escaped(name) for name in profile.conventions.own_columns],
        "key": [entry.name for entry in profile.entries if entry.source in profile.key.columns],
        "repeats": "count" if profile.key.repeats else None,
        **{role: entry.name for role, entry in profile.roles.items() if role != "period"},
        "independence_waiver": "a throwaway comparison",
        "signing": {"key_id": "throwaway", "key": secrets.token_hex(32)},
    }


def _strict_options(entry: ProposedColumn) -> dict[str, str]:
    """Nobody confirms these guesses, so none stays that could be the very fault: not spaces or case. A factor, a day
    for a time and a number for digits stay only between columns of different names, such as amount_cents and amount."""
    renamed = loosely(entry.source) != loosely(entry.target)
    lenient = {"trim", "ignore_case", *(() if renamed else (f"{role}_factor" for role in ROLES))}
    options = {name: value for name, value in entry.options.items() if name not in lenient}
    families = {each.family for each in entry.types}
    if not renamed and families == {Family.TEXT, Family.INTEGER}:
        options["as"] = "text"
    if not renamed and options.get("as") == "date" and families & {Family.TIMESTAMP, Family.INSTANT}:
        options["as"] = "timestamp"
    return options


def _retyped(profile: Profile) -> Iterator[str]:
    for entry in profile.entries:
        if "as" in entry.options and len({each.family for each in entry.types}) > 1:
            yield f"{entry.name} is {entry.types[0].name} in the source, and {entry.types[1].name} in the target"


def _assumed(profile: Profile) -> Iterator[str]:
    for role, settings in profile.settings.items():
        for name, value in settings.items():
            yield f"the {role} has {name}: {value}" + (f" ({profile.conventions.why})" if name == "where" else "")
    for entry in profile.entries:
        options = ", ".join(f"{name}: {value}" for name, value in _strict_options(entry).items())
        if options or loosely(entry.source) != loosely(entry.target):
            yield f"{entry.source} is compared with {entry.target}" + (f" ({options})" if options else "")
