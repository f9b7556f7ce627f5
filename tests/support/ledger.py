"""Two tables of three days with two rows each, and what tieout says of them."""

from support.banks import august, morning_after

A, B, C = 10, 11, 12  # days of August. A has the keys 1 and 2, B has 3 and 4, and C has 5 and 6
_ROWS = (
    "SELECT id::int AS id, (id * 10)::numeric(12, 2) AS amount, DATE '2026-08-10' + floor((id - 1) / 2)::int AS day, "
    "TIMESTAMPTZ '2026-08-01 00:00Z' AS updated_at{} FROM generate_series(1, 6) AS t(id)"
)


class Ledger:
    """The clock stands on the morning after C. With `noted`, each row also has the `note` x."""

    def __init__(self, lab, noted=False, **settings):
        self.lab, self.tables = lab, {"source": lab.source, "target": lab.target}
        rows = _ROWS.format(", 'x'::text AS note" if noted else "")
        self.sides = {role: tables.select(rows) for role, tables in self.tables.items()}
        lab.control(*self.sides.values(), period="day", amount="amount", ignore_columns=["updated_at"])
        lab.change(**settings)
        self.after(C)

    def sql(self, roles, statement):
        """Run a statement on the "source", the "target" or "both". It calls the table {}."""
        for role in self.tables if roles == "both" else [roles]:
            self.tables[role].sql(statement.replace("{}", self.sides[role]["table"]))
        return self

    def edit(self, role, **settings):
        self.lab.change(**{role: self.lab.settings[role] | settings})
        return self

    def after(self, day):
        self.lab.at(morning_after(august(day)))
        return self

    def daily(self, day, expect=0):
        return self.lab("daily", "--date", august(day), expect=expect)

    def full(self, expect=0):
        return self.lab("full", "--from", august(A), "--to", august(C), expect=expect)

    def rerun(self, run, expect=0):
        return self.lab("rerun", run["run_id"], "--all", "--reason", "fixed", expect=expect)

    def approve(self, change):
        self.lab("changes", "--approve", change, "--by", "controller", "--reason", "agreed", expect=0)

    def status(self, *days):
        lines = {line["period"]: line["status"] for line in self.lab("status").json}
        return [lines.get(day if isinstance(day, str) else str(august(day))) for day in days]

    def items(self):
        listed = self.lab("discrepancies", "--state", "all").json
        return sorted((item["key"], item["class"], item["state"]) for item in listed)

    def repairs(self):
        return [incident.get("repaired_by") for incident in self.lab("incident").json]

    def gate(self):
        """The exit code of `status`, and the state of each item."""
        return self.lab("status").code, sorted(
            item["state"] for item in self.lab("discrepancies", "--state", "all").json
        )
