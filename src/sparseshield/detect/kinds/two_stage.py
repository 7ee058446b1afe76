"""The default detector: the compact model screens every passage, and a small transformer rereads the suspects."""

import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.detect.detector import Detector, Floats, sigmoid
from sparseshield.detect.folder import Manifest, read_arrays, read_manifest
from sparseshield.detect.kinds import compact
from sparseshield.detect.passages import Passages
from sparseshield.detect.respelling import Respeller
from sparseshield.parallel import parallel_map, split

NETWORK, TOKENIZER = "reader.onnx", "tokenizer.json"
_REMEMBERED_PASSAGES = 1 << 14  # copied posts are common, and cost nothing the second time


class Reader:
    """The transformer. It takes one passage at a time, so that int8 rounding cannot depend on its neighbours."""

    def __init__(self, folder: Path, word_counts: dict[str, int]) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / NETWORK, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._respeller = Respeller(word_counts)
        self._remembered = lru_cache(_REMEMBERED_PASSAGES)(self._read)

    def logits(self, passages: list[str], threads: int) -> Floats:
        def read(rows: range) -> list[list[float]]:
            return [self._remembered(passages[row]) for row in rows]

        parts = parallel_map(read, split(range(len(passages)), 4 * threads), threads)
        return np.array([logits for part in parts for logits in part]).reshape(-1, 2)

    def _read(self, passage: str) -> list[float]:
        tokens = self._tokenizer.encode(self._respeller.respell(passage)).ids
        return self._session.run(None, {"tokens": np.array(tokens, np.int64)})[0][0].tolist()


@dataclass(frozen=True)
class Suspicion:
    """A passage is reread if either of the screen's logits reaches its limit. A cue lowers the limit for hate."""

    limits: list[float]
    cued_limit: float
    cues: list[str]  # names of groups, misspelt ones too; a space marks the edge of a word

    def rows(self, passages: Passages, logits: Floats) -> NDArray[np.intp]:
        is_suspect = (logits[:, 0] >= self.limits[0]) | (logits[:, 1] >= self.limits[1])
        doubtful = np.flatnonzero(~is_suspect & (logits[:, 0] >= self.cued_limit))
        if len(doubtful):
            padded = pl.Series([f" {passage} " for passage in passages.strings(doubtful)])
            is_suspect[doubtful] = padded.str.contains_any(self.cues).to_numpy()
        return np.flatnonzero(is_suspect)


@dataclass(eq=False)
class TwoStageDetector(Detector):
    screen: compact.CompactDetector
    folder: Path
    suspicion: Suspicion
    blend: Floats  # for each score, the weights of the screen's logit and of the reader's, and a bias
    word_counts: dict[str, int]

    batch_size = 4096
    _loading = Lock()

    @cached_property
    def reader(self) -> Reader:
        """Loaded with the first suspect."""
        return Reader(self.folder, self.word_counts)

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        passages, logits = self.screen.read(texts)
        suspects = self.suspicion.rows(passages, logits)
        if len(suspects):
            with self._loading:
                reader = self.reader
            reread = reader.logits(passages.strings(suspects), threads)
            logits[suspects] = self.blend[:, 0] * logits[suspects] + self.blend[:, 1] * reread + self.blend[:, 2]
        return sigmoid(passages.worst(logits))


def load(folder: Path, manifest: Manifest, name: str) -> TwoStageDetector:
    arrays, screen_folder = read_arrays(folder), folder / manifest.settings["screen"]
    screen = compact.load(screen_folder, read_manifest(screen_folder), name)
    counts = dict(zip(arrays["words"].tobytes().decode().split(), arrays["counts"].tolist(), strict=True))
    suspicion = Suspicion(manifest.settings["limits"], manifest.settings["cued_limit"], arrays["cues"].tolist())
    blend = np.array(manifest.settings["blend"], np.float64)
    return TwoStageDetector(name, manifest.threshold, screen, folder, suspicion, blend, counts)
