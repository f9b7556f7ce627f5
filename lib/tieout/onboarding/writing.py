"""The text of the files that `init` writes. It has comments, which no YAML library would keep beside their lines."""

import json
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tieout.connectors.connector import Proposal
from tieout.control.references import escaped
from tieout.model.plan import ROLES, Role
from tieout.onboarding.proposals import Mapped
from tieout.onboarding.study import Study
from tieout.sql.schema import loosely

ABOUT_PROPOSALS = "# Each line marked as a proposal is a guess from a sample: confirm it or change it."
WAIVER = ("# Both sides are in one database or account. To run all the same, say why:", '# independence_waiver: "…"')
MEANINGS: dict[Role, str] = {"source": "the system of record", "target": "the copy under test"}
_WHY = "the file leaves it open, and this fits the other side best"


def keep_secrets(out: Path, found: Mapping[Role, Proposal]) -> tuple[dict[Role, Proposal], tuple[str, ...]]:
    """Puts passwords and a new signing key into private files beside `out`. Returns the sides as they then refer to
    those, and the files' names."""
    folder, sides = out.resolve().parent, dict(found)
    folder.mkdir(parents=True, exist_ok=True)
    private = {f"{out.stem}.signing.key": secrets.token_hex(32)}
    for role, proposal in found.items():
        if proposal.password:
            private[f"{out.stem}.{role}.password"] = proposal.password
            reference = f"${{file:{out.stem}.{role}.password}}"
            sides[role] = replace(proposal, settings={**proposal.settings, "password": reference})
    for name, content in private.items():
        if not (name.endswith(".key") and (folder / name).exists()):  # an old key may still have evidence to verify
            (folder / name).touch(0o600)
            (folder / name).write_text(content)
    return sides, tuple(private)


def proposals_in(lines: Sequence[str]) -> tuple[str, ...]:
    return tuple(line.strip() for line in lines if "# proposal" in line)


def sides(found: Mapping[Role, Proposal], study: Study) -> Iterator[str]:
    for role in ROLES:
        yield f"{role}:  # {MEANINGS[role]}"
        yield from (f"  {setting}: {yaml_text(value)}" for setting, value in found[role].settings.items())
        for setting, value in study.settings[role].items():
            why = study.conventions.why if setting == "where" else _WHY
            yield f"  {setting}: {yaml_text(value)}  # proposal: {why}"
        if found[role].remark:
            yield f"  # proposal: {found[role].remark}"


def body(study: Study) -> list[str]:
    """The lines of the control that say how the columns correspond."""
    lines = ["columns:", *map(_entry_line, study.entries)]
    lines += [
        f"  # not compared, only in the {role}: {', '.join(map(yaml_text, left))}"
        for role, left in study.left.items()
        if left
    ]
    if own := [escaped(name) for name in study.conventions.own_columns]:
        lines.append(f"ignore_columns: {yaml_text(own)}  # proposal: the loader adds them")
    names = (yaml_text(entry.name) for entry in study.entries if entry.source in study.key.columns)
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
            name = yaml_text(study.roles[role].name)
            lines.append(f"{role}: {f'[{name}]' if role == 'segments' else name}  # proposal: {meaning}")
    return lines


def policy(stem: str) -> list[str]:
    return [
        "timezone: UTC  # where the business day starts",
        "close_out: 4h  # how long after its end a day closes",
        "thresholds: {count: 0, sum: 0.01%, rows: 0, distribution: 5%}",
        "output:",
        "  delta: out/delta",
        "  evidence: out/evidence  # for an audit, s3://bucket/prefix with Object Lock",
        f"signing: {{key_id: first, key: {yaml_text(f'${{file:{stem}.signing.key}}')}}}",
    ]


def yaml_text(text: object) -> str:
    if not isinstance(text, str):
        return f"[{', '.join(map(yaml_text, text))}]" if isinstance(text, list) else json.dumps(text)
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)


def one_line(text: str) -> str:
    return " ".join(text.split())


def _entry_line(entry: Mapped) -> str:
    names = {role: stored for role, stored in entry.stored_names().items() if loosely(stored) != entry.name}
    listed = ", ".join(f"{name}: {yaml_text(value)}" for name, value in (names | entry.options).items())
    remark = f"  # proposal: {one_line('; '.join(entry.reasons))}" if entry.reasons else ""
    return f"  {yaml_text(entry.name)}:{f' {{{listed}}}' if listed else ''}{remark}"
