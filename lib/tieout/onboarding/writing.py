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
from tieout.onboarding.private_files import ignore_in_git, write_key_pair, write_private
from tieout.onboarding.profile import Profile
from tieout.onboarding.proposals import ProposedColumn
from tieout.sql.schema import loosely

ABOUT_PROPOSALS = "# Each line marked as a proposal is a guess from a sample: confirm it or change it."
WAIVER = ("# Both sides are in one database or account. To run all the same, say why:", '# independence_waiver: "…"')
MEANINGS: dict[Role, str] = {"source": "the system of record", "target": "the copy under test"}
_WHY = "the file leaves it open, and this fits the other side best"


def keep_secrets(out: Path, found: Mapping[Role, Proposal]) -> tuple[dict[Role, Proposal], tuple[str, ...]]:
    """Put passwords, a new signing key and a new mask key into private files beside `out`, and have git ignore them.

    Return the sides as they then refer to those, and the files' names. A key that is there stays, since evidence may
    depend on it.
    """
    folder, sides = out.resolve().parent, dict(found)
    folder.mkdir(parents=True, exist_ok=True)
    private = [f"{out.stem}.signing.pem", f"{out.stem}.mask.key"]
    if not (folder / private[0]).exists():
        write_key_pair(folder / f"{out.stem}.signing")
    if not (folder / private[1]).exists():
        write_private(folder / private[1], secrets.token_hex(32))
    for role, proposal in found.items():
        if proposal.password:
            private.append(f"{out.stem}.{role}.password")
            write_private(folder / private[-1], proposal.password)
            sides[role] = replace(proposal, settings={**proposal.settings, "password": f"${{file:{private[-1]}}}"})
    ignore_in_git(folder, [*private, "env", "out/", "site/", "report.html", "status.txt"])
    return sides, tuple(private)


def proposals_in(lines: Sequence[str]) -> tuple[str, ...]:
    return tuple(line.strip() for line in lines if "# proposal" in line)


def sides(found: Mapping[Role, Proposal], profile: Profile) -> Iterator[str]:
    for role in ROLES:
        yield f"{role}:  # {MEANINGS[role]}"
        yield from (f"  {setting}: {yaml_text(value)}" for setting, value in found[role].settings.items())
        for setting, value in profile.settings[role].items():
            why = {"where": profile.conventions.why, "summarize": "the target holds its totals"}.get(setting, _WHY)
            yield f"  {setting}: {yaml_text(value)}  # proposal: {why}"
        yield from _updated_at(profile) if role == "source" else ()
        if found[role].remark:
            yield f"  # proposal: {found[role].remark}"


def _updated_at(profile: Profile) -> Iterator[str]:
    """A daily run searches the source by this column. Without an index, that would read the whole table each day."""
    if profile.stamps and "period" in profile.roles and not (profile.not_daily or profile.shape):
        name, is_indexed = max(profile.stamps.items(), key=lambda stamp: stamp[1])
        line = f"updated_at: {yaml_text(escaped(name))}"
        if is_indexed:
            yield f"  {line}  # proposal: each day, older rows that have changed are checked again"
        else:
            yield f"  # {line}  # would check changed rows again each day; give the column an index first"


def body(profile: Profile) -> list[str]:
    """The lines of the control that say how the columns correspond."""
    # A column that adds rows up cannot be masked, so a secret gets no such role.
    profile = replace(profile, roles={role: e for role, e in profile.roles.items() if e.name not in profile.sensitive})
    lines = ["columns:", *(_entry_line(entry, profile.sensitive.get(entry.name)) for entry in profile.entries)]
    if left := ", ".join(map(yaml_text, profile.left.get("source", ()))):
        lines.append(f"  # proposal: NOT COMPARED, since nothing in the target is like them: {left}")
    if left := ", ".join(map(yaml_text, profile.left.get("target", ()))):
        lines.append(f"  # not compared, only in the target: {left}")
    if own := [escaped(name) for name in profile.conventions.own_columns]:
        lines.append(f"ignore_columns: {yaml_text(own)}  # proposal: the loader adds them")
    names = (yaml_text(entry.name) for entry in profile.key_entries)
    lines.append(f"key: [{', '.join(names)}]" + (f"  # {profile.key.why}" if profile.key.why else ""))
    lines += ["repeats: count  # proposal: equal rows are counted"] if profile.key.repeats else []
    meanings = {
        "period": "this column says which day a row belongs to",
        "amount": "this column is the money",
        "currency": "each currency is summed separately",
        "account": "rows match only within one account",
        "segments": "sums are also checked for each value of this column",
    }
    for role, meaning in meanings.items():
        if role in profile.roles:
            name = yaml_text(profile.roles[role].name)
            line = f"{role}: {f'[{name}]' if role == 'segments' else name}"
            if role == "period" and profile.not_daily:
                lines.append(
                    f"# {line}  # proposal: left off, so that all rows are checked daily: {one_line(profile.not_daily)}"
                )
            else:
                lines.append(f"{line}  # proposal: {meaning}")
    return [*lines, *(profile.shape.lines if profile.shape else ())]


def policy(stem: str) -> list[str]:
    return [
        "# starts_on: 2026-09-01  # set the first day to check, or an audit pack expects every day of its quarter",
        "timezone: UTC  # where the business day starts",
        "close_out: 4h  # how long after its end a day closes",
        "thresholds: {count: 0, sum: 0.01%, rows: 0, distribution: 5%}",
        "output:",
        "  delta: out/delta",
        "  evidence: out/evidence  # for an audit, s3://bucket/prefix with Object Lock",
        f"  mask_key: {yaml_text(f'${{file:{stem}.mask.key}}')}",
        f"signing:  # an auditor checks it with {one_line(stem)}.signing.pub.pem",
        "  algorithm: ECDSA-P256",
        "  key_id: first",
        f"  key: {yaml_text(f'${{file:{stem}.signing.pem}}')}",
    ]


def yaml_text(text: object) -> str:
    if not isinstance(text, str):
        return f"[{', '.join(map(yaml_text, text))}]" if isinstance(text, list) else json.dumps(text)
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)


def one_line(text: str) -> str:
    return " ".join(text.split())


def _entry_line(entry: ProposedColumn, why_masked: str | None) -> str:
    names = {role: stored for role, stored in entry.stored_names().items() if loosely(stored) != entry.name}
    options = names | entry.options | ({"mask": True} if why_masked else {})
    reasons = [*entry.reasons, *filter(None, [why_masked])]
    listed = ", ".join(f"{name}: {yaml_text(value)}" for name, value in options.items())
    remark = f"  # proposal: {one_line('; '.join(reasons))}" if reasons else ""
    return f"  {yaml_text(entry.name)}:{f' {{{listed}}}' if listed else ''}{remark}"
