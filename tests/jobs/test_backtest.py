import csv
import json

import polars as pl
import pytest
from stories import DAY, HOUR, START, Story, bad_word, did

import sparseshield as ss
from sparseshield.forecast import forecaster
from sparseshield.jobs.replay import Replay
from sparseshield.posts.generate import generate_stream

NOW = 10 * HOUR


def counts(method):
    return method.direct, method.descended, method.inferred


@pytest.fixture
def story():
    story = Story()
    story.habit("bob", ["cy"], posts=8)
    story.habit("ann", ["bob"])
    return story


@pytest.fixture
def backtest(story, tmp_path):
    return lambda **options: ss.backtest(story.write(tmp_path), detector=bad_word, **options)


def test_direct_and_descended_reposts_are_counted_apart(story, backtest):
    post = story.post("ann", NOW, "BADWORD")
    story.repost("quick", NOW + 60, post)
    story.repost("stranger", NOW + 100, post)
    story.like("liker", NOW + 100, post)
    story.repost("di", NOW + 400, post, via=story.repost("cy", NOW + 300, post, story.repost("bob", NOW + 200, post)))
    result = backtest()
    assert (result.flagged_count, result.engagement_count, result.early_count, result.real_reach) == (1, 4, 1, 4)
    assert result.known_edge_share == 0.5
    for method in result.methods.values():
        assert (counts(method), method.prevented_share, method.feeds_touched) == ((1, 2, 0), 0.75, 1)
        assert method.interval[0] < 0.75 < method.interval[1]
        assert method.load.most_shielded == [(did("bob"), 1)]
    assert [effect.prevented_share for effect in result.references.values()] == [0.5, 0.75, 1, 0]
    assert list(result.references) == ["most-active", "regulars", "everyone", "nothing"]
    assert result.winner is None


def test_descent_without_via_is_marked_as_inferred(story, backtest):
    for number in range(5):
        post = story.post("ann", NOW + number * HOUR, "BADWORD")
        story.repost("bob", NOW + number * HOUR + 600, post)
        story.repost("cy", NOW + number * HOUR + 1200, post)
    method = backtest(budget=1).methods["min-spread"]
    assert (method.direct, method.descended) == (5, 0)
    assert method.inferred > 0


def test_a_shield_counts_only_after_it_is_set(story, backtest):
    post = story.post("stranger", NOW, "BADWORD")
    story.repost("ann", NOW + HOUR, post)
    story.repost("bob", NOW + HOUR + 30, post)
    story.repost("cy", NOW + 2 * HOUR, post)
    result = backtest()
    assert (result.engagement_count, counts(result.methods["min-spread"])) == (3, (1, 0, 0))


def test_a_forum_counts_the_replies_below_a_shielded_user(tmp_path):
    def comment(name, author, time, parent="t3_s", body="hello"):
        return {"id": name, "author": author, "body": body, "parent_id": parent, "link_id": "t3_s"} | {
            "created_utc": START + time
        }

    comments = [comment(f"p{n}", "ann", n * HOUR) for n in range(3)]
    comments += [comment(f"r{n}", "bob", n * HOUR + 600, f"t1_p{n}") for n in range(3)]
    comments += [comment("bad", "ann", NOW, body="BADWORD"), comment("other", "eve", NOW + 500, "t1_bad")]
    chain = [("a", "bob", "bad"), ("b", "bob", "a"), ("c", "cy", "b"), ("d", "di", "c")]
    comments += [comment(name, user, NOW + 600 + n, f"t1_{above}") for n, (name, user, above) in enumerate(chain)]
    (tmp_path / "RC").write_text("".join(json.dumps(row) + "\n" for row in comments))
    result = ss.backtest(tmp_path / "RC", detector=bad_word)
    assert (result.engagement_count, result.real_reach, counts(result.methods["degree"])) == (4, 4, (1, 2, 0))


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    path = tmp_path_factory.mktemp("backtest") / "stream.jsonl"
    return path, generate_stream(path, events=12_000, users=150, rule="complex", seed=3)


