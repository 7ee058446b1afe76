"""Options and printing that commands share."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from sparseshield.results import Result

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Follows = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Who follows whom, in the columns follower and followed. May be repeated."),
]
FigureFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", file_okay=False, help="Write each figure here, as SVG, PDF and a CSV of its data."),
]
Seed = Annotated[int, typer.Option(help="Random seed.")]
Threads = Annotated[int | None, typer.Option(help="Threads to use.  [default: all cores]")]
SchedulerAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Dask cluster, such as tcp://HOST:8786.")
]


def show(result: Mapping[str, Any], text: str, *, as_json: bool) -> None:
    """Print a result for programs or for people."""
    typer.echo(json.dumps(result, allow_nan=False) if as_json else text)


def write_figures(result: "Result", folder: Path | None) -> None:
    if folder is not None and not result.save_figures(folder):
        logging.getLogger(__name__).warning("%s: nothing is written here, since this result has no figures", folder)


def listed(values: list[str] | None) -> list[str] | None:
    """An option may be repeated, or hold several values between commas."""
    return None if values is None else [part.strip() for part in ",".join(values).split(",") if part.strip()]


def printable(text: str) -> str:
    """An id from a file, with control characters spelled out so that it cannot drive the terminal."""
    return text if text.isprintable() else repr(text)
