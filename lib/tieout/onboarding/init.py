"""`tieout init`: looks at two tables and writes a control to edit."""

import json
import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from tieout.connectors.connector import Address, Opening, Proposal
from tieout.connectors.registry import control_model, open_side, propose
from tieout.connectors.relation import Relation
from tieout.diff.engine import Engine
from tieout.diff.pair import shared_identity
from tieout.engines.choice import Engines
from tieout.errors import ControlError
from tieout.model.plan import ROLES, Family, Role
from tieout.model.record import Record
from tieout.model.verdict import EngineName
from tieout.onboarding import proposals
from tieout.onboarding.proposals import Mapped, Row
from tieout.onboarding.samples import first_rows, rows_with
from tieout.run.jars import jar_names, jar_sets
from tieout.run.loading import control_from
from tieout.runtime.spark import LazySpark
from tieout.sql.schema import loosely

_KEY_FAMILIES = (Family.INTEGER, Family.DECIMAL, Family.UUID, Family.TEXT)
_TRIED_COLUMNS = 6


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
    settings: dict[str, object] = {
        role: side.settings | ({"password": side.password.replace("${", "$${")} if side.password else {})
        for role, side in found.items()
    }
    outputs = {"output": {"delta": "delta", "evidence": "evidence"}, "signing": {"key_id": "none", "key": "none"}}
    draft = control_from({"control_id": "init", "key": "none", **outputs, **settings}, folder, "init")
    spark = LazySpark(jar_sets(jar_names(settings)))

    def study(engine: Engine) -> tuple[int, list[str], str | None]:
        with spark.borrowed(), ExitStack() as stack:
            openings = (Opening(role, spark, expected=key, duck=engine.duck) for role in ROLES)
            source, target = (open_side(draft.side(opening.role), opening) for opening in openings)
            for side in (source, target):
                stack.callback(side.snapshot.release)
                side.snapshot.pin()
                side.relation.settle(None)
            return *_study(source.relation, target.relation, key), shared_identity((source, target))

    columns, body, shared = Engines(engine, spark).run(study)
    folder.mkdir(parents=True, exist_ok=True)
    private = {f"{out.stem}.signing.key": secrets.token_hex(32)}
    for role, proposal in found.items():
        if proposal.password:
            private[f"{out.stem}.{role}.password"] = proposal.password
            proposal.settings["password"] = f"${{file:{out.stem}.{role}.password}}"
    for name, content in private.items():
        if not (name.endswith(".key") and (folder / name).exists()):  # an old key may still have evidence to verify
            (folder / name).touch(0o600)
            (folder / name).write_text(content)
    (folder / "control.schema.json").write_text(json_schema())
    text = _text(out.stem, found, body, shared)
    out.write_text(text, encoding="utf-8")
    guesses = tuple(line.strip() for line in text.splitlines() if "# proposal" in line)
    return Initialised(
        file=str(out), columns=columns, proposals=guesses, secrets=tuple(private), independent=not shared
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


def _study(source: Relation, target: Relation, named: Sequence[str]) -> tuple[int, list[str]]:
    """How many columns are mapped, and the lines of the control that say how."""
    sample = first_rows(source)
    declared = [str(source.schema.column(name, "--key").stored_as) for name in named] or source.declared_key()
    for candidate in [declared] if declared else [[name] for name in _unique_in(sample, source)]:
        if matched := _find_in_target(source, target, candidate, sample):
            key, pairs = matched
            break
    else:
        raise ControlError(
            "found no key that both tables have: name the source's with --key, or write the control by hand"
        )
    entries = proposals.entries(source.schema, target.schema, key, pairs)
    roles = proposals.roles(entries, source.schema, list(key), sample)
    lines = ["columns:", *map(_entry_line, entries)]
    for side in (source, target):
        left = [name for name in side.schema.columns if name not in {getattr(entry, side.role) for entry in entries}]
        lines += [f"  # not compared, only in the {side.role}: {', '.join(map(_yaml, left))}"] if left else []
    why = (
        ""
        if named
        else "  # the source's unique index"
        if declared
        else f"  # proposal: unique in {len(sample):,} sampled rows"
    )
    lines.append(f"key: [{', '.join(_yaml(entry.name) for entry in entries if entry.source in key)}]{why}")
    meanings = {
        "period": "it dates a row",
        "amount": "it is the money",
        "currency": "sums are kept apart by it",
        "segments": "sums are checked by it",
    }
    for role, meaning in meanings.items():
        if role in roles:
            name = _yaml(roles[role].name)
            lines.append(f"{role}: {f'[{name}]' if role == 'segments' else name}  # proposal: {meaning}")
    return len(entries), lines


def _unique_in(sample: Sequence[Row], side: Relation) -> list[str]:
    """The columns that could be a key, those that are named like one first."""
    names = [
        name
        for name, column in side.schema.columns.items()
        if column.family in _KEY_FAMILIES
        and not column.scale
        and len({row[name] for row in sample} - {None}) == len(sample)
    ]
    return sorted(names, key=lambda name: not _named_like_a_key(name))[:_TRIED_COLUMNS]


def _named_like_a_key(name: str) -> bool:
    return bool(re.search(r"id$|key$|ref|number|(^|_)no$", loosely(name)))


def _find_in_target(
    source: Relation, target: Relation, key: Sequence[str], sample: Sequence[Row]
) -> tuple[dict[str, str], list[tuple[Row, Row]]] | None:
    """The target's columns for the key, and the sampled rows that they pair up."""
    same = [target.schema.find(name) for name in key]
    if all(same):
        tries = [list(map(str, same))]
    else:  # a renamed key: the column in which the sampled keys turn up once each
        others = [
            n
            for n, c in target.schema.columns.items()
            if c.family in _KEY_FAMILIES and not c.scale and not source.schema.find(n)
        ]
        tries = [
            [name]
            for name in sorted(others, key=lambda name: not _named_like_a_key(name))[:_TRIED_COLUMNS]
            if len(key) == 1
        ]
    ours = {tuple(row[name] for name in key): row for row in sample}
    for names in tries:
        rows = rows_with(target, names, list(ours))
        theirs = {tuple(row[name] for name in names): row for row in rows}
        if all(same) or 2 * len(theirs) > max(len(ours), 1.8 * len(rows)):
            return dict(zip(key, names, strict=True)), [
                (ours[value], row) for value, row in theirs.items() if value in ours
            ]
    return None


def _yaml(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)


def _entry_line(entry: Mapped) -> str:
    names = {
        role: stored.replace("${", "$${") for role in ROLES if loosely(stored := getattr(entry, role)) != entry.name
    }
    listed = ", ".join(f"{name}: {_yaml(value)}" for name, value in (names | entry.options).items())
    remark = f"  # proposal: {_one_line('; '.join(entry.reasons))}" if entry.reasons else ""
    return f"  {_yaml(entry.name)}:{f' {{{listed}}}' if listed else ''}{remark}"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _text(stem: str, sides: Mapping[Role, Proposal], body: list[str], shared: str | None) -> str:
    source = sides["source"].settings
    name = re.sub(r"[^A-Za-z0-9]+", "-", source.get("table") or Path(source["path"]).stem).strip("-")
    lines = [
        "# yaml-language-server: $schema=control.schema.json",
        "# Each line marked as a proposal is a guess from a sample: confirm it or change it.",
        f"control_id: {f'CTL-{name}'.upper()[:100]}",
    ]
    for role, meaning in zip(ROLES, ("the system of record", "the copy under test"), strict=True):
        lines += [
            f"{role}:  # {meaning}",
            *(f"  {setting}: {_yaml(value)}" for setting, value in sides[role].settings.items()),
        ]
        lines += [f"  # proposal: {sides[role].remark}"] if sides[role].remark else []
    if shared:
        lines += [
            "# Both sides are in one database or account. To run all the same, say why:",
            '# independence_waiver: "…"',
        ]
    lines += [
        *body,
        "timezone: UTC  # where the business day starts",
        "close_out: 4h  # how long after its end a day closes",
        "thresholds: {count: 0, sum: 0.01%, rows: 0, distribution: 5%}",
        "output:",
        "  delta: out/delta",
        "  evidence: out/evidence  # for an audit, s3://bucket/prefix with Object Lock",
        f"signing: {{key_id: first, key: {_yaml(f'${{file:{stem}.signing.key}}')}}}",
    ]
    return "\n".join(lines) + "\n"
