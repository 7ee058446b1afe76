import sqlite3
import threading
from contextlib import closing

import pytest

from sparseshield.errors import InputError
from sparseshield.ledger.database import Database, scratch_ledger


def test_an_old_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    for start in scratch_ledger, lambda: Database(tmp_path, create=True):
        with pytest.raises(InputError, match=r"3\.35 or later"):
            start()


def test_no_write_meets_another_connections_checkpoint(tmp_path):
    """SQLite's own write lock is free again while a commit's checkpoint runs."""
    with closing(Database(tmp_path, create=True)) as first, closing(Database(tmp_path)) as second:
        assert second.writer.execute("PRAGMA fullfsync").fetchone() == (1,)
        other = threading.Thread(target=second.empty_log)
        with first.writing() as db:
            db.commit()
            other.start()
            other.join(0.3)
            assert other.is_alive()
        other.join()