def test_the_count_equals_a_walk_over_the_true_paths(generated, monkeypatch):
    path, truth = generated
    shields, first_decisions = {}, {}

    rounds = Replay.rounds

    def noting(replay):
        for planned in rounds(replay):
            first_decisions.setdefault(planned.case.post_id, replay.now)
            if planned.attempt and planned.attempt.added:
                shields.update({(planned.case.post_id, user): replay.now for user in planned.attempt.added.users})
            yield planned

    monkeypatch.setattr(Replay, "rounds", noting)
    result = ss.backtest(path, all_posts=True, sample=0.1, methods="min-spread", budget=5, expiry_hours=1e6)
    direct, prevented, later = set(), set(), 0
    for repost in truth.reposts.filter(pl.col.post.is_in(list(first_decisions))).iter_rows(named=True):
        later += repost["time"] > first_decisions[repost["post"]]
        if shields.get((repost["post"], repost["user"]), repost["time"]) < repost["time"]:
            direct.add(repost["id"])
        if repost["id"] in direct or repost["via"] in prevented:
            prevented.add(repost["id"])
    method = result.methods["min-spread"]
    assert (result.engagement_count, method.feeds_touched) == (later, len(shields))
    assert counts(method) == (len(direct), len(prevented - direct), 0)
    assert len(prevented) > len(direct) > 20


def test_min_spread_prevents_most_at_equal_feeds(generated):
    result = ss.backtest(generated[0], all_posts=True, sample=0.08, budget=5)
    methods = result.methods
    assert result.to_polars().sort("share_at_equal_feeds")["method"][-1] == "min-spread"
    equal = {name: method.at_equal_feeds for name, method in methods.items()}
    assert len({effect.feeds_touched for effect in equal.values()}) == 1
    assert equal["min-spread"].prevented > 1.1 * max(equal["degree"].prevented, equal["sparse-shield"].prevented)
    assert 0.6 < methods["min-spread"].estimated_saved / methods["min-spread"].prevented < 1.5


def test_a_function_is_a_method(story, backtest):
    story.repost("bob", NOW + 200, story.post("ann", NOW, "BADWORD"))

    def everyone_but_bob(graph, budget, sources):
        assert sources[0] == did("ann")
        return [user for user in graph.users if user not in (did("bob"), *sources)][:budget]

    result = backtest(methods=[lambda *_: [did("bob")], everyone_but_bob])
    assert {name: method.direct for name, method in result.methods.items()} == {"lambda": 1, "everyone_but_bob": 0}
    with pytest.raises(ss.InputError, match=r"'lambda'.*list of user ids"):
        backtest(methods=lambda *_: 5)


@pytest.mark.parametrize("strategy", ["counteractive", "preventive"])
def test_a_function_decides_in_run_as_in_backtest(story, backtest, tmp_path, strategy):
    story.repost("bob", NOW + 200, story.post("ann", NOW, "BADWORD"))

    def only_bob(graph, budget, sources):
        assert bool(sources) == (strategy == "counteractive")
        return [did("bob")]

    policy = {"strategy": strategy}
    assert backtest(methods=only_bob, policy=policy).methods["only_bob"].direct == 1
    run = ss.run(story.write(tmp_path), detector=bad_word, method=only_bob, policy=policy, out=tmp_path / "run")
    assert [decision.rounds[0].users for decision in run.decisions] == [[did("bob")]]
    assert run.method == run.to_dict()["method"] == "only_bob"
    assert "only_bob" in (tmp_path / "run" / "report.html").read_text()
    assert "min-spread" not in (tmp_path / "run" / "decisions.jsonl").read_text()


def test_a_clear_lead_makes_a_winner(story, backtest):
    for hour in range(12):
        story.repost("bob", NOW + hour * HOUR + 200, story.post("ann", NOW + hour * HOUR, "BADWORD"))
        story.like("di", NOW + hour * HOUR + 900, story.post("ann", NOW + hour * HOUR + 800))

    def only(user):
        return lambda graph, *_: [did(user)] if did(user) in list(graph.users) else []

    assert backtest(methods=["min-spread", only("di")], budget=1).winner == "min-spread"
    assert backtest(methods=["min-spread", only("bob")], budget=1).winner is None


def test_a_method_does_as_well_alone_as_beside_others(generated):
    options = {"all_posts": True, "sample": 0.005}
    alone = ss.backtest(generated[0], methods="degree", threads=1, **options).methods["degree"]
    assert ss.backtest(generated[0], threads=2, **options).methods["degree"].by_budget == alone.by_budget


