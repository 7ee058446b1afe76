"""Opens a folder that the recipe of release 0.1.0 wrote.

A compact model screens each passage, an LSTM skims it, and a transformer rereads the suspects. Each stage blends the
logits so far into three: hate, offence, and hate as it looks in real posts.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from sparseshield.detect.detector import Detector
from sparseshield.detect.folder import Manifest, read_arrays, read_manifest
from sparseshield.detect.kinds import compact
from sparseshield.detect.kinds.screened import blended
from sparseshield.detect.networks import TOKENIZER, OnnxNetwork, WordPieces, word_counts
from sparseshield.detect.scores import Floats, Rows, sigmoid
from sparseshield.detect.text.passages import Passages

_LOGIT_COUNT = 3


@dataclass(eq=False, kw_only=True)
class ThreeStageDetector(Detector):
    screen: compact.CompactDetector
    skimmer: OnnxNetwork
    reader: OnnxNetwork
    limits: list[float]  # a passage is reread if any of its logits reaches its limit
    cued_limit: float  # the limit for hate in a passage that holds a cue
    cues: list[str]  # names of groups; a space marks the edge of a word
    skim_blend: Floats
    read_blend: Floats
    found_share: float  # the weight of the third logit in the score for hate

    batch_size = 4096

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        passages, screened = self.screen.read(texts)
        logits = np.full((len(screened), _LOGIT_COUNT), np.nan)
        readable = np.flatnonzero(~np.isnan(screened[:, 0]))
        if len(readable):
            skimmed = self.skimmer.outputs(passages.strings(readable), threads)
            logits[readable] = blended(self.skim_blend, [screened[readable], skimmed[:, :_LOGIT_COUNT]])
        suspects = self._suspects(passages, logits)
        if len(suspects):
            reread = self.reader.outputs(passages.strings(suspects), threads)
            logits[suspects] = blended(self.read_blend, [logits[suspects], reread[:, :_LOGIT_COUNT]])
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


def load(folder: Path, manifest: Manifest, name: str) -> ThreeStageDetector:
    arrays = read_arrays(folder)
    screen_folder = folder / manifest.settings["screen"]
    pieces = WordPieces(folder / TOKENIZER, word_counts(arrays))
    return ThreeStageDetector(
        name,
        manifest.threshold,
        screen=compact.load(screen_folder, read_manifest(screen_folder), "screen"),
        skimmer=OnnxNetwork(folder / "skimmer.onnx", pieces),
        reader=OnnxNetwork(folder / "reader.onnx", pieces),
        limits=manifest.settings["limits"],
        cued_limit=manifest.settings["cued_limit"],
        cues=arrays["cues"].tolist(),
        skim_blend=np.array(manifest.settings["skim_blend"], np.float64).reshape(_LOGIT_COUNT, 2 + _LOGIT_COUNT + 1),
        read_blend=np.array(manifest.settings["read_blend"], np.float64).reshape(_LOGIT_COUNT, 2 * _LOGIT_COUNT + 1),
        found_share=float(manifest.settings["found_share"]),
    )
