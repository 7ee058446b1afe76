"""Build the manual as a site in build/site. It fails if a link leads to no page or heading."""

import inspect
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from typer.main import get_command

from sparseshield.cli import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = ROOT / "build" / "manual"  # the written pages and the generated ones; mkdocs.yml names this folder
PUBLIC_MODULES = "sparseshield", "sparseshield.users", "sparseshield.posts", "sparseshield.tables"
HELP_WIDTH = 80


def gather_pages() -> None:
    shutil.rmtree(PAGES, ignore_errors=True)
    shutil.copytree(ROOT / "docs", PAGES, ignore=shutil.ignore_patterns("*.py"))
    generated = {
        "index.md": _from_the_root("README.md"),
        "changelog.md": _from_the_root("CHANGELOG.md"),
        "commands.md": "\n\n".join(_command_reference()),
        "python.md": "\n\n".join(_python_reference()),
    }
    for name, content in generated.items():
        (PAGES / name).write_text(content, encoding="utf-8")


def _from_the_root(name: str) -> str:
    """A page that stands beside docs/, with its links as they must be inside it."""
    return (ROOT / name).read_text(encoding="utf-8").replace("](docs/", "](")


def _command_reference() -> Iterator[str]:
    yield "# Commands"
    yield "This is what each command prints for `--help`. The [overview](reference.md#commands) links to their pages."
    program = get_command(app)
    yield from _help_sections(program.context_class(program, info_name="sparseshield", terminal_width=HELP_WIDTH))


def _help_sections(context: Any) -> Iterator[str]:
    """A section for each command in the group of this context, and in the groups inside it."""
    for name, command in context.command.commands.items():
        inner = command.context_class(command, info_name=name, parent=context)
        if hasattr(command, "commands"):
            yield from _help_sections(inner)
        else:
            yield f"## {inner.command_path.removeprefix('sparseshield ')}"
            yield f"```text\n{command.get_help(inner)}\n```"


def _python_reference() -> Iterator[str]:
    yield "# Python"
    yield (
        "An example assumes that its names are imported, as by `from sparseshield import Graph, immunize`. "
        "The [overview](reference.md#python) links each name to the page that explains it."
    )
    for module_name in PUBLIC_MODULES:
        yield f"## `{module_name}`"
        module = import_module(module_name)
        for name in module.__all__:
            # Names are imported on first use, so mkdocstrings must be told where each one is defined.
            value = getattr(module, name)
            if inspect.isclass(value) or inspect.isroutine(value):
                yield f"::: {value.__module__}.{value.__name__}"


if __name__ == "__main__":
    gather_pages()
    sys.exit(subprocess.call([sys.executable, "-m", "zensical", "build", "--clean", "--strict"], cwd=ROOT))
