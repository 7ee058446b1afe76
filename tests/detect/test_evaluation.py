import json

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from sparseshield import InputError, evaluate_detector
from sparseshield.detect.labels import read_labelled
from sparseshield.detect.metrics import calibration_curve, measure, threshold_curve


def sample(seed, size=400):
    random = np.random.default_rng(seed)
    labels = random.random(size) < 0.3
    return labels, stats.norm.cdf(random.normal(labels - 0.5))


def test_figures_agree_with_scikit_learn():
    labels, scores = sample(0)
    scores = scores.round(1)  # ties
    found, flags = measure(labels, scores, 0.5), scores >= 0.5
    caught, false_flags = flags[labels].mean(), flags[~labels].mean()
    expected = {
        "accuracy": metrics.accuracy_score(labels, flags),
        "precision": metrics.precision_score(labels, flags),
        "recall": metrics.recall_score(labels, flags),
        "f1": metrics.f1_score(labels, flags),
        "f1_macro": metrics.f1_score(labels, flags, average="macro"),
        "f1_weighted": metrics.f1_score(labels, flags, average="weighted"),
        "auc": metrics.roc_auc_score(labels, scores),
        "precision_if_rare": caught / (caught + 99 * false_flags),
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
    wilson = stats.binomtest((flags == labels).sum(), len(labels)).proportion_ci(method="wilson")
    assert found["accuracy"][1:] == pytest.approx(tuple(wilson))
    assert threshold_curve(labels, scores)[49]["recall"] == caught


def test_intervals_cover_the_truth():
    truth = measure(*sample(0, 300_000), 0.5)
    trials = [measure(*sample(seed), 0.5) for seed in range(1, 201)]
    for name in ("auc", "f1", "f1_macro"):
        assert 0.9 <= np.mean([trial[name].low <= truth[name].value <= trial[name].high for trial in trials]) <= 0.99


@pytest.mark.parametrize("name", ["auc", "f1", "f1_macro", "f1_weighted"])
def test_a_few_posts_without_an_error_prove_little(name):
    few, many = (np.arange(size) % 2 == 0 for size in (10, 1000))
    right, wrong = measure(few, few * 1.0, 0.5)[name], measure(few, ~few * 1.0, 0.5)[name]
    assert (right.value, right.high, wrong.value, wrong.low) == (1, 1, 0, 0)
    assert right.low < 0.8 < 0.99 < measure(many, many * 1.0, 0.5)[name].low
    assert wrong.high > 0.2


def test_calibration_bins():
    curve = calibration_curve(np.array([False, True, True]), np.array([0.11, 0.19, 1.0]))
    assert [(row["mean_score"], row["harmful_share"]) for row in curve] == [(pytest.approx(0.15), 0.5), (1, 1)]


def labels_of(tmp_path, cells, **options):
    (tmp_path / "t.csv").write_text("Tweet;LABEL\n" + "".join(f"some words;{cell}\n" for cell in cells))
    return read_labelled(tmp_path / "t.csv", **options)["label"].to_list()


@pytest.mark.parametrize(
    "cells", [("1", "0"), ("1.0", "0,0"), ("TRUE", "false"), (" Yes", "no"), ("Toxic", "Not Toxic")]
)
def test_spellings_of_labels(tmp_path, cells):
    assert labels_of(tmp_path, [*cells, ""]) == [True, False]


def test_named_labels(tmp_path):
    assert labels_of(tmp_path, "012", harmful=["0", "1.0"]) == [True, True, False]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ("012", {}, "line 4: '2' .* not a known label; say with --harmful"),
        (("hate", "offensive", "normal"), {}, "which of hate, offensive"),
        ("01", {"harmful": ["spam"]}, "no row is labelled 'spam'"),
        ("01", {"label_column": "verdict"}, "no column is named 'verdict'"),
        (("", ""), {}, "no row has a label"),
    ],
)
def test_bad_labels(tmp_path, cells, options, message):
    with pytest.raises(InputError, match=message):
        labels_of(tmp_path, cells, **options)


def test_one_group_is_not_split_by_case_unicode_form_or_spacing(tmp_path):
    values = ["Café", "Café", "CAFE\u0301", "ｃａｆé\u200b", "Cafe", "straße  x", "STRASSE\u00a0X", "straße  x"]
    (tmp_path / "t.csv").write_text("text,label,topic\n" + "".join(f"bad,1,{value}\n" for value in values))
    evaluation = evaluate_detector(tmp_path / "t.csv", detector=lambda texts: [1] * len(texts), by=["topic"])
    counts = {group.value: group.post_count for group in evaluation.groups["topic"]}
    assert counts == {"Café": 4, "Cafe": 1, "straße  x": 3}


def test_groups_unscored_posts_and_the_page(tmp_path):
    rows = ["secret bad,1,<b>x", "fine,1,<b>x", ",1,y", "bad,0,y", "fine,0,y"]
    (tmp_path / "t.csv").write_text("\n".join(["text,label,topic", *rows]))
    page = tmp_path / "page.html"
    evaluation = evaluate_detector(
        tmp_path / "t.csv", detector=lambda texts: ["bad" in text for text in texts], by=["Topic"], page=page
    )
    recalls = evaluation.to_polars().filter(figure="recall").select("group", "value").rows()
    assert recalls == [(None, 1 / 3), ("<b>x", 0.5), ("y", 0)]
    result = evaluation.to_dict()
    assert (result["accuracy"], result["unscored_count"], result["majority"]["accuracy"]) == (0.4, 1, 0.6)
    assert [(group["value"], group["recall"]) for group in result["groups"]["Topic"]] == [("<b>x", 0.5), ("y", 0)]
    assert "&lt;b&gt;x" in page.read_text()
    assert "secret" not in page.read_text()


def test_command_with_one_class(cli, tmp_path):
    (tmp_path / "t.csv").write_text("text,label\nwhat a nice day,0\nsee you soon,0\n")
    result = cli("detector", "evaluate", "t.csv", "--detector", "compact", "--json")
    assert "one class only" in result.stderr
    assert {key: json.loads(result.stdout)[key] for key in ("accuracy", "auc")} == {"accuracy": 1, "auc": None}
