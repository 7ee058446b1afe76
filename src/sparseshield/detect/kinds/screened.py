"""The default detector. A quick screen reads every stretch of a post, and a transformer rereads the suspects.

The screen is a linear model on n-grams beside a small network. Each network gives its logits and then a summary of the
stretch, from which `adapt_detector` learns.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from sparseshield.detect.detector import Detector
from sparseshield.detect.folder import Manifest, read_arrays
from sparseshield.detect.kinds import compact
from sparseshield.detect.networks import TOKENIZER, OnnxNetwork, Outputs, WordPieces, word_counts
from sparseshield.detect.scores import Floats, Rows, log_odds, sigmoid
from sparseshield.detect.text.cleaning import clean
from sparseshield.detect.text.passages import LengthPenalty, Passages, split_sentences, split_stretches

SCREEN = "screen.onnx"
READER = "reader.onnx"
LOGIT_COUNT = 3  # of each network: hate, offence, and hate as the forum corpora label it
_HATE, _OFFENCE = range(2)
_NGRAM_LOGIT_COUNT = 2
_JUST_UNDER = 0.01  # of a logit
# What one post may cost. Each stage takes the stretches that look worst, wherever in the post they are.
MAX_SCREENED_STRETCHES = 400
MAX_REREAD_TOKENS = 1500


class Settings(msgspec.Struct, frozen=True):
    """A blend has a row for hate and one for offence: a weight for each logit so far, and then a bias."""

    screen_blend: list[list[float]]
    reread_blend: list[list[float]]
    reread_from: float  # the screen's logit for hate that makes a stretch a suspect
    sentences_from: float  # the logit from which a stretch's sentences are read one by one as well
    sentence_share: float  # of the worst sentence in such a stretch's logit
    length_penalty: LengthPenalty
    summary_sizes: tuple[int, int]  # the screen's, the reader's


class Reading(NamedTuple):
    """What the detector found in some posts. Each network's outputs have a row for each stretch that it read."""

    stretches: Passages
    logits: Floats  # a row of hate and offence for each stretch
    screened: Rows  # the stretches that the screen's network read
    screen_outputs: Outputs
    reread: Rows  # the stretches that the transformer read
    reader_outputs: Outputs


