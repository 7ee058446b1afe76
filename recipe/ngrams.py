"""The linear model on n-grams. It is part of the default's screen, and by itself it is the compact detector."""

from typing import Any

import numpy as np
import polars as pl
from examples import FORUMS, NGRAM_LEARNING_RATE
from grammar import Grammar
from spelling import word_counts

from sparseshield.detect.text.cleaning import Bytes, clean
from sparseshield.detect.text.language import word_table
from sparseshield.detect.training.linear import fit_linear

_COMMON_WORDS = 6000  # these count as English
_COMMON_SHORT_WORDS = 300  # a word of one or two letters must be among the very commonest


def trained_ngrams(examples: pl.DataFrame) -> dict[str, Any]:
    """Fit the weights. The forum corpora count most, since the default's networks lack their rare words."""
    is_forum = pl.col("source").is_in(FORUMS)
    importance = pl.when(is_forum | pl.col("is_read")).then(1.0).otherwise(0.25)
    hate = pl.when(is_forum).then(pl.mean_horizontal("forum", "hate")).otherwise("hate")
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
