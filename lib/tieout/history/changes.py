"""The changes of the control, as people read them."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from tieout.evidence.records.coverage import ControlVersion
from tieout.evidence.records.run import Run, RunSummary
from tieout.history.history import History
from tieout.history.versions import ChangeState, Stretch, change_id_of
from tieout.history.weakening import weakenings
from tieout.model.record import JsonObject, Record, Stamp


class ChangedSetting(Record):
    setting: str
    before: str | None
    after: str | None
    rule: str | None = None  # of `matching`, if the setting is one of its own

    def __str__(self) -> str:
        if self.rule:
            name = self.setting.removeprefix(f"matching.{self.rule}.")
            return f"{self.rule}: {name} {self.before or '(not set)'} → {self.after or '(not set)'}"
        return f"{self.setting}: {self.before or '(not set)'} → {self.after or '(not set)'}"


class Change(Record):
    change_id: str
    timestamp: Stamp  # when it was first used
    run_id: str | None  # None if a stream's summary was the first to use it
    changed: tuple[ChangedSetting, ...]
    author: str
    claimed: bool
    weakens: bool
    weakenings: tuple[str, ...]
    state: ChangeState
    approved_by: str | None
    approved_at: Stamp | None
    reason: str | None


class SettingChange(ChangedSetting):
    """One setting of a change, as summary.json lists them under `control_changes`."""

    run_id: str | None
    timestamp: Stamp


def changes(history: History) -> list[Change]:
    """Oldest first."""
    return [*_of_format_1(history), *(_change(history, each) for each in history.versions.stretches if each.is_change)]


def _change(history: History, stretch: Stretch) -> Change:
    body, approval = stretch.first.body, stretch.approval
    own = [] if stretch.waits_for else stretch.weakenings
    return Change(
        change_id=stretch.change_id,
        timestamp=stretch.first.timestamp,
        run_id=body.run_id if isinstance(body, RunSummary) else None,
        changed=tuple(_changed(stretch.previous, stretch.version) if stretch.previous else ()),
        author=stretch.author,
        claimed=stretch.claimed,
        weakens=bool(own),
        weakenings=tuple(map(str, own)),
        state=history.versions.state(stretch),
        approved_by=approval.signed_by if approval else None,
        approved_at=approval.timestamp if approval else None,
        reason=approval.body.reason if approval else None,
    )


def _of_format_1(history: History) -> Iterator[Change]:
    runs = (run for run in history.entries.runs if run.coverage is None and run.books)
    firsts = (next(same) for _, same in groupby(runs, key=lambda run: run.control_sha256))
    used: list[tuple[Run, ControlVersion]] = [
        (run, each) for run in firsts if (each := history.by_id[run.run_id].version)
    ]
    for (_, old), (run, new) in pairwise(used):
        if changed := tuple(_changed(old, new)):
            weaker = weakenings(old, new, history.versions.first_day)
            yield Change(
                change_id=change_id_of(run.sequence),
                timestamp=run.timestamp,
                run_id=run.run_id,
                changed=changed,
                author=run.signed_by,
                claimed=False,
                weakens=bool(weaker),
                weakenings=tuple(map(str, weaker)),
                state=ChangeState.BEFORE_THE_RULE,
                approved_by=None,
                approved_at=None,
                reason=None,
            )


def _changed(old: ControlVersion, new: ControlVersion) -> Iterator[ChangedSetting]:
    """The settings that differ; or, if none does, what they now name that they did not."""
    found = list(_differences(old.settings, new.settings))
    yield from found or _differences(*(each.document() | {"settings": None} for each in (old, new)))


def _differences(old: JsonObject, new: JsonObject) -> Iterator[ChangedSetting]:
    if isinstance(old.get("matching"), list) and isinstance(new.get("matching"), list):
        yield from _changed_rules(*({rule["name"]: rule for rule in each["matching"]} for each in (old, new)))  # type: ignore[union-attr, index, call-overload, arg-type]
        old, new = ({**each, "matching": None} for each in (old, new))
    before, after = dict(_flat(old)), dict(_flat(new))
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            yield ChangedSetting(setting=name, before=before.get(name), after=after.get(name))


def _changed_rules(old: dict[str, JsonObject], new: dict[str, JsonObject]) -> Iterator[ChangedSetting]:
    """The rules' names, if one has come, gone or moved; and each setting that differs, by its rule."""
    if list(old) != list(new):
        yield ChangedSetting(setting="matching", before=", ".join(old), after=", ".join(new))
    for name, rule in new.items():
        for each in _differences(old.get(name, {"name": name}), rule):
            yield ChangedSetting.of(each, setting=f"matching.{name}.{each.setting}", rule=name)


def _flat(settings: JsonObject, prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            text = f"[{', '.join(map(str, value))}]" if isinstance(value, list) else str(value)
            yield prefix + name, "(as named)" if value is None else text
