"""What a control wants of the columns that have no type of their own: a sheet's, and those that folders' names give."""

from tieout.control.control import ColumnConfig, Control
from tieout.control.values import seconds
from tieout.diff.operands import operand_of, parts_of
from tieout.diff.planning import column_entries
from tieout.model.plan import NATURAL_KIND, NUMBERS, Family, Kind
from tieout.sql.schema import CURRENCY_NAMES, Schema, WantedTypes, loosely

_OF_A_PART = {"credit": Kind.DECIMAL, "debit": Kind.DECIMAL, "sign": Kind.TEXT}


def wanted_of(control: Control, own: Schema, other: Schema) -> WantedTypes:
    """Each column is read as the control says, or else as the other side has it."""
    role, kinds, uses = own.role, dict[str, Kind](), {}
    where = control.side(role).where
    sql = {f"{role}.where": (where, False)} if where else {}
    for name, entry in column_entries(control, *((own, other) if role == "source" else (other, own))).items():
        parts = {part: str(operand.stored_as) for part, operand in parts_of(name, entry, own).items()}
        kind = _kind(control, name, entry, own.likely.get(parts.get("value", "")), other)
        if text := getattr(entry, f"{role}_sql"):
            sql[f"columns.{name}.{role}_sql"] = text, kind in (*NUMBERS, Kind.FLOAT)
        for part, stored in parts.items():
            if getattr(entry, f"{role}_pattern") or (entry.aggregate == "count" and control.side(role).summarize):
                kinds.setdefault(stored, Kind.TEXT)
                continue
            kinds[stored] = _OF_A_PART.get(part) or (Kind.DECIMAL if "sign" in parts else kind)
        uses[loosely(name)] = parts
    side = control.side(role)
    for named in (side.arrived_at, side.updated_at):
        if isinstance(named, str) and (time := own.find(named)):
            kinds.setdefault(time, Kind.TIMESTAMP)
    currencies = [loosely(control.currency)] if control.currency else CURRENCY_NAMES
    first = control.amounts[0] if control.amounts else ""
    return WantedTypes(
        kinds,
        key=tuple(stored for name in control.key for stored in uses.get(loosely(name), {}).values()),
        amount=tuple(stored for part, stored in uses.get(loosely(first), {}).items() if part != "sign"),
        currency=next((uses[name].get("value") for name in currencies if name in uses), None),
        parts={
            stored: part.replace("value", "size")
            for parts in uses.values()
            for part, stored in parts.items()
            if parts.keys() != {"value"}
        },
        sql=sql,
    )


def _kind(control: Control, name: str, entry: ColumnConfig, likely: Kind | None, other: Schema) -> Kind:
    if entry.as_:
        return Kind(entry.as_)
    theirs = parts_of(name, entry, other)
    if theirs.keys() - {"value"}:
        return Kind.DECIMAL
    untyped = [str(each.stored_as) for each in theirs.values() if each.type.family is Family.UNTYPED]
    if not untyped and (theirs or other.can_query):
        family = operand_of(name, entry, other, control.side(other.role)).type.family
        if natural := NATURAL_KIND.get(family):
            return natural
    if entry.source_factor or entry.target_factor:
        return Kind.DECIMAL
    if entry.tolerance:
        return Kind.DECIMAL if seconds(entry.tolerance) is None else Kind.TIMESTAMP
    by_role = {
        **dict.fromkeys(map(loosely, control.amounts), Kind.DECIMAL),
        loosely(control.period or ""): Kind.TIMESTAMP,
    }
    hints = {kind for kind in (likely, *map(other.likely.get, untyped)) if kind}
    return by_role.get(loosely(name)) or (hints.pop() if len(hints) == 1 else Kind.TEXT)
