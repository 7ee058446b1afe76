import html
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from live import eventually, running
from stories import DAY, did

from sparseshield.detect import load_detector
from sparseshield.ledger import views
from sparseshield.ledger.database import Database
from sparseshield.ledger.sql import set_fact
from sparseshield.service.dashboard import budgets, traffic
from sparseshield.service.dashboard.cache import CachedValue
from sparseshield.service.dashboard.drawing import NotDrawnError, draw_in_subprocess
from sparseshield.service.dashboard.wrong_flags import wrong_flags
from sparseshield.service.metrics import Metrics
from sparseshield.times import SECOND

VIEWS = ["status", "overview", "review", "review?show=shielded", "budget", "shielded", "risk", "api", "decisions/1"]


def source(client, view):
    return client.get(f"/dashboard/{view}").raise_for_status().text


def words(client, view):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", source(client, view))).split())


def test_without_a_token_there_is_only_a_page_without_data(live, story):
    before = live.anyone.get("/").text
    story.post("ann", DAY, "BADWORD")
    live.tell(story)
    assert live.anyone.get("/").text == before
    assert "Enforcing" not in before
    for path, heading in ("/", "<h1>Overview"), ("/docs", "<h1>HTTP interface"):
        refused = live.anyone.get(path)
        shown = live.platform.get(path)
        assert (refused.status_code, shown.status_code) == (401, 200)
        assert heading in shown.text
        assert heading not in refused.text
        policy = refused.headers["content-security-policy"]
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
    for view in *VIEWS, "decisions/1/text", "decisions/1/words", "decisions/1/figures":
        assert live.anyone.get(f"/dashboard/{view}").status_code == 401
    assert not any("dashboard" in path for path in live.platform.get("/openapi.json").json()["paths"])


def test_text_comes_only_when_a_moderator_asks_for_it(live, story):
    story.post("ann", DAY, "BADWORD folk")
    live.tell(story)
    for view in VIEWS:
        assert "BADWORD" not in source(live.moderator, view)
        assert not re.search("BADWORD|data-verdict|Show the text", source(live.platform, view))
        assert "moderator.token" in source(live.platform, view)
    assert "data-verdict" in source(live.moderator, "review")
    assert words(live.moderator, "decisions/1/words") == "BADWORD folk Words behind the flag, strongest first: BADWORD"
    for view in "text", "words":
        assert live.platform.get(f"/dashboard/decisions/1/{view}").status_code == 403


def test_bad_addresses_are_refused(live):
    for view in "decisions/9", f"decisions/{10**30}", "decisions/9/text", "decisions/9/figures":
        assert live.moderator.get(f"/dashboard/{view}").status_code == 404
    for view in (
        "review?show=x",
        f"review?before_id={10**30}",
        f"review?held={10**30}",
        "risk?start=-1",
        "budget?feeds=0",
    ):
        assert live.moderator.get(f"/dashboard/{view}").status_code == 400
    assert "Nothing here" in words(live.moderator, "review?before=0")
    assert "no decision" in words(live.moderator, "review?find=%27%00")


def test_the_overview_tells_the_state(tmp_path, story):
    with running(tmp_path, mode="shadow") as live:
        empty = words(live.moderator, "overview")
        assert "Shadow mode" in empty
        assert "No event has arrived" in empty
        assert "Healthy." in empty
        assert "Generated" not in empty
        assert empty.count("unknown") == 2
        story.post("ann", DAY, "BADWORD")
        story.post("cy", DAY, "BADWORD too")
        story.post("cy", DAY, None)  # without a text, it is not among the scored
        count = live.tell(story)["event_count"]
        assert "Would rank last for" in words(live.moderator, "review")
        live.moderator.post("/v1/decisions/2/reverse").raise_for_status()
        with live.service.database.writing() as db:
            set_fact(db, "generated", True)
        text = words(live.moderator, "overview")
        for expected in (
            "Generated data.",
            "10 posts scored 20.0% flagged: 2 posts 1 to review",
            f"POST /v1/events {count} events",
            "The flags of bad_word at a threshold of 0.5 have not been measured",
            "100% 95% interval 21% to 100%",
            "8 users, 7 edges",
            "Covers 3 hours",
        ):
            assert expected in text
        eventually(lambda: "Decisions 2 1,000,000 0" in words(live.moderator, "overview"))  # totals are kept a while


def test_budgets_and_the_most_shielded_follow_the_plans(tmp_path, story):
    with running(tmp_path, daily_cap=1) as live:
        post = story.post("ann", DAY, "BADWORD")
        live.tell(story)
        decision = live.decision(post)
        curve = budgets.recent_curve(live.service.database.reader)
        assert len(decision["users"]) == 2
        assert (curve.largest, curve.spent) == (2, 2)
        expected = [decision["rounds"][0]["gains"][0], decision["estimate"]["saved"]]
        assert [curve.saved_at(1), curve.saved_at(50)] == pytest.approx(expected)
        assert f"That is {expected[0] / expected[1]:.0%} of what" in words(live.moderator, "budget?feeds=1")
        eventually(lambda: f"{did('bob')} at the cap 1 of 1" in words(live.moderator, "shielded"))
        live.platform.delete(f"/v1/users/{did('bob')}").raise_for_status()
        assert did("bob") not in source(live.moderator, "shielded")


