"""Train the default detector's second stage: `python recipe/train_default.py ../shared/data/text`.

Run `train_compact.py` first. This takes over an hour on one core, and resumes when it is run again.
"""

import argparse
import logging
from pathlib import Path

import fine_tune
import numpy as np
import polars as pl
from corpus import threshold_tweets, training_posts
from export import export
from generated import generated_posts
from network import BASE, Reader
from tokenizers import Tokenizer
from train_compact import round_threshold, word_counts

from sparseshield.detect import load_detector
from sparseshield.detect.features import GROUP_WORDS
from sparseshield.detect.folder import save_detector
from sparseshield.detect.kinds import two_stage
from sparseshield.detect.loading import MODELS
from sparseshield.detect.respelling import Respeller
from sparseshield.detect.training.linear import calibrate

# For each pass, the learning rate at its start and end, as shares of the peak.
PASSES = ((1, 0.84), (0.84, 0.75), (0.75, 0.4), (0.5, 0.35), (0.35, 0))
_GENERATED_IN_A_PASS = 12_000
# Shares of ordinary tweets that are reread for their hate score and for their offensive score. They set the speed.
REREAD_SHARES = (0.06, 0.04)
CUED_LIMIT = -2.5
# The threshold flags at most these shares of ordinary tweets, and of tweets that are offensive but not hateful.
FALSE_FLAG_RATES = (0.003, 0.04)


def known_words(real: pl.DataFrame) -> dict[str, int]:
    """Words that are not misspellings: those seen four times in training, and those that the tokenizer has whole."""
    counts = word_counts(real.filter(~pl.col("validation"))).filter(pl.col("count") >= 4)
    whole = sorted(word for word in Tokenizer.from_pretrained(BASE).get_vocab() if word.isascii() and word.isalpha())
    return dict.fromkeys(whole, 4) | dict(counts.iter_rows())


def group_cues(known: dict[str, int]) -> list[str]:
    """The names of groups: whole, inside a longer word, and with a letter swapped, dropped or set apart."""
    names = {stem + ending for stem in GROUP_WORDS.split() for ending in ("", "s")}
    cuts = [(name[:at], name[at], name[at + 1 :]) for name in names if len(name) > 4 for at in range(1, len(name) - 1)]
    misspelt = {
        spelling
        for head, letter, tail in cuts
        for spelling in (head + tail[0] + letter + tail[1:], head + tail, f"{head} {letter}{tail}")
    }
    inside = {stem for stem in GROUP_WORDS.split() if len(stem) > 4} - {"trans"}
    return sorted(inside | {f" {word} " for word in names | (misspelt - set(known))})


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
                posts = fine_tune.first_pass(real)
            else:
                suspicion = pl.Series(load_detector("compact").score(real["text"]).hate)
                hard = fine_tune.later_pass(real, errors, suspicion, seed=number)
                generated = generated_posts(real.filter(~pl.col("validation")), data, seed=number, free=number >= 3)
                generated = fine_tune.shuffled(generated).head(_GENERATED_IN_A_PASS)
                posts = fine_tune.shuffled(respelt(pl.concat([hard, generated], how="diagonal")))
            posts.write_parquet(plan)
        posts = pl.read_parquet(plan)
        logging.info("pass %d: %d posts, %d tokens", number + 1, len(posts), posts["tokens"].list.len().sum())
        if trainer.epoch == number:
            fine_tune.train(trainer, posts, rates)
        latest = posts.select("text", error=trainer.notes[f"errors {number}"].numpy())
        errors = pl.concat([errors, latest]).unique("text", keep="last", maintain_order=True)
    return trainer.network


def assemble(reader: Reader, real: pl.DataFrame, data: Path, folder: Path) -> None:
    """Export the network, blend it with the screen on the validation split, and set the threshold."""
    export(reader, folder)
    screen, ordinary, words = load_detector("compact"), threshold_tweets(data), known_words(real)
    passages, logits = screen.read(ordinary)
    worst = np.nan_to_num(passages.worst(logits), nan=-30)
    limits = [float(np.quantile(worst[:, head], 1 - share)) for head, share in enumerate(REREAD_SHARES)]
    suspicion = two_stage.Suspicion(limits, CUED_LIMIT, group_cues(words))

    validation = real.filter("validation")
    passages, logits = screen.read(validation["text"])
    is_whole = np.bincount(passages.posts)[passages.posts] == 1
    suspects = suspicion.rows(passages, logits)
    suspects = suspects[is_whole[suspects]]
    reread = two_stage.Reader(folder, words).logits(passages.strings(suspects), threads=1)
    targets = validation.select("hate", "offensive").to_numpy()[passages.posts[suspects]]
    blend = [calibrate(np.c_[logits[suspects, head], reread[:, head]], targets[:, head]).tolist() for head in range(2)]

    def save(threshold: float) -> None:
        save_detector(
            folder,
            "two_stage",
            threshold=threshold,
            arrays={
                "words": np.frombuffer(" ".join(words).encode(), np.uint8),
                "counts": np.int32([*words.values()]),
                "cues": np.array(suspicion.cues),
            },
            files=(two_stage.NETWORK, two_stage.TOKENIZER),
            settings={"screen": "../compact", "limits": limits, "cued_limit": CUED_LIMIT, "blend": blend},
            training={"base": BASE, "passes": len(PASSES)},
        )

    save(0.5)
    rude = validation.filter(pl.col("offensive") > 0.5, source="davidson", hate=0)["text"]
    detector = load_detector(folder)
    needed = [round_threshold(detector, *pair) for pair in zip((ordinary, rude), FALSE_FLAG_RATES, strict=True)]
    save(max(0.5, *needed))  # a flagged post is never more likely harmless than hateful


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled text")
    parser.add_argument("--work", type=Path, default=Path("build/recipe"), help="where checkpoints are kept")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    options.work.mkdir(parents=True, exist_ok=True)
    posts = fine_tune.with_tokens(training_posts(options.data))
    assemble(fine_tuned(posts, options.data, options.work), posts, options.data, MODELS / "default")
