"""`sparseshield users ...`: the study of hateful users."""

import typer

from sparseshield.cli import users_models
from sparseshield.cli import users_study as study

app = typer.Typer(help="Study users: sample, annotate, describe and rank them.", no_args_is_help=True)
for step in (study.sample, study.nominate, study.labels, study.features, study.suspensions, study.characterize):
    app.command()(step)
app.command()(users_models.evaluate)
app.command()(users_models.rank)
