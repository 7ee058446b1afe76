"""Functions and Hugging Face models as detectors."""

import numpy as np
import pytest

from sparseshield import InputError, load_detector


def test_a_failure_is_unscored_and_costs_one_post(caplog):
    def fragile(texts):
        if "boom" in texts:
            raise ConnectionError("no answer")
        return [None if text == "unsure" else 0.8 for text in texts]

    scores = load_detector(fragile).score(["a", "boom", "unsure", "b"])
    np.testing.assert_equal(scores.hate, [0.8, np.nan, np.nan, 0.8])
    assert "no answer" in caplog.text


def test_two_scores_and_a_threshold():
    detector = load_detector(lambda texts: {"hate": [0.6] * len(texts), "offensive": [0.2] * len(texts)})
    assert detector.score(["a"]).to_polars().rows() == [(0.6, 0.2, True)]
    assert not load_detector(detector, threshold=0.7).score(["a"]).flagged[0]
    assert detector.threshold == 0.5


@pytest.mark.parametrize("answer", [0.5, [0.5], [0.5, 7], ["yes", "no"], {"toxic": [1, 1]}, None])
def test_a_wrong_answer_is_refused(answer):
    with pytest.raises(InputError, match="returns a score from 0 to 1"):
        load_detector(lambda texts: answer).score(["a", "b"])


@pytest.mark.parametrize("texts", ["one text", [1, 2], None])
def test_wrong_texts_are_refused(texts):
    with pytest.raises(InputError, match="texts"):
        load_detector("compact").score(texts)


def test_unknown_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    for name, message in {"compcat": "no detector is called", "models/typo": "no detector", "models": "has no"}.items():
        with pytest.raises(InputError, match=message):
            load_detector(name)


@pytest.fixture
def classifier(miniatures, tmp_path):
    """Saves a classifier with these labels, and gives its folder and its logits for "zorgle"."""
    import transformers

    def save(labels, **options):
        base = miniatures["bert"]
        network = transformers.AutoModelForSequenceClassification.from_pretrained(
            base, id2label=dict(enumerate(labels)), **options
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(base)
        network.save_pretrained(tmp_path)
        tokenizer.save_pretrained(tmp_path)
        return tmp_path, network(**tokenizer("zorgle", return_tensors="pt")).logits[0].detach()

    return save


def test_many_labels_at_once(classifier):
    folder, logits = classifier(["toxic", "threat", "identity_hate"], problem_type="multi_label_classification")
    scores = load_detector(folder).score(["zorgle"])
    assert scores.hate[0] == pytest.approx(logits[2].sigmoid().item())
    assert scores.offensive[0] == pytest.approx(logits[[0, 2]].sigmoid().max().item())
    assert load_detector(f"{folder}#Threat").score(["zorgle"]).hate[0] == pytest.approx(logits[1].sigmoid().item())


@pytest.mark.parametrize(
    ("labels", "index"), [(["hate", "nothate"], 0), (["NON-TOXIC", "TOXIC"], 1), (["LABEL_0", "LABEL_1"], 1)]
)
def test_labels_are_recognised(classifier, labels, index):
    folder, logits = classifier(labels)
    assert load_detector(folder).score(["zorgle"]).hate[0] == pytest.approx(logits.softmax(0)[index].item())


def test_unusable_models(classifier, miniatures):
    with pytest.raises(InputError, match="not a trained text classifier"):
        load_detector(miniatures["bert"])
    folder, _ = classifier(["cats", "dogs"])
    with pytest.raises(InputError, match=r"which of its labels \(cats, dogs\)"):
        load_detector(folder)
    (folder / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="copy the folder again"):
        load_detector(folder)
