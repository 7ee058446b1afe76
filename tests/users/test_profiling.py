import json
from random import Random

import networkx as nx
import numpy as np
import polars as pl
import pytest
from post_events import MINUTE, NOON, address, comment, commit, saved, status, tweet

import sparseshield as ss
from sparseshield.posts import read_archive, read_batches
from sparseshield.users.profiling.centrality import betweenness, eigenvector
from sparseshield.users.timelines import open_timelines
from sparseshield.users.user_tables import read_features

BORN, SEEN = "2026-02-20T10:00:00Z", "2026-03-02T10:00:00Z"  # ten days apart


@pytest.fixture
def rows(tmp_path):
    def find(events, **options):
        found = ss.users.features(saved(events, tmp_path / "a.jsonl"), **{"detector": False, "empath": False} | options)
        return {row["user"]: row for row in found.to_polars().to_dicts()}

    return find


_V1 = {
    "id_str": "ann",
    "created_at": "Fri Feb 20 10:00:00 +0000 2026",
    "statuses_count": 50,
    "followers_count": 30,
    "friends_count": 10,
    "favourites_count": 7,
}
_V2 = {
    "id": "ann",
    "created_at": BORN,
    "public_metrics": {"tweet_count": 50, "followers_count": 30, "following_count": 10},
}
_V2_TWEET = {"id": "1", "author_id": "ann", "text": "hi", "edit_history_tweet_ids": ["1"]}
_TOOT = status(1, "ann", created_at=SEEN) | {
    "account": {"id": "ann", "created_at": BORN, "statuses_count": 50, "followers_count": 30, "following_count": 10}
}


@pytest.mark.parametrize(
    ("event", "favourites"),
    [
        (tweet(2, "bob", timestamp_ms="1772445600000", retweeted_status=tweet(1, "ann") | {"user": _V1}), 7),
        ({"statuses": [tweet(1, "ann", created_at=SEEN) | {"user": _V1}]}, 7),
        ({"data": [_V2_TWEET], "includes": {"users": [_V2]}, "__twarc": {"retrieved_at": SEEN}}, None),
        (_V2_TWEET | {"author": _V2, "created_at": SEEN}, None),
        (_TOOT, None),
        ({"event": "update", "payload": json.dumps(_TOOT)}, None),
    ],
)
def test_profiles(rows, event, favourites):
    ann = rows([event])["ann"]
    assert (ann["account_age_days"], ann["statuses_per_day"], ann["followers_per_followee"]) == (10, 5, 3)
    assert (ann["favorites_count"], ann["created_at"]) == (favourites, 1771581600)


def test_the_latest_profile_wins_and_a_damaged_one_costs_no_post(rows, tmp_path):
    def profiled(number, user, followers):
        return tweet(number, user, timestamp_ms=str(number)) | {"user": {"id_str": user, "followers_count": followers}}

    found = rows([profiled(9, "ann", 5), profiled(8, "ann", 6), profiled(7, "bob", "many"), profiled(6, "cy", -1)])
    assert [(row["followers_count"], row["post_count"]) for row in found.values()] == [(5, 2), (None, 1), (None, 1)]
    assert next(read_batches(tmp_path / "a.jsonl")).details is None


def test_what_a_format_lacks_is_missing(rows):
    ann = rows([comment("a", "ann", "t3_s", "#heading http://example.org")])["ann"]
    assert {name: value for name, value in ann.items() if value is not None} == {
        "user": "ann",
        "post_count": 1,
        "urls_per_post": 1,
    }


def test_reposts_count_as_posts_and_edges_run_to_the_author(rows):
    tags = [{"features": [{"tag": "one"}, {"uri": "https://example.org/long"}]}]
    found = rows(
        [
            commit("ann", "1", text="#one example.org/lo...", facets=tags),
            commit("bob", "1", text="hi", embed={"external": {"uri": "https://example.org"}}),
            commit("bob", "2", "repost", subject={"uri": address("ann", "1")}, at=NOON + MINUTE),
            commit("bob", "3", "repost", subject={"uri": address("cy", "1")}, at=NOON + 4 * MINUTE),
            commit("ann", "4", "like", subject={"uri": address("dee", "1")}),
        ]
    )
    names = "post_count", "in_degree", "out_degree", "time_diff", "urls_per_post", "hashtags_per_post"
    assert {user: [row[name] for name in names] for user, row in found.items()} == {
        "ann": [1, 1, 0, None, 1, 1],
        "bob": [3, 0, 2, 120, 1, 0.5],
        "cy": [0, 1, 0, None, None, None],
    }


