"""Adds options to a command without writing them into its function."""

import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., None]


def keyword(name: str, annotation: Any) -> inspect.Parameter:
    """Return the parameter for an option that is None unless it is given."""
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def with_parameters(command: Command, parameters: list[inspect.Parameter]) -> Command:
    """Make Typer see these parameters in the place of the command's own."""
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
