"""The recipe behind the shipped detectors."""

import importlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipe")
    return importlib.import_module


def test_reserved_posts_are_dropped_however_they_are_dressed(recipe, shared):
    corpus, data = recipe("corpus"), shared / "data/text"
    reserved = [table["text"][0] for table in corpus.test_sets(data).values()] + [corpus.threshold_tweets(data)[0]]
    posts = pl.DataFrame({"text": [*(f"@ann {text} !!" for text in reserved), "An invented post", "an invented post."]})
    assert corpus.without_test_posts(posts, data)["text"].to_list() == ["An invented post"]


def test_every_rule_of_the_grammar_expands(recipe):
    grammar = recipe("generated").Grammar(seed=0)
    assert not set("{}()|/") & set("".join(grammar.draw(rule) for rule in grammar.rules for _ in range(100)))


def test_the_packed_network_equals_the_original(recipe, miniatures):
    import torch
    import transformers

    reader, original = (
        recipe("network").Reader(miniatures["bert"]),
        transformers.AutoModel.from_pretrained(miniatures["bert"]),
    )
    posts = [torch.tensor([0, 5, 9, 2]), torch.tensor([0, 7, 2])]
    with torch.no_grad():
        expected = [reader.output(original(post[None]).last_hidden_state[0, 0]) for post in posts]
        np.testing.assert_allclose(reader(*posts), torch.stack(expected), atol=1e-5)


def test_the_teacher_changes_only_the_labels_that_it_gave(recipe):
    posts = pl.DataFrame({"text": ["a", "b", "c"], "offensive": [1.0, None, 0.2]})
    posts = recipe("teacher").taught(posts, pl.DataFrame({"text": ["b", "a"], "toxic": [-1.0, -1.0]}))
    assert posts["offensive"].to_list() == pytest.approx([0.65, 0.5, 0.2])
    assert posts["taught"].to_list() == [True, True, False]


def test_the_skimmer_learns_and_survives_folding(recipe):
    import torch

    rows = [{"tokens": [0, 1 + index % 2, 3], "hate": index % 2, "offensive": 1 - index % 2} for index in range(2000)]
    posts = pl.DataFrame(rows).with_columns(source=pl.lit("edos"), validation=False, taught=True)
    skimmer = recipe("skimmer").train_skimmer(posts, torch.eye(4))
    assert (skimmer(torch.tensor([0, 2, 3]))[0] > 0).tolist() == [True, False, True]
    assert (skimmer(torch.tensor([0, 1, 3]))[0] > 0).tolist() == [False, True, False]
