"""`tieout diff`: a whole run of a control that is worked out on the spot, in a folder that is then removed."""

import secrets
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from tieout.audit.signoff import items_of
from tieout.errors import ControlError, RunError
from tieout.history.items import Selection
from tieout.model.discrepancy import Discrepancy
from tieout.model.plan import ROLES
from tieout.model.progress import Progress
from tieout.model.surroundings import Surroundings
from tieout.model.verdict import EngineName, RunKind, Status
from tieout.onboarding.addresses import Addresses
from tieout.onboarding.proposals import Mapped
from tieout.onboarding.study import Study
from tieout.report.diff import Difference
from tieout.report.wording import warnings
from tieout.run.loading import control_from
from tieout.run.request import Request
from tieout.run.runner import Runner
from tieout.runtime.location import Location
from tieout.sql.schema import loosely


def difference(
    given: Sequence[tuple[str, str | None]],
    key: Sequence[str],
    where: str | None,
    shown_rows: int,
    work: str | None,
    engine: EngineName,
    surroundings: Surroundings,
    progress: Progress,
) -> Difference:
    """`work` is a place that a cluster's executors can write to."""
    addresses = Addresses.of(given, Path.cwd(), where)
    if addresses.settings["source"] == addresses.settings["target"]:
        raise ControlError("both sides are the same table, which would always agree: give another --target-table")
    study = addresses.study(key, engine)
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="tieout-diff-"))
        delta = Location(work or scratch) / f"tieout-diff-{uuid.uuid4().hex}"
        stack.callback(delta.remove)
        settings = _settings(addresses, study) | {"output": {"delta": delta.uri, "evidence": f"{scratch}/evidence"}}
        control = control_from(settings, Path.cwd(), "diff")
        runner = Runner(control, addresses.spark, surroundings, progress, engine=engine)
        result = runner.run(Request(RunKind.FULL, None))
        if result.status is Status.ERROR:
            raise RunError(result.error)
        manifest = runner.evidence.manifest(result.run_id)
        found = islice(items_of(control, runner.evidence, Selection(result.run_id)), shown_rows)
        return Difference(
            source=manifest.source_system,
            target=manifest.target_system,
            key=control.key,
            columns=tuple(entry.name for entry in study.entries),
            assumed=tuple(_assumed(study)),
            warnings=(*warnings(result.checks), *result.notes),
            rows=tuple(
                Discrepancy.model_validate({n: getattr(each, n) for n in Discrepancy.model_fields}) for each in found
            ),
            **{name: getattr(result, name) for name in Difference.OF_THE_RUN},
        )


def _settings(addresses: Addresses, study: Study) -> dict[str, object]:
    return {
        "control_id": "diff",
        **{role: {**addresses.settings[role], **study.settings[role]} for role in ROLES},
        "columns": {entry.name: entry.stored_names() | _strict_options(entry) for entry in study.entries},
        "ignore_columns": [name.replace("${", "$${") for name in study.conventions.own_columns],
        "key": [entry.name for entry in study.entries if entry.source in study.key.columns],
        "repeats": "count" if study.key.repeats else None,
        **{role: entry.name for role, entry in study.roles.items() if role != "period"},
        "independence_waiver": "a throwaway comparison",
        "signing": {"key_id": "throwaway", "key": secrets.token_hex(32)},
    }


def _strict_options(entry: Mapped) -> dict[str, str]:
    """Nobody confirms these guesses, so none stays that could be the very fault: not spaces or case, and a factor
    only between columns of different names, such as amount_cents and amount."""
    renamed = loosely(entry.source) != loosely(entry.target)
    lenient = {"trim", "ignore_case", *(() if renamed else (f"{role}_factor" for role in ROLES))}
    return {name: value for name, value in entry.options.items() if name not in lenient}


def _assumed(study: Study) -> Iterator[str]:
    for role, settings in study.settings.items():
        for name, value in settings.items():
            yield f"the {role} has {name}: {value}" + (f" ({study.conventions.why})" if name == "where" else "")
    for entry in study.entries:
        options = ", ".join(f"{name}: {value}" for name, value in _strict_options(entry).items())
        if options or loosely(entry.source) != loosely(entry.target):
            yield f"{entry.source} is compared with {entry.target}" + (f" ({options})" if options else "")
