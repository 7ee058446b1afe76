"""The manual names all that is public. `make site` checks its links."""

import inspect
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


def test_the_reference_has_every_command_and_python_name():
    reference = prose(ROOT / "docs/reference.md")
    names = {f"ss.{name}" for name in ss.__all__} | {f"ss.users.{name}" for name in ss.users.__all__}
    assert set(re.findall(r"`(ss\.[\w.]+)`", reference)) == names
    table = reference.partition("## Commands")[2].partition("\n## ")[0]
    assert set(re.findall(r"(?m)^\| `(.*?)` \|", table)) == set(commands(get_command(app)))


def test_the_sites_menu_and_the_readme_name_every_page():
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in (ROOT / "docs").rglob("*.md")}
    assert pages <= set(re.findall(r"(?m)- (\S+\.md)$", (ROOT / "mkdocs.yml").read_text(encoding="utf-8")))
    assert pages <= set(re.findall(r"\(docs/([^)#]+)", prose(ROOT / "README.md")))


def test_every_public_function_gives_its_arguments_and_an_example():
    public = {name: getattr(home, name) for home in (ss, ss.users) for name in home.__all__}
    for name, function in public.items():
        if inspect.isfunction(function):
            assert "Args:" in function.__doc__, name
            assert ">>>" in function.__doc__, name
