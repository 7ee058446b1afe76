"""Harmless posts that a language model wrote one by one, in words that look hateful. Their `source` is "generated".

The labelled sets seldom hold the anger or the jokes of the people whom hate is aimed at, and a grammar is too stiff.
"""

from pathlib import Path
from random import Random

import polars as pl
from generated import as_examples

FOLDER = Path(__file__).with_name("invented")


def free_posts(data: Path, share: float, seed: int) -> pl.DataFrame:
    """A share of the posts in `FOLDER`. Each file's first line says what it holds."""
    texts = [line for file in sorted(FOLDER.glob("*.txt")) for line in file.read_text("utf-8").splitlines()[1:]]
    chosen = Random(seed).sample(texts, round(share * len(texts)))
    return as_examples([(text, 0, None) for text in chosen], data)
