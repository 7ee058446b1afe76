"""Train the compact detector that ships: `python recipe/train_compact.py ../shared/data/text`. Takes half a minute."""

import argparse
import logging
import math
from pathlib import Path

import numpy as np
import polars as pl
from corpus import threshold_tweets, training_posts
from generated import Grammar, generated_posts

from sparseshield.detect import Detector, load_detector
from sparseshield.detect.folder import save_detector
from sparseshield.detect.loading import MODELS
from sparseshield.detect.text.cleaning import clean
from sparseshield.detect.text.language import word_table
from sparseshield.detect.training.linear import fit_linear
from sparseshield.detect.training.running import threshold_for

FALSE_FLAG_RATE = 0.006  # of ordinary tweets
_COMMON_WORDS = 6000


def train_compact(data: Path, folder: Path) -> None:
    is_outvoted = (pl.col("source") == "davidson") & (pl.col("hate") < 0.5)  # n-grams would blame the swear words
    real = training_posts(data).with_columns(hate=pl.when(is_outvoted).then(0).otherwise("hate"))
    learnt_from = real.filter(~pl.col("validation"))
    generated = [generated_posts(learnt_from, data, seed=seed) for seed in (0, 1)]
    posts = pl.concat([real, *generated], how="diagonal").filter(pl.col("source") != "generated foreign")
    targets = posts.select("hate", "offensive").to_numpy().astype(np.float64, order="C")
    # A generated post teaches less than a real one, being much like the others.
    importance = np.where(posts["source"].str.starts_with("generated"), 0.5, 1.0)
    arrays = fit_linear(
        clean(posts["text"]), targets, posts["validation"].to_numpy(), importance=importance, learning_rate=0.18
    )
    grammar = Grammar(seed=0)
    foreign, shared = grammar.words("foreign words"), grammar.words("shared words")
    common = word_counts(learnt_from).filter(~pl.col("word").is_in(foreign)).head(_COMMON_WORDS)["word"]
    english = common.filter((common.str.len_bytes() > 2) | (pl.int_range(len(common), eager=True) < 300))
    arrays["languages"] = word_table(english, foreign, shared)
    training = {"posts": dict(posts.filter(~pl.col("validation"))["source"].value_counts().sort("source").rows())}

    def save(threshold: float) -> None:
        settings = {"any_script": False}
        save_detector(folder, "compact", threshold=threshold, arrays=arrays, settings=settings, training=training)

    save(0.5)
    save(round_threshold(load_detector(folder), threshold_tweets(data), FALSE_FLAG_RATE))


def word_counts(posts: pl.DataFrame) -> pl.DataFrame:
    words = posts["words"].str.extract_all("[a-z']*[a-z]").explode().drop_nulls().alias("word")
    return words.value_counts().sort(["count", "word"], descending=[True, False])


def round_threshold(detector: Detector, harmless: pl.Series, rate: float) -> float:
    """The lowest threshold, in hundredths, that flags at most this share of the posts."""
    threshold = math.ceil(100 * threshold_for(np.nan_to_num(detector.score(harmless, threads=1).hate), rate)) / 100
    logging.info("%.1f%% of %d posts: threshold %.2f", 100 * rate, len(harmless), threshold)
    return threshold


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled text")
    parser.add_argument("--out", type=Path, default=MODELS / "compact")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    train_compact(options.data, options.out)
