"""`tieout init`: looks at two tables and writes a control to edit."""

import json
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tieout.connectors.connector import Address, Proposal
from tieout.connectors.registry import control_model, propose
from tieout.engines.choice import Engines
from tieout.errors import ControlError
from tieout.model.plan import ROLES, Role
from tieout.model.record import Record
from tieout.model.verdict import EngineName
from tieout.onboarding.proposals import Mapped
from tieout.onboarding.study import Student, Study
from tieout.run.jars import jar_names, jar_sets
from tieout.runtime.spark import LazySpark
from tieout.sql.schema import loosely

_WHY = "the file leaves it open, and this fits the other side best"


class Initialised(Record):
    file: str
    columns: int
    proposals: tuple[str, ...]
    secrets: tuple[str, ...]  # the files to keep private
    independent: bool


def initialise(
    out: Path, addresses: Sequence[tuple[str, str | None]], key: Sequence[str], engine: EngineName
) -> Initialised:
    """Writes a control for two addresses and tables. Passwords and the new signing key go into private files."""
    if out.exists():
        raise ControlError(f"{out} exists: move it away, or give another --out")
    folder = out.resolve().parent
    found = {role: propose(Address(role, *given, folder)) for role, given in zip(ROLES, addresses, strict=True)}
    settings = {
        role: {**side.settings, **({"password": side.password.replace("${", "$${")} if side.password else {})}
        for role, side in found.items()
    }
    spark = LazySpark(jar_sets(jar_names({str(role): own for role, own in settings.items()})))
    with spark.borrowed():
        study = Engines(engine, spark).run(lambda own: Student(settings, folder, spark, own, key).best())
    folder.mkdir(parents=True, exist_ok=True)
    private = {f"{out.stem}.signing.key": secrets.token_hex(32)}
    for role, proposal in found.items():
        if proposal.password:
            private[f"{out.stem}.{role}.password"] = proposal.password
            reference = f"${{file:{out.stem}.{role}.password}}"
            found[role] = replace(proposal, settings={**proposal.settings, "password": reference})
    for name, content in private.items():
        if not (name.endswith(".key") and (folder / name).exists()):  # an old key may still have evidence to verify
            (folder / name).touch(0o600)
            (folder / name).write_text(content)
    (folder / "control.schema.json").write_text(json_schema())
    text = _text(out.stem, found, study)
    out.write_text(text, encoding="utf-8")
    guesses = tuple(line.strip() for line in text.splitlines() if "# proposal" in line)
    return Initialised(
        file=str(out),
        columns=len(study.entries),
        proposals=guesses,
        secrets=tuple(private),
        independent=not study.shared,
    )


def json_schema() -> str:
    return (
        json.dumps(
            {"$schema": "https://json-schema.org/draft/2020-12/schema"} | control_model().model_json_schema(),
            indent=1,
            ensure_ascii=False,
        )
        + "\n"
    )


def _body(study: Study) -> list[str]:
    """The lines of the control that say how the columns correspond."""
    lines = ["columns:", *map(_entry_line, study.entries)]
    lines += [
        f"  # not compared, only in the {role}: {', '.join(map(_yaml, left))}"
        for role, left in study.left.items()
        if left
    ]
    names = (_yaml(entry.name) for entry in study.entries if entry.source in study.key.columns)
    lines.append(f"key: [{', '.join(names)}]" + (f"  # {study.key.why}" if study.key.why else ""))
    lines += ["repeats: count  # proposal: equal rows are counted"] if study.key.repeats else []
    meanings = {
        "period": "it dates a row",
        "amount": "it is the money",
        "currency": "sums are kept apart by it",
        "segments": "sums are checked by it",
    }
    for role, meaning in meanings.items():
        if role in study.roles:
            name = _yaml(study.roles[role].name)
            lines.append(f"{role}: {f'[{name}]' if role == 'segments' else name}  # proposal: {meaning}")
    return lines


def _yaml(text: object) -> str:
    if not isinstance(text, str):
        return f"[{', '.join(map(_yaml, text))}]" if isinstance(text, list) else json.dumps(text)
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)


def _entry_line(entry: Mapped) -> str:
    names = {
        role: stored.replace("${", "$${")
        for role in ROLES
        if loosely(stored := getattr(entry, role)) != entry.name and f"{role}_credit" not in entry.options
    }
    listed = ", ".join(f"{name}: {_yaml(value)}" for name, value in (names | entry.options).items())
    remark = f"  # proposal: {_one_line('; '.join(entry.reasons))}" if entry.reasons else ""
    return f"  {_yaml(entry.name)}:{f' {{{listed}}}' if listed else ''}{remark}"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _text(stem: str, sides: Mapping[Role, Proposal], study: Study) -> str:
    source = sides["source"].settings
    name = re.sub(r"[^A-Za-z0-9]+", "-", str(source.get("table") or Path(str(source["path"])).stem)).strip("-")
    lines = [
        "# yaml-language-server: $schema=control.schema.json",
        "# Each line marked as a proposal is a guess from a sample: confirm it or change it.",
        f"control_id: {f'CTL-{name}'.upper()[:100]}",
    ]
    for role, meaning in zip(ROLES, ("the system of record", "the copy under test"), strict=True):
        lines += [
            f"{role}:  # {meaning}",
            *(f"  {setting}: {_yaml(value)}" for setting, value in sides[role].settings.items()),
            *(f"  {setting}: {_yaml(value)}  # proposal: {_WHY}" for setting, value in study.settings[role].items()),
        ]
        lines += [f"  # proposal: {sides[role].remark}"] if sides[role].remark else []
    if study.shared:
        lines += [
            "# Both sides are in one database or account. To run all the same, say why:",
            '# independence_waiver: "…"',
        ]
    lines += [
        *_body(study),
        "timezone: UTC  # where the business day starts",
        "close_out: 4h  # how long after its end a day closes",
        "thresholds: {count: 0, sum: 0.01%, rows: 0, distribution: 5%}",
        "output:",
        "  delta: out/delta",
        "  evidence: out/evidence  # for an audit, s3://bucket/prefix with Object Lock",
        f"signing: {{key_id: first, key: {_yaml(f'${{file:{stem}.signing.key}}')}}}",
    ]
    return "\n".join(lines) + "\n"
