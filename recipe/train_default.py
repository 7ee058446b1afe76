"""Train both shipped detectors: `python recipe/train_default.py ../shared/data/text`.

This takes some hours on one core that has instructions for bfloat16, and resumes when it is run again.
`--share 0.01 --out DIR` is a trial of every step on a hundredth of the data, which takes minutes and gives poor models.
"""

import argparse
import json
import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import passes
import polars as pl
import torch
from assemble import NGRAMS, assemble_compact, assemble_default
from contrasts import contrast_posts
from corpus import WRITTEN, choosing_sets, ordinary_test_posts
from examples import all_examples, with_read_labels
from export import export
from fine_tune import TARGETS, train_pass, trainer_for
from free_posts import free_posts
from generated import generated_posts
from mining import passages_to_read
from network import Encoder
from ngrams import trained_ngrams
from offence import offence_opinions, with_taught_offence
from passes import Pass
from renamed import renamed_posts
from sampling import drawn, shuffled, with_presumed_labels
from screen import piece_vectors, trained_screen, with_best_offence
from spelling import VOCABULARY, known_words, load_tokenizer, with_tokens
from targets import with_targeted_labels, without_doubted_labels
from teacher import FIXED_LAYER_COUNT, TEACHER, hate_opinions, parts_to_label, with_taught_hate
from thresholds import Measuring
from trial import scaled, share_of

from sparseshield.detect.kinds.screened import READER, SCREEN
from sparseshield.detect.loading import MODELS
from sparseshield.detect.networks import TOKENIZER

_READER_BASE = "sentence-transformers/all-MiniLM-L12-v2"
_TEACHER_SEED, _READER_SEED, _SCREEN_SEED, _NGRAM_SEED = range(0, 40, 10)  # of each model's first pass
_FIRST_BIAS = -1  # of every logit, since most passages are harmless
_SMALLEST_SHARE = 0.01  # with less, some sets have no post to hold out


