"""Train the default detector's networks: `python recipe/train_default.py ../shared/data/text`.

Run `train_compact.py` first. This takes about two hours on one core, and resumes when it is run again.
"""

import argparse
import logging
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import fine_tune
import polars as pl
import teacher
from assemble import assemble, known_words
from corpus import training_posts
from export import export, export_tokenizer
from generated import generated_posts
from network import Reader
from skimmer import Skimmer, piece_vectors, train_skimmer
from sparseshield.detect.rereading import NETWORK, SKIMMER, TOKENIZER

from sparseshield.detect import load_detector
from sparseshield.detect.loading import MODELS
from sparseshield.detect.text.respelling import Respeller


class Pass(NamedTuple):
    is_broad: bool  # else it is drawn towards the posts that the reader got wrong
    real: int
    generated: int
    mix_count: int
    rates: tuple[float, float]  # of learning, at its start and end, as shares of the peak


PASSES = (
    Pass(True, 41_920, 0, 1, (1, 0.84)),
    Pass(False, 18_000, 12_000, 1, (0.84, 0.75)),
    Pass(False, 18_000, 12_000, 1, (0.75, 0.4)),
    Pass(False, 18_000, 12_000, 2, (0.5, 0.35)),
    Pass(False, 18_000, 12_000, 2, (0.35, 0)),
    Pass(True, 76_000, 12_000, 3, (0.9, 0.75)),
    Pass(False, 24_000, 8000, 3, (0.75, 0.6)),
    Pass(True, 64_000, 12_000, 3, (0.6, 0.3)),
    Pass(False, 24_000, 8000, 3, (0.3, 0.15)),
    Pass(False, 24_000, 8000, 3, (0.15, 0)),
    Pass(True, 11_000, 11_000, 4, (0.3, 0)),
)
# The later passes overfit, so the last starts from a mean of the weights before them and after, which beats both.
_EARLY_PASSES, _LATE_SHARE = 5, 0.4
_SKIMMED_GENERATED = 26_000


def respelt(posts: pl.DataFrame, words: dict[str, int]) -> pl.DataFrame:
    return fine_tune.with_tokens(posts.with_columns(words=pl.Series(map(Respeller(words).respell, posts["words"]))))


def fine_tuned(real: pl.DataFrame, data: Path, work: Path) -> Reader:
    """Each pass reads real posts among freshly generated examples."""
    trainer, words = fine_tune.start(work / "reader.pt"), known_words(real)
    errors = pl.DataFrame(schema={"text": pl.String, "error": pl.Float32})
    for number, this in enumerate(PASSES):
        plan = work / f"pass{number + 1}.parquet"
        if not plan.exists():
            if this.is_broad:
                chosen = fine_tune.broad_pass(real, this.real, seed=number)
            else:
                suspicion = pl.Series(load_detector("compact").score(real["text"]).hate)
                chosen = fine_tune.hard_pass(real, errors, suspicion, this.real, seed=number)
            generated = generated_posts(real.filter(~pl.col("validation")), data, seed=number, mix_count=this.mix_count)
            posts = pl.concat([chosen, fine_tune.shuffled(generated, number).head(this.generated)], how="diagonal")
            if this is PASSES[-1]:
                posts = fine_tune.with_varied_endings(posts, number)
            fine_tune.shuffled(respelt(posts, words), number).write_parquet(plan)
        posts = pl.read_parquet(plan)
        logging.info("pass %d: %d posts, %d tokens", number + 1, len(posts), posts["tokens"].list.len().sum())
        if trainer.epoch == number:
            if number == _EARLY_PASSES:
                trainer.notes.setdefault("early", deepcopy(trainer.network.state_dict()))
            if this is PASSES[-1] and (early := trainer.notes.pop("early", None)):
                late = trainer.network.state_dict()
                trainer.network.load_state_dict({name: early[name].lerp(late[name], _LATE_SHARE) for name in late})
            fine_tune.train(trainer, posts, this.rates, warm_up=this.is_broad)
        latest = posts.select("text", error=trainer.notes[f"errors {number}"].numpy())
        errors = pl.concat([errors, latest]).unique("text", keep="last", maintain_order=True)
    return trainer.network


def trained_skimmer(real: pl.DataFrame, data: Path) -> Skimmer:
    generated = generated_posts(real.filter(~pl.col("validation")), data, seed=7, mix_count=4)
    posts = pl.concat([real, fine_tune.shuffled(generated, 0).head(_SKIMMED_GENERATED)], how="diagonal")
    return train_skimmer(respelt(fine_tune.with_varied_endings(posts, 0), known_words(real)), piece_vectors())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled text")
    parser.add_argument("--work", type=Path, default=Path("build/recipe"), help="where checkpoints are kept")
    parser.add_argument("--out", type=Path, default=MODELS / "default", help="a folder beside the compact model's")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    for folder in (options.work, options.out):
        folder.mkdir(parents=True, exist_ok=True)
    posts, opinions = fine_tune.with_tokens(training_posts(options.data)), options.work / "opinions.parquet"
    if not opinions.exists():
        teacher.opinions(posts).write_parquet(opinions)
    posts = teacher.taught(posts, pl.read_parquet(opinions))
    networks = {NETWORK: fine_tuned(posts, options.data, options.work), SKIMMER: trained_skimmer(posts, options.data)}
    for name, network in networks.items():
        export(network, options.out / name)
    export_tokenizer(options.out / TOKENIZER)
    assemble(posts, options.data, options.out)
