"""A folder that an earlier release's recipe wrote: the compact model screens, an LSTM skims, a transformer rereads.

Each stage blends the logits so far into three: hate, offence, and hate as it looks in found posts.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from sparseshield.detect.detector import Detector
from sparseshield.detect.folder import Manifest, read_arrays, read_manifest
from sparseshield.detect.kinds import compact
from sparseshield.detect.networks import TOKENIZER, Network, Outputs, WordPieces, word_counts
from sparseshield.detect.scores import Floats, Rows, sigmoid
from sparseshield.detect.text.passages import Passages


@dataclass(eq=False, kw_only=True)
class ThreeStageDetector(Detector):
    screen: compact.CompactDetector
    skimmer: Network
    reader: Network
    limits: list[float]  # a passage is reread if any of its logits reaches its limit
    cued_limit: float  # the limit for hate in a passage that holds a cue
    cues: list[str]  # names of groups; a space marks the edge of a word
    skim_blend: Floats | None
    read_blend: Floats
    found_share: float

    batch_size = 4096

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        passages, screened = self.screen.read(texts)
        logits = screened if self.skim_blend is None else np.full((len(screened), 3), np.nan)
        if self.skim_blend is not None and len(rows := np.flatnonzero(~np.isnan(screened[:, 0]))):
            skimmed = self.skimmer.outputs(passages.strings(rows), threads)
            logits[rows] = _blended(self.skim_blend, screened[rows], skimmed[:, :3])
        if len(rows := self._suspects(passages, logits)):
            reread = self.reader.outputs(passages.strings(rows), threads)
            logits[rows] = _blended(self.read_blend, logits[rows], reread[:, : logits.shape[1]])
        chances = sigmoid(logits)
        chances[:, 0] += self.found_share * (chances[:, -1] - chances[:, 0])
        return passages.worst(chances[:, :2])

    def _suspects(self, passages: Passages, logits: Floats) -> Rows:
        is_suspect = np.any(logits >= self.limits, axis=1)
        doubtful = np.flatnonzero(~is_suspect & (logits[:, 0] >= self.cued_limit))
        if len(doubtful):
            padded = pl.Series([f" {passage} " for passage in passages.strings(doubtful)])
            is_suspect[doubtful] = padded.str.contains_any(self.cues).to_numpy()
        return np.flatnonzero(is_suspect)


def _blended(blend: Floats, earlier: Floats, latest: Outputs) -> Floats:
    """`blend` has a row for each result: a weight for each logit, and a bias."""
    terms = np.c_[earlier, latest, np.ones(len(latest))]
    return (terms[:, None] * blend).sum(axis=2)


def load(folder: Path, manifest: Manifest, name: str) -> ThreeStageDetector:
    skim_blend = np.array(manifest.settings["skim_blend"], np.float64).reshape(3, 6)
    read_blend = np.array(manifest.settings["read_blend"], np.float64).reshape(3, 7)
    return assembled(folder, manifest, name, skim_blend, read_blend, float(manifest.settings["found_share"]))


def assembled(
    folder: Path, manifest: Manifest, name: str, skim_blend: Floats | None, read_blend: Floats, found_share: float
) -> ThreeStageDetector:
    arrays = read_arrays(folder)
    screen_folder = folder / manifest.settings["screen"]
    pieces = WordPieces(folder / TOKENIZER, word_counts(arrays))
    return ThreeStageDetector(
        name,
        manifest.threshold,
        screen=compact.load(screen_folder, read_manifest(screen_folder), "screen"),
        skimmer=Network(folder / "skimmer.onnx", pieces),
        reader=Network(folder / "reader.onnx", pieces),
        limits=manifest.settings["limits"],
        cued_limit=manifest.settings["cued_limit"],
        cues=arrays["cues"].tolist(),
        skim_blend=skim_blend,
        read_blend=read_blend,
        found_share=found_share,
    )
