"""`sparseshield ledger ...`: exports from the live service's ledger, backups, and erasure."""

from pathlib import Path
from typing import Annotated

import typer

from sparseshield.cli.common import AsJson, printable, show

app = typer.Typer(help="Export, back up or restore the live service's ledger, or erase a user.", no_args_is_help=True)

State = Annotated[Path, typer.Option(metavar="DIR", help="The folder that `serve` was given.")]
STATE = Path("sparseshield-state")


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, which only you can read.")],
    state: State = STATE,
    format: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="csv, jsonl, dsa, verdicts, history, holdout or trials.  [default: by name]"),
    ] = None,
    text: Annotated[bool, typer.Option("--text", help="csv and jsonl: add the posts' text.")] = False,
    since: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="From this day on, in UTC.")] = None,
    before: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Up to this day, which is left out.")] = None,
    clause: Annotated[str, typer.Option(help="dsa: the clause of your terms that the posts break.")] = "",
    explanation: Annotated[str, typer.Option(help="dsa: why such posts break it.")] = "",
    illegal: Annotated[bool, typer.Option("--illegal", help="dsa: the clause is a law.")] = False,
    territory: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="dsa: a country; repeat for more.  [default: the EEA]")
    ] = None,
    reference_url: Annotated[str | None, typer.Option(metavar="URL", help="dsa: where the clause stands.")] = None,
    category: Annotated[str, typer.Option(metavar="NAME", help="dsa: the harm.")] = "ILLEGAL_OR_HARMFUL_SPEECH",
    as_json: AsJson = False,
) -> None:
    """Write decisions, DSA statements of reasons, verdicts as training data or history, or a holdout's result."""
    from sparseshield.ledger.statements import Grounds
    from sparseshield.service.ledger_access import open_ledger

    grounds = None
    if (format or "").lower() == "dsa" or clause or explanation:
        grounds = Grounds(clause, explanation, illegal, territory or (), reference_url, category)
    with open_ledger(state) as ledger:
        count = ledger.export(out, format=format, text=text, since=since, before=before, grounds=grounds)
    show({"out": str(out), "row_count": count}, f"Rows written to {out}: {count:,}", as_json=as_json)


@app.command()
def erase(
    user: Annotated[str, typer.Argument(metavar="USER", help="The id that events give them, such as a DID.")],
    state: State = STATE,
    patience: Annotated[float, typer.Option(min=0, help="Seconds to wait for a running service.")] = 600,
    as_json: AsJson = False,
) -> None:
    """Erase everything that is held of a user. The service may be running."""
    from sparseshield.service.ledger_access import open_ledger

    with open_ledger(state) as ledger:
        erased = ledger.erase(user, patience=patience)
    counts = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in vars(erased).items() if count)
    report = (
        f"Erased {printable(user)} ({counts})."
        if erased.found
        else f"Nothing was held of {printable(user)}. Users go by the id in their events, which is not their handle."
    )
    show({"user": user, "found": erased.found, **vars(erased)}, report, as_json=as_json)


@app.command()
def backup(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, which only you can read.")],
    state: State = STATE,
    as_json: AsJson = False,
) -> None:
    """Copy the ledger as of one moment. The service may be running."""
    from sparseshield.ledger.backup import back_up

    size = back_up(state, out)
    show({"out": str(out), "byte_count": size}, f"Wrote {out} ({size / 1e6:,.1f} MB).", as_json=as_json)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `ledger backup` wrote.")],
    state: State = STATE,
    as_json: AsJson = False,
) -> None:
    """Put a backup into a state folder that has no ledger."""
    from sparseshield.ledger.backup import restore

    restore(file, state)
    report = f"Restored the ledger in {state}. Send the events and erasures from after the backup again."
    show({"state": str(state)}, report, as_json=as_json)
