"""Finding the passages that a model takes for hate, so that they can be read and labelled."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
from examples import ORDINARY
from fine_tune import predicted
from network import Encoder

from sparseshield.detect.scores import sigmoid

_TO_READ = 1200


def mined_suspicion(reader: Encoder, examples: pl.DataFrame, counts: Mapping[tuple[str, ...], int]) -> pl.DataFrame:
    """Each `hash` with its `suspicion`. The reader rescores the most suspected passages of each group of sources."""
    suspicion = examples["suspicion"].to_numpy().copy()
    for sources, count in counts.items():
        rows = examples.with_columns(suspicion=suspicion).with_row_index().filter(pl.col("source").is_in(sources))
        worst = rows.top_k(count, by="suspicion")
        suspicion[worst["index"].to_numpy()] = sigmoid(predicted(reader, worst["tokens"])[:, 0])
    return examples.select("hash", suspicion=suspicion)


def screened_chances(screen: Path, examples: pl.DataFrame) -> pl.DataFrame:
    """Each `hash` with `screened`, the screen's chance of hate. It is quick enough to read every passage."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(screen, options)
    logits = [session.run(None, {"tokens": ids.to_numpy().astype(np.int64)})[0][0, 0] for ids in examples["tokens"]]
    return examples.select("hash", screened=sigmoid(np.array(logits)))


def with_screened_suspicion(examples: pl.DataFrame, chances: pl.DataFrame) -> pl.DataFrame:
    """The n-grams chose what the reader rescored, so only the screen finds odd words that look like slurs."""
    examples = examples.join(chances, on="hash", maintain_order="left")
    higher = pl.max_horizontal("suspicion", "screened")
    return examples.with_columns(
        suspicion=pl.when(pl.col("source").is_in(ORDINARY)).then(higher).otherwise("suspicion")
    )


def passages_to_read(examples: pl.DataFrame) -> pl.DataFrame:
    """Shuffled and without their scores. Their labels go into `labels.tsv` as the next round."""
    unread = examples.filter(pl.col("source").is_in(ORDINARY), ~pl.col("is_read"), ~pl.col("held_out"))
    return unread.top_k(_TO_READ, by="suspicion").sample(fraction=1, shuffle=True, seed=0).select("hash", "words")
