"""`sparseshield users ...`: the study of hateful users."""

import typer

app = typer.Typer(help="Study users: sample, annotate, describe and rank them.", no_args_is_help=True)
