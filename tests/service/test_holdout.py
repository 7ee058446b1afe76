"""The holdout, on generated platforms whose shields hold with a known efficacy."""

import csv
import io
import re

import numpy as np
import pytest
from stepped import Stepped
from stories import bad_word

from sparseshield.engine.holdout import Trial, compare
from sparseshield.times import HOUR, MINUTE, SECOND

READERS = [f"reader{number}" for number in range(12)]


def drawn_trials(random, count, ratio):
    """Sizes with a heavy tail, which the forecast knows only in part."""
    forecasts = random.lognormal(0, 1, count)
    is_held_out = random.random(count) < 0.2
    passes = random.poisson(forecasts * random.lognormal(0, 1, count) * np.where(is_held_out, 1, ratio))
    return [Trial(0, 0.2, *cells, 1.0, count) for *cells, count in zip(is_held_out, forecasts, passes, strict=True)]


@pytest.mark.parametrize("ratio", [1, 0.6])
def test_the_interval_covers_the_truth(ratio):
    random = np.random.default_rng(0)
    found = [compare(drawn_trials(random, 600, ratio)) for _ in range(300)]
    assert np.mean([result.passes.low <= ratio <= result.passes.high for result in found]) > 0.92
    shown_share = np.mean([result.shows_effect for result in found])
    assert shown_share < 0.05 if ratio == 1 else shown_share > 0.3


def test_as_many_more_posts_as_it_asks_for_show_the_effect():
    random = np.random.default_rng(1)
    needed = int(np.median([compare(drawn_trials(random, 200, 0.6)).posts_needed for _ in range(60)]))
    assert needed > 200
    assert np.mean([compare(drawn_trials(random, 200 + needed, 0.6)).shows_effect for _ in range(60)]) > 0.6


def run_platform(live, efficacy, post_count):
    """Each reader reposts with a chance of 0.4, unless the post ranks last for them and the shield holds."""
    random = np.random.default_rng(0)
    live.send(*({"user": reader, "kind": "follow", "source": "ann"} for reader in READERS))
    for first in range(0, post_count, 10):
        posts = [f"p{number}" for number in range(first, first + 10)]
        live.send(*({"id": post, "author": "ann", "text": f"BADWORD {post}"} for post in posts))
        live.now += SECOND
        live.plan()
        live.now += 5 * MINUTE
        reposts = []
        for reader in READERS:
            order = live.rerank(reader, [*posts, "harmless"])
            last = order[order.index("harmless") + 1 :]
            chosen = [post for post in posts if random.random() < 0.4 * (1 - efficacy * (post in last))]
            reposts += [{"id": f"{reader} {post}", "author": reader, "repost_of": post} for post in chosen]
        live.send(*reposts)
        live.now += 3 * HOUR


@pytest.mark.parametrize("efficacy", [0.7, 0])
def test_a_platform_that_obeys_reranking_gets_its_own_efficacy_back(tmp_path, efficacy, monkeypatch):
    lots = np.random.default_rng(3)  # each ledger has a salt of its own, and a test must repeat
    monkeypatch.setattr("sparseshield.engine.casework.is_drawn", lambda _, share: lots.random() < share)
    live = Stepped(tmp_path, bad_word, holdout=0.3, expiry_hours=2)
    assert "Nothing has been measured yet" in live.client.get("/dashboard/effect").text
    run_platform(live, efficacy, 120)
    live.restart(holdout=0.3, expiry_hours=2)

    found = live.client.get("/v1/holdout").json()
    assert found["shielded_posts"] + found["held_out_posts"] == 120
    assert found["pass_ratio_low"] < 1 - efficacy < found["pass_ratio_high"]
    assert found["leak_ratio_low"] < 1 - efficacy < found["leak_ratio_high"]
    assert found["shows_effect"] == bool(efficacy)
    page = re.sub(r"\s+", " ", live.client.get("/dashboard/effect").text)
    assert ("less</b> than those" if efficacy else "No effect shows so far") in page

    (exported,) = csv.DictReader(io.StringIO(live.client.get("/v1/export?format=holdout").text))
    assert float(exported["pass_ratio_high"]) == pytest.approx(found["pass_ratio_high"])
    trials = list(csv.DictReader(io.StringIO(live.client.get("/v1/export?format=trials").text)))
    assert sum(int(row["passes"]) for row in trials if row["held_out"] == "true") == found["held_out_passes"]
    statements = live.client.get("/v1/export?format=dsa&clause=1&explanation=hate").text.splitlines()
    assert len(statements) == found["shielded_posts"]

    live.send({"id": "next", "author": "ann", "text": "BADWORD"})
    live.plan()
    assert live.decisions()["next"]["efficacy"] == pytest.approx(max(efficacy, 0.05), abs=0.15)
    live.close()


def test_the_lot_draws_its_share_and_shadow_mode_draws_none(tmp_path):
    for mode, least, most in ("enforce", 25, 75), ("shadow", 0, 0):
        live = Stepped(tmp_path / mode, bad_word, holdout=0.25, mode=mode)
        live.send(*({"id": number, "author": "ann", "text": "BADWORD"} for number in range(200)))
        assert least <= sum(decision["held_out"] for decision in live.decisions().values()) <= most
        live.close()


def test_only_passes_that_stand_count_and_only_while_the_flag_does(tmp_path):
    live = Stepped(tmp_path, bad_word, holdout=1e-9)
    live.send({"user": "bob", "kind": "follow", "source": "ann"}, {"id": "p", "author": "ann", "text": "BADWORD"})
    live.plan()
    for number in range(3):
        live.send({"id": f"r{number}", "author": "bob", "repost_of": "p"})
        live.send({"id": f"r{number}", "deleted": True})
    live.send({"id": "stands", "author": "bob", "repost_of": "p"})
    live.client.post(f"/v1/decisions/{live.decisions()['p']['id']}/reverse")
    live.send({"id": "after", "author": "cy", "repost_of": "p"})
    assert live.client.get("/v1/holdout").json()["shielded_passes"] == 1
    live.close()


def test_ending_the_holdout_releases_its_posts(tmp_path, monkeypatch):
    monkeypatch.setattr("sparseshield.engine.casework.is_drawn", lambda *_: True)
    live = Stepped(tmp_path, bad_word, holdout=0.5)
    live.send({"user": "bob", "kind": "follow", "source": "ann"}, {"id": "p", "author": "ann", "text": "BADWORD"})
    live.plan()
    live.service.check_itself()
    assert (live.rerank("bob", ["p", "x"]), live.service.health.problems) == (["p", "x"], {})
    live.restart()
    assert live.rerank("bob", ["p", "x"]) == ["x", "p"]
    live.close()
