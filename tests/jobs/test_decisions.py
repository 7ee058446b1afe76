import json
import stat

import numpy as np
import pytest
from stories import DAY, HOUR, MINUTE, Story, bad_word, did, names

import sparseshield as ss

NOW = 10 * HOUR


@pytest.fixture
def story():
    story = Story()
    story.habit("ann", ["bob", "cy", "di"], posts=2)
    return story


@pytest.fixture
def decide(story, tmp_path):
    return lambda **options: ss.run(story.write(tmp_path), detector=bad_word, **options).decisions


def test_a_short_history_is_enough_to_shield(story, decide):
    post = story.post("ann", NOW, "BADWORD")
    (decision,) = decide()
    assert (decision.post_id, decision.outcome, names(decision.users)) == (post, "shielded", ["bob", "cy", "di"])
    assert decision.decided_at == "2026-03-02T10:01:00Z"
    assert (decision.feeds_touched, decision.audience_count, decision.audience_share) == (3, 3, 1)
    assert 1 <= decision.estimate.reach < 2  # someone unknown may come
    assert 0.5 < decision.estimate.saved < 3


def test_every_flagged_post_has_one_outcome(story, decide):
    story.like("fay", HOUR, story.post("eve", 0))
    for hour in range(300):
        story.post("eve", 2 * HOUR + hour)
    posts = [story.post(user, NOW + place, "BADWORD") for place, user in enumerate(["ann", "eve", "stranger", "bob"])]
    decisions = decide(min_saving=0.1)
    assert [decision.post_id for decision in decisions] == posts
    assert [d.outcome for d in decisions] == ["shielded", "not worth shielding", *["no known audience"] * 2]
    assert [bool(d.users) for d in decisions] == [True, False, False, False]
    assert [d.estimate is None for d in decisions] == [False, False, True, True]


def test_an_unhandled_post_is_planned_again_when_reposted(story, decide):
    story.repost("ann", NOW + HOUR, story.post("stranger", NOW, "BADWORD"))
    (decision,) = decide()
    assert (names(decision.sources), names(decision.users)) == (["ann", "stranger"], ["bob", "cy", "di"])
    assert [added.time for added in decision.rounds] == ["2026-03-02T11:01:00Z"]


@pytest.mark.parametrize("budget", [0, 2, 4, 50])
def test_the_budget_is_for_life_and_earlier_picks_stay(story, decide, budget):
    story.habit("hub", ["x", "y", "z"])
    post = story.post("ann", NOW, "BADWORD")
    (before,) = decide(budget=budget)
    story.repost("hub", NOW + HOUR, post)
    (after,) = decide(budget=budget)
    assert (len(before.users), len(after.users)) == (min(budget, 3), min(budget, 6))
    assert after.rounds[:1] == before.rounds
    assert after.users == [user for added in after.rounds for user in added.users]
    assert after.estimate.saved == pytest.approx(sum(sum(added.gains) for added in after.rounds))
    assert after.estimate.reach_by_step_without_plan[-1] == pytest.approx(after.estimate.reach_without_plan)


def test_engaged_and_exempt_users_are_left_out(story, decide):
    story.like("bob", NOW + 10, story.post("ann", NOW, "BADWORD"))
    assert names(decide(exclude=did("cy"))[0].users) == ["di"]


@pytest.mark.parametrize("act", [Story.quote, Story.reply, Story.like])
def test_only_reposters_are_sources(story, decide, act):
    act(story, "ann", NOW + 10, story.post("stranger", NOW, "BADWORD"))
    (decision,) = decide(min_saving=3)
    assert names(decision.sources) == ["stranger"]


def test_an_undone_repost_makes_no_source(story, decide):
    story.delete(NOW + 20, story.repost("ann", NOW + 10, story.post("stranger", NOW, "BADWORD")))
    (decision,) = decide()
    assert (names(decision.sources), decision.outcome) == (["stranger"], "no known audience")


@pytest.mark.parametrize("method", ss.METHODS)
def test_no_method_pads_its_plan(story, decide, method):
    story.habit("star", [f"fan{number}" for number in range(20)])
    story.habit("bob", ["behind"])
    story.post("ann", NOW, "BADWORD")
    users = set(names(decide(method=method)[0].users))
    assert users - {"behind"} == {"bob", "cy", "di"}
    assert method != "min-spread" or "behind" not in users


def test_the_best_connected_reader_is_picked_first(story, decide):
    story.habit("cy", [f"fan{number}" for number in range(10)], start=3 * HOUR)
    story.post("ann", NOW, "BADWORD")
    assert names(decide(budget=1)[0].users) == ["cy"]


def test_a_late_decision_has_less_to_save(story, decide):
    story.post("ann", NOW, "BADWORD")
    assert decide(delay=2 * HOUR)[0].estimate.saved < decide(delay=MINUTE)[0].estimate.saved / 2


