import json
from random import Random

import numpy as np
import polars as pl
import pytest

import sparseshield as ss
from sparseshield.users.sampling.estimates import Visits, durw_weights
from sparseshield.users.sampling.walk import walk

USERS = 400


@pytest.fixture(scope="module")
def reposted():
    """Whom each user reposts. The popular repost nobody, which misleads a walk."""
    random = np.random.default_rng(0)
    popularity = np.r_[np.full(20, 30.0), np.ones(USERS - 20)]
    counts = np.r_[np.zeros(20, int), random.geometric(0.15, USERS - 20)]
    return {
        str(user): [
            str(other) for other in random.choice(USERS, count, False, popularity / popularity.sum()) if other != user
        ]
        for user, count in enumerate(counts)
    }


@pytest.fixture(scope="module")
def graph(reposted):
    return ss.Graph.from_edges(
        [(author, user) for user, authors in reposted.items() for author in authors], users=reposted
    )


def true_mean(reposted):
    return np.mean([len(authors) for authors in reposted.values()])


def test_it_follows_reposters_to_authors_and_gives_edges_back_in_our_direction(graph, reposted):
    found = ss.users.sample(graph, 100)
    assert len(set(found.users)) == 100
    assert found.to_polars()["out_degree"].to_list() == [len(reposted[user]) for user in found.users]
    expected = {(author, user) for user in found.users for author in reposted[user] if author in found.users}
    assert set(found.edges.rows()) == expected
    assert found.out_degrees()["at_least"][0] == pytest.approx(1)


@pytest.mark.parametrize("knows_size", [True, False])
def test_the_estimate_is_unbiased_and_knows_its_error(reposted, knows_size):
    random = Random(0)
    population = list(reposted) if knows_size else lambda: random.randrange(USERS)
    samples = [ss.users.sample(reposted.get, 120, population=population, seed=seed) for seed in range(100)]
    means = np.array([one.mean_out_degree for one in samples])
    assert abs(means.mean() - true_mean(reposted)) < 3 * means.std() / 10
    assert np.mean([one.standard_error for one in samples]) == pytest.approx(means.std(), rel=0.25)
    assert (
        np.mean([one.to_polars()["out_degree"].mean() for one in samples]) < true_mean(reposted) - 6 * means.std() / 10
    )


def test_the_published_estimator_comes_right_on_a_long_walk(reposted):
    random = Random(0)
    done = walk(
        reposted.get, lambda: str(random.randrange(USERS)), size=10**6, jump_weight=2, random=random, is_reachable=False
    )
    degrees = [len(authors) for authors in done.fetched.values()]
    assert durw_weights(Visits.of(done), 2) @ degrees == pytest.approx(true_mean(reposted), rel=0.03)


def test_a_sample_of_everyone_is_exact(graph, reposted, caplog):
    found = ss.users.sample(graph, 1000)
    assert (found.mean_out_degree, found.standard_error) == (pytest.approx(true_mean(reposted)), 0)
    assert "only 400 of the 1000" in caplog.text


@pytest.mark.parametrize("knows_size", [True, False])
def test_a_stopped_walk_goes_on_and_asks_nothing_twice(reposted, tmp_path, knows_size):
    asked, state = [], tmp_path / "walk.jsonl"

    def fetch(user):
        if len(asked) == 30 and not fetch.failed:
            fetch.failed = True
            raise TimeoutError
        asked.append(user)
        return reposted[user]

    def population():
        random = Random(5)
        return list(reposted) if knows_size else lambda: random.randrange(USERS)

    fetch.failed, everyone = False, population()
    with pytest.raises(TimeoutError):
        ss.users.sample(fetch, 60, population=everyone, state=state)
    with state.open("ab") as file:
        file.write(b'["17",["4')
    ss.users.sample(fetch, 60, population=everyone, state=state)
    resumed = ss.users.sample(fetch, 90, population=everyone, state=state)
    assert len(asked) == len(set(asked)) == 90
    assert resumed.to_polars().equals(ss.users.sample(reposted.get, 90, population=population()).to_polars())
    assert state.stat().st_mode & 0o077 == 0


def test_another_walk_or_file_is_not_resumed(graph, tmp_path):
    state = tmp_path / "walk.jsonl"
    ss.users.sample(graph, 10, state=state)
    with pytest.raises(ss.InputError, match="has the seed 0, not 1"):
        ss.users.sample(graph, 10, state=state, seed=1)
    state.write_text(state.read_text() + "[7]\n")
    with pytest.raises(ss.InputError, match=r"line 12: .* damaged"):
        ss.users.sample(graph, 10, state=state)
    state.write_text("my notes")
    with pytest.raises(ss.InputError, match="not a walk"):
        ss.users.sample(graph, 10, state=state)
    assert state.read_text() == "my notes"


def test_unavailable_users_do_not_count_as_reposting_nobody():
    found = ss.users.sample(lambda user: None if int(user) % 2 else [1, 3, 999], 30, population=range(100))
    assert found.mean_out_degree == pytest.approx(2)
    assert found.to_dict()["unavailable_count"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "population"), ({"population": []}, "empty"), ({"population": [1], "jump_weight": 0}, "jump weight")],
)
def test_bad_arguments(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.users.sample(lambda user: [], 5, **options)


def test_the_command(graph, cli, tmp_path):
    graph.save(tmp_path / "edges.csv")
    found = json.loads(cli("users", "sample", "edges.csv", "--size", 50, "--out", "s", "--json").stdout)
    assert found["user_count"] == len(ss.read_users(tmp_path / "s/sample.csv")) == 50
    assert pl.read_csv(tmp_path / "s/sample-out-degrees.csv")["share"].sum() == pytest.approx(1)
