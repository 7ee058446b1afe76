"""The options that `run` and `backtest` share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from sparseshield.cli import graph_options as options
from sparseshield.cli.common import Follows, SchedulerAddress, Threads
from sparseshield.cli.detector_options import Threshold


def _option(meaning: str, default: object, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, metavar=metavar, help=f"{meaning}  [default: {default}]")


def _job_options(
    policy: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Decide as a service with this policy would. Options override it."),
    ] = None,
    feeds_per_post: Annotated[float | None, _option("The feeds that a flagged post may cost on average.", 20)] = None,
    budget: Annotated[int | None, _option("The most users who may be shielded from one post.", 2000)] = None,
    delay: Annotated[float | None, _option("From a post or repost to its decision.", 60, metavar="SECONDS")] = None,
    window: Annotated[float | None, _option("How long an edge lasts, or inf.", 14, metavar="DAYS")] = None,
    min_saving: Annotated[float | None, _option("Shield nobody if a plan would save fewer users.", 0)] = None,
    min_gain: Annotated[float | None, _option("End a plan where further picks save fewer users each.", 0.0005)] = None,
    expiry_hours: Annotated[float | None, _option("How long a decision lasts, or inf.", 48)] = None,
    daily_cap: Annotated[int | None, _option("How often one user may be shielded in 24 hours.", 100)] = None,
    exclude: options.ExcludeFile = None,
    follows: Follows = None,
    detector: Annotated[str | None, _option("A name or a folder, as for score.", "default", metavar="NAME")] = None,
    threshold: Threshold = None,
    probability: options.Probability = None,
    replies_pass_on: options.RepliesPassOn = None,
    since: options.Since = None,
    until: options.Until = None,
    language: options.Language = None,
    columns: options.Columns = None,
    seed: Annotated[int | None, _option("Random seed.", 0)] = None,
    threads: Threads = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Only its signature is used."""


def with_job_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in the place of its `**options`, as the library takes them."""

    @functools.wraps(command)
    def with_options(*, exclude: str | None, columns: list[str] | None, **others: Any) -> None:
        command(exclude=Path(exclude) if exclude else (), columns=options.column_roles(columns), **others)

    *own, _ = inspect.signature(command).parameters.values()
    parameters = [*own, *inspect.signature(_job_options).parameters.values()]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options
