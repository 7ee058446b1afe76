"""Turns the options that `jobs/options.py` lists into flags."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from sparseshield.cli.signatures import Command, keyword, with_parameters
from sparseshield.errors import InputError
from sparseshield.jobs.options import OPTIONS


def shared_option(name: str) -> Any:
    """Return the flag for an option of `run`, which other commands may take too."""
    option = OPTIONS[name]
    flags = [option.flag] if option.flag else []
    text = option.help if option.default is None else f"{option.help}  [default: {option.default}]"
    return typer.Option(*flags, metavar=option.metavar, help=text)


def with_job_options(*names: str) -> Callable[[Command], Command]:
    """Give a command the named options of `run`, or else all of them, in the place of its `**options`."""
    added = [keyword(name, Annotated[OPTIONS[name].parsed_as | None, shared_option(name)]) for name in names or OPTIONS]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_options(**options: Any) -> None:
            if "columns" in options:
                options["columns"] = column_roles(options["columns"])
            if "exclude" in options:  # the library would take a string for a user's id
                options["exclude"] = Path(options["exclude"]) if options["exclude"] else None
            command(**options)

        *own, _ = inspect.signature(command).parameters.values()
        return with_parameters(with_options, [*own, *added])

    return decorate


def column_roles(pairs: list[str] | None) -> dict[str, str]:
    """Turn the values of `--column` into the dictionary that the library takes."""
    roles = {}
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"write --column as ROLE=NAME, such as author=handle, not {pair!r}")
        role, name = pair.split("=", 1)
        roles[role] = name
    return roles
