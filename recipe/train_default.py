"""Train both shipped detectors: `python recipe/train_default.py ../shared/data/text`.

This takes about two and a half hours on one core, and resumes when it is run again.
"""

import argparse
import json
import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import torch
from assemble import assemble_compact, assemble_default
from examples import all_examples, with_read_labels
from export import export
from fine_tune import TARGETS, train_pass, trainer_for
from generated import generated_posts
from mining import mined_suspicion, passages_to_read
from network import Encoder
from ngrams import compact_ngrams, screen_ngrams
from passes import LAST_ROUND, PASSES, screen_passes
from renamed import renamed_posts
from sampling import drawn, shuffled, with_presumed_labels
from screen import piece_vectors, trained_screen
from spelling import VOCABULARY, known_words, load_tokenizer, with_tokens
from teacher import offence_opinions, with_taught_offence

from sparseshield.detect.kinds.screened import READER, SCREEN
from sparseshield.detect.loading import MODELS
from sparseshield.detect.networks import TOKENIZER

_GENERATED_FOR_SCREEN, _GENERATED_FOR_ITS_NGRAMS, _GENERATED_FOR_COMPACT = 60_000, 30_000, 70_000
# The shipped reader is a mean of the last weights and those after this pass, which is better at plain statements.
_AVERAGED_PASS, _ITS_SHARE = 3, 0.4
_RENAMED_FOR_SCREEN = 10_000
_SEED = 100  # of those generated examples


class Recipe:
    """Each step keeps its result in the folder `work`, and is skipped if that is there."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        if not (work / "examples.parquet").exists():
            examples = all_examples(data)
            words = known_words(examples)
            (work / "words.json").write_text(json.dumps(words))
            with_tokens(examples, words).write_parquet(work / "examples.parquet")
        self.words = json.loads((work / "words.json").read_text())
        self.examples = pl.read_parquet(work / "examples.parquet")
        self.opinions = self._kept("offence", lambda: offence_opinions(self.examples))

    def train_reader(self) -> None:
        """After each mining, the examples carry the reader's own suspicion."""
        torch.manual_seed(0)
        reader = Encoder(VOCABULARY, len(TARGETS))
        reader.output.bias.data[:] = -1
        trainer = trainer_for(reader, self.work / "reader.pt")
        for number, this in enumerate(PASSES):
            if trainer.epoch == number:
                examples = with_read_labels(self.examples, this.last_round)
                if this.is_taught:
                    examples = with_taught_offence(examples, self.opinions)
                real = drawn(with_presumed_labels(examples), this.quotas, number)
                generated = self._generated(examples, this.generated_count, number)
                renamed = with_tokens(renamed_posts(examples, this.renamed_count, number), self.words)
                chosen = pl.concat([real, generated, renamed], how="diagonal")
                logging.info("pass %d: %d examples", number + 1, len(chosen))
                train_pass(trainer, shuffled(chosen, number), this.rates)
                torch.save(reader.state_dict(), self.work / f"pass-{number + 1}.pt")
            if this.mined:
                self._mine(reader, number)
        earlier = torch.load(self.work / f"pass-{_AVERAGED_PASS}.pt")
        reader.load_state_dict(
            {name: last.lerp(earlier[name], _ITS_SHARE) for name, last in reader.state_dict().items()}
        )
        export(reader, self.work / READER)

    def train_screen(self) -> None:
        if (self.work / SCREEN).exists():
            return
        if not (self.work / "vectors.pt").exists():
            torch.save(piece_vectors(), self.work / "vectors.pt")
        examples = self.labelled()
        generated = self._generated(examples, _GENERATED_FOR_SCREEN, _SEED)
        both = pl.concat([examples, generated.head(_GENERATED_FOR_ITS_NGRAMS)], how="diagonal")
        np.savez(self.work / "screen.npz", **screen_ngrams(both))
        renamed = with_tokens(renamed_posts(examples, _RENAMED_FOR_SCREEN, _SEED), self.words)
        screen = trained_screen(screen_passes(examples, generated, renamed), torch.load(self.work / "vectors.pt"))
        export(screen, self.work / SCREEN)
        load_tokenizer().save(str(self.work / TOKENIZER), pretty=False)

    def train_compact(self) -> None:
        if not (self.work / "compact.npz").exists():
            examples = self.labelled()
            generated = generated_posts(examples, self.data, _GENERATED_FOR_COMPACT, _SEED)
            np.savez(self.work / "compact.npz", **compact_ngrams(pl.concat([examples, generated], how="diagonal")))

    def labelled(self) -> pl.DataFrame:
        """The examples with every label that the rounds of mining and the teacher have given."""
        return with_presumed_labels(with_taught_offence(with_read_labels(self.examples, LAST_ROUND), self.opinions))

    def _mine(self, reader: Encoder, number: int) -> None:
        this = PASSES[number]
        found = self._kept(f"suspicion-{number + 1}", lambda: mined_suspicion(reader, self.examples, this.mined))
        self.examples = self.examples.drop("suspicion").join(found, on="hash", maintain_order="left")
        unread = passages_to_read(with_read_labels(self.examples, this.last_round))
        unread.write_csv(self.work / f"to-read-{this.last_round + 1}.csv")

    def _generated(self, examples: pl.DataFrame, count: int, seed: int) -> pl.DataFrame:
        return with_tokens(generated_posts(examples, self.data, count, seed), self.words)

    def _kept(self, name: str, make: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        path = self.work / f"{name}.parquet"
        if not path.exists():
            make().write_parquet(path)
        return pl.read_parquet(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled and ordinary text")
    parser.add_argument("--work", type=Path, default=Path("build/recipe"), help="where checkpoints are kept")
    parser.add_argument("--out", type=Path, default=MODELS, help="where the folders default and compact go")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    torch.set_flush_denormal(True)  # denormal numbers are slow on a CPU
    options.work.mkdir(parents=True, exist_ok=True)
    recipe = Recipe(options.data, options.work)
    recipe.train_reader()
    recipe.train_screen()
    recipe.train_compact()
    assemble_compact(options.work, options.data, options.out / "compact")
    assemble_default(options.work, options.data, recipe.examples, recipe.words, options.out / "default")
