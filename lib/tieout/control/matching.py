"""The rules by which rows that share no key are matched."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from tieout.control.values import Day, Names, Number, Percentage, Section, Text
from tieout.model.business_days import business_days
from tieout.model.plan import ROLES, Role

BY_HAND = "by hand"  # in place of a rule's name
DECIMALS = 8  # of a fee's rate, and of a rule's amounts
_CHARGES_A_DAY, _DAYS_TO_BOOK = 5, 31
_Days = Annotated[int, Field(ge=-366, le=366)]
_Amount = Annotated[Number, Field(ge=0, lt=10**12, decimal_places=DECIMALS)]
_Patterns = dict[Text, Annotated[Names, Field(min_length=1)]]


class Fee(Section):
    percent: Annotated[Percentage, Field(le=100, decimal_places=DECIMALS - 2)] = Decimal(0)
    """Of the size of the target's total."""
    fixed: _Amount = Decimal(0)


class Rule(Section):
    """One way to match rows. It sees only the rows that earlier rules have left unmatched."""

    name: Annotated[str, Field(pattern=r"^\S.{0,59}$")]
    same: Names
    """The columns that must be equal. NULL and empty text match nothing."""
    days: tuple[_Days, _Days] = (0, 0)
    """The least and the most that the source's day may lie after the target's."""
    calendar: Text | None = None
    """A country or market, such as DE, DE-BY or ECB. `days` are then its business days."""
    many: Role | None = None
    """The side whose rows are added up."""
    fee: Fee | None = None
    """The source is the target's signed total less this."""
    tolerance: _Amount | None = None
    source_like: _Patterns | None = None
    """It takes only the source's rows in which each of these columns fits a pattern. * stands for any text."""
    target_like: _Patterns | None = None
    reversal: Role | None = None
    """It matches a credit of that side with its debit, as for a returned payment. `days` is credit minus debit."""
    charges_up_to: _Amount | None = None
    """The source's rows that it takes are the bank's own charges, and need no partner while no larger than this."""
    charges_total: _Amount | None = None
    """The most that one account's charges of one day may come to; five times `charges_up_to` by default."""
    booked_within: int | None = Field(default=None, ge=0, le=366)
    """How many days after a charge the books may enter it; 31 by default."""
    from_: Day | None = Field(default=None, alias="from")
    """The first day of the target's rows that it takes; or of the source's, if it takes only those."""
    until: Day | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_charge_has_no_partner(cls, given: object) -> object:
        return {"same": ()} | given if isinstance(given, dict) and "charges_up_to" in given else given

    @field_validator("calendar")
    @classmethod
    def _known_calendar(cls, name: str | None) -> str | None:
        if name:
            business_days(name)
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.name == BY_HAND:
            raise ValueError(f"{BY_HAND!r} is kept for what people match: give another name")
        if self.days[0] > self.days[1]:
            raise ValueError(f"days: give the least first, as [{self.days[1]}, {self.days[0]}]")
        if self.reversal and (self.many or not self.same or (self.fee and self.reversal == "target")):
            raise ValueError(
                "reversal: it pairs two rows by a reference: give `same`, no `many`, and a `fee` only at the bank"
            )
        if self.reversal and any(self.like(role) for role in ROLES if role != self.reversal):
            raise ValueError(f"reversal: it takes only rows of the {self.reversal}: remove the other side's patterns")
        if self.from_ and self.until and self.from_ > self.until:
            raise ValueError(f"from: {self.from_} is after `until`, so it would take no row")
        if not self.is_charge and (self.charges_total, self.booked_within) != (None, None):
            raise ValueError("charges_total and booked_within are for a rule with `charges_up_to`")
        if self.is_charge:
            others = (self.same, any(self.days), self.calendar, self.many, self.fee, self.tolerance)
            if any(others) or not any(set(p) - {"*"} for each in self.like("source").values() for p in each):
                raise ValueError(
                    "charges_up_to: give a `source_like` that tells a charge, and no setting that pairs rows"
                )
        return self

    @property
    def is_charge(self) -> bool:
        return self.charges_up_to is not None

    @property
    def most_charges(self) -> Decimal:
        return _CHARGES_A_DAY * (self.charges_up_to or Decimal(0)) if self.charges_total is None else self.charges_total

    @property
    def days_to_book(self) -> int:
        return _DAYS_TO_BOOK if self.booked_within is None else self.booked_within

    @property
    def is_two_sided(self) -> bool:
        return not (self.is_charge or self.reversal)

    def in_words(self, also_same: Sequence[str]) -> str:
        """Describe the rule for an auditor. `also_same` are the columns that every rule compares."""
        same, kind = ", ".join([*self.same, *also_same]), f"{self.calendar} business days" if self.calendar else "days"
        later = "the credit" if self.reversal else "the source"
        said = [
            f"the same {same}" if same else None,
            f"a charge of up to {self.charges_up_to}"
            if self.is_charge
            else f"{later} {self.days[0]} to {self.days[1]} {kind} later",
            self.many and f"the {self.many}'s rows added up",
            f"a fee of {self.fee.percent}% plus {self.fee.fixed}" if self.fee else None,
            None if self.is_charge else f"amounts within {self.tolerance}" if self.tolerance else "equal amounts",
            *(
                f"the {role}'s {name} like {' or '.join(own)}"
                for role in ROLES
                for name, own in self.like(role).items()
            ),
        ]
        return "; ".join(filter(None, said))

    def like(self, role: Role) -> dict[str, tuple[str, ...]]:
        return (self.source_like if role == "source" else self.target_like) or {}
