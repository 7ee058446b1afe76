"""Every passage that may be trained on, as one table.

| Column | Holds |
|---|---|
| `words`, `hash`, `source`, `held_out` | clean text, its name in `labels.tsv`, its set, and if it is for choosing |
| `hate`, `offensive` | the labels, from 0 to 1; null where they are not known |
| `forum` | the label for hate of the two forum corpora, which is broader than ours; later steps give it to other rows |
| `is_read` | whether `hate` is model-labelled by `definition.md` |
| `suspicion` | the chance of hate by n-grams that never saw the passage, until the teacher gives its own |
"""

from pathlib import Path

import numpy as np
import polars as pl
from corpus import NAMES_GROUP, fingerprints, labelled_posts, ordinary_posts
from trial import share_of

from sparseshield.detect.scores import Floats, sigmoid
from sparseshield.detect.text.cleaning import CleanText, clean
from sparseshield.detect.text.features import linear_logits
from sparseshield.detect.text.passages import split_stretches
from sparseshield.detect.training.linear import fit_linear

LABELS = Path(__file__).with_name("labels.tsv")
FORUMS = ("ghc", "cad")
ORDINARY = ("communities", "sentences", "wikipedia", "goemotions")
NGRAM_LEARNING_RATE = 0.18
_FOLD_COUNT = 4


def all_examples(data: Path, share: float) -> pl.DataFrame:
    labelled = _stretches(share_of(labelled_posts(data), share))
    ordinary = _stretches(share_of(ordinary_posts(data), share))
    examples = pl.concat([labelled, ordinary, _sentences(ordinary)], how="diagonal")
    examples = examples.with_columns(fingerprints(examples["words"])).unique("hash", keep="first", maintain_order=True)
    examples = examples.with_columns(suspicion=_ngram_suspicion(examples))
    # A label is about its whole post, so the stretch that looks worst stands for the post.
    is_worst = pl.col("suspicion") == pl.col("suspicion").max().over("source", "post")
    examples = examples.filter(is_worst | pl.col("source").is_in(ORDINARY)).drop("post")
    return examples.with_columns(forum=pl.when(pl.col("source").is_in(FORUMS)).then("hate"), is_read=False)


def with_read_labels(examples: pl.DataFrame) -> pl.DataFrame:
    """The labels from the rounds of mining take the place of any others."""
    labels = pl.read_csv(LABELS, separator="\t", schema_overrides={"hash": pl.String, "hate": pl.Float32})
    labels = labels.select("hash", read="hate")
    examples = examples.join(labels, on="hash", how="left", maintain_order="left")
    return examples.with_columns(hate=pl.coalesce("read", "hate"), is_read=pl.col("read").is_not_null()).drop("read")


def _stretches(posts: pl.DataFrame) -> pl.DataFrame:
    stretches = split_stretches(clean(posts["text"], neutralise=True))
    words = pl.Series(stretches.strings(np.arange(len(stretches.posts))))
    return posts[stretches.posts].drop("text").with_columns(words=words, post=stretches.posts)


def _sentences(ordinary: pl.DataFrame) -> pl.DataFrame:
    """Sentences of long posts that name a group. Short posts in the labelled sets seldom do so in passing."""
    long = ordinary.filter(pl.col("words").str.len_bytes() > 240, source="communities")
    sentences = long.with_columns(text=pl.col("words").str.extract_all(r"[^.?!]+[?!]?")).explode("text")
    sentences = sentences.filter(NAMES_GROUP, pl.col("text").str.len_bytes().is_between(25, 160))
    return sentences.with_columns(words=pl.col("text").str.strip_chars(), source=pl.lit("sentences")).drop("text")


def _ngram_suspicion(examples: pl.DataFrame) -> Floats:
    text = clean(examples["words"])
    targets = examples.select("hate", "offensive").to_numpy().astype(np.float64, order="C")
    held_out = examples["held_out"].to_numpy()
    importance = np.where(examples["source"].is_in(FORUMS), 1, 0.3)
    folds = examples["post"].to_numpy() % _FOLD_COUNT
    logits = np.zeros(len(examples))
    for fold in range(_FOLD_COUNT):
        unseen = held_out | (folds == fold)
        arrays = fit_linear(text, targets, unseen, importance=importance, learning_rate=NGRAM_LEARNING_RATE)
        logits[folds == fold] = ngram_logits(text, arrays)[folds == fold, 0]
    return sigmoid(logits)


def ngram_logits(text: CleanText, arrays: dict[str, np.ndarray]) -> Floats:
    """Score whole passages with the arrays that `fit_linear` gave."""
    spans = np.column_stack((text.starts[:-1], text.starts[1:]))
    return linear_logits(text.data, spans, (arrays["weights"] * arrays["scale"]).astype(np.float32)) + arrays["bias"]
