"""`sparseshield ledger ...`: exports from the live service's ledger, backups, and erasure."""

from pathlib import Path
from typing import Annotated

import typer

from sparseshield.cli.common import AsJson, printable, show

app = typer.Typer(help="Export, back up or restore the live service's ledger, or erase a user.", no_args_is_help=True)

State = Annotated[
    Path, typer.Option(metavar="DIR", help="Use the service's state in this folder, as given to `serve`.")
]
DEFAULT_STATE = Path("sparseshield-state")


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Write to this file, which only you can read.")],
    state: State = DEFAULT_STATE,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Write this format: csv, jsonl, dsa, verdicts, history, holdout or trials.  "
            "[default: csv or jsonl, by the file's name]",
        ),
    ] = None,
    text: Annotated[bool, typer.Option("--text", help="For csv and jsonl, add the posts' text.")] = False,
    since: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Export from this day on, in UTC.")] = None,
    before: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="Export up to this day, which is left out.")
    ] = None,
    clause: Annotated[str, typer.Option(help="For dsa, name the clause of your terms that the posts break.")] = "",
    explanation: Annotated[str, typer.Option(help="For dsa, say why such posts break the clause.")] = "",
    illegal: Annotated[bool, typer.Option("--illegal", help="For dsa, say that the clause is a law.")] = False,
    territory: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CODE", help="For dsa, name a country that is covered. Can be repeated.  [default: the EEA]"
        ),
    ] = None,
    reference_url: Annotated[
        str | None, typer.Option(metavar="URL", help="For dsa, give the address of the clause.")
    ] = None,
    category: Annotated[
        str, typer.Option(metavar="NAME", help="For dsa, name the Transparency Database's category of the harm.")
    ] = "ILLEGAL_OR_HARMFUL_SPEECH",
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
    user: Annotated[
        str, typer.Argument(metavar="USER", help="Erase the user who has this id in the events, such as a DID.")
    ],
    state: State = DEFAULT_STATE,
    patience: Annotated[float, typer.Option(min=0, help="Wait at most this many seconds for a running service.")] = 600,
    as_json: AsJson = False,
) -> None:
    """Erase everything that is held of a user. The service may be running."""
    from sparseshield.service.ledger_access import open_ledger

    with open_ledger(state) as ledger:
        erased = ledger.erase(user, patience=patience)
    counts = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in vars(erased).items() if count)
    if erased.found:
        report = f"Erased {printable(user)} ({counts})."
    else:
        report = (
            f"Nothing was held of {printable(user)}. Users go by the id in their events, which is not their handle."
        )
    show({"user": user, "found": erased.found, **vars(erased)}, report, as_json=as_json)


@app.command()
def backup(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Write to this file, which only you can read.")],
    state: State = DEFAULT_STATE,
    as_json: AsJson = False,
) -> None:
    """Copy the ledger as of one moment. The service may be running."""
    from sparseshield.ledger.backup import back_up

    size = back_up(state, out)
    show({"out": str(out), "byte_count": size}, f"Wrote {out} ({size / 1e6:,.1f} MB).", as_json=as_json)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Restore this file, which `ledger backup` wrote.")],
    state: State = DEFAULT_STATE,
    as_json: AsJson = False,
) -> None:
    """Put a backup into a state folder that has no ledger."""
    from sparseshield.ledger.backup import restore

    restore(file, state)
    report = f"Restored the ledger in {state}. Send the events and erasures from after the backup again."
    show({"state": str(state)}, report, as_json=as_json)