class Recipe:
    """Each step keeps its result in the folder `work`, and is skipped if that is there."""

    def __init__(self, data: Path, work: Path, share: float) -> None:
        self.data = data
        self.work = work
        self.share = share
        if not (work / "examples.parquet").exists():
            examples = all_examples(data, share)
            words = known_words(examples)
            (work / "words.json").write_text(json.dumps(words))
            with_tokens(examples, words).write_parquet(work / "examples.parquet")
        self.words = json.loads((work / "words.json").read_text())
        self.examples = pl.read_parquet(work / "examples.parquet")
        self.strict = _strictly_labelled(self.examples)

    def ask_teacher(self) -> pl.DataFrame:
        """Train the teacher, and return its opinions."""
        teacher = _new_encoder(TEACHER, FIXED_LAYER_COUNT)
        lessons = [(spec, self.strict) for spec in passes.TEACHER_PASSES]
        self._train("teacher", teacher, TEACHER, lessons, _TEACHER_SEED)
        return pl.concat(
            self._cached(f"opinions-{number}", partial(hate_opinions, teacher, part, self.words))
            for number, part in enumerate(parts_to_label(self.strict, self.share))
        )

    def labelled(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The examples that the shipped models learn from, without the teacher's opinions on hate and with them."""
        offence = self._cached("offence", lambda: offence_opinions(self.examples, self.share))
        own = _strictly_labelled(with_taught_offence(self.examples, offence))
        taught = with_taught_hate(own, self._cached("opinions", self.ask_teacher))
        passages_to_read(taught).write_csv(self.work / "to-read.csv")
        return own, taught

    def train_reader(self, own: pl.DataFrame, taught: pl.DataFrame) -> None:
        distilled = taught.filter(pl.col("is_distilled") | pl.col("is_read") | pl.col("source").is_in(WRITTEN))
        lessons = [(spec, own) for spec in passes.READER_PASSES]
        lessons += [(spec, distilled) for spec in passes.DISTILLING_PASSES]
        reader = _new_encoder(_READER_BASE)
        self._train("reader", reader, VOCABULARY, lessons, _READER_SEED)
        export(reader, self.work / READER)

    def train_screen(self, examples: pl.DataFrame) -> None:
        if (self.work / SCREEN).exists():
            return
        on_offence = examples.filter("is_taught", ~pl.col("held_out"))
        tables = [
            with_best_offence(self._drawn(examples, spec, VOCABULARY, seed), on_offence, seed)
            for seed, spec in enumerate(passes.SCREEN_PASSES, _SCREEN_SEED)
        ]
        load_tokenizer().save(str(self.work / TOKENIZER), pretty=False)
        export(trained_screen(tables, piece_vectors()), self.work / SCREEN)

    def train_ngrams(self, examples: pl.DataFrame) -> None:
        if not (self.work / NGRAMS).exists():
            invented = self._invented(passes.NGRAM_PASS, _NGRAM_SEED)
            np.savez(self.work / NGRAMS, **trained_ngrams(pl.concat([examples, invented], how="diagonal")))

    def _train(
        self, name: str, encoder: Encoder, vocabulary: str, lessons: Sequence[tuple[Pass, pl.DataFrame]], seed: int
    ) -> None:
        """Make the passes that the encoder's checkpoint still lacks, each over a draw of its examples."""
        trainer = trainer_for(encoder, self.work / f"{name}.pt")
        for number, (spec, examples) in enumerate(lessons):
            if trainer.epoch == number:
                chosen = self._drawn(examples, spec, vocabulary, seed + number)
                logging.info("%s, pass %d: %d examples", name, number + 1, len(chosen))
                train_pass(trainer, chosen, spec.rates)
                trainer.save()

    def _drawn(self, examples: pl.DataFrame, spec: Pass, vocabulary: str, seed: int) -> pl.DataFrame:
        quotas = {source: scaled(count, self.share) for source, count in spec.quotas.items()}
        both = pl.concat([drawn(examples, quotas, seed), self._invented(spec, seed)], how="diagonal")
        return with_tokens(shuffled(both, seed), self.words, vocabulary)

    def _invented(self, spec: Pass, seed: int) -> pl.DataFrame:
        """These are built around posts whose labels are certain, which the teacher's never are."""
        parts = [
            generated_posts(self.strict, self.data, scaled(spec.generated_count, self.share), seed),
            contrast_posts(self.strict, self.data, scaled(spec.contrast_count, self.share), seed),
            renamed_posts(self.strict, scaled(spec.renamed_count, self.share), seed),
            free_posts(self.data, spec.free_share * self.share, seed),
        ]
        invented = with_targeted_labels(pl.concat(parts, how="diagonal").with_columns(is_read=False))
        return invented.with_columns(forum="hate")

    def _cached(self, name: str, make: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        path = self.work / f"{name}.parquet"
        if not path.exists():
            make().write_parquet(path)
        return pl.read_parquet(path)


def _new_encoder(base: str, fixed_layer_count: int = 0) -> Encoder:
    torch.manual_seed(0)
    encoder = Encoder(base, len(TARGETS), fixed_layer_count)
    encoder.output.bias.data[:] = _FIRST_BIAS
    return encoder


def _strictly_labelled(examples: pl.DataFrame) -> pl.DataFrame:
    """The examples with the labels of the rounds of mining, and with the others brought closer to the definition."""
    examples = with_presumed_labels(with_read_labels(examples))
    return without_doubted_labels(with_targeted_labels(examples)).with_columns(is_distilled=False)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled and ordinary text")
    parser.add_argument("--share", type=float, default=1.0, help="the share of the data to use, for a trial")
    parser.add_argument("--work", type=Path, help="where checkpoints are kept; by default, under build")
    parser.add_argument("--out", type=Path, help="where the folders default and compact go; by default, the package")
    options = parser.parse_args()
    if not _SMALLEST_SHARE <= options.share <= 1:
        parser.error(f"--share must be from {_SMALLEST_SHARE} to 1")
    if options.share < 1 and options.out is None:
        parser.error("a trial must not replace the shipped detectors; name another folder with --out")
    return options


def main() -> None:
    options = _options()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    torch.set_flush_denormal(True)  # denormal numbers are slow on a CPU
    work = (options.work or Path("build/recipe")) / f"share-{options.share:g}"
    work.mkdir(parents=True, exist_ok=True)
    recipe = Recipe(options.data, work, options.share)
    own, taught = recipe.labelled()
    recipe.train_reader(own, taught)
    recipe.train_screen(taught)
    recipe.train_ngrams(taught)
    measuring = Measuring(
        choosing={name: share_of(table, options.share) for name, table in choosing_sets(options.data).items()},
        held_out_hate=recipe.examples.filter("held_out", source="ghc", forum=1)["words"],
        test_posts=share_of(ordinary_test_posts(options.data), options.share),
    )
    out = options.out or MODELS
    assemble_compact(work, measuring, out / "compact")
    assemble_default(work, measuring, recipe.words, out / "default")


if __name__ == "__main__":
    main()
