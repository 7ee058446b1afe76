"""Options and printing that commands share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Follows = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Who follows whom, in the columns follower and followed. May be repeated."),
]
Seed = Annotated[int, typer.Option(help="Random seed.")]
Threads = Annotated[int | None, typer.Option(help="Threads to use.  [default: all cores]")]
SchedulerAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Dask cluster, such as tcp://HOST:8786.")
]


def show(result: Mapping[str, Any], text: str, *, as_json: bool) -> None:
    """Print a result for programs or for people."""
    typer.echo(json.dumps(result, allow_nan=False) if as_json else text)


def listed(values: list[str] | None) -> list[str] | None:
    """An option may be repeated, or hold several values between commas."""
    return None if values is None else [part.strip() for part in ",".join(values).split(",") if part.strip()]


def printable(text: str) -> str:
    """An id from a file, with control characters spelled out so that it cannot drive the terminal."""
    return text if text.isprintable() else repr(text)
