"""`--pseudonyms`, for every command whose results can name a user."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from sparseshield.cli.signatures import keyword, with_parameters
from sparseshield.errors import InputError
from sparseshield.pseudonyms import pseudonymised

_KeyFile = Annotated[
    Path | None,
    typer.Option(
        "--pseudonyms",
        metavar="KEY_FILE",
        help="Replace ids by pseudonyms under the secret key in this file, which is made if it is missing.",
    ),
]
# The parameters that name a place for results.
_OUTPUTS = ("out", "edges_out", "pending", "save", "save_figures", "by_run", "by_user")
# The service acts on real ids, and the other commands here write none.
_COMMANDS_WITHOUT = ("serve", "erase", "backup", "restore", "add", "list", "revoke", "train", "adapt")


def offer_pseudonyms(app: typer.Typer) -> None:
    """Add the option to the app's commands. Call it after all have been added, so that none can be forgotten."""
    for command in app.registered_commands:
        if command.callback and (command.name or command.callback.__name__) not in _COMMANDS_WITHOUT:
            command.callback = _with_option(command.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            offer_pseudonyms(group.typer_instance)


def _with_option(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def with_option(*, key_file: Path | None, **options: Any) -> None:
        if key_file is None:
            command(**options)
            return
        for place in filter(None, map(options.get, _OUTPUTS)):
            if key_file.resolve().is_relative_to(Path(place).resolve()):
                cause = "the key would lie among the results, and be passed on with them; keep it elsewhere"
                raise InputError(cause, file=key_file)
        with pseudonymised(key_file):
            command(**options)

    return with_parameters(
        with_option, [*inspect.signature(command).parameters.values(), keyword("key_file", _KeyFile)]
    )
