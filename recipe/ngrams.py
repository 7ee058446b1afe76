"""The linear models on n-grams: the compact detector's, and the one in the default's screen."""

from typing import Any

import numpy as np
import polars as pl
from examples import FORUMS, NGRAM_LEARNING_RATE, ORDINARY
from grammar import Grammar
from spelling import word_counts

from sparseshield.detect.text.cleaning import Bytes, clean
from sparseshield.detect.text.language import word_table
from sparseshield.detect.training.linear import fit_linear

_COMMON_WORDS = 6000  # these count as English
_COMMON_SHORT_WORDS = 300  # a word of one or two letters must be among the very commonest


def compact_ngrams(examples: pl.DataFrame) -> dict[str, Any]:
    """It flags by itself, so ordinary text counts most, and then plain hate. It cannot learn quoting, so sees none."""
    source = pl.col("source")
    words = pl.col("words")
    is_generated = source == "generated"
    examples = examples.filter(~is_generated | ((words.str.len_bytes() < 150) & ~words.str.contains('"')))
    importance = pl.when(source.is_in(ORDINARY)).then(3.0).when(source.is_in(FORUMS)).then(1.0)
    importance = (
        importance.when(is_generated, pl.col("hate") > 0.5).then(2.0).when(is_generated).then(0.7).otherwise(0.5)
    )
    is_outvoted = (source == "davidson") & (pl.col("hate") < 0.5)  # n-grams would blame the swear words
    return _fitted(examples, pl.when(is_outvoted).then(0).otherwise("hate"), importance)


def screen_ngrams(examples: pl.DataFrame) -> dict[str, Any]:
    """Fit the default's n-grams. They add what its networks lack: the rare words of the forum corpora."""
    is_forum = pl.col("source").is_in(FORUMS)
    importance = pl.when(is_forum | pl.col("is_read")).then(1.0).otherwise(0.25)
    return _fitted(examples, pl.when(is_forum).then(pl.mean_horizontal("forum", "hate")).otherwise("hate"), importance)


def _fitted(examples: pl.DataFrame, hate: pl.Expr, importance: pl.Expr) -> dict[str, Any]:
    arrays = fit_linear(
        clean(examples["words"]),
        examples.select(hate.alias("hate"), "offensive").to_numpy().astype(np.float64, order="C"),
        examples["held_out"].to_numpy(),
        importance=examples.select(importance).to_series().to_numpy(),
        learning_rate=NGRAM_LEARNING_RATE,
    )
    return arrays | {"languages": _languages(examples)}


def _languages(examples: pl.DataFrame) -> Bytes:
    grammar = Grammar(seed=0)
    foreign = grammar.words("foreign words")
    shared = grammar.words("shared words")
    real = examples.filter(~pl.col("held_out"), ~pl.col("source").is_in(["generated", "communities", "sentences"]))
    common = word_counts(real).filter(~pl.col("word").is_in(foreign)).head(_COMMON_WORDS)["word"]
    is_telling = (common.str.len_bytes() > 2) | (pl.int_range(len(common), eager=True) < _COMMON_SHORT_WORDS)
    return word_table(common.filter(is_telling), foreign, shared)
