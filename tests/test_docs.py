"""The links between the pages, and from them to the source; and the programs that the first release showed."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.conftest import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(
            r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))
        ):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert len(PAGES) > 20
    assert broken == []


def examples(text, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def first_manual(tool):
    result = subprocess.run([tool("git"), "grep", "-hI", "", "271c501", "--", "docs"], cwd=ROOT, capture_output=True)
    if result.returncode != 0:
        pytest.skip("this checkout lacks commit 271c501")
    return result.stdout.decode()


def test_the_first_releases_programs_are_unchanged(first_manual):
    """Other tests build and run those of today's manual."""
    languages = "c|cpp|python|rust|kotlin|swift|dart|typescript|json"
    first, today = examples(first_manual, languages), examples("".join(map(Path.read_text, PAGES)), languages)
    assert len(first) == 14
    assert [program for program in first if program not in today] == []


def test_the_first_releases_configurations_are_accepted(first_manual, nopal):
    integrator, router = (nopal.write(f"{i}.toml", text) for i, text in enumerate(examples(first_manual, "toml")))
    (nopal.folder / "plugins").mkdir()
    for file in (integrator, router):
        assert nopal.json("backends", "--config", file)["backends"] != []
