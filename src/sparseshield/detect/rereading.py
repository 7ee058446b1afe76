"""The default detector's networks, and which passages the larger one rereads."""

import os
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.detect.detector import Floats
from sparseshield.detect.passages import Passages
from sparseshield.detect.respelling import Respeller
from sparseshield.parallel import parallel_map, split

NETWORK, SKIMMER, TOKENIZER = "reader.onnx", "skimmer.onnx", "tokenizer.json"
_REMEMBERED_PASSAGES = 1 << 14  # copied posts are common, and cost nothing the second time
_REMEMBERED_WORDS, _MOST_PIECES = 1 << 16, 510


class Reader:
    """An ONNX network. It takes one passage at a time, so that int8 rounding cannot depend on its neighbours."""

    def __init__(self, folder: Path, network: str, respeller: Respeller) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / network, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._start, self._end = self._tokenizer.encode("").ids
        self._respeller, self._pieces = respeller, lru_cache(_REMEMBERED_WORDS)(self._split)
        self._remembered = lru_cache(_REMEMBERED_PASSAGES)(self._read)

    def logits(self, passages: list[str], threads: int) -> Floats:
        def read(rows: range) -> list[list[float]]:
            return [self._remembered(passages[row]) for row in rows]

        parts = parallel_map(read, split(range(len(passages)), 4 * threads), threads)
        return np.array([logits for part in parts for logits in part])

    def _read(self, passage: str) -> list[float]:
        pieces = chain.from_iterable(map(self._pieces, self._respeller.respell(passage).split()))
        tokens = np.array([self._start, *islice(pieces, _MOST_PIECES), self._end], np.int64)
        return self._session.run(None, {"tokens": tokens})[0][0].tolist()

    def _split(self, word: str) -> list[int]:
        """No piece spans a space, and remembering each word's is several times faster than the tokenizer."""
        return self._tokenizer.encode(word, add_special_tokens=False).ids


@dataclass(frozen=True)
class Suspicion:
    """A passage is reread if any of its logits reaches its limit. A cue lowers the limit for hate."""

    limits: list[float]
    cued_limit: float
    cues: list[str]  # names of groups, misspelt ones too; a space marks the edge of a word

    def rows(self, passages: Passages, logits: Floats) -> NDArray[np.intp]:
        is_suspect = np.any(logits >= self.limits, axis=1)
        doubtful = np.flatnonzero(~is_suspect & (logits[:, 0] >= self.cued_limit))
        if len(doubtful):
            padded = pl.Series([f" {passage} " for passage in passages.strings(doubtful)])
            is_suspect[doubtful] = padded.str.contains_any(self.cues).to_numpy()
        return np.flatnonzero(is_suspect)
