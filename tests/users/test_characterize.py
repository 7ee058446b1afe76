import json

import numpy as np
import polars as pl
import pytest
from post_events import NOON, commit, saved
from scipy import stats

import sparseshield as ss
from sparseshield.users.characterizing.statistics import clustered_share, effect
from sparseshield.users.reposts import as_graph
from sparseshield.users.suspended import read_suspended
from sparseshield.users.user_tables import read_labels

USERS = [f"u{number}" for number in range(200)]
LABELS = {user: number < 40 for number, user in enumerate(USERS[:120])}


@pytest.fixture(scope="module")
def features():
    """Hateful users post more, and are otherwise like the rest."""
    random = np.random.default_rng(0)
    posts = random.lognormal(2.0 * (np.arange(200) < 40))
    noise = {name: random.random(200) for name in ("urls_per_post", "betweenness", "love_empath")}
    return pl.DataFrame(
        {"user": USERS, "statuses_per_day": posts, "created_at": random.uniform(1e9, 2e9, 200), **noise}
    )


def test_it_finds_the_planted_difference_and_table_1(features, tmp_path):
    # Each hateful user reposts another, and an unlabelled user. Each normal user reposts one normal user.
    edges = [(USERS[author], USERS[user]) for user in range(40) for author in ((user + 1) % 40, 150 + user)]
    edges += [(USERS[40 + (user + 1) % 80], USERS[40 + user]) for user in range(80)]
    found = ss.users.characterize(
        features, LABELS, edges=ss.Graph.from_edges(edges), suspended=USERS[190:], out=tmp_path
    )
    assert list(found.group_sizes.values()) == [40, 80, 80, 80, 10, 190]
    table = found.to_polars()
    clear = table.filter(pl.col.finding != "unclear", pl.col.pair == "labels")
    assert clear["measure", "finding"].rows() == [("statuses_per_day", "higher")]
    assert (table["corrected_p"] >= table["p"]).all()
    flows = {(flow.reposters, flow.authors): (flow.share, flow.times_more_likely) for flow in found.flows}
    assert (flows["hateful", "hateful"], flows["normal", "normal"], flows["normal", "hateful"]) == (
        (0.5, 2.5),
        (1, 2.5),
        (0, 0),
    )
    page = (tmp_path / "characterization.html").read_text()
    assert page.count("<img") == 9
    assert "Not in the data" in page
    assert json.loads((tmp_path / "characterization.json").read_text())["test_count"] == 15 + 6


def test_the_page_counts_the_users_and_columns_that_were_compared():
    features = pl.DataFrame({"user": USERS, **{f"own_{number}": [1.0] + [None] * 199 for number in range(62)}})
    found = ss.users.characterize(features.with_columns(own_0=pl.int_range(200).replace(3, None)), LABELS)
    text = " ".join(found.html.split())
    assert "119 of the 200 users with features were compared. Of 1 comparison," in text
    assert "The table has 2 more columns" in text
    assert "<dd>own 0" in text


def test_effects_against_their_definitions():
    random = np.random.default_rng(0)
    first, second = random.poisson(3, 30) * 1.0, random.poisson(2, 50) * 1.0
    found = effect(first, second)
    assert found.delta == pytest.approx(np.sign(first[:, None] - second).mean())
    assert found.p == pytest.approx(
        max(test(first, second).pvalue for test in (stats.mannwhitneyu, stats.brunnermunzel))
    )
    assert found.welch_p == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)
    assert (effect(np.ones(5), np.ones(5)).p, effect(np.ones(3), np.zeros(3)).interval[0] < 0) == (1, True)


def test_one_user_of_a_rare_word_is_no_finding():
    few, many = np.r_[1.0, np.zeros(24)], np.zeros(500)
    assert stats.mannwhitneyu(few, many).pvalue < 0.001 < 0.05 < effect(few, many).p


def test_intervals_cover_the_truth():
    random, truth = np.random.default_rng(0), 2 * stats.norm.cdf(0.7 / np.sqrt(2)) - 1
    deltas = [effect(random.normal(0.7, size=25), random.normal(size=60)).interval for _ in range(200)]
    assert 0.91 < np.mean([low < truth < high for low, high in deltas]) < 0.99
    totals = random.geometric(0.05, (200, 60))
    shares = [clustered_share(random.binomial(row, random.beta(0.6, 1.4, 60)), row, 0.3)[1] for row in totals]
    assert 0.90 < np.mean([low < 0.3 < high for low, high in shares]) < 0.99


