"""Calibration and thresholds, from the rows for choosing and from held-out posts. Only `right_flags` sees test rows."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from corpus import fingerprints, with_words
from scipy.optimize import brentq

from sparseshield.detect import Detector, RightFlags
from sparseshield.detect.scores import Floats, log_odds, sigmoid
from sparseshield.detect.training.linear import calibrate
from sparseshield.detect.training.pipeline import threshold_for

JUDGED = Path(__file__).with_name("judged.tsv")
# The most that may be flagged of each set. Thresholds keep a margin below these, since other posts will differ.
FLAG_LIMITS = {"reddit-random": 0.002, "reddit-lgbt": 0.005, "tweets-blm": 0.005, "reddit-identity-words": 0.03}
_SHARE_OF_LIMIT = 0.7
_FOUND_FOR_REVIEW = 0.63  # of the Gab corpus's hate, which leaves a margin over 60%
_ALL_OF_REDDIT = ("reddit-random", "reddit-identity-words")
_CALIBRATED_ON = 200  # comments
_SOURCE = (
    "ordinary Reddit posts and tweets, chiefly comments that name a group; "
    "model-labelled, with unclear ones counted as wrong"
)


class Measuring(NamedTuple):
    """The posts that no model was trained on."""

    choosing: dict[str, pl.DataFrame]
    held_out_hate: pl.Series  # of the Gab corpus
    test_posts: pl.DataFrame  # of the four ordinary sets


class Calibration(NamedTuple):
    slope: float = 1
    bias: float = 0


def with_judgements(posts: pl.DataFrame) -> pl.DataFrame:
    """Adds `judged`: the model-labelled answer of `definition.md`, where the post was read."""
    judged = pl.read_csv(JUDGED, separator="\t", schema_overrides={"hash": pl.String, "hate": pl.Float64})
    posts = posts.with_columns(fingerprints(with_words(posts)["words"]))
    return posts.join(judged.rename({"hate": "judged"}), on="hash", how="left", maintain_order="left")


def calibration(detector: Detector, sets: dict[str, pl.DataFrame]) -> Calibration:
    """What turns the detector's logits into the chance that a comment on Reddit is hateful.

    The slope comes from the labels of CAD, which span every score. Hate is far commoner there than on Reddit
    at large, so the bias makes the highest scores of ordinary comments add up to the hate that was found in them. An
    unclear comment counts half.
    """
    posts = pl.concat(sets[name].select("text") for name in _ALL_OF_REDDIT)
    worst = posts.with_columns(score=_scores(detector, posts["text"])).top_k(_CALIBRATED_ON, by="score")
    judged = with_judgements(worst).drop_nulls("judged")
    logging.info("calibrating on %d comments; %d more are not in judged.tsv", len(judged), len(worst) - len(judged))
    scores = _scores(detector, sets["cad"]["text"])
    slope, _ = calibrate(log_odds(scores[scores > 0])[:, None], sets["cad"]["label"].to_numpy()[scores > 0] * 1.0)
    if not 0 < judged["judged"].sum() < len(judged):
        logging.warning("too few of them are judged, so the scores' level is not calibrated")
        return Calibration(float(slope))
    logits = slope * log_odds(judged["score"].to_numpy())
    bias = brentq(lambda bias: sigmoid(logits + bias).sum() - judged["judged"].sum(), -20, 20)
    return Calibration(float(slope), bias)


def flag_threshold(detector: Detector, sets: dict[str, pl.DataFrame]) -> float:
    """The lowest threshold, in hundredths, that keeps to every limit."""
    needed = {
        name: threshold_for(_scores(detector, sets[name]["text"]), _SHARE_OF_LIMIT * limit)
        for name, limit in FLAG_LIMITS.items()
    }
    logging.info("thresholds that each set needs: %s", needed)
    return math.ceil(100 * max(needed.values())) / 100


def review_threshold(detector: Detector, hateful: pl.Series) -> float:
    return math.floor(1000 * np.quantile(_scores(detector, hateful), 1 - _FOUND_FOR_REVIEW)) / 1000


def right_flags(detector: Detector, posts: pl.DataFrame) -> RightFlags | None:
    """The four ordinary sets are pooled, since each has too few flags. None until every flag has been judged."""
    judged = with_judgements(posts.filter(detector.score(posts["text"], threads=1).flagged))["judged"]
    if judged.is_empty():
        return None
    if judged.has_nulls():
        logging.warning("%d of %d flags on the test rows are not in judged.tsv", judged.null_count(), len(judged))
        return None
    return RightFlags(int((judged == 1).sum()), len(judged), _SOURCE)


def _scores(detector: Detector, texts: pl.Series) -> Floats:
    return np.nan_to_num(detector.score(texts, threads=1).hate)
