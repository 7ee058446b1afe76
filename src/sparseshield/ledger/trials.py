"""The holdout's store: the posts that were assigned to either of its groups at random, and what became of each."""

from sqlite3 import Connection

from sparseshield.engine.holdout import Trial
from sparseshield.ledger.sql import column

MAX_TRIALS = 20_000
_CASES_PER_PRUNING = 100


class Trials:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def start(self, case_id: int, trial: Trial) -> None:
        self._db.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (case_id, *trial))
        if case_id % _CASES_PER_PRUNING == 0:
            newest_surplus = f"(SELECT decision FROM trials ORDER BY decision DESC LIMIT 1 OFFSET {MAX_TRIALS})"
            self._db.execute(f"DELETE FROM trials WHERE decision <= {newest_surplus}")

    def count_passes(self, case_id: int, passes: int, planned_passes: int) -> None:
        statement = "UPDATE trials SET passes = max(passes + ?, 0), planned_passes = max(planned_passes + ?, 0)"
        self._db.execute(f"{statement} WHERE decision = ?", (passes, planned_passes, case_id))

    def drop(self, case_id: int) -> None:
        self._db.execute("DELETE FROM trials WHERE decision = ?", (case_id,))

    def latest(self) -> list[Trial]:
        return list(self.by_decision().values())

    def by_decision(self) -> dict[int, Trial]:
        rows = column(self._db, f"json_array(decision, {', '.join(Trial._fields)})", "trials")
        return {case_id: Trial(*cells) for case_id, *cells in sorted(rows)}
