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
