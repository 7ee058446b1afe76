"""The default detector: the compact model screens, a small LSTM skims what is English, a transformer rereads suspects.

Each stage blends the logits so far into three: hate, offence, and hate as it looks in found posts. The first is taught
by examples written to be hard, and tells hate from its negation. The last knows which topics come with hate, and ranks
real posts better. The score for hate is a mean of the two chances, so a suspect that is cleared stays above small talk.
"""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np
import polars as pl

from sparseshield.detect.detector import Detector, Floats, sigmoid
from sparseshield.detect.folder import Manifest, read_arrays, read_manifest
from sparseshield.detect.kinds import compact
from sparseshield.detect.rereading import NETWORK, SKIMMER, Reader, Suspicion
from sparseshield.detect.respelling import Respeller


@dataclass(eq=False)
class ThreeStageDetector(Detector):
    screen: compact.CompactDetector
    folder: Path
    suspicion: Suspicion
    word_counts: dict[str, int]
    skim_blend: Floats | None
    read_blend: Floats
    found_share: float
    _readers: dict[str, Reader] = field(default_factory=dict)

    batch_size = 4096
    _loading = Lock()

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        passages, screened = self.screen.read(texts)
        logits = screened if self.skim_blend is None else np.full((len(screened), 3), np.nan)
        if self.skim_blend is not None and len(rows := np.flatnonzero(~np.isnan(screened[:, 0]))):
            skimmed = self._reader(SKIMMER).logits(passages.strings(rows), threads)
            logits[rows] = blended(self.skim_blend, screened[rows], skimmed)
        if len(rows := self.suspicion.rows(passages, logits)):
            reread = self._reader(NETWORK).logits(passages.strings(rows), threads)
            logits[rows] = blended(self.read_blend, logits[rows], reread[:, : logits.shape[1]])
        chances = sigmoid(logits)
        chances[:, 0] += self.found_share * (chances[:, -1] - chances[:, 0])
        return passages.worst(chances[:, :2])

    @cached_property
    def _respeller(self) -> Respeller:
        return Respeller(self.word_counts)

    def _reader(self, network: str) -> Reader:
        """Loaded when it is first needed."""
        with self._loading:
            if network not in self._readers:
                self._readers[network] = Reader(self.folder, network, self._respeller)
            return self._readers[network]


def blended(blend: Floats, earlier: Floats, latest: Floats) -> Floats:
    """`blend` has a row for each result: a weight for each logit, and a bias."""
    terms = np.c_[earlier, latest, np.ones(len(latest))]
    return (terms[:, None] * blend).sum(axis=2)  # a matrix product may round differently in batches of another size


def load(folder: Path, manifest: Manifest, name: str) -> ThreeStageDetector:
    skim_blend = np.array(manifest.settings["skim_blend"], np.float64).reshape(3, 6)
    read_blend = np.array(manifest.settings["read_blend"], np.float64).reshape(3, 7)
    return assembled(folder, manifest, name, skim_blend, read_blend, float(manifest.settings["found_share"]))


def assembled(
    folder: Path, manifest: Manifest, name: str, skim_blend: Floats | None, read_blend: Floats, found_share: float
) -> ThreeStageDetector:
    arrays, screen_folder = read_arrays(folder), folder / manifest.settings["screen"]
    screen = compact.load(screen_folder, read_manifest(screen_folder), "screen")
    counts = dict(zip(arrays["words"].tobytes().decode().split(), arrays["counts"].tolist(), strict=True))
    suspicion = Suspicion(manifest.settings["limits"], manifest.settings["cued_limit"], arrays["cues"].tolist())
    return ThreeStageDetector(
        name, manifest.threshold, screen, folder, suspicion, counts, skim_blend, read_blend, found_share
    )
