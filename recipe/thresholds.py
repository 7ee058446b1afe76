"""Calibration and thresholds, from the rows for choosing and from held-out posts. No test row is scored here."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from corpus import choosing_sets, fingerprints, with_words

from sparseshield.detect import Detector
from sparseshield.detect.scores import Floats, log_odds
from sparseshield.detect.training.linear import calibrate
from sparseshield.detect.training.running import threshold_for

JUDGED = Path(__file__).with_name("judged.tsv")
# The most that may be flagged of each set. Thresholds keep a margin below these, since other posts will differ.
FLAG_LIMITS = {"reddit-random": 0.002, "reddit-lgbt": 0.005, "tweets-blm": 0.005, "reddit-identity-words": 0.03}
_SHARE_OF_LIMIT = 0.7
_FOUND_FOR_REVIEW = 0.63  # of the Gab corpus's hate, which leaves a margin over 60%
_ALL_OF_REDDIT = ("reddit-random", "reddit-identity-words")


class Calibration(NamedTuple):
    slope: float = 1
    bias: float = 0


def with_judgements(posts: pl.DataFrame) -> pl.DataFrame:
    """Adds `judged`: the model-labelled answer of `definition.md`, where the post was read."""
    judged = pl.read_csv(JUDGED, separator="\t", schema_overrides={"hash": pl.String, "hate": pl.Float64})
    posts = posts.with_columns(fingerprints(with_words(posts)["words"]))
    return posts.join(judged.rename({"hate": "judged"}), on="hash", how="left", maintain_order="left")


def calibration(detector: Detector, data: Path) -> Calibration:
    """What turns the detector's logits into the chance that a comment on Reddit is hateful.

    The comments that were judged are those that scored highest, which does not bias a regression on the score.
    """
    sets = choosing_sets(data)
    posts = with_judgements(pl.concat(sets[name].select("text") for name in _ALL_OF_REDDIT)).drop_nulls("judged")
    scores = _scores(detector, posts["text"])
    return Calibration(*calibrate(log_odds(scores[scores > 0])[:, None], posts["judged"].to_numpy()[scores > 0]))


def flag_threshold(detector: Detector, data: Path) -> float:
    """The lowest threshold, in hundredths, that keeps to every limit."""
    sets = choosing_sets(data)
    needed = {
        name: threshold_for(_scores(detector, sets[name]["text"]), _SHARE_OF_LIMIT * limit)
        for name, limit in FLAG_LIMITS.items()
    }
    logging.info("thresholds that each set needs: %s", needed)
    return math.ceil(100 * max(needed.values())) / 100


def review_threshold(detector: Detector, examples: pl.DataFrame) -> float:
    hateful = examples.filter("held_out", source="ghc", forum=1)["words"]
    return math.floor(1000 * np.quantile(_scores(detector, hateful), 1 - _FOUND_FOR_REVIEW)) / 1000


def _scores(detector: Detector, texts: pl.Series) -> Floats:
    return np.nan_to_num(detector.score(texts, threads=1).hate)
