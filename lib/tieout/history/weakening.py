"""Whether one version of a control checks less than another.

A setting that is not known here to be neutral or stricter is a weakening when it changes, so a new setting is safe
until someone gives it a rule.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum, auto

from pydantic import JsonValue

from tieout.connectors.registry import capabilities_of
from tieout.control.control import LEAST_SHIFT, RECHECK_DAYS, RECHECK_ROWS
from tieout.evidence.records.coverage import ComparedColumn, ControlVersion
from tieout.history.second_person import Approvers, approvers_in, lets_others_approve
from tieout.model.plan import ROLES, Role
from tieout.model.record import JsonObject

MORE_LENIENT = "is compared more leniently"
_NEUTRAL = {"format", "control_id", "description", "owner", "tags", "output", "signing", "alerts", "chunk_rows"}
# These are judged by the columns that they turned out to name.
_APPLIED = {"columns", "ignore_columns", "key", "period", "amount", "currency", "account", "segments"}
_MAY_HIDE_ANY_ITEM = ("timezone", "repeats", "matching", "balances", "key_mask")
_RULES = ("class", "cause", "columns", "segments", "keys")
_NEUTRAL_IN_A_STREAM = {"bootstrap_servers", "group_id", "kafka", "start", "checkpoint", "decimals", "max_events"}
_STREAM_DELAYS = {"trigger", "grace", "sweep", "summary", "silence"}
_FILE_NAME = re.compile(r"(?i)(?<=/)[^/*?\[]+\.(csv|tsv|txt|parquet|xlsx|xml|sta|mt940|940|swi|gz|zip)$")  # no pattern
_YEAR, _MONTH, _DAY = r"(?<!\d)(19|20)\d\d", "(0[1-9]|1[0-2]|[Qq][1-4])", r"(0[1-9]|[12]\d|3[01])"
# A year counts only with its month, or as a folder of its own: account-2001 is not a date.
_DATE_IN_A_PATH = re.compile(
    rf"{_YEAR}([-_./]|/month=)?{_MONTH}(([-_./]|/day=)?{_DAY})?(?!\d)|(?:(?<=/)|(?<=/year=)){_YEAR}(?=/|$)"
)


class WeakeningScope(Enum):
    """Which earlier discrepancies a weakening can put out of sight."""

    NONE = auto()
    COLUMN = auto()
    ANY = auto()


@dataclass(frozen=True)
class Weakening:
    setting: str
    what: str
    reach: WeakeningScope = WeakeningScope.NONE
    column: str | None = None

    def __str__(self) -> str:
        return f"{self.setting} {self.what}"


def weakenings(old: ControlVersion, new: ControlVersion, first_day: date | None = None) -> list[Weakening]:
    """Each way in which `new` checks less. `first_day` is the first that had a daily run, or ended a closed month."""
    if old.digest == new.digest:
        return []
    found = [*_columns(old, new), *_thresholds(old.section("thresholds"), new.section("thresholds"))]
    found += [each for role in ROLES for each in _side(role, old, new)]
    found += _stream(old.section("stream"), new.section("stream"))
    found += _waivers(old.settings.get("waivers"), new.settings.get("waivers"))
    judged = _NEUTRAL | _APPLIED | {*ROLES, "thresholds", "stream", "waivers"}
    for name in _changed(old.settings, new.settings, judged):
        what = _setting(name, old.settings.get(name), new.settings.get(name), first_day)
        if name == "starts_on" and "balances" in old.settings:
            what = what or "has changed, so the books' earlier rows are totalled afresh"
        if what:
            found.append(
                Weakening(name, what, WeakeningScope.ANY if name in _MAY_HIDE_ANY_ITEM else WeakeningScope.NONE)
            )
    return found


def lowered_caps(old: ControlVersion, new: ControlVersion) -> list[str]:
    """Name the waivers that both versions have, and that now allow fewer rows or less money."""
    before, after = (_waivers_by_name(version.settings.get("waivers")) for version in (old, new))
    return [name for name in before.keys() & after.keys() if _has_larger_caps(after[name], before[name])]


def hidden_rows(counts: Mapping[Role, int]) -> list[Weakening]:
    what = "is read through a view or function that was redefined, which hides {:,} of the wrong rows"
    return [Weakening(role, what.format(count)) for role, count in counts.items()]


def approvers(version: ControlVersion | None) -> Approvers:
    return approvers_in(version.settings.get("approvers")) if version else ()


def quantity(value: JsonValue) -> Decimal:
    """A count, a percentage or a number of seconds, as the evidence writes it."""
    return Decimal(str(value).rstrip("%s"))


def _names(value: JsonValue) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else []


def _changed(old: JsonObject, new: JsonObject, but: set[str]) -> list[str]:
    return sorted(name for name in (old.keys() | new.keys()) - but if old.get(name) != new.get(name))


def _setting(name: str, old: JsonValue, new: JsonValue, first_day: date | None) -> str | None:
    match name:
        case "allow_empty":
            return "lets an empty period pass" if new else None
        case "repeats":
            return "lets a key repeat" if new else None
        case "independence_waiver":
            return None if old else "lets both sides be one system"
        case "balances":
            return "has changed" if old else None
        case "close_out":
            return "is longer" if quantity(new) > quantity(old) else None
        case "lag" | "recheck_days":
            return "is longer" if _length(name, new) > _length(name, old) else None
        case "recheck_rows":
            was, now = (quantity(RECHECK_ROWS if rows is None else rows) for rows in (old, new))
            return "is lower" if now < was else None
        case "starts_on":
            before, after = (str(start or first_day or date.max) for start in (old, new))
            return "is later" if after > before else None
        case "row_check":
            return "compares fewer rows, or others" if new != "all" and _one_in(new) >= _one_in(old) else None
        case "approvers":
            return "lets others approve" if lets_others_approve(approvers_in(old), approvers_in(new)) else None
    return "has changed"


def _length(name: str, value: JsonValue) -> Decimal:
    if name == "lag":
        return quantity(value or 0)
    return Decimal(RECHECK_DAYS) if value is None else quantity(value) or Decimal("Infinity")


def _waivers_by_name(waivers: JsonValue) -> dict[str, JsonObject]:
    return {str(each["name"]): each for each in waivers if isinstance(each, dict)} if isinstance(waivers, list) else {}


def _has_larger_caps(old: JsonObject, new: JsonObject) -> bool:
    return any(_is_looser(old.get(cap, 0), new.get(cap, 0), Decimal(0)) for cap in ("max_rows", "max_amount"))


def _waivers(old: JsonValue, new: JsonValue) -> Iterator[Weakening]:
    """Removing one, narrowing it or rewording its reason is neutral."""
    before, after = map(_waivers_by_name, (old, new))
    for name, waiver in after.items():
        if (was := before.get(name)) is None:
            yield Weakening(f"waivers.{name}", "is new")
            continue
        covers_more = (
            rule in was and not (rule in waiver and set(_names(waiver[rule])) <= set(_names(was[rule])))
            for rule in _RULES
        )
        # With `columns`, a waiver that names no class covers only mismatches.
        other_classes = (
            "columns" in was and "class" not in was and _names(waiver.get("class")) not in ([], ["value_mismatch"])
        )
        lasts_longer = str(waiver["until"]) > str(was["until"])
        if any(covers_more) or other_classes or _has_larger_caps(was, waiver) or lasts_longer:
            yield Weakening(f"waivers.{name}", "is wider")


def _is_looser(old: JsonValue, new: JsonValue, unlisted: Decimal) -> bool:
    """Tell whether a cap was raised. It is one figure, or one for each currency. `unlisted` is the cap of a currency
    that it leaves out."""

    def cap(value: JsonValue, currency: str) -> Decimal:
        own = value.get(currency) if isinstance(value, dict) else value
        return unlisted if own is None else quantity(own)

    currencies = {"", *(name for each in (old, new) if isinstance(each, dict) for name in each)}
    return any(cap(new, name) > cap(old, name) for name in currencies)


def _one_in(row_check: JsonValue) -> Decimal:
    if isinstance(row_check, dict):
        return quantity(row_check["sample"])
    return Decimal(1 if row_check == "all" else "Infinity")


def _thresholds(old: JsonObject, new: JsonObject) -> Iterator[Weakening]:
    for name in _changed(old, new, set()):
        if name == "sum_cap":
            looser = _is_looser(old.get(name), new.get(name), Decimal("Infinity"))
        elif name == "history":
            before, after = (
                quantity(str(each.get(name, LEAST_SHIFT)).replace("off", "Infinity")) for each in (old, new)
            )
            looser = after > before
        else:
            looser = name not in old or name not in new or quantity(new[name]) > quantity(old[name])
        if looser:
            yield Weakening(f"thresholds.{name}", "is looser")


def _stream(old: JsonObject, new: JsonObject) -> Iterator[Weakening]:
    if old and not new:
        yield Weakening("stream", "is gone")
    for name in _changed(old, new, _NEUTRAL_IN_A_STREAM) if old and new else ():
        if name not in _STREAM_DELAYS or quantity(new[name]) > quantity(old[name]):
            yield Weakening(f"stream.{name}", "is longer" if name in _STREAM_DELAYS else "has changed")


def _side(role: Role, old: ControlVersion, new: ControlVersion) -> Iterator[Weakening]:
    before, after = old.section(role), new.section(role)
    was, now = old.systems[role], new.systems[role]
    kinds = capabilities_of(before), capabilities_of(after)
    address, neutral = {name for kind in kinds for name in kind.address}, {n for kind in kinds for n in kind.neutral}
    told = was.identity and now.identity
    if was.identity != now.identity if told else any(before.get(name) != after.get(name) for name in address):
        yield Weakening(role, "is another system", WeakeningScope.ANY)
    if was.table != now.table if was.table and now.table else before.get("table") != after.get("table"):
        yield Weakening(f"{role}.table", "is another table", WeakeningScope.ANY)
    for name in _changed(before, after, {*address, *neutral, "name", "table"}):
        match name:
            case "path" if kinds[1].files and _series(str(before.get(name))) == _series(str(after.get(name))):
                pass
            case "where" if name in after:
                yield Weakening(f"{role}.where", "leaves rows out", WeakeningScope.ANY)
            case "arrived_at" if name in before:
                yield Weakening(f"{role}.arrived_at", "has changed, so late rows may go unchecked")
            case "updated_at" if name in before:
                yield Weakening(f"{role}.updated_at", "has changed, so changed rows may go unchecked")
            case "where" | "arrived_at" | "updated_at":
                pass
            case _:
                yield Weakening(f"{role}.{name}", "has changed", WeakeningScope.ANY)


def _series(path: str) -> str:
    """What the paths of one series of files share: their folder, but for any date in it."""
    return _DATE_IN_A_PATH.sub("#", _FILE_NAME.sub("\0", path))


def _columns(old: ControlVersion, new: ControlVersion) -> Iterator[Weakening]:
    """Columns are told by what they read, so that renaming one is neutral."""
    successors: dict[tuple[str, str], list[ComparedColumn]] = {}
    for column in new.columns.values():
        successors.setdefault((column.source, column.target), []).append(column)
    placing = {*old.uses["key"], *old.uses["period"]}
    for name, column in old.columns.items():
        same = successors.get((column.source, column.target), [])
        if not any(_as_strict(each, column) for each in same):
            what = MORE_LENIENT if same else "is no longer compared as it was"
            yield Weakening(
                f"columns.{name}", what, WeakeningScope.ANY if name in placing else WeakeningScope.COLUMN, name
            )
    for use in old.uses:
        before, after = (
            [(each.source, each.target) for each in map(version.columns.__getitem__, version.uses.get(use, ()))]
            for version in (old, new)
        )
        # Open items are followed by the text of their key.
        is_respelt = use == "key" and (before != after or _key_spelling(old) != _key_spelling(new))
        if not set(before) <= set(after) or is_respelt:
            yield Weakening(
                use, "has changed", WeakeningScope.ANY if use in ("key", "period", "account") else WeakeningScope.NONE
            )


def _key_spelling(version: ControlVersion) -> list[tuple[bool, bool]]:
    return [(bool(each.trim), bool(each.ignore_case)) for each in map(version.columns.__getitem__, version.uses["key"])]


def _as_strict(new: ComparedColumn, old: ComparedColumn) -> bool:
    looser = (new.tolerance or 0) > (old.tolerance or 0) or new.trim > old.trim or new.ignore_case > old.ignore_case
    return new.kind is old.kind and not looser