def test_the_forecast_is_learnt_once_and_no_round_uses_a_later_fit(generated, monkeypatch):
    known_until, ahead = {}, []  # the event up to which each model was fitted; how far each round's model knew more
    fitted, predict = forecaster.fitted, forecaster.Forecaster.predict

    def noting_fit(model, request, random):
        assert request.past.end not in known_until.values()
        known_until[result := fitted(model, request, random)] = request.past.end
        return result

    def noting_round(self, past, *rest):
        ahead.append((known_until.get(self.model, 0) - past.end, past.end))
        return predict(self, past, *rest)

    monkeypatch.setattr(forecaster, "fitted", noting_fit)
    monkeypatch.setattr(forecaster.Forecaster, "predict", noting_round)
    ss.backtest(generated[0], all_posts=True, sample=0.05, threads=1)
    assert len(known_until) > 5
    assert max(lead for lead, _ in ahead) == 0
    assert all(lead > -2000 for lead, end in ahead if end > 5000)


@pytest.mark.parametrize(("crowd_at", "fit_count"), [(NOW + 300, 1), (NOW + 3 * DAY, 0)])
def test_the_forecast_is_refitted_for_a_review_but_not_for_an_erasure(
    story, backtest, monkeypatch, crowd_at, fit_count
):
    fits = []
    monkeypatch.setattr(forecaster, "fitted", lambda model, *_: fits.append(model) or model)
    story.post("ann", NOW, "BADWORD")
    harmless = story.post("bob", crowd_at, "hello")
    for number in range(1100):
        story.like(f"liker{number}", crowd_at + 1, harmless)
    story.erase("liker0", NOW + 4 * DAY)
    backtest()
    assert len(fits) == fit_count


def test_first_time_reposters_cannot_be_foreseen(tmp_path):
    """Every reader appears once, so any prevention at all could only have come from the future."""
    rows = [f"ann,r{day}-{n},{START + day * DAY + n * 600:.0f}" for day in range(10) for n in range(8)]
    (tmp_path / "e.csv").write_text("\n".join(["source,target,time", *rows]))
    result = ss.backtest(tmp_path / "e.csv", all_posts=True, probability=0.5)
    assert (result.post_count, result.engagement_count, result.known_edge_share) == (10, 70, 0)
    assert all(method.feeds_touched and not method.prevented for method in result.methods.values())


def test_the_command_writes_a_page_and_tables(story, cli, tmp_path):
    story.repost("<b>x</b>", NOW + 600, story.post("ann", NOW))
    story.habit("ann", ["<b>x</b>"], start=NOW + HOUR)
    done = cli("backtest", story.write(tmp_path), "--all-posts", "--budget", "3", "--out", "out", "--json")
    result = json.loads(done.stdout)
    assert list(result["methods"]) == ["min-spread", "degree", "sparse-shield"]
    assert all(method["prevented_share"] > 0 < method["feeds_touched"] for method in result["methods"].values())
    assert json.loads((tmp_path / "out/backtest.json").read_text())["methods"] == result["methods"]
    rows = list(csv.DictReader((tmp_path / "out/backtest.csv").read_text().splitlines()))
    assert [row["budget"] for row in rows if row["method"] == "degree"] == ["1", "2", "3"]
    page = (tmp_path / "out/backtest.html").read_text()
    assert "cannot see what people would have done instead" in page
    assert "<b>x</b>" not in page


@pytest.mark.parametrize(("text", "headline"), [("hello", "No post was flagged"), ("BADWORD", "No flagged post was")])
def test_nothing_to_prevent_is_said(story, backtest, tmp_path, caplog, text, headline):
    story.post("ann", NOW, text)
    assert backtest(out=tmp_path / "out").methods["min-spread"].prevented_share == 0
    assert headline in (tmp_path / "out/backtest.html").read_text()
    assert "nothing could be prevented" in caplog.text


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ("source,target\na,b", {"all_posts": True}, "without times"),
        ("source,target,time\na,b,2026-01-01", {"detector": bad_word}, "--all-posts"),
        ("source,target,time\na,b,2026-01-01", {"sample": 0}, "sample"),
        ("source,target,time\na,b,2026-01-01", {"methods": ["best"]}, "unknown method"),
    ],
)
def test_bad_requests_are_refused(tmp_path, table, options, cause):
    (tmp_path / "e.csv").write_text(table)
    with pytest.raises(ss.InputError, match=cause):
        ss.backtest(tmp_path / "e.csv", **options)


def test_every_real_stream(shared):
    for file in (shared / "data/streams").rglob("*.*"):
        result = ss.backtest(file, all_posts=True, sample=0.02, methods="degree")
        assert result.log.event_count > 0
        assert 0 <= result.methods["degree"].prevented <= result.engagement_count
