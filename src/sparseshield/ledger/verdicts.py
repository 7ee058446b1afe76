"""What moderators say of flags."""

import time
from sqlite3 import Connection

from sparseshield.errors import InputError
from sparseshield.ledger import records, shields
from sparseshield.ledger.records import ERASED_USER, Record, Status, Verdict


class UnknownDecisionError(InputError):
    def __init__(self, record_id: int) -> None:
        super().__init__(f"there is no decision {record_id}; it may have been erased or pruned")


def judge(db: Connection, record_id: int, verdict: Verdict) -> Record:
    """Reversing lifts every shield at once. Confirming a reversed decision puts them back, until it expires."""
    record = existing(db, record_id)
    if record.status is Status.CLEARED:
        raise InputError(f"the post of decision {record_id} was edited, and is no longer flagged")
    if verdict != record.verdict:
        now = time.time()
        records.update(db, record_id, verdict=verdict.value, judged_at=now)
        if verdict is Verdict.REVERSED:
            records.end(db, record_id, Status.REVERSED)
        elif record.status is Status.REVERSED and record.expires_at <= now:
            records.update(db, record_id, ending=None)  # its shields would only count against the daily cap
        elif record.status is Status.REVERSED:
            records.update(db, record_id, ending=None, ended_at=None, due=now)
            shields.add(db, record, [user for user in record.decision.users if user != ERASED_USER])
    return existing(db, record_id)


def existing(db: Connection, record_id: int) -> Record:
    record = records.get(db, record_id) if 0 < record_id < 1 << 63 else None
    if record is None or record.status is Status.ERASED:
        raise UnknownDecisionError(record_id)
    return record
