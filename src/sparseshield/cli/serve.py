"""The `serve` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sparseshield.cli.common import Follows, Threads

if TYPE_CHECKING:
    from sparseshield.service.core import Service


def serve(
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Keep the ledger and the tokens in this folder.  [default: sparseshield-state]"
        ),
    ] = None,
    policy: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Read the settings and the sources of events from this TOML file."),
    ] = None,
    host: Annotated[str, typer.Option(help="Listen on this address.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="Listen on this port, or give 0 for any free one.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="SPARSESHIELD_TOKEN",
            help="Use this as the platform's token.  [default: the one made at the first start]",
        ),
    ] = None,
    enforce: Annotated[
        bool, typer.Option("--enforce", help="Re-rank feeds. Without this, the service only decides (shadow mode).")
    ] = False,
    demo: Annotated[bool, typer.Option("--demo", help="Play a generated stream, and enforce.")] = False,
    history: Annotated[
        list[Path] | None, typer.Option(metavar="ARCHIVE", help="Start the graph from this archive. Can be repeated.")
    ] = None,
    follows: Follows = None,
    threads: Threads = None,
) -> None:
    """Listen to live events, decide about harmful posts, and re-rank feeds."""
    from sparseshield.service.server import serve
    from sparseshield.service.tokens import Role, token_file

    def announce(service: "Service", address: str) -> None:
        if service.settings.enforces:
            mode = "Enforcing: feeds are re-ranked."
        else:
            mode = "Shadow mode: no feed changes until --enforce."
        lines = [
            f"Listening on {address}, which is also the dashboard. Ctrl+C stops.",
            mode,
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
