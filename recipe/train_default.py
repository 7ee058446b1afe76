"""Train both shipped detectors: `python recipe/train_default.py ../shared/data/text`.

This takes about three hours on one core, and resumes when it is run again. `--share 0.01 --out DIR` is a trial of every
step on a hundredth of the data, which takes minutes and gives poor models.
"""

import argparse
import json
import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import torch
from assemble import NGRAMS, assemble_compact, assemble_default
from contrasts import contrast_posts
from corpus import choosing_sets, ordinary_test_posts
from examples import all_examples, with_read_labels
from export import export
from fine_tune import TARGETS, train_pass, trainer_for
from generated import generated_posts
from mining import mined_suspicion, passages_to_read, screened_chances, with_screened_suspicion
from network import Encoder
from ngrams import trained_ngrams
from passes import FIRST_PASSES, SCREEN_ROUND, STRICT_PASSES, Pass, screen_passes
from renamed import renamed_posts
from sampling import drawn, shuffled, with_presumed_labels
from screen import piece_vectors, trained_screen
from spelling import VOCABULARY, known_words, load_tokenizer, with_tokens
from targets import with_targeted_labels, without_doubted_labels
from teacher import offence_opinions, with_taught_offence
from thresholds import Measuring
from trial import scaled, share_of

from sparseshield.detect.kinds.screened import READER, SCREEN
from sparseshield.detect.loading import MODELS
from sparseshield.detect.networks import TOKENIZER

_GENERATED_FOR_SCREEN = 60_000
_RENAMED_FOR_SCREEN = 10_000
_SEED = 100  # of those generated examples
# The last round read the most suspected ordinary passages, and found one in a hundred hateful.
_TRUSTED_AT_LAST_BELOW = 0.6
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
        self.opinions = self._cached("offence", lambda: offence_opinions(self.examples, share))
        torch.manual_seed(0)
        self.reader = Encoder(VOCABULARY, len(TARGETS))
        self.reader.output.bias.data[:] = -1
        self.trainer = trainer_for(self.reader, work / "reader.pt")

    def start_reader(self) -> None:
        """After each mining, the examples carry the reader's own suspicion."""
        for number, spec in enumerate(FIRST_PASSES):
            if self.trainer.epoch == number:
                examples = with_read_labels(self.examples, spec.last_round)
                if spec.is_taught:
                    examples = with_taught_offence(examples, self.opinions)
                examples = with_presumed_labels(examples)
                self._train(number, spec, examples, self._invented(examples, spec, number))
            if spec.mined:
                self._mine(number, spec)

    def train_screen(self) -> None:
        if (self.work / SCREEN).exists():
            return
        if not (self.work / "vectors.pt").exists():
            torch.save(piece_vectors(), self.work / "vectors.pt")
        examples = self._labelled(SCREEN_ROUND)
        generated = generated_posts(examples, self.data, scaled(_GENERATED_FOR_SCREEN, self.share), _SEED)
        generated = with_tokens(generated, self.words)
        renamed = with_tokens(renamed_posts(examples, scaled(_RENAMED_FOR_SCREEN, self.share), _SEED), self.words)
        passes = screen_passes(examples, generated, renamed, self.share)
        load_tokenizer().save(str(self.work / TOKENIZER), pretty=False)
        export(trained_screen(passes, torch.load(self.work / "vectors.pt")), self.work / SCREEN)

    def finish_reader(self) -> None:
        """The screen finds the labels to doubt, and the reader goes on with labels closer to the definition."""
        chances = self._cached("screened", lambda: screened_chances(self.work / SCREEN, self.examples))
        self.examples = with_screened_suspicion(self.examples, chances)
        self._list_unread(SCREEN_ROUND)
        for number, spec in enumerate(STRICT_PASSES, len(FIRST_PASSES)):
            if self.trainer.epoch == number:
                self._train(number, spec, *self._strict(number, spec))
        export(self.reader, self.work / READER)

    def train_ngrams(self) -> None:
        """Both detectors' n-grams learn from the labels of the strict passes, and from what was generated for them."""
        if not (self.work / NGRAMS).exists():
            passes = [self._strict(number, spec) for number, spec in enumerate(STRICT_PASSES, len(FIRST_PASSES))]
            examples, _ = passes[-1]
            both = pl.concat([examples, *(invented for _, invented in passes)], how="diagonal")
            np.savez(self.work / NGRAMS, **trained_ngrams(both))

    def _strict(self, number: int, spec: Pass) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The real examples of a strict pass, and the invented ones."""
        examples = with_taught_offence(with_read_labels(self.examples, spec.last_round), self.opinions)
        examples = with_presumed_labels(examples, _TRUSTED_AT_LAST_BELOW)
        examples = without_doubted_labels(with_targeted_labels(examples))
        invented = self._invented(examples, spec, number).with_columns(is_read=False)
        return examples, with_targeted_labels(invented)

    def _train(self, number: int, spec: Pass, examples: pl.DataFrame, invented: pl.DataFrame) -> None:
        quotas = {source: scaled(count, self.share) for source, count in spec.quotas.items()}
        chosen = pl.concat([drawn(examples, quotas, number), invented], how="diagonal")
        logging.info("pass %d: %d examples", number + 1, len(chosen))
        train_pass(self.trainer, shuffled(chosen, number), spec.rates)
        if spec.averaged_with:
            earlier_number, weight = spec.averaged_with
            earlier = torch.load(self.work / f"pass-{earlier_number}.pt")
            last = self.reader.state_dict()
            self.reader.load_state_dict({name: last[name].lerp(earlier[name], weight) for name in last})
        torch.save(self.reader.state_dict(), self.work / f"pass-{number + 1}.pt")
        self.trainer.save()

    def _invented(self, examples: pl.DataFrame, spec: Pass, seed: int) -> pl.DataFrame:
        parts = [generated_posts(examples, self.data, scaled(spec.generated_count, self.share), seed)]
        if spec.renamed_count:
            parts.append(renamed_posts(examples, scaled(spec.renamed_count, self.share), seed))
        if spec.contrast_count:
            parts.append(contrast_posts(examples, self.data, scaled(spec.contrast_count, self.share), seed))
        return with_tokens(pl.concat(parts, how="diagonal"), self.words)

    def _labelled(self, last_round: int) -> pl.DataFrame:
        """The examples with the labels that the teacher and the rounds of mining up to this one have given."""
        return with_presumed_labels(with_taught_offence(with_read_labels(self.examples, last_round), self.opinions))

    def _mine(self, number: int, spec: Pass) -> None:
        counts = {sources: scaled(count, self.share) for sources, count in spec.mined.items()}
        found = self._cached(f"suspicion-{number + 1}", lambda: mined_suspicion(self.reader, self.examples, counts))
        self.examples = self.examples.drop("suspicion").join(found, on="hash", maintain_order="left")
        self._list_unread(spec.last_round)

    def _list_unread(self, last_round: int) -> None:
        unread = passages_to_read(with_read_labels(self.examples, last_round))
        unread.write_csv(self.work / f"to-read-{last_round + 1}.csv")

    def _cached(self, name: str, make: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        path = self.work / f"{name}.parquet"
        if not path.exists():
            make().write_parquet(path)
        return pl.read_parquet(path)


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
    recipe.start_reader()
    recipe.train_screen()
    recipe.finish_reader()
    recipe.train_ngrams()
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