@dataclass(eq=False, kw_only=True)
class ScreenedDetector(Detector):
    ngrams: compact.CompactDetector
    pieces: WordPieces
    screen: OnnxNetwork
    reader: OnnxNetwork
    screen_blend: Floats
    reread_blend: Floats
    reread_from: float
    sentences_from: float
    sentence_share: float
    highest_unread: float  # a logit just under the threshold's
    length_penalty: LengthPenalty
    summary_sizes: tuple[int, int]

    batch_size = 2048

    def read(self, texts: pl.Series, threads: int) -> Reading:
        """Split posts into stretches, and compute each one's final logits."""
        reading = self._read(split_stretches(clean(texts, neutralise=True)), threads)
        hate = reading.logits[:, _HATE]
        suspects = reading.reread[hate[reading.reread] >= self.sentences_from]
        if len(suspects):
            gaps = self._worst_sentences(reading.stretches, suspects, threads) - hate[suspects]
            hate[suspects] += self.sentence_share * np.nan_to_num(gaps)
        hate -= self.length_penalty.of(reading.stretches)
        return reading

    def _worst_sentences(self, stretches: Passages, rows: Rows, threads: int) -> Floats:
        """Return the highest logit among each stretch's sentences, or NaN if one of them is unscored.

        Read together, a group in one sentence and a grumble in another can look like hate, and small talk can bury it.
        """
        sentences, owners = split_sentences(stretches, rows)
        firsts = owners.searchsorted(np.arange(len(rows)))
        return np.maximum.reduceat(self._read(sentences, threads).logits[:, _HATE], firsts)

    def _read(self, stretches: Passages, threads: int) -> Reading:
        ngram_logits = self.ngrams.logits(stretches)
        logits = np.full_like(ngram_logits, np.nan)
        screen_outputs = reader_outputs = np.empty((0, 0), np.float32)

        screened = np.flatnonzero(~np.isnan(ngram_logits[:, _HATE]))
        if len(screened) > MAX_SCREENED_STRETCHES:
            costs = np.ones(len(screened), np.int64)
            screened = _worst_within(MAX_SCREENED_STRETCHES, costs, screened, stretches, ngram_logits)
        if len(screened):
            screen_outputs = self.screen.outputs(stretches.strings(screened), threads)
            logits[screened] = blended(self.screen_blend, [ngram_logits[screened], screen_outputs[:, :LOGIT_COUNT]])

        reread = np.flatnonzero(logits[:, _HATE] >= self.reread_from)
        if len(reread):
            suspects = reread
            costs = np.array([len(self.pieces.tokens(text)) for text in stretches.strings(suspects)])
            reread = _worst_within(MAX_REREAD_TOKENS, costs, suspects, stretches, logits)
            # A suspect that is left unread may send its post to review, and never flags it.
            logits[suspects, _HATE] = np.minimum(logits[suspects, _HATE], self.highest_unread)
            reader_outputs = self.reader.outputs(stretches.strings(reread), threads)
            earlier = screen_outputs[screened.searchsorted(reread), :LOGIT_COUNT]
            latest = reader_outputs[:, :LOGIT_COUNT]
            logits[reread] = blended(self.reread_blend, [ngram_logits[reread], earlier, latest])

        return Reading(stretches, logits, screened, screen_outputs, reread, reader_outputs)

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        reading = self.read(texts, threads)
        return sigmoid(reading.stretches.worst(reading.logits))


def blended(blend: Floats, logits: list[Floats | Outputs]) -> Floats:
    """Weigh and add the columns of `logits`. Each row of `blend` gives one result: its weights, and then a bias."""
    terms: Floats = np.concatenate(logits, axis=1, dtype=np.float64)
    # A matrix product may round differently in batches of another size.
    return (terms[:, None] * blend[:, :-1]).sum(axis=2) + blend[:, -1]


def _worst_within(budget: int, costs: Rows, rows: Rows, stretches: Passages, logits: Floats) -> Rows:
    """Keep those of each post's `rows` that have the highest logits for hate and whose costs fit the budget."""
    posts = stretches.posts[rows]
    order = np.lexsort((-logits[rows, _HATE], posts))
    spent = np.cumsum(costs[order])
    spent_on_earlier_posts = (spent - costs[order])[posts.searchsorted(posts)]
    return np.sort(rows[order[spent - spent_on_earlier_posts <= budget]])


def load(folder: Path, manifest: Manifest, name: str) -> ScreenedDetector:
    arrays = read_arrays(folder)
    settings = msgspec.convert(manifest.settings, Settings)
    pieces = WordPieces(folder / TOKENIZER, word_counts(arrays))
    return ScreenedDetector(
        name,
        manifest.threshold,
        ngrams=compact.from_arrays(arrays, "n-grams", manifest.threshold, compact.Settings(any_script=False)),
        pieces=pieces,
        screen=OnnxNetwork(folder / SCREEN, pieces),
        reader=OnnxNetwork(folder / READER, pieces),
        screen_blend=np.array(settings.screen_blend).reshape(2, _NGRAM_LOGIT_COUNT + LOGIT_COUNT + 1),
        reread_blend=np.array(settings.reread_blend).reshape(2, _NGRAM_LOGIT_COUNT + 2 * LOGIT_COUNT + 1),
        reread_from=settings.reread_from,
        sentences_from=settings.sentences_from,
        sentence_share=settings.sentence_share,
        highest_unread=float(log_odds(np.array(manifest.threshold))) - _JUST_UNDER,
        length_penalty=settings.length_penalty,
        summary_sizes=settings.summary_sizes,
    )
