"""`tieout init`: looks at two tables and writes a control to edit."""

import json
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from tieout.connectors.registry import control_model
from tieout.errors import ControlError
from tieout.model.record import Record
from tieout.model.verdict import EngineName
from tieout.onboarding import writing
from tieout.onboarding.addresses import Addresses


class Initialised(Record):
    file: str
    columns: int
    proposals: tuple[str, ...]
    secrets: tuple[str, ...]  # the files to keep private
    independent: bool


def initialise(
    out: Path, addresses: Sequence[tuple[str, str | None]], key: Sequence[str], engine: EngineName, today: date
) -> Initialised:
    """Writes a control for two addresses and tables. Passwords and the new signing key go into private files."""
    if out.exists():
        raise ControlError(f"{out} exists: move it away, or give another --out")
    given = Addresses.of(addresses, out.resolve().parent)
    profile = given.profile(key, engine, today)
    found, private = writing.keep_secrets(out, given.proposals)
    (given.folder / "control.schema.json").write_text(json_schema())
    source = found["source"].settings
    name = re.sub(r"[^A-Za-z0-9]+", "-", str(source.get("table") or Path(str(source["path"])).stem)).strip("-")
    lines = [
        "# yaml-language-server: $schema=control.schema.json",
        writing.ABOUT_PROPOSALS,
        f"control_id: {f'CTL-{name}'.upper()[:100]}",
        *writing.sides(found, profile),
        *(writing.WAIVER if profile.shared else ()),
        *writing.body(profile),
        *writing.policy(out.stem),
    ]
    out.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return Initialised(
        file=str(out),
        columns=len(profile.entries),
        proposals=writing.proposals_in(lines),
        secrets=private,
        independent=not profile.shared,
    )


def json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | control_model().model_json_schema()
    return json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
