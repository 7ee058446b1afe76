import polars as pl
import pytest
from live import eventually, running
from stories import bad_word
from streams import reading, stored

from sparseshield.engine.policy_file import read_policy
from sparseshield.errors import InputError
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.sql import fact
from sparseshield.posts.generate import endless
from sparseshield.service.core import Service
from sparseshield.service.settings import Settings
from sparseshield.times import DAY, machine_time


def demo(folder, detector=bad_word, **policy):
    return Service(folder, read_policy(policy, Settings), detector=detector, threads=1, demo=True)


def test_the_demo_is_alive_at_once_and_again_after_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr(endless, "_POSTS_A_DAY", 200)
    with demo(tmp_path, "compact", budget=5, fallback_seconds=60) as service:
        db = service.database.reader
        eventually(lambda: len(Cases(db).find("outcome = 'shielded'")) >= 10, patience=300)
        times = stored(service)["time"]
        assert machine_time() - 3.1 * DAY < times.min() < machine_time() - 2.5 * DAY
        assert times.max() <= machine_time()
        assert (fact(db, "generated"), service.health.problems) == (1, {})
    with running(tmp_path):  # a look without --demo adds no real data
        pass
    with demo(tmp_path) as service:
        eventually(lambda: reading(service, "events", "demo") > 0)
        eventually(lambda: stored(service)["time"].max() > times.max())
        assert reading(service, "events", "demo") < 5000
        assert reading(service, "repeats", "") == reading(service, "skipped", "demo") == 0
    with pytest.raises(InputError, match="holds the demo"):
        Service(tmp_path, read_policy({"sources": [{"kind": "jetstream", "url": "ws://127.0.0.1:1"}]}, Settings))


def test_scenes_repeat_exactly_and_share_no_id():
    world = endless.World(0)
    start = 1_800_000_000 * 10**6
    first = world.scene(start)
    second = world.scene(start + endless.SCENE)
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
