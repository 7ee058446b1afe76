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
    reserved = [table["text"][0] for table in corpus.test_sets(data).values()] + [
        table["text"][0] for table in corpus.choosing_sets(data).values()
    ]
    posts = pl.DataFrame({"text": [*(f"@ann {text} !!" for text in reserved), "An invented post", "an invented post."]})
    assert corpus.without_reserved(corpus.with_words(posts), data)["text"].to_list() == ["An invented post"]


def test_every_rule_of_the_grammar_expands(recipe):
    grammar = recipe("grammar").Grammar(seed=0)
    assert not set("{}()|/") & set("".join(grammar.draw(rule) for rule in grammar.rules for _ in range(100)))


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_the_packed_network_equals_the_original(recipe, miniatures, kind):
    import torch
    import transformers

    reader = recipe("network").Encoder(miniatures[kind], 3)
    original = transformers.AutoModel.from_pretrained(miniatures[kind])
    posts = [torch.tensor([0, 5, 9, 2]), torch.tensor([0, 7, 2])]
    with torch.no_grad():
        expected = [reader.output(original(post[None]).last_hidden_state[0, 0]) for post in posts]
        np.testing.assert_allclose(reader(*posts)[0], torch.stack(expected), atol=1e-5)


def test_the_teacher_of_offence_changes_only_the_labels_that_it_gave(recipe):
    posts = pl.DataFrame({"hash": ["a", "b", "c"], "offensive": [1.0, None, 0.2]})
    posts = recipe("offence").with_taught_offence(posts, pl.DataFrame({"hash": ["b", "a"], "toxic": [-1.0, -1.0]}))
    assert posts["offensive"].to_list() == pytest.approx([0.65, 0.5, 0.2])
    assert posts["is_taught"].to_list() == [True, True, False]


def test_the_teacher_of_hate_fills_gaps_and_yields_to_a_label_that_was_read(recipe):
    rows = [
        ("unread", "ghc", 1.0, False),
        ("read", "ghc", 1.0, True),
        ("mined", "communities", 0.0, True),
        ("unlabelled", "communities", None, False),
        ("not asked", "ghc", 1.0, False),
    ]
    posts = pl.DataFrame(rows, ["hash", "source", "hate", "is_read"], orient="row")
    posts = posts.with_columns(forum=pl.when(hash="mined").then(0.0), suspicion=0.9)
    opinions = pl.DataFrame({"hash": ["unlabelled", "mined", "read", "unread"], "taught_hate": 0.2})
    posts = recipe("teacher").with_taught_hate(posts, opinions.with_columns(taught_forum=0.3))
    assert posts["hate"].to_list() == pytest.approx([0.44, 0.68, 0, 0.2, 1])
    assert posts["forum"].to_list() == pytest.approx([0.3, 0.3, 0, 0.3, None])
    assert posts["suspicion"].to_list() == [0.3, 0.3, 0.3, 0.3, 0.9]
    assert posts["is_distilled"].to_list() == [True, True, True, True, False]


def test_the_screen_learns_and_survives_folding(recipe):
    import torch

    rows = [{"tokens": [0, 1 + index % 2, 3], "hate": index % 2, "offensive": 1 - index % 2} for index in range(6000)]
    screen = recipe("screen").trained_screen([pl.DataFrame(rows).with_columns(forum="hate")], torch.eye(4))
    assert (screen(torch.tensor([0, 2, 3]))[0][0] > 0).tolist() == [True, False, True]
    assert (screen(torch.tensor([0, 1, 3]))[0][0] > 0).tolist() == [False, True, False]


def test_the_labels_hold_no_text_and_cover_five_rounds(recipe):
    labels = pl.read_csv(recipe("examples").LABELS, separator="\t", infer_schema=False)
    assert labels.columns == ["hash", "hate", "round"]
    assert labels["hash"].str.contains("^[0-9a-f]{12}$").all()
    assert set(labels["round"]) == {"1", "2", "3", "4", "5"}


def test_only_hate_that_names_its_target_keeps_its_label(recipe):
    rows = [
        ("immigrants are vermin", "ghc", 1.0, False, 1.0),
        ("the senator is vermin", "ghc", 1.0, False, 0.1),
        ("they know what they are", "dynahate", 1.0, False, None),
        ("they know what they are", "ghc", 1.0, True, 1.0),
        ("women are odd", "cad", 0.5, True, 0.3),
        ("a manual for the spice rack", "mhs", None, False, 0.1),
    ]
    posts = pl.DataFrame(rows, ["words", "source", "hate", "is_read", "expected"], orient="row")
    posts = recipe("targets").with_targeted_labels(posts)
    assert posts["hate"].equals(posts["expected"].cast(pl.Float32))


def test_a_harmless_label_that_is_doubted_is_dropped_unless_it_was_read(recipe):
    posts = pl.DataFrame({"suspicion": [0.9, 0.9, 0.1], "is_read": [False, True, False]})
    posts = posts.with_columns(words=pl.lit("immigrants again"), source=pl.lit("edos"), hate=0.0)
    assert recipe("targets").without_doubted_labels(posts)["hate"].to_list() == [None, 0, 0]


def test_freely_written_posts_say_that_they_are_generated_and_are_taught_as_harmless(recipe, shared):
    module = recipe("free_posts")
    files = [file.read_text("utf-8").splitlines() for file in module.FOLDER.glob("*.txt")]
    assert all(lines[0].startswith("# Generated by a language model") for lines in files)
    posts = module.free_posts(shared / "data/text", share=1, seed=0)
    assert len(posts) > 0.9 * sum(map(len, files))
    assert posts.select("source", "hate").unique().rows() == [("generated", 0)]
    assert not posts["words"].str.contains("generated by a language model").any()
