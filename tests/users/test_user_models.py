"""`users evaluate` and `users rank`, on generated networks."""

import json
import sys

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import sparseshield as ss
from sparseshield.cli import app
from sparseshield.users.risk.kinds import MODELS

SIZE = 400


def generated(seed=0, size=SIZE, width=3, signal=1.5, homophily=0.7):
    """Edges, features and labels. Harmful users have a high `anger`, and mostly pass on each other's posts."""
    random = np.random.default_rng(seed)
    harmful = np.arange(size) % 4 == 0
    targets = np.repeat(np.arange(size), 6)
    alike = 4 * random.integers(size // 4, size=len(targets))
    alike += ~harmful[targets] * random.integers(1, 4, len(targets))
    sources = np.where(random.random(len(targets)) < homophily, alike, random.integers(size, size=len(targets)))
    values = random.normal(size=(size, width))
    values[:, 0] += signal * harmful
    values[random.random(size) < 0.1, 1] = np.nan
    users = pl.Series("user", np.arange(size))
    features = pl.DataFrame(values, ["anger", *(f"{place}_glove" for place in range(1, width))]).insert_column(0, users)
    return pl.DataFrame({"source": sources, "target": targets}), features, users.to_frame().with_columns(label=harmful)


@pytest.fixture(scope="module")
def world():
    edges, features, labels = generated()
    return ss.Graph.from_edges(edges), features, labels


def auc(ranking, labels):
    risks = np.array([*map(ranking.risks.get, labels["user"].cast(str))])
    harmful = labels["label"].to_numpy()
    return (risks[harmful, None] > risks[~harmful]).mean()


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_the_graph_helps_and_the_thread_count_changes_nothing(world):
    one, two = (ss.users.evaluate(*world, model=MODELS, folds=2, threads=threads) for threads in (1, 2))
    default, boosting, graphsage = one.to_polars()["auc"]
    assert 0.75 < boosting < min(default, graphsage) - 0.05
    assert one == two


def test_shuffled_labels_give_chance():
    edges, features, labels = generated(size=1200)
    shuffled = labels.with_columns(pl.col("label").shuffle(1))
    result = ss.users.evaluate(ss.Graph.from_edges(edges), features, shuffled, model=MODELS, folds=2)
    assert np.allclose(result.to_polars()["auc"], 0.5, atol=0.06)


@pytest.mark.parametrize("model", MODELS)
def test_no_test_label_reaches_training(world, model):
    """Turning every test label over must turn the AUC over exactly."""
    graph, features, labels = world
    turned = labels.with_columns(pl.col("label") ^ (pl.col("user") >= 200))
    splits = [(range(200), range(200, SIZE))]
    aucs = [ss.users.evaluate(graph, features, given, model=model, splits=splits).auc for given in (labels, turned)]
    assert aucs[0] > 0.7
    assert sum(aucs) == pytest.approx(1, abs=1e-12)


def test_a_label_column_among_the_features_is_not_used():
    edges, features, labels = generated(signal=0, homophily=0)
    both = features.with_columns(banned=labels["label"])
    for given in (both, both.select("user", "banned")):
        result = ss.users.evaluate(ss.Graph.from_edges(edges), both, given, label_column="banned", model="boosting")
        assert result.trials[0].feature_count == 3
        assert result.auc < 0.65


def test_copies_of_the_label_are_not_used(caplog):
    edges, features, labels = generated(signal=0, homophily=0)
    label = labels["label"]
    copies = features.with_columns(banned=label, in_good_standing=~label, flag=pl.when(label).then(1))
    result = ss.users.evaluate(edges, copies, labels, model="boosting", folds=2)
    assert result.trials[0].feature_count == 3
    assert result.auc < 0.65
    assert "'in_good_standing' gives the label away" in caplog.text


def test_the_papers_edge_file_is_reversed_without_asking(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edges, features, labels = generated(size=40)
    edges["target", "source"].write_csv("users.edges", separator=" ", include_header=False)
    features.join(labels, on="user").write_csv("users.csv")
    files = ("--edges", "users.edges", "--features", "users.csv", "--labels", "users.csv", "--model", "boosting")
    for step in "evaluate", "rank":
        assert (
            command("users", step, *files, "--json")["graph"]["fingerprint"] == ss.Graph.from_edges(edges).fingerprint
        )


def test_few_labels_many_features_and_no_features():
    edges, features, labels = generated(width=200, signal=2)
    graph = ss.Graph.from_edges(edges)
    assert auc(ss.users.rank(graph, features, labels[:40]), labels[40:]) > 0.85
    assert auc(ss.users.rank(graph, None, labels[:200]), labels[200:]) > 0.85


@pytest.mark.parametrize("model", MODELS)
def test_a_tiny_graph_with_constant_features(model):
    graph = ss.Graph.from_edges([("a", "b"), ("c", "d")])
    features = pl.DataFrame({"user": [*"abcde"], "same": 1.0, "never": None})
    labels = {"a": 1, "b": 1, "c": 0, "d": 0}
    assert ss.users.rank(graph, features, labels, model=model).to_polars()["risk"].is_between(0, 1).sum() == 5
    assert 0 <= ss.users.evaluate(graph, features, labels, model=model, folds=2).auc <= 1


def test_reasons_are_in_words_and_not_in_column_names(world):
    graph, features, labels = world
    reasons = ss.users.rank(graph, features.rename({"anger": "ship_empath"}), labels).to_polars()["reasons"]
    assert reasons.str.contains("high use of “ship” words").any()
    assert not reasons.str.contains("_").any()


def test_a_mix_of_many_features_is_one_reason_however_it_is_summed_up():
    edges, features, labels = generated(width=80, signal=0.3)
    features = features.rename(lambda name: name.replace("glove", "own"))
    reasons = ss.users.rank(edges, features, labels).to_polars()["reasons"]
    assert reasons.str.contains("mix of features among users nearby").any()
    assert not reasons.str.contains("(minimum|maximum|spread) of mix").any()


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_repeats_itself_and_serves_a_new_graph(world, model, tmp_path, monkeypatch):
    graph, features, _ = world
    trained = ss.users.rank(*world, model=model, save=tmp_path)
    assert trained.to_polars()["reasons"][:50].str.contains("high anger|high share labelled harmful").mean() > 0.5
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    again = ss.users.rank(graph, features.reverse().select("user", *features.columns[:0:-1]), load=tmp_path)
    assert again.to_polars().equals(trained.to_polars())
    edges, features, labels = generated(seed=1, size=300)
    elsewhere = ss.users.rank(ss.Graph.from_edges(edges), features, load=tmp_path)
    assert elsewhere.is_new_graph
    assert auc(elsewhere, labels) > (0.75 if model == "boosting" else 0.9)


def test_faults_of_a_saved_model(world, tmp_path, monkeypatch):
    graph, features, _ = world
    ss.users.rank(*world, model="boosting", save=tmp_path)
    with pytest.raises(ss.InputError, match="needs the column 'anger'"):
        ss.users.rank(graph, features.drop("anger"), load=tmp_path)
    (tmp_path / "arrays.npz").write_bytes((tmp_path / "arrays.npz").read_bytes()[:-9])
    with pytest.raises(ss.InputError, match="damaged"):
        ss.users.rank(graph, features, load=tmp_path)
    (tmp_path / "model.json").write_text('{"format_version": 2}')
    with pytest.raises(ss.InputError, match="has format 2"):
        ss.users.rank(graph, features, load=tmp_path)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ss.InputError, match="needs lightgbm; install the users extra"):
        ss.users.rank(*world)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ({0: 1, 1: 0, "zed": 1}, {}, "line 3: 'zed' .* unknown user"),
        ({0: 1, 1: 1}, {}, "one class only"),
        ({0: "other"}, {}, "no user is labelled"),
        ({user: user < 4 for user in range(20)}, {}, "too few positives .* 4, where each of the 5 folds"),
        ({0: 1, 1: 0}, {"model": "forest"}, "unknown model"),
        ({0: 1, 1: 0}, {"folds": 1}, "at least 2 folds"),
        ({0: 1, 1: 0}, {"splits": [([0, 1], [0, 1])]}, "both of its sides"),
    ],
)
def test_bad_input_names_its_cause(world, labels, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.users.evaluate(*world[:2], labels, **options)


def test_from_files_to_a_plan_with_an_isolated_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edges, features, labels = generated()
    features = pl.concat([features, features[:1].with_columns(pl.col("user") + SIZE)])
    for name, frame in (("edges", edges), ("features", features), ("labels", labels[:200])):
        frame.write_csv(f"{name}.csv")
    files = ("--edges", "edges.csv", "--features", "features.csv", "--labels", "labels.csv")
    assert command("users", "evaluate", *files, "--folds", 2, "--json")["auc"] > 0.9
    assert "ranked 401 users" in command("users", "rank", *files, "--out", "risk.csv")
    table = pl.read_csv("risk.csv")
    assert table.columns == ["user", "risk", "reasons"]
    assert table["risk"].is_sorted(descending=True)
    assert table.filter(user=SIZE)["risk"].item() > 0
    graph = ss.read_graph("edges.csv")
    plan = ss.immunize(graph, 3, source_weights=ss.users.rank(graph, features, labels[:200]), effort=0.1)
    options = ("--budget", 3, "--effort", 0.1, "--source-weights", "risk.csv", "--json")
    assert command("immunize", "edges.csv", *options)["users"] == plan.users
    assert all(int(user) % 4 == 0 for user in plan.users)


@pytest.mark.parametrize("layout", ["content", "csv"])
def test_table_2_from_files_in_the_papers_layout(tmp_path, layout):
    size = 120
    edges, features, labels = generated(size=size, width=301, signal=4)
    loops = pl.DataFrame({"target": range(size), "source": range(size)})
    pl.concat([edges["target", "source"], loops]).write_csv(
        tmp_path / "users.edges", separator=" ", include_header=False
    )
    user, harmful = pl.col("user"), labels["label"]
    hate = pl.when(user >= 100).then(pl.lit("other")).when(harmful).then(pl.lit("hateful")).otherwise(pl.lit("normal"))
    suspended = (user % 20 == 0).cast(str).str.to_titlecase()
    if layout == "csv":
        leaks = {"hate_neigh": harmful, "normal_neigh": ~harmful, "is_50": harmful, "is_63_2": suspended}
        others = {"hashtags": pl.lit("a b"), "hate_empath": 0.1, "c_anger": 1.0, "c_1_glove": 1.0}
        table = features.select(user.alias("user_id"), hate.alias("hate"), pl.exclude("user"), **leaks, **others)
        table.write_csv(tmp_path / "users_neighborhood_anon.csv")
    for task, label in (("hate", hate), ("suspended", suspended)) * (layout == "content"):
        for name, columns in (("all", features), ("glove", features.drop("anger"))):
            path = tmp_path / f"users_{task}_{name}.content"
            columns.with_columns(label=label).write_csv(path, separator="\t", include_header=False)
    result = command("users", "evaluate", "--paper", tmp_path, "--model", "boosting", "--folds", 2, "--json")
    keys = ("task", "feature_set", "feature_count", "harmful_count", "normal_count")
    assert [tuple(map(trial.get, keys)) for trial in result["trials"]] == [
        ("hateful", "user+glove", 301, 25, 75),
        ("hateful", "glove", 300, 25, 75),
        ("suspended", "user+glove", 301, 6, 54),
        ("suspended", "glove", 300, 6, 54),
    ]
    assert result["trials"][0]["auc"] > 0.9 > 0.75 > result["trials"][1]["auc"]
    assert result["graph"]["fingerprint"] == ss.Graph.from_edges(edges).fingerprint  # reversed, and without loops
