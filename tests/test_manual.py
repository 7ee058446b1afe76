"""The manual names all that is public, and its links lead somewhere."""

import re
from pathlib import Path

from typer.main import get_command

import sparseshield as ss
from sparseshield.cli import app

ROOT = Path(__file__).parents[1]


def commands(group):
    for name, command in group.commands.items():
        yield from (f"{name} {inner}" for inner in commands(command)) if hasattr(command, "commands") else [name]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall("(?m)^#+ (.*)", prose(page))
    }


def test_the_reference_has_every_command_and_python_name():
    reference = prose(ROOT / "docs/reference.md")
    names = {f"ss.{name}" for name in ss.__all__} | {f"ss.users.{name}" for name in ss.users.__all__}
    assert set(re.findall(r"`(ss\.[\w.]+)`", reference)) == names
    table = reference.partition("## Commands")[2].partition("\n## ")[0]
    assert set(re.findall(r"(?m)^\| `(.*?)` \|", table)) == set(commands(get_command(app)))


def test_every_link_within_the_manual_resolves():
    broken = []
    for page in ROOT / "README.md", *(ROOT / "docs").rglob("*.md"):
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert not broken, "\n".join(broken)
