"""Options and printing that commands share."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparseshield.cli.job_options import shared_option
from sparseshield.errors import InputError
from sparseshield.jobs.options import OPTIONS

if TYPE_CHECKING:
    from sparseshield.results import Result

DEFAULT_OUT = Path("sparseshield-out")

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Archives = Annotated[
    list[str], typer.Argument(metavar="ARCHIVE...", help="Read these files, folders or globs, or - for standard input.")
]
Follows = Annotated[list[Path] | None, shared_option("follows")]
FigureFolder = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        file_okay=False,
        help="Write each figure to this folder, as SVG and PDF beside a CSV of its data.",
    ),
]
Seed = Annotated[int, typer.Option(help=OPTIONS["seed"].help)]
Threads = Annotated[int | None, shared_option("threads")]
SchedulerAddress = Annotated[str | None, shared_option("scheduler")]


def show(result: Mapping[str, Any], text: str, *, as_json: bool) -> None:
    """Print a result for programs or for people."""
    typer.echo(json.dumps(result, allow_nan=False) if as_json else text)


def write_figures(result: "Result", folder: Path | None) -> None:
    if folder is not None and not result.save_figures(folder):
        logging.getLogger(__name__).warning("%s: nothing is written here, since this result has no figures", folder)


def protect_inputs(out: Path | None, *inputs: str | None) -> None:
    """Refuse to write to a file that is one of the inputs."""
    if out and out.is_file() and any(name and Path(name).is_file() and out.samefile(name) for name in inputs):
        raise InputError("this is an input, and would be overwritten; give the output another name", file=out)


def listed(values: list[str] | None) -> list[str] | None:
    """Return the values of an option that may be repeated, or may hold several values between commas."""
    if values is None:
        return None
    return [part.strip() for part in ",".join(values).split(",") if part.strip()]


def first_few(names: list[str], most: int) -> str:
    """Join the first names, and count the others.

    >>> first_few(["ann", "bob", "cy"], 2)
    'ann, bob and 1 more'
    """
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def printable(text: str) -> str:
    """Spell out the control characters in an id from a file, so that it cannot drive the terminal."""
    return text if text.isprintable() else repr(text)