def test_the_papers_feature_file_needs_nothing_else(shared, cli, tmp_path):
    rows = pl.read_csv(shared / "data/users/ribeiro_sample/Hateful_test.csv", infer_schema=False)
    number = pl.int_range(pl.len())
    hate = (number % 3).replace_strict(
        {0: "hateful", 1: "normal", 2: "other"}
    )  # the sample has no labels: these are made up
    rows = rows.with_columns(is_63_2=number < 5, hate_neigh=number % 2 == 0)
    rows.select(number.alias("user_id"), hate.alias("hate"), pl.all()).write_csv(
        tmp_path / "users_neighborhood_anon.csv"
    )
    found = json.loads(cli("users", "characterize", "--features", "users_neighborhood_anon.csv", "--json").stdout)
    assert [found["groups"][name] for name in ("hateful", "normal", "hateful neighbours", "suspended")] == [7, 7, 10, 5]
    assert found["test_count"] == 3 * 26


def test_the_papers_edges_name_the_retweeter_first(tmp_path):
    (tmp_path / "users.edges").write_text("1 1\n1 2\n2 2\n")
    assert as_graph(tmp_path / "users.edges").to_polars()["source", "target"].rows() == [("2", "1")]


def test_other_features_are_compared_and_their_names_stay_text():
    table = pl.DataFrame({"user": USERS, "<script>x</script>": range(200)})
    found = ss.users.characterize(table, LABELS)
    assert [contrast.finding for contrast in found.contrasts] == ["lower"]
    assert "<script>" not in found.html


def test_suspensions_from_account_events(tmp_path):
    def account(user, at, status=None):
        return {"did": user, "time_us": NOON + at, "account": {"active": status is None, "status": status}}

    events = [
        *(account("back", 2), account("back", 1, "suspended"), account("down", 1, "takendown")),
        *(account("left", 1, "deactivated"), account("fled", 1, "suspended"), account("fled", 2, "deleted")),
        *(commit("slow", "1", text="hi"), account("slow", 1, "throttled")),
        {
            "$type": "message",
            "payload": {"did": "v2", "time": "2026-03-02T10:00:00Z", "account": {"status": "suspended"}},
        },
        {"$type": "message", "payload": {"did": "v2", "time": "2026-03-03T10:00:00Z", "identity": {}}},
    ]
    path = saved(events, tmp_path / "a.jsonl")
    found = ss.users.suspensions(path, out=tmp_path / "s.csv")
    expected = {"back": False, "down": True, "fled": True, "slow": False, "v2": True}
    for source in path, found:
        assert dict(read_suspended(source)[0].rows()) == expected | {"left": None}
    assert dict(read_labels(found).rows()) == expected
    assert "1 takendown" in found._repr_html_()
    assert dict(read_suspended(tmp_path / "s.csv")[0].rows()) == expected
    with pytest.raises(ss.InputError, match="no account events"):
        ss.users.suspensions(saved([commit("ann", "1", text="hi")], path))


@pytest.mark.parametrize(
    "content", ["u1\nu2\n", '["u1", "u2"]', "user,when\nu1,2026-01-01\nu2,2026-01-02\n", "id;gone\nu1;1\nu2;1\nu3;0\n"]
)
def test_lists_and_tables_of_suspended_users(content, tmp_path):
    (tmp_path / "s.csv").write_text(content)
    assert sorted(read_suspended(tmp_path / "s.csv")[0].filter("label")["user"]) == ["u1", "u2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give labels"),
        ({"labels": {"u1": 1, "u2": 1}}, "no user is labelled normal"),
        ({"labels": {"u1": 1, "nobody": 0}}, "'nobody' has no features"),
        ({"labels": {"u1": 1, "u2": 0}}, "need 2 users"),
        ({"suspended": ["nobody"]}, "none of the users"),
        ({"labels": LABELS, "edges": pl.DataFrame({"source": ["x"], "target": ["y"]})}, "no repost joins"),
    ],
)
def test_bad_input(features, options, message, tmp_path):
    with pytest.raises(ss.InputError, match=message):
        ss.users.characterize(features, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
