"""The `serve` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sparseshield.cli.common import Follows, Threads

if TYPE_CHECKING:
    from sparseshield.service.core import Service


def serve(
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Holds the ledger and the tokens.  [default: sparseshield-state]")
    ] = None,
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings and sources.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(envvar="SPARSESHIELD_TOKEN", help="The platform's token.  [default: the one made at first start]"),
    ] = None,
    enforce: Annotated[bool, typer.Option("--enforce", help="Change feeds. Without it, only decide.")] = False,
    demo: Annotated[bool, typer.Option("--demo", help="Play a generated stream, and enforce.")] = False,
    history: Annotated[
        list[Path] | None, typer.Option(metavar="ARCHIVE", help="Start the graph from this archive. May be repeated.")
    ] = None,
    follows: Follows = None,
    threads: Threads = None,
) -> None:
    """Listen to live events, decide about harmful posts, and re-rank feeds."""
    from sparseshield.service.server import serve
    from sparseshield.service.tokens import Role, token_file

    def announce(service: "Service", address: str) -> None:
        lines = [
            f"Listening on {address}, which is also the dashboard. Ctrl+C stops.",
            "Enforcing: feeds are re-ranked."
            if service.settings.enforces
            else "Shadow mode: no feed changes until --enforce.",
            f"The moderator's token is in {token_file(service.folder, Role.MODERATOR)}.",
        ]
        if token is None:
            lines.append(f"The platform's token is in {token_file(service.folder, Role.PLATFORM)}.")
        typer.echo("\n".join(lines), err=True)

    serve(
        state,
        policy=policy,
        host=host,
        port=port,
        token=token,
        enforce=enforce,
        demo=demo,
        history=history or (),
        follows=follows or (),
        threads=threads,
        on_start=announce,
    )
