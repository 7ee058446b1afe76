"""What each trainer is given, and what it hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class Job:
    """The posts to train on, and the options that all models share."""

    model: str
    texts: pl.Series
    labels: NDArray[np.bool_]
    held_out: NDArray[np.bool_]
    checkpoint: Path  # its name depends on the posts and the options, so only the same job resumes from it
    seed: int
    threads: int

    @property
    def training_texts(self) -> list[str]:
        return self.texts.filter(~self.held_out).to_list()


@dataclass(frozen=True)
class Trained:
    """A fitted model that is ready to be saved. `kind` names the module in `kinds/` that will load it."""

    kind: str
    arrays: Mapping[str, NDArray[Any]] | None = None
    write_files: Callable[[Path], None] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
