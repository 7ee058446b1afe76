import polars as pl
import pytest

from sparseshield.posts import POSTS, PostBatch, ReadLog, archive
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.history import History, in_scope
from sparseshield.posts.scope import Scope
from sparseshield.posts.spill import Spilled
from sparseshield.times import DAY


@pytest.fixture
def spilled(monkeypatch):
    """An archive on disk, of one batch with the posts `a` and `b`, of which `b` is flagged."""
    monkeypatch.setattr(archive, "MAX_HELD_BYTES", 0)
    monkeypatch.setattr(archive, "SPILLED_ROWS", 1)
    posts = pl.from_dicts([{"id": name, "author": "ann", "time": 20_000 * DAY, "text": name} for name in "ab"], POSTS)
    return archive.Archive.of([PostBatch(posts.with_columns(flagged=pl.col.id == "b"))])


def test_posts_on_disk_are_read_whole_only_to_put_them_in_order(spilled, monkeypatch):
    asked_for = []
    read = Spilled.read

    def noted(frame, columns=()):
        asked_for.append(columns)
        return read(frame, columns)

    monkeypatch.setattr(Spilled, "read", noted)
    history = History(in_scope(spilled, Scope(), ReadLog()))
    assert asked_for.count(()) == 3  # twice to find the order, and once to write the parts
    assert history.flagged.has(quick_keys(pl.Series(["a", "b"]))).tolist() == [False, True]
