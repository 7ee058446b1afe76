"""The command line. Each command parses and prints, and imports the library only when it runs."""

import gc
import logging
import signal
import sys
from contextlib import nullcontext
from typing import Annotated

import typer

from sparseshield import __version__
from sparseshield.cli import (
    backtest,
    compare,
    detector,
    experiments,
    graph,
    immunize,
    ledger,
    moderators,
    prevalence,
    run,
    score,
    serve,
    simulate,
    users,
)
from sparseshield.cli.pseudonym_option import offer_pseudonyms
from sparseshield.errors import InputError
from sparseshield.progress import showing_progress

app = typer.Typer(
    help="Slow the spread of harmful posts without deleting them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # a traceback with locals would print posts
    rich_markup_mode=None,  # plain help starts twice as fast
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = (
    run.demo,
    run.run,
    backtest.backtest,
    graph.graph,
    score.score,
    immunize.immunize,
    simulate.simulate,
    prevalence.prevalence,
    serve.serve,
    compare.compare,
    experiments.experiments,
)
for command in _COMMANDS:
    app.command()(command)
app.add_typer(detector.app, name="detector")
app.add_typer(ledger.app, name="ledger")
app.add_typer(moderators.app, name="moderators")
app.add_typer(users.app, name="users")
offer_pseudonyms(app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"sparseshield {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line. Bad input ends it with one message and the exit status 2."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a supervisor's stop is as clean as Ctrl+C
    logging.basicConfig(format="warning: %(message)s")
    try:
        with showing_progress() if sys.stderr.isatty() else nullcontext():
            app(prog_name="sparseshield")
    except (InputError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # else leaving spends up to a third of a second on collecting what the libraries loaded
