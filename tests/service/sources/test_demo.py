import polars as pl
import pytest
from live import eventually, running
from stories import bad_word
from streams import reading, stored

from sparseshield.errors import InputError
from sparseshield.ledger import records
from sparseshield.ledger.database import fact
from sparseshield.posts.generate import endless
from sparseshield.posts.generate.activity import DAY
from sparseshield.service.clock import wall_time
from sparseshield.service.core import Service
from sparseshield.service.settings import settings_from


def demo(folder, detector=bad_word, **policy):
    return Service(folder, settings_from(policy), detector=detector, threads=1, demo=True)


def test_the_demo_is_alive_at_once_and_again_after_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr(endless, "_POSTS_A_DAY", 200)
    with demo(tmp_path, "compact", budget=5, fallback_seconds=60) as service:
        db = service.database.reader
        eventually(lambda: len(records.find(db, "outcome = 'shielded'")) >= 10)
        times = stored(service).interactions["time"]
        assert wall_time() - 3.1 * DAY < times.min() < wall_time() - 2.5 * DAY
        assert times.max() <= wall_time()
        assert (fact(db, "generated"), service.health.problems) == (1, {})
    with running(tmp_path):  # a look without --demo adds no real data
        pass
    with demo(tmp_path) as service:
        eventually(lambda: reading(service, "events", "demo") > 0)
        eventually(lambda: stored(service).interactions["time"].max() > times.max())
        assert reading(service, "events", "demo") < 5000
        assert reading(service, "repeats", "") == reading(service, "skipped", "demo") == 0
    with pytest.raises(InputError, match="holds the demo"):
        Service(tmp_path, settings_from({"sources": [{"kind": "jetstream", "url": "ws://127.0.0.1:1"}]}))


def test_scenes_repeat_exactly_and_share_no_id():
    world, start = endless.World(0), 1_800_000_000 * 10**6
    first, second = world.scene(start), world.scene(start + endless.SCENE)
    assert first.equals(endless.World(0).scene(start))
    lines = pl.concat([first, second])["line"].cast(pl.String)
    assert lines.str.extract('"rev":"([^"]+)"').is_unique().all()


def test_the_demo_is_kept_from_real_data(tmp_path, story):
    with running(tmp_path / "state") as live:
        live.tell(story)
    with pytest.raises(InputError, match="holds real data"):
        demo(tmp_path / "state")
    with pytest.raises(InputError, match="cannot be combined"):
        demo(tmp_path / "other", history=["posts.jsonl"])
    assert not (tmp_path / "other").exists()
