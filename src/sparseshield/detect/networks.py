"""ONNX networks that read word pieces."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseshield.detect.text.respelling import Respeller
from sparseshield.parallel import parallel_map, split

TOKENIZER = "tokenizer.json"
_CACHED_PASSAGES = 1 << 13  # copied posts are common, and cost nothing the second time
_CACHED_WORDS = 1 << 16
_MAX_PIECES = 510  # BERT has 512 positions, and two mark the ends
_PARTS_PER_THREAD = 4  # so that a thread with long passages does not hold up the others
_MIN_FOR_THREADS = 16  # passages

Outputs = NDArray[np.float32]


class WordPieces:
    """Turns clean text into token ids, mending misspelt words first. It loads when it is first needed."""

    def __init__(self, tokenizer: Path, word_counts: Mapping[str, int]) -> None:
        self._path = tokenizer
        self._word_counts = word_counts
        self._pieces = lru_cache(_CACHED_WORDS)(self._split)

    def tokens(self, passage: str) -> list[int]:
        start, end = self._ends
        pieces = chain.from_iterable(map(self._pieces, self._respeller.respell(passage).split()))
        return [start, *islice(pieces, _MAX_PIECES), end]

    @cached_property
    def _respeller(self) -> Respeller:
        return Respeller(self._word_counts)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_file(str(self._path))

    @cached_property
    def _ends(self) -> list[int]:
        return self._tokenizer.encode("").ids

    def _split(self, word: str) -> list[int]:
        """No piece spans a space, and remembering each word's is several times faster than the tokenizer."""
        return self._tokenizer.encode(word, add_special_tokens=False).ids


class OnnxNetwork:
    """An ONNX network. It takes one passage at a time, so that int8 rounding cannot depend on the batch."""

    def __init__(self, path: Path, pieces: WordPieces) -> None:
        self._path = path
        self._pieces = pieces
        self._session: Any = None
        self._loading = Lock()
        self._cached_read = lru_cache(_CACHED_PASSAGES)(self._read)

    def outputs(self, passages: Sequence[str], threads: int) -> Outputs:
        """Return a row of outputs for each passage. There must be at least one."""

        def read(rows: range) -> list[Outputs]:
            return [self._cached_read(passages[row]) for row in rows]

        if threads == 1 or len(passages) < _MIN_FOR_THREADS:
            return np.array(read(range(len(passages))))
        parts = parallel_map(read, split(range(len(passages)), _PARTS_PER_THREAD * threads), threads)
        return np.array([row for part in parts for row in part])

    def _read(self, passage: str) -> Outputs:
        session = self._session or self._load()
        return session.run(None, {"tokens": np.array(self._pieces.tokens(passage), np.int64)})[0][0].copy()

    def _load(self) -> Any:
        with self._loading:
            if self._session is None:
                os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
                import onnxruntime

                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = 1
                options.inter_op_num_threads = 1
                self._session = onnxruntime.InferenceSession(self._path, options, providers=["CPUExecutionProvider"])
        return self._session


def word_counts(arrays: Mapping[str, NDArray[Any]]) -> dict[str, int]:
    """Read the known words from a folder's arrays, for mending misspelt ones."""
    return dict(zip(arrays["words"].tobytes().decode().split(), arrays["counts"].tolist(), strict=True))
