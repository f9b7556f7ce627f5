"""Writes projects, and runs commands on them."""

import uuid
from datetime import UTC, date, datetime

import yaml

from support.lab import KEY
from tieout.demo import shop

DAY = date(2026, 8, 14)
MORNING = datetime(2026, 8, 15, 6, tzinfo=UTC)
_ROWS = (
    "SELECT id, id * 1.25 AS amount, (ARRAY['EUR', 'USD'])[1 + id % 2] AS currency, DATE '2026-08-12' + id % 3 AS day, "
    "'payee ' || id AS payee FROM generate_series(1, 30) id"
)


class Shop:
    """The controls A and B have the days 2026-08-12 to 14, and C has no period. It is the morning of the 15th."""

    def __init__(self, lab):
        self.lab, lab.path = lab.at(MORNING), lab.folder / "tieout.yaml"
        self.controls = {name: self.table(name) for name in "ABC"}
        self.controls["A"] |= {"period": "day", "owner": "payments", "tags": ["sox"]}
        self.controls["B"] |= {"period": "day"}
        self.connections = {
            name: {"type": "postgres", "url": lab.postgres.url(role)}
            for name, role in (("app", "source"), ("warehouse", "target"))
        }
        self.defaults = {
            "source": {"connection": "app"},
            "target": {"connection": "warehouse"},
            "key": ["id"],
            "amount": "amount",
            "currency": "currency",
            "output": {"delta": "delta", "evidence": "evidence"},
            "signing": {"key_id": "test", "key": KEY},
        }
        self.patterns, self.more = [], {}

    def table(self, name):
        sides = {role: {"table": getattr(self.lab, role).select(_ROWS)["table"]} for role in ("source", "target")}
        return {"control_id": name, **sides}

    def write(self):
        written = {"connections": self.connections, "defaults": self.defaults}
        written |= {"controls": [*self.controls.values(), *self.patterns], **self.more}
        self.lab.path.write_text(yaml.safe_dump(written, sort_keys=False))
        return self.lab.path

    def __call__(self, command, *arguments, expect=0):
        self.write()
        return self.lab(command, *arguments, expect=expect)

    def states(self, command, *arguments, expect=0):
        return {each["control_id"]: each["status"] for each in self(command, *arguments, expect=expect).json}

    def add(self, name, cents, where="id = 2"):
        """Adds to an amount of the target. The key 2 is in euros, and of the 14th."""
        table = self.controls[name]["target"]["table"]
        self.lab.target.sql(f"UPDATE {table} SET amount = amount + {cents} * 0.01 WHERE {where}")


def warehouse(postgres, tables=shop.TABLES, rows=700, last=DAY):
    """The demo's shop in two new databases. Returns their names."""
    names = tuple(f"{side}_{uuid.uuid4().hex[:8]}" for side in ("app", "warehouse"))
    for name in names:
        postgres.sql("postgres", f"CREATE DATABASE {name}")
    shop.make(postgres, names, last, rows, tables)
    return names
