"""From ids, users and texts to the 64-bit keys that stand for them in events."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Literal, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
Subject = Literal["post", "account", "text"]


class Keys(Protocol):
    def __call__(self, values: pl.Series, subject: Subject, /) -> Hashes:
        """Return the key of each value, and 0 for a null."""


def quick_keys(values: pl.Series, subject: Subject = "post") -> Hashes:
    """Return keys that are good for one job only, since they differ between releases of Polars.

    A compact batch gives the same keys as a plain one.
    """
    if isinstance(values.dtype, pl.Categorical):
        distinct = values.drop_nulls().unique()
        codes = distinct.to_physical().to_numpy()
        by_code = np.zeros(int(codes.max(initial=0)) + 2, np.uint64)  # the last entry is for nulls
        by_code[codes] = quick_keys(distinct.cast(pl.String))
        return by_code[values.to_physical().fill_null(len(by_code) - 1).to_numpy()]
    if values.dtype == pl.UInt64:
        return values.fill_null(0).to_numpy()
    hashes = values.hash().to_numpy()
    return np.where(values.is_null().to_numpy(), np.uint64(0), hashes) if values.has_nulls() else hashes


class KeySet:
    """A sorted array of keys, which is quick to ask about many keys at a time."""

    def __init__(self, parts: Iterable[Hashes]) -> None:
        self._keys = np.sort(np.concatenate([np.zeros(0, np.uint64), *parts]))

    def __len__(self) -> int:
        """Count the keys, repeats included."""
        return len(self._keys)

    def has(self, keys: Hashes) -> NDArray[np.bool_]:
        if not len(self._keys):
            return np.zeros(len(keys), np.bool_)
        return self._keys[self._keys[:-1].searchsorted(keys)] == keys


def signed(key: int) -> int:
    """Return the signed 64-bit number with the same bits, since SQLite has no unsigned ones."""
    return key - (1 << 64) if key >> 63 else key


class LastingKeys:
    """Makes the keys of a ledger, which are the same in every release, and unknown to whoever lacks its `salt`."""

    def __init__(self, salt: str) -> None:
        subjects: tuple[Subject, ...] = ("post", "account", "text")
        self._starts = {
            subject: blake2b(f"{subject} ".encode(), digest_size=8, key=salt.encode()) for subject in subjects
        }

    def __call__(self, values: pl.Series | Iterable[str | None], subject: Subject) -> Hashes:
        start = self._starts[subject]
        digests = []
        for value in values.to_list() if isinstance(values, pl.Series) else values:
            if value is None:
                digests.append(bytes(8))
            else:
                hashed = start.copy()
                hashed.update(value.encode())
                digests.append(hashed.digest())
        return np.frombuffer(b"".join(digests), ">u8").astype(np.uint64)