@pytest.mark.parametrize("seed", range(3))
def test_timelines_are_the_latest_of_the_whole_merged_archive(seed, tmp_path):
    random, events, made = Random(seed), [], []
    for key in range(400):
        user, at, chance = random.choice("aaabbcde"), NOON + key * MINUTE, random.random()
        if chance < 0.5 or not made:
            events.append(commit(user, str(key), text=f"post {key}", at=at))
            made.append((user, str(key)))
        elif chance < 0.75:
            events.append(commit(user, str(key), "repost", subject={"uri": address(*random.choice(made))}, at=at))
        else:
            operation = "delete" if chance < 0.9 else "update"
            events.append(commit(*random.choice(made[-12:]), operation=operation, text=f"edit {key}", at=at))
    events += [
        {"did": "e", "time_us": NOON + 400 * MINUTE, "account": {"status": "deleted"}},
        *random.sample(events, 100),
    ]
    random.shuffle(events)
    files = [saved(events[part::5], tmp_path / f"{part}.jsonl") for part in range(5)]

    whole = read_archive(files)
    texts = dict(whole.posts["id", "text"].rows())
    everything = whole.posts["author", "time", "text"].rows()
    everything += [
        (user, at, texts.get(post)) for user, at, post in whole.interactions["target", "time", "post"].rows()
    ]
    with open_timelines(files, posts=7) as timelines:
        known = {n: text for numbers, batch in timelines.texts("") for n, text in zip(numbers, batch, strict=True)}
        found = [
            (timelines.users[user], at, known.get(n))
            for user, at, n in timelines.entries["user", "time", "text"].rows()
        ]
    latest = sorted(everything, key=lambda row: -row[1])
    assert found == [row for user in "abcd" for row in [row for row in latest if row[0] == user][:7]]


def test_only_the_listed_users_are_studied(rows):
    events = [
        tweet(3, "bob", retweeted_status=tweet(1, "ann", "#hi")),
        tweet(4, "bob", retweeted_status=tweet(2, "cy")),
    ]
    found = rows(events, users=["bob", "cy", "absent"])
    assert [(user, row["out_degree"], row["hashtags_per_post"]) for user, row in found.items()] == [
        ("bob", 1, 0.5),
        ("cy", 0, 0),
    ]
    with pytest.raises(ss.InputError, match="any of the users listed"):
        rows(events, users=["absent"])


def test_empath_agrees_with_its_own_package(rows):
    from empath import Empath

    texts = ["we love the warm beach and the ocean", "my boss will hate this angry letter"]
    ann = rows([tweet(n, "ann", text.title() + "!") for n, text in enumerate(texts)], empath=True)["ann"]
    expected = {f"{name}_empath": share for name, share in Empath().analyze(texts, normalize=True).items()}
    assert sum(expected.values()) > 0
    assert {name: ann[name] for name in ann if name.endswith("_empath")} == pytest.approx(expected)


def test_vectors_are_averaged_over_posts_and_then_users_and_so_are_scores(rows, tmp_path):
    (tmp_path / "v.txt").write_text("sun 1 0\nrain 0 1\n")
    events = [
        tweet(1, "ann", "Sun sun sun rain zzz"),
        tweet(2, "ann", "rain"),
        tweet(3, "ann", "zzz"),
        tweet(4, "bob", "zzz"),
    ]
    found = rows(events, vectors=tmp_path / "v.txt", detector=lambda texts: [0.9 * (text == "rain") for text in texts])
    assert [found[user][f"{n}_glove"] for user in ("ann", "bob") for n in (0, 1)] == [0.375, 0.625, None, None]
    assert [found["ann"][name] for name in ("hate_mean", "hate_max", "flagged_share")] == pytest.approx(
        [0.3, 0.9, 1 / 3]
    )


@pytest.mark.parametrize("seed", range(3))
def test_centralities_agree_with_networkx(seed):
    graph = nx.gnp_random_graph(60, 0.05, seed, directed=True)
    graph.add_edge(60, 61)
    matrix = nx.to_scipy_sparse_array(graph, dtype=float)
    exact = list(nx.betweenness_centrality(graph, normalized=False).values())
    assert betweenness(matrix, sources=99, seed=0, threads=1) == pytest.approx(exact)
    sampled = [betweenness(matrix, sources=20, seed=run, threads=1) for run in range(100)]
    assert np.mean(sampled) == pytest.approx(np.mean(exact), rel=0.03)
    assert (betweenness(matrix, sources=20, seed=0, threads=3) == sampled[0]).all()
    vector = eigenvector(matrix)
    assert vector == pytest.approx(np.abs(np.linalg.eigh(nx.to_numpy_array(graph.to_undirected()))[1][:, -1]), abs=1e-4)
    assert vector[61] == 0


@pytest.mark.parametrize("seed", range(5))
def test_only_the_leading_component_is_central(seed):
    graph = nx.gnp_random_graph(300, 0.0025, seed, directed=True)
    central = np.flatnonzero(eigenvector(nx.to_scipy_sparse_array(graph, dtype=float)))
    assert set(central) in list(nx.weakly_connected_components(graph))


def test_the_command_on_real_tweets(shared, cli, tmp_path):
    archive = shared / "data/streams/twitter_v1/500-sample.jsonl"
    found = json.loads(cli("users", "features", archive, "--detector", "compact", "--out", "f.csv", "--json").stdout)
    frame = read_features(tmp_path / "f.csv")
    assert frame.shape == (found["user_count"], found["feature_count"] + 1)
    assert frame.select(pl.col.followers_count.count() / pl.len()).item() == 1
    assert ss.read_graph(tmp_path / "f-edges.csv").edge_count == frame["in_degree"].sum() == found["edge_count"]
