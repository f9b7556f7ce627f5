"""The tutorial prints what it says it does, and the manual's links lead somewhere."""

import re
import shlex
import subprocess
from datetime import UTC, datetime

import pytest

from support.lab import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


@pytest.mark.slow
def test_the_tutorial(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    lab.at(datetime(2026, 10, 1, 6, tzinfo=UTC))
    codes = []
    for language, text in BLOCK.findall((ROOT / "docs" / "tutorial.md").read_text()):
        if language == "sh":
            subprocess.run(["bash", "-ec", text], check=True)
        for command, shown in re.findall(r"^\$ tieout (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
            outcome = lab.command(*shlex.split(command))
            printed = "".join(f"{line.rstrip()}\n" for line in outcome.out.splitlines())
            assert re.fullmatch(".*".join(map(re.escape, shown.split("…"))), printed, re.S), printed + outcome.err
            codes.append(outcome.code)
    assert codes == [0, 0, 3, *[0] * 8]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
