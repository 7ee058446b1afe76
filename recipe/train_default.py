"""Train the default detector's second stage: `python recipe/train_default.py ../shared/data/text`.

Run `train_compact.py` first. This takes over an hour on one core, and resumes when it is run again.
"""

import logging
from pathlib import Path

import fine_tune
import polars as pl
from generated import generated_posts
from network import BASE, Reader
from tokenizers import Tokenizer
from train_compact import word_counts

from sparseshield.detect import load_detector
from sparseshield.detect.respelling import Respeller

# For each pass, the learning rate at its start and end, as shares of the peak.
PASSES = ((1, 0.7), (0.7, 0.35), (0.35, 0))


def known_words(real: pl.DataFrame) -> dict[str, int]:
    """Words that are not misspellings: those seen four times in training, and those that the tokenizer has whole."""
    counts = word_counts(real.filter(~pl.col("validation"))).filter(pl.col("count") >= 4)
    whole = sorted(word for word in Tokenizer.from_pretrained(BASE).get_vocab() if word.isascii() and word.isalpha())
    return dict.fromkeys(whole, 4) | dict(counts.iter_rows())


def fine_tuned(real: pl.DataFrame, data: Path, work: Path, pass_count: int = len(PASSES)) -> Reader:
    """The first pass reads real posts. Each later one reads the hard ones, among freshly generated examples."""
    trainer, respeller = fine_tune.start(work / "reader.pt"), Respeller(known_words(real))

    def respelt(posts: pl.DataFrame) -> pl.DataFrame:
        return fine_tune.with_tokens(posts.with_columns(words=pl.Series(map(respeller.respell, posts["words"]))))

    errors = pl.DataFrame(schema={"text": pl.String, "error": pl.Float32})
    for number, rates in enumerate(PASSES[:pass_count]):
        plan = work / f"pass{number + 1}.parquet"
        if not plan.exists():
            if number == 0:
                posts = fine_tune.first_pass(fine_tune.with_tokens(real))
            else:
                suspicion = pl.Series(load_detector("compact").score(real["text"]).hate)
                hard = fine_tune.later_pass(respelt(real), errors, suspicion, seed=number)
                generated = generated_posts(real.filter(~pl.col("validation")), data, seed=number)
                posts = fine_tune.shuffled(pl.concat([hard, respelt(generated)], how="diagonal"))
            posts.write_parquet(plan)
        posts = pl.read_parquet(plan)
        logging.info("pass %d: %d posts, %d tokens", number + 1, len(posts), posts["tokens"].list.len().sum())
        if trainer.epoch == number:
            fine_tune.train(trainer, posts, rates)
        latest = posts.select("text", error=trainer.notes[f"errors {number}"].numpy())
        errors = pl.concat([errors, latest]).unique("text", keep="last", maintain_order=True)
    return trainer.network
