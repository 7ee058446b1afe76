"""`sparseshield moderators ...`: a token for each moderator."""

from typing import Annotated

import typer

from sparseshield.cli.common import AsJson, show
from sparseshield.cli.ledger import DEFAULT_STATE, State

app = typer.Typer(help="Make and revoke moderators' tokens. The service may be running.", no_args_is_help=True)

Name = Annotated[
    str, typer.Argument(metavar="NAME", help="Name the moderator. Their verdicts are recorded under this name.")
]


@app.command()
def add(name: Name, state: State = DEFAULT_STATE, as_json: AsJson = False) -> None:
    """Print a new moderator's token. It cannot be shown again."""
    from sparseshield.service.moderators import Moderators

    token = Moderators(state).add(name)
    show({"name": name, "token": token}, token, as_json=as_json)


@app.command()
def revoke(name: Name, state: State = DEFAULT_STATE, as_json: AsJson = False) -> None:
    """End a moderator's access at once. Their verdicts stay."""
    from sparseshield.service.moderators import Moderators

    Moderators(state).revoke(name)
    show({"name": name, "revoked": True}, f"Revoked the token of {name}.", as_json=as_json)


@app.command("list")
def list_names(state: State = DEFAULT_STATE, as_json: AsJson = False) -> None:
    """Name the moderators who have a token."""
    from sparseshield.service.moderators import Moderators

    names = Moderators(state).names()
    show({"moderators": names}, "\n".join(names) or "Nobody has a token of their own.", as_json=as_json)
