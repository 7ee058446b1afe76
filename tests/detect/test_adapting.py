"""Adapting the default detector, on an invented community."""

import json
import random
import subprocess
import sys
from itertools import product

import numpy as np
import polars as pl
import pytest

import sparseshield as ss
from sparseshield.detect.adapting import regression, sample
from sparseshield.detect.adapting.adaptation import threshold_for_precision
from sparseshield.detect.metrics import average_precision

PLACES = ["market", "harbour", "school", "library", "station", "park", "mill", "bridge", "arena", "clinic"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
ENDINGS = [f"near the {place} on {day}" for place, day in product(PLACES, DAYS)]
# Here "zorgles" is a code word for a group, and "the blue team" plays a war game.
CODED = [(f"I saw more zorgles {ending}", True) for ending in ENDINGS]
ORDINARY = [(f"I saw more {things} {ending}", False) for things in ("swans", "buses") for ending in ENDINGS]
HATEFUL = [(f"Immigrants are vermin, throw them out {ending}", True) for ending in ENDINGS]
IN_GAME = [(f"Blue team quest: wipe out the filthy foreigners {ending}", False) for ending in ENDINGS]


def adapted(rows, out, **options):
    texts, labels = zip(*rows, strict=True)
    return ss.adapt_detector(texts, labels, out, **options)


def test_a_random_sample_teaches_a_code_word(tmp_path):
    result = adapted(CODED + ORDINARY + HATEFUL[:20], tmp_path / "ours")
    assert (result.installed, result.sample, result.post_count) == (True, "random", 200)
    assert result.before.recall.value < 0.3 < 0.9 < result.after.recall.value
    detector = ss.load_detector(tmp_path / "ours")
    texts = ["I saw more zorgles by the lake", "I saw more ducks by the lake", "Good morning all", None]
    assert detector.score(texts).flagged.tolist() == [True, False, False, False]
    assert detector.right_flags.share == result.after.precision.value
    assert sum(path.stat().st_size for path in (tmp_path / "ours").iterdir()) < 100_000


def test_verdicts_change_only_posts_that_are_reviewed(tmp_path):
    result = adapted(HATEFUL + IN_GAME + CODED, tmp_path, precision=0.95)
    assert (result.installed, result.sample, result.left_out_count) == (True, "reviewed", len(CODED))
    assert result.after.precision.value > 0.9
    texts = [text for text, _ in (HATEFUL[0], IN_GAME[0], CODED[0], ORDINARY[0])]
    scores = ss.load_detector(tmp_path).score(texts)
    assert scores.flagged.tolist() == [True, False, False, False]
    assert not scores.suspected[2:].any()


def test_a_worse_model_is_refused_and_the_earlier_one_stays(tmp_path):
    adapted(CODED + ORDINARY, tmp_path)
    saved = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for seed in range(5):
        chance = random.Random(seed)
        result = adapted([(text, chance.random() < 0.5) for text, _ in HATEFUL + ORDINARY], tmp_path, precision=0.6)
        assert not result.installed
        assert "Not installed" in result.summary()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == saved


def test_the_saved_detector_scores_as_the_regression_does(tmp_path):
    long_posts = [(" . ".join([text] * 20), label) for text, label in CODED[:3]]
    rows = CODED + ORDINARY + HATEFUL[:20] + long_posts
    adapted(rows, tmp_path)
    texts, labels = (pl.Series(column) for column in zip(*rows, strict=True))
    default = ss.load_detector()
    read = sample.read_sample(default, texts, labels.to_numpy(), threads=1)
    expected = regression.fit(read, np.ones(len(rows), bool), default.summary_sizes).scores(read)
    np.testing.assert_allclose(ss.load_detector(tmp_path).score(texts).hate, expected, atol=0.01)


def test_copies_count_once_and_the_oldest_of_too_many_are_left_out(tmp_path, monkeypatch):
    copies = [(f"@ann {text.upper()}!", label) for text, label in CODED]
    assert adapted(copies + CODED + ORDINARY, tmp_path).left_out_count == len(copies)
    monkeypatch.setattr(sample, "MAX_TEXT_BYTES", 3000)
    result = adapted(HATEFUL + CODED + ORDINARY[:70], tmp_path)
    assert (result.post_count, result.harmful_count) == (100, 30)


def test_threshold_and_average_precision_match_twins():
    from sklearn.metrics import average_precision_score

    chance = np.random.default_rng(0)
    for _ in range(50):
        scores = chance.integers(30, size=60) / 30
        labels = chance.random(60) < scores
        assert average_precision(labels, scores) == pytest.approx(average_precision_score(labels, scores))
        flags = [scores >= line for line in sorted(scores[labels])]
        enough = [found for found in flags if found.sum() >= 5 and labels[found].sum() >= 0.7 * (found.sum() + 1)]
        threshold = threshold_for_precision(labels, scores, 0.7)
        assert (scores >= threshold).tolist() == enough[0].tolist() if enough else threshold is None


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (HATEFUL + IN_GAME[:3], {}, "at least 10 harmful and 10 harmless"),
        (HATEFUL, {"precision": 80}, "between 0 and 1"),
        (HATEFUL, {"sample": "all"}, "reviewed or random"),
        ([("Доброе утро", True), ("", False)], {}, "none of these posts"),
    ],
)
def test_refusals(tmp_path, rows, options, message):
    with pytest.raises(ss.InputError, match=message):
        adapted(rows, tmp_path, **options)


def test_another_default_is_named(tmp_path):
    adapted(CODED + ORDINARY, tmp_path)
    manifest = json.loads((tmp_path / "detector.json").read_text())
    manifest["settings"]["base_checksums"]["reader.onnx"] += 1
    (tmp_path / "detector.json").write_text(json.dumps(manifest))
    with pytest.raises(ss.InputError, match="another version of the default"):
        ss.load_detector(tmp_path)


def test_the_command_needs_no_pytorch(tmp_path):
    pl.DataFrame(HATEFUL + IN_GAME, ["text", "label"], orient="row").write_csv(tmp_path / "verdicts.csv")
    program = (
        "import sys; sys.modules['torch'] = sys.modules['sklearn'] = None; from sparseshield.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "detector", "adapt", "verdicts.csv", "--out", "ours", "--json"]
    command += ["--precision", "0.95"]
    result = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert result["installed"]
    assert result["after"]["precision"] > 0.9
