import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array

from sparseshield import InputError, load_detector, train_detector
from sparseshield.detect.kinds.ensemble import member_logits
from sparseshield.detect.text.vocabulary import Vocabulary
from sparseshield.detect.training.linear import calibrate
from sparseshield.detect.training.vector_files import read_vectors


def train(posts, folder, **options):
    return train_detector(posts["text"], posts["label"], folder, threads=1, **options)


def test_train_then_score_by_command(posts, cli, tmp_path):
    posts.write_csv(tmp_path / "posts.csv")
    result = json.loads(cli("detector", "train", "posts.csv", "--out", "mine", "--json").stdout)
    assert (result["accuracy"], result["post_count"], result["validation_count"]) == (1, 300, 30)
    assert (
        json.loads(cli("score", "posts.csv", "--detector", "mine", "--out", "o.csv", "--json").stdout)["flagged_count"]
        == 100
    )


def test_compact_learns_another_script(tmp_path):
    texts = [f"{verb} {noun}" for verb in ("вижу", "люблю", "ищу", "рисую", "кормлю") for noun in ("жабу", "кошку")] * 4
    train_detector(texts, ["жабу" in text for text in texts], tmp_path)
    assert load_detector(tmp_path).score(["слышу жабу", "слышу кошку"]).flagged.tolist() == [True, False]


def test_false_flag_rate_sets_the_threshold(posts, tmp_path):
    result = train(posts, tmp_path, validation_share=0.5, false_flag_rate=0.2)
    detector = load_detector(tmp_path)
    assert detector.threshold == result.threshold < 0.5
    assert 0.02 < detector.score(posts.filter(label=False)["text"]).flagged.mean() < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "gpt"}, "choose from compact"),
        ({"vectors": "x.txt"}, "--vectors does not apply to compact"),
        ({"epochs": 0}, "--epochs must be above 0"),
        ({"validation_share": 1}, "--validation-share"),
        ({"model": "voting", "weights": [1, 2]}, "three numbers"),
        ({"model": "voting", "weights": ["a", 1, 1]}, "three numbers"),
        ({"model": "bilstm-glove", "reduce": "umap"}, "pca or tsne"),
        ({"model": "bilstm-glove", "vectors": "absent.txt"}, "no such file"),
    ],
)
def test_bad_options_write_nothing(posts, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train(posts, tmp_path / "model", **options)
    assert not list(tmp_path.iterdir())


def test_one_class_and_a_used_folder_are_refused(posts, tmp_path):
    with pytest.raises(InputError, match=r"both classes.*100 harmful and 0 harmless"):
        train(posts.filter("label"), tmp_path)
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        train(posts, tmp_path)


def test_scoring_needs_no_extra_and_training_names_it(trained, tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "sklearn", "gensim"]))
import sparseshield as ss
assert ss.load_detector().score(["immigrants are vermin"]).flagged[0]
assert ss.load_detector({str(trained("stacking"))!r}).score(["zorgle"]).flagged[0]
for model in ("bert", "bilstm-glove", "voting"):
    try:
        ss.train_detector(["a", "b"] * 5, [0, 1] * 5, {str(tmp_path)!r}, model=model)
    except ss.InputError as error:
        print(error)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).count("pip install '.[train]'") == 3


def test_interrupted_training_resumes_to_the_same_model(posts, tmp_path, monkeypatch, caplog):
    from sparseshield.detect.training.trainer import Trainer

    options = {"model": "bilstm-glove", "dimensions": 8, "epochs": 3}
    train(posts, tmp_path / "whole", **options)
    save = Trainer.save

    def save_and_stop(trainer):
        save(trainer)
        if (trainer.epoch, trainer.step) == (1, 2):
            raise KeyboardInterrupt
        trainer._save_at = 0

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "save", save_and_stop)
        train(posts, tmp_path / "resumed", **options)
    train(posts, tmp_path / "resumed", **options)
    assert "resuming in epoch 2, after step 2" in caplog.text
    whole, resumed = (load_detector(tmp_path / name).score(posts["text"]).hate for name in ("whole", "resumed"))
    np.testing.assert_allclose(resumed, whole, atol=1e-6)
    assert not list(tmp_path.glob("*/checkpoint*"))


def test_early_stopping_keeps_the_best_epoch(posts, tmp_path):
    noise = posts.with_columns(label=np.random.default_rng(0).random(len(posts)) < 0.5)
    options = {"model": "bilstm-glove", "dimensions": 8, "learning_rate": 0.03}
    notes = train(noise, tmp_path / "stopped", **options).notes
    assert notes["epochs"] == notes["best_epoch"] + 3 < 50
    train(noise, tmp_path / "best", epochs=notes["best_epoch"], **options)
    stopped, best = (load_detector(tmp_path / name).score(posts["text"]).hate for name in ("stopped", "best"))
    np.testing.assert_allclose(stopped, best, atol=1e-6)