def test_risky_users_are_for_moderators_and_leave_when_erased(tmp_path):
    rows = "".join(f"user{number},{number / 100},<b>why</b>\n" for number in range(60))
    (tmp_path / "risk.csv").write_text(f"user,risk,reasons\n{rows}")
    with running(tmp_path / "state", risk=str(tmp_path / "risk.csv")) as live:
        assert "For review only" in words(live.moderator, "risk")
        assert "1 user59 <b>why</b> 0.59 2 user58" in words(live.moderator, "risk")
        assert "51 user9 " in words(live.moderator, "risk?start=50")
        assert 'data-refresh="dashboard/risk?start=50"' in source(live.moderator, "risk?start=50")
        assert "user59" not in source(live.platform, "risk")
        live.platform.delete("/v1/users/user59").raise_for_status()
        assert "user59" not in source(live.moderator, "risk")


def test_the_reference_has_every_route_and_its_fields(live):
    text = words(live.platform, "api")
    for path, methods in live.platform.get("/openapi.json").json()["paths"].items():
        assert all(f"{method.upper()} {path} " in text for method in methods)
    assert "viewer string or integer; required" in text
    assert "skipped[].cause string" in text


NOON = 1_772_452_800 * SECOND


@pytest.fixture
def ledger(tmp_path):
    """Decisions of every kind, in batches that share a time."""
    database = Database(tmp_path, create=True)
    now = NOON
    with database.writing() as db:
        for number in range(1, 301):
            verdict = [None, None, None, "confirmed", "reversed"][number % 5]
            times = {"flagged_at": now + number // 7, "expires_at": now + 1000 * (number // 7 - 5.5)}
            judged = {"verdict": verdict, "judged_at": verdict and now - number // 3}
            made = {"detector": "compact", "threshold": 0.5 if number <= 200 else 0.7}
            outcome = [None, "shielded", "no known audience"][number % 3]
            ending = verdict == "reversed" and verdict
            row = {"revision": number, "post_id": str(number), "outcome": outcome, "ending": ending or None}
            row |= times | judged | made
            db.execute(
                f"INSERT INTO decisions ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
            )
    yield database.reader
    database.close()


@pytest.mark.parametrize(
    ("show", "belongs"),
    [
        ("review", lambda number: number % 5 < 3),
        ("unhandled", lambda number: number % 5 < 3 and number % 3 == 2),
        ("shielded", lambda number: number % 5 < 4 and number % 3 == 1 and number >= 42),
        ("judged", lambda number: number % 5 >= 3),
    ],
)
@pytest.mark.parametrize("order", ["harm", "time"])
def test_pages_give_each_decision_once_and_read_only_their_index(ledger, show, belongs, order):
    seen = []
    place = (1 << 62, 0)
    statements = []
    ledger.set_trace_callback(statements.append)
    while place:
        ids, place = views.page(ledger, show, place, NOON, order)
        seen += ids
    assert sorted(seen) == list(filter(belongs, range(1, 301)))
    assert (seen[0] > seen[-1]) == (show != "judged")
    assert views.count(ledger, show, NOON) == str(len(seen))
    ledger.set_trace_callback(None)
    for statement in statements:
        plan = str(ledger.execute(f"EXPLAIN QUERY PLAN {statement}").fetchall())
        assert re.search(f"INDEX decisions_(to_)?{show}|PRIMARY KEY", plan)
        assert "TEMP B-TREE" not in plan


def test_wrong_flags_are_stated_only_for_the_detector_and_threshold_in_use(ledger):
    shipped = load_detector("compact")
    assert wrong_flags(ledger, shipped).measured.value == pytest.approx(1 - shipped.right_flags.share)
    found = wrong_flags(ledger, shipped.with_thresholds(0.7))
    assert found.measured is None
    assert (found.reversed_count, found.judged_count) == (20, 40)
    assert found.judged == pytest.approx((0.5, 0.352, 0.648), abs=0.001)


@pytest.mark.parametrize("name", ["default", "compact"])
def test_the_measured_flags_are_those_of_the_model_card(name):
    card = (Path(__file__).parents[2] / "docs/model-card.md").read_text(encoding="utf-8")
    flags = load_detector(name).right_flags
    assert f"| {flags.right_count} of {flags.flag_count} " in re.search(r"\| Flags on the four ordinary.*", card)[0]


def test_rates_and_silence_come_from_the_history(monkeypatch):
    clock = [0]
    metrics = Metrics()
    monkeypatch.setattr(traffic, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    history = traffic.Traffic(metrics)
    for added in 50, 100, 0:
        clock[0] += 5
        metrics.events.labels("kafka").inc(added)
        history.sample()
    (source,) = history.by_source()
    assert (source.rates, source.rate, source.quiet_seconds, source.lag) == ([10, 20, 0], 10, 5, None)


def test_drawing_happens_elsewhere_and_outlives_its_failures():
    first = draw_in_subprocess(os.getpid)
    assert first != os.getpid()
    assert draw_in_subprocess({}.get, "a plan without shields has no figure") is None
    with pytest.raises(NotDrawnError):
        draw_in_subprocess(int, "no number")
    assert draw_in_subprocess(os.getpid) == first
    with pytest.raises(NotDrawnError):
        draw_in_subprocess(os._exit, 1)
    assert draw_in_subprocess(os.getpid) != first


def test_the_drawing_process_ends_with_a_service_that_is_killed():
    script = f"import os, {draw_in_subprocess.__module__} as own; own.draw_in_subprocess(os.getpid); os._exit(9)"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120, check=False)
    assert (ended.returncode, ended.stderr) == (9, b"")  # the pipe closes only once both have gone


def test_a_slow_count_holds_up_no_page_and_is_not_repeated_at_once():
    may_finish = threading.Event()
    passes = []

    def count():
        may_finish.wait()
        passes.append(started := time.thread_time())
        while time.thread_time() < started + 0.1:
            pass
        return 7

    cached = CachedValue(count)
    assert cached.get() is None
    may_finish.set()
    assert eventually(cached.get) == cached.get() == 7
    assert len(passes) == 1
