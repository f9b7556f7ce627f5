"""The columns of a control with `matching`. Only those that a rule compares need one type on both sides."""

from collections.abc import Mapping

from tieout.control.balances import BALANCE
from tieout.control.control import ColumnConfig, Control
from tieout.errors import ControlError
from tieout.model.plan import MOMENTS, Family, Role
from tieout.sql.schema import CURRENCY_NAMES, Schema, loosely

ACCOUNT = "account"  # the column that is a control's `account` by default


class OneSided(ColumnConfig):
    """A column that only one side has. On the other it is NULL; or 1, if it counts that side's rows."""

    lacking: tuple[Role, ...]

    def names(self, role: Role, entry: str) -> dict[str, str]:
        return {} if role in self.lacking else super().names(role, entry)


def for_matching(
    control: Control, entries: Mapping[str, ColumnConfig], source: Schema, target: Schema
) -> dict[str, ColumnConfig]:
    """Adds the columns that patterns look at. A key, and whatever is only shown, is text."""
    named = {setting: set(map(loosely, names)) for setting, names in control.named_columns().items()}
    compared = {name for setting, names in named.items() if setting != "key" for name in names}
    known, found = set(map(loosely, entries)), dict(entries)
    found |= {loosely(name): ColumnConfig() for name in control.patterned_columns if loosely(name) not in known}
    found |= _stated_currency(control, found, source, target)
    for name, entry in found.items():
        if loosely(name) in named.get("account", ()) and not entry.as_:
            found[name] = entry.model_copy(update={"as_": "text"})
        if loosely(name) in named["period"] and not entry.as_ and _is_a_date_on_one_side(name, entry, source, target):
            found[name] = entry.model_copy(update={"as_": "date"})
        if loosely(name) in compared:
            continue
        lacking = [each.role for each in (source, target) if lacks(each, name, entry)]
        if not (entry.as_ or entry.source_factor or entry.target_factor):
            found[name] = entry = entry.model_copy(update={"as_": "text"})
        if len(lacking) == 1 and loosely(name) not in named["key"]:
            found[name] = OneSided(**entry.model_dump(by_alias=True), lacking=tuple(lacking))
    _check_patterns(control, {loosely(name): entry for name, entry in found.items()})
    return found | _balance(control, entries, source)


def _balance(control: Control, entries: Mapping[str, ColumnConfig], source: Schema) -> dict[str, ColumnConfig]:
    """An entry for the source's balance after each line, if `balances` needs it and the source has one."""
    entry = entries.get(BALANCE, ColumnConfig())
    if not control.balances or lacks(source, BALANCE, entry):
        return {}
    own = {name: value for name, value in entry.model_dump(by_alias=True).items() if name.startswith("source")}
    return {BALANCE: OneSided.model_validate(own | {"as": "decimal", "lacking": ("target",)})}


def currency_among(entries: Mapping[str, ColumnConfig]) -> str | None:
    """Currencies must agree under every rule, so one that both sides state is used even if the control names none."""
    both = (name for name, entry in entries.items() if not isinstance(entry, OneSided))
    return next((name for name in both if loosely(name) in CURRENCY_NAMES), None)


def _stated_currency(
    control: Control, entries: Mapping[str, ColumnConfig], source: Schema, target: Schema
) -> dict[str, ColumnConfig]:
    """An entry for a currency that both sides state, if `columns` has left it out."""
    ignored = set(map(loosely, control.ignore_columns or ()))
    names = [name for name in CURRENCY_NAMES if name not in ignored]
    ours, theirs = (next(filter(None, map(each.find, names)), None) for each in (source, target))
    if control.currency or not (ours and theirs):
        return {}
    named = next((name for name in entries if loosely(name) in CURRENCY_NAMES), None)
    mapped = named and not any(lacks(each, named, entries[named]) for each in (source, target))
    return {} if mapped else {named or CURRENCY_NAMES[0]: ColumnConfig(source=ours, target=theirs)}


def _is_a_date_on_one_side(name: str, entry: ColumnConfig, *schemas: Schema) -> bool:
    """The other's time of day then says nothing, since windows count days."""
    stored = ((each, each.find(entry.names(each.role, name).get("value", ""))) for each in schemas)
    families = {each.columns[own].family for each, own in stored if own}
    return Family.DATE in families and len(families & MOMENTS) > 1


def lacks(schema: Schema, name: str, entry: ColumnConfig) -> bool:
    mapped = any(setting.startswith(schema.role) for setting in entry.model_dump(exclude_none=True))
    return not mapped and schema.find(name) is None


def _check_patterns(control: Control, entries: Mapping[str, ColumnConfig]) -> None:
    for rule in control.matching or ():
        for role in ("source", "target"):
            for name in rule.like(role):
                entry = entries[loosely(name)]
                if entry.mask or (isinstance(entry, OneSided) and role in entry.lacking):
                    why = "is masked" if entry.mask else f"is not a column of the {role}"
                    raise ControlError(f"matching: {rule.name!r} looks at {name!r}, which {why}: name another")