@pytest.mark.parametrize(("reduce", "dimensions"), [("pca", 5), ("t-SNE", 2)])
def test_reduced_vectors(posts, shared, tmp_path, reduce, dimensions):
    vectors = shared / "data/text/vectors/glove.6B.50d-relativized.txt.gz"
    result = train(
        posts, tmp_path, model="bilstm-glove", vectors=vectors, reduce=reduce, dimensions=dimensions, epochs=1
    )
    assert result.notes["dimensions"] == dimensions
    assert result.notes["words_with_vectors"] >= 20


def test_votes_follow_the_weights(posts, tmp_path):
    scores = []
    for weights in ([1, 0, 0], [0, 1, 0], [3, 1, 0]):
        train(posts[:90], tmp_path, model="voting", weights=weights)
        scores.append(load_detector(tmp_path).score(posts["text"]).hate)
    assert not np.allclose(scores[0], scores[1])
    np.testing.assert_allclose(scores[2], 0.75 * scores[0] + 0.25 * scores[1])


def test_saved_trees_agree_with_scikit_learn():
    from sklearn.ensemble import GradientBoostingClassifier

    from sparseshield.detect.training.ensemble import tree_arrays

    random = np.random.default_rng(0)
    dense = (random.random((200, 12)) * (random.random((200, 12)) < 0.4)).astype(np.float32)
    boosting = GradientBoostingClassifier(n_estimators=20, max_depth=5, init="zero").fit(
        dense, dense[:, :3].sum(1) > 0.5
    )
    found = member_logits(csr_array(dense), tree_arrays(boosting) | {"linear": np.zeros((13, 2))})
    np.testing.assert_allclose(found[:, 1], boosting.decision_function(dense))


def test_calibration_recovers_the_true_curve():
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, 2))
    labels = random.random(len(logits)) < 1 / (1 + np.exp(-(logits @ (2, 0.5) - 1)))
    np.testing.assert_allclose(calibrate(logits, labels.astype(float)), (2, 0.5, -1), atol=0.08)


@pytest.mark.parametrize("learner", ["learn_glove", "learn_fasttext"])
def test_learnt_vectors_put_like_words_together(learner, needs_gensim):
    from sparseshield.detect.training import word_vectors

    if learner == "learn_fasttext":
        needs_gensim()
    topics = [[f"{letter}{other}x" for other in "abcdefghij"] for letter in "pq"]
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(topics[index % 2], 8)) for index in range(2000)]
    vocabulary = Vocabulary.of_texts(texts)
    table = getattr(word_vectors, learner)(texts, vocabulary, 10, 0)[vocabulary.encode(" ".join(topics[0] + topics[1]))]
    likeness = np.corrcoef(table)
    assert likeness[:10, :10].min() > likeness[:10, 10:].max()


@pytest.mark.parametrize(("name", "size"), [("glove.840B.300d.head.txt", 300), ("wiki.en.vec", 300)])
def test_real_vector_files(shared, name, size):
    path = shared / "data/text/vectors" / name
    line = next(line for line in path.read_text().splitlines() if line.startswith("the "))
    table = read_vectors(path, ["the", "zorgle"])
    assert table.shape == (2, size)
    np.testing.assert_allclose(table, [np.array(line.split()[1:], float), np.zeros(size)], rtol=1e-6)


def test_vector_files_as_people_save_them(tmp_path):
    path = tmp_path / "vectors.txt.gz"
    path.write_bytes(gzip.compress(b"\xef\xbb\xbfCat 9 9 \r\n. . . 5 5\r\n\r\ncat\t1\t2\r\nDog 3 4\r\n"))
    assert read_vectors(path, ["cat", "dog"]).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"cat 1 2 3\nowl 1 2\n", "line 2: expected a word and 3 numbers"),
        (b"dog 1 2\ncat 1 nan\n", "line 2: .* not a number"),
        (b"text,label\nhello,1\n", "line 1: this is not a word"),
        (b"owl 1 2\n", "no word of these posts"),
    ],
)
def test_damaged_vector_files(tmp_path, content, message):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / "v.txt", ["cat", "dog"])


def test_binary_fasttext_agrees_with_gensim(posts, tmp_path, needs_gensim):
    needs_gensim()
    from gensim.models import fasttext

    model = fasttext.FastText([[*text.split(), "café"] for text in posts["text"]], vector_size=6, bucket=500, workers=1)
    path, words = tmp_path / "model.bin", ["park", "café", "unseen", "日本語"]
    fasttext.save_facebook_model(model, str(path))
    np.testing.assert_allclose(read_vectors(path, words), model.wv[words], atol=1e-6)
    for length in (30, 120, 3000):
        (tmp_path / "cut.bin").write_bytes(path.read_bytes()[:length])
        with pytest.raises(InputError, match="cannot read this fastText model"):
            read_vectors(tmp_path / "cut.bin", words)