def test_the_window_slides(story, decide):
    story.post("ann", 15 * DAY, "BADWORD")
    assert decide()[0].outcome == "no known audience"
    assert decide(window=16)[0].outcome == decide(window=float("inf"))[0].outcome == "shielded"


def test_an_authors_date_moves_neither_the_window_nor_the_decision(story, decide, tmp_path):
    story.post("eve", NOW - 5, createdAt="2099-01-01T00:00:00Z")
    story.post("ann", NOW, "BADWORD", createdAt="2014-01-01T00:00:00Z")
    story.post("ann", NOW + 60, "BADWORD", createdAt="2099-01-01T00:00:00Z")
    assert [(len(d.users), d.decided_at) for d in decide()] == [(3, f"2026-03-02T10:0{minute}:00Z") for minute in "12"]
    assert ss.read_graph(story.write(tmp_path)).edge_count == 3


def test_a_deleted_post_leaves_no_decision(story, decide):
    story.delete(NOW + HOUR, story.post("ann", NOW, "BADWORD"))
    assert decide() == []


def test_a_viral_post_is_not_planned_for_every_repost(story, decide):
    post = story.post("stranger", NOW, "BADWORD")
    for number in range(40):
        story.habit(f"u{number}", [f"fan{number}"])
        story.repost(f"u{number}", NOW + 2 * MINUTE * (number + 1), post)
    (decision,) = decide(probability=0.5)
    assert 8 <= len(decision.rounds) < 20


def test_files_are_private_and_hold_only_flagged_text(story, decide, tmp_path):
    story.post("ann", NOW, "BADWORD")
    story.post("ann", NOW + 1, "harmless remark")
    decide(out=tmp_path / "out")
    files = sorted((tmp_path / "out").iterdir())
    assert [(file.name, stat.S_IMODE(file.stat().st_mode)) for file in files] == [
        ("by-user.csv", 0o600),
        ("decisions.jsonl", 0o600),
        ("report.html", 0o600),
    ]
    assert not any("harmless remark" in file.read_text() for file in files)
    assert json.loads(files[1].read_text()).items() >= {"text": "BADWORD", "probability": "learned", "seed": 0}.items()


@pytest.mark.parametrize(
    "options",
    [{"budget": -1}, {"delay": -1}, {"window": 0}, {"window": float("nan")}, {"method": "x"}, {"probability": "given"}],
)
def test_bad_options_are_refused(decide, options):
    with pytest.raises(ss.InputError):
        decide(**options)


@pytest.mark.parametrize("probability", ["paper", "weighted-cascade", 0.5])
def test_other_probability_models(story, decide, probability):
    story.post("ann", NOW, "BADWORD")
    expected = {"paper": 3 * (0.5 + 0.5 * 3 / 4), "weighted-cascade": 3, 0.5: 1.5}[probability]
    assert decide(probability=probability)[0].estimate.saved == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(("listed", "left"), [("user\n", ["bob"]), ("id\nbob\n", ["user"]), ("user bob", [])])
def test_the_archive_settles_whether_exclusions_have_a_header(tmp_path, caplog, listed, left):
    rows = [f"p{hour},ann,{hour * HOUR},{'BADWORD' if hour == 3 else 'hi'}," for hour in range(4)]
    rows += [f"{user}{hour},{user},{hour * HOUR + 900},,p{hour}" for hour in range(3) for user in ("user", "bob")]
    (tmp_path / "posts.csv").write_text("\n".join(["id,author,time,text,repost_of", *rows]))
    (tmp_path / "exempt.txt").write_text(listed)
    options = {"detector": bad_word, "exclude": tmp_path / "exempt.txt"}
    assert ss.run(tmp_path / "posts.csv", **options).decisions[0].users == left
    assert ss.backtest(tmp_path / "posts.csv", methods="degree", **options).methods["degree"].feeds_touched == len(left)
    assert "excluded" not in caplog.text


def test_excluding_a_stranger_draws_a_warning(decide, caplog):
    decide(exclude=["bob", did("cy")])
    assert "not in the graph: 1 of 2, such as 'bob'" in caplog.text


@pytest.mark.parametrize(("job", "file"), [("run", "decisions.jsonl"), ("backtest", "backtest.json")])
def test_numpy_numbers_serve_as_settings(story, tmp_path, job, file):
    story.post("ann", NOW, "BADWORD")
    numbers = {name: np.int64(2) for name in ("budget", "seed", "delay", "window")}
    getattr(ss, job)(story.write(tmp_path), detector=bad_word, out=tmp_path, **numbers)
    assert json.loads((tmp_path / file).read_text())["budget"] == 2
