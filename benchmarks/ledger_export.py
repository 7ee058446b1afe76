"""Exports take no more memory for a larger ledger. The ledger is generated: copies of one decision with ten users."""

import argparse
import tempfile
from pathlib import Path

from harness import finish, report, run_command

from sparseshield.engine.case import Case
from sparseshield.engine.decision import Outcome, Round
from sparseshield.engine.plan import CasePlan
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.times import machine_time

MAX_GROWTH = 1.25
OPTIONS = {"csv": (), "jsonl": (), "dsa": ("--clause", "Terms, section 4", "--explanation", "Hate."), "verdicts": ()}


def grow(database: Database, count: int) -> None:
    users, now = [f"did:plc:{number:024}" for number in range(10)], machine_time()
    rounds = [Round(None, 1, users, [0.5] * len(users))]
    settings = {
        "method": "min-spread",
        "budget": 50,
        "seconds": 0.1,
        "probability": "learned",
        "seed": 0,
        "version": "0",
    }
    plan = CasePlan(outcome=Outcome.SHIELDED, users=users, feeds_touched=len(users), rounds=rounds, **settings)
    times = dict.fromkeys(["flagged_at", "enforced_at", "expires_at", "judged_at"], now)
    values = {"author": "author", "posted": 0, "hate": 0.9, "threshold": 0.5, "verdict": "confirmed", **times}
    others = {"version": 0, "digest": 0, "language": None, "offensive": 0.5, "detector": "default"}
    with database.writing() as db:
        text = "A generated post of a usual length. " * 4
        first = Cases(db).add(Case(post_id="post", text=text, plan=plan, **values, **others)).id
        columns = ", ".join([*values, *others, "revision", "outcome", "plan", "text_number"])
        db.execute(
            "WITH RECURSIVE copies(number) AS (SELECT ?1 + 1 UNION ALL SELECT number + 1 FROM copies WHERE number < ?2)"
            f" INSERT INTO decisions (post_id, {columns}) SELECT number, {columns}"
            " FROM copies, decisions WHERE id = ?1",
            (first, count),
        )
        demotion = "NULL, id, id, 0, flagged_at, expires_at, NULL, origin, hate, threshold, 0, 1, 50"
        db.execute(f"INSERT INTO restrictions SELECT {demotion} FROM decisions")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--formats", nargs="+", choices=OPTIONS, default=list(OPTIONS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        state, peaks = Path(folder, "state"), {}
        state.mkdir()
        database = Database(state, create=True)
        for count in options.decisions // 10, options.decisions:
            grow(database, count)
            for name in options.formats:
                export = "ledger", "export", "--state", state, "--format", name, "--out", Path(folder, "out")
                seconds, peak = run_command(*export, *OPTIONS[name])
                met = peak <= MAX_GROWTH * peaks[name] if name in peaks else None
                report(f"{name}, {count:,} decisions", f"{seconds:.1f} s, {peak:.0f} MB", met=met)
                peaks[name] = peak
    finish()


if __name__ == "__main__":
    main()
