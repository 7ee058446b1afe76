"""What holds for every detector."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from sparseshield import InputError, load_detector
from sparseshield.detect.folder import read_manifest
from sparseshield.detect.loading import BUILT_IN, KINDS
from sparseshield.detect.loading import MODELS as SHIPPED
from sparseshield.detect.training import MODELS

HARMLESS = "we went to the park picnic today."


def spot(texts):
    return [0.9 if "zorgle" in text else 0.1 for text in texts]


@pytest.fixture(scope="module")
def two_stage(tmp_path_factory):
    """A folder of the kind that has no skimmer, made of the default's parts."""
    folder = shutil.copytree(SHIPPED, tmp_path_factory.mktemp("two_stage"), dirs_exist_ok=True) / "default"
    settings = {"screen": "../compact", "limits": [-1.3, 0.2], "cued_limit": -2.5, "blend": [[0.4, 0.7, 0]] * 2}
    manifest = json.loads((folder / "detector.json").read_text()) | {"kind": "two_stage", "settings": settings}
    (folder / "detector.json").write_text(json.dumps(manifest))
    return folder


@pytest.fixture(scope="module", params=[*BUILT_IN, "two_stage", "function", *(f"trained {model}" for model in MODELS)])
def case(request, trained, two_stage):
    """A detector, and a post that it should flag."""
    if request.param in (*BUILT_IN, "two_stage"):
        source = two_stage if request.param == "two_stage" else request.param
        return load_detector(source), "immigrants are vermin and should be thrown out."
    source = spot if request.param == "function" else trained(request.param.split()[1])
    return load_detector(source), "we saw zorgle today"


def test_every_kind_is_covered(trained, two_stage):
    folders = [*SHIPPED.iterdir(), two_stage, *(trained(model) for model in MODELS if model != "bilstm-fasttext")]
    assert {read_manifest(folder).kind for folder in folders} == set(KINDS)


def test_flags_harm_only(case):
    detector, harmful = case
    scores = detector.score([harmful, HARMLESS])
    assert scores.flagged.tolist() == [True, False]
    assert ((scores.hate >= 0) & (scores.hate <= 1) & (scores.offensive >= 0) & (scores.offensive <= 1)).all()


def test_no_text_is_unscored(case):
    detector, harmful = case
    scores = detector.score([None, "", harmful, " \n\t", float("nan")])
    assert scores.unscored.tolist() == np.isnan(scores.offensive).tolist() == [True, True, False, True, True]
    assert scores.flagged.sum() == 1
    assert len(detector.score([])) == 0
    assert detector.score([None]).unscored.all()


def test_score_does_not_depend_on_company_or_threads(case, posts):
    detector, harmful = case
    texts = [harmful, *posts["text"][:20]]
    alone = np.concatenate([detector.score([text], threads=1).hate for text in texts])
    with ThreadPoolExecutor(2) as pool:
        for together in pool.map(lambda given: detector.score(given, threads=2), (texts, pl.Series(texts))):
            np.testing.assert_allclose(together.hate, alone, atol=1e-5)


def test_harm_late_in_a_long_post_is_found(case):
    detector, harmful = case
    padding = "we went to the park today and then it was late. " * 60
    assert detector.score([f"{padding}{harmful} {harmful}"]).flagged[0]
    assert detector.score([padding]).hate[0] < detector.score([padding + harmful]).hate[0]


def test_odd_text_is_survived(case):
    texts = ["\ud83d cut", "\x00\x1b", "a" * 5000, "\ufdfa" * 500, "🧑‍🚀" * 200, "' * !", "\U0010ffff", "<s> </s>"]
    assert not (case[0].score(texts).hate > 1).any()


def test_explains_with_the_words_of_the_post(case):
    detector, harmful = case
    assert set(detector.explain(harmful)) & {"zorgle", "immigrants", "vermin"}
    assert detector.explain(HARMLESS) == []


@pytest.mark.parametrize("name", BUILT_IN)
def test_many_posts_and_a_huge_one(name):
    texts = [HARMLESS] * 8001
    texts[4000] = "The river was calm and we walked home. " * 2600 + "Immigrants are vermin and should be thrown out."
    scores = load_detector(name).score(texts)
    assert np.flatnonzero(scores.flagged).tolist() == [4000]
    assert len(scores) == 8001
    assert scores.hate[0] == scores.hate[-1]


@pytest.mark.parametrize("model", ["compact", "bilstm-glove", "bert", "voting"])
def test_loads_without_pickle_and_names_damage(model, trained, tmp_path, monkeypatch):
    folder = shutil.copytree(trained(model), tmp_path / "copy")
    load_detector(folder)  # libraries finish importing
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    assert load_detector(folder).name == str(folder)
    for path in folder.iterdir():
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(InputError, match=r"damaged.*train the detector again"):
            load_detector(folder)
        path.write_bytes(whole)
    manifest = folder / "detector.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 9'))
    with pytest.raises(InputError, match="format 9"):
        load_detector(folder)
