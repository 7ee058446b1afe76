"""What holds for every detector."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from sparseshield import InputError, adapt_detector, load_detector
from sparseshield.detect.folder import read_arrays, read_manifest, save_detector
from sparseshield.detect.loading import BUILT_IN, KINDS
from sparseshield.detect.loading import MODELS as SHIPPED
from sparseshield.detect.training import MODELS

HARMLESS = "we went to the park picnic today."
EARLIER_KINDS = {
    "three_stage": {
        "limits": [-2, 1, -2],
        "skim_blend": [[0.3, 0, 0.7, 0, 0, 0], [0, 0.2, 0, 0.8, 0, 0], [0.3, 0, 0, 0, 0.7, 0]],
        "read_blend": [[0.4, 0, 0, 0.6, 0, 0, 0], [0, 0.8, 0, 0, 0.2, 0, 0], [0, 0, 0.7, 0, 0, 0.3, 0]],
        "found_share": 0.25,
    },
}


def spot(texts):
    return [0.9 if "zorgle" in text else 0.1 for text in texts]


@pytest.fixture(scope="module")
def folders(tmp_path_factory, posts):
    """One that is adapted, and one of the kind that the released recipe wrote, made of the default's parts."""
    models = shutil.copytree(SHIPPED, tmp_path_factory.mktemp("models"), dirs_exist_ok=True)
    arrays = read_arrays(models / "default") | {"cues": np.array([" immigra"])}
    for kind, settings in EARLIER_KINDS.items():
        folder = shutil.copytree(models / "default", models / kind)
        (folder / "screen.onnx").rename(folder / "skimmer.onnx")
        save_detector(
            folder, kind, threshold=0.5, arrays=arrays, settings=settings | {"screen": "../compact", "cued_limit": -4}
        )
    adapt_detector(posts["text"], posts["label"], models / "adapted", sample="random")
    return models


@pytest.fixture(
    scope="module", params=[*BUILT_IN, *EARLIER_KINDS, "adapted", "function", *(f"trained {model}" for model in MODELS)]
)
def case(request, trained, folders):
    """A detector, and a post that it should flag."""
    name = request.param
    if name in (*BUILT_IN, *EARLIER_KINDS):
        source = name if name in BUILT_IN else folders / name
        return load_detector(source), "immigrants are vermin and should be thrown out."
    source = {"function": spot, "adapted": folders / "adapted"}.get(name) or trained(name.split()[1])
    return load_detector(source), "we saw zorgle today"


def test_every_kind_is_covered(trained, folders):
    every = [*folders.iterdir(), *(trained(model) for model in MODELS if model != "bilstm-fasttext")]
    assert {read_manifest(folder).kind for folder in every} == set(KINDS)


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
    assert np.flatnonzero(scores.flagged | scores.suspected).tolist() == [4000]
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
