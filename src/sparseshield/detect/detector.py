"""What every detector does."""

import string
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.parallel import thread_count
from sparseshield.progress import task
from sparseshield.results import Result

Floats = NDArray[np.float64]
Texts = Iterable[str | None] | pl.Series

MAX_POST_BYTES = 10_000_000
_EXPLAINED_WORDS = 40  # of a longer post, the most harmful stretch is explained
_MOST_REASONS = 5


@dataclass(frozen=True)
class Scores(Result):
    """One entry for each post. An unscored post has NaN for both scores, and is never flagged."""

    hate: Floats
    offensive: Floats
    flagged: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.hate)

    @property
    def unscored(self) -> NDArray[np.bool_]:
        return np.isnan(self.hate)

    def to_polars(self) -> pl.DataFrame:
        """The three columns, with nulls where a post is unscored."""
        return pl.DataFrame({"hate": self.hate, "offensive": self.offensive, "flagged": self.flagged}, nan_to_null=True)


@dataclass(eq=False)
class Detector(ABC):
    """A loaded model, which threads may share. A post is flagged when its `hate` score reaches `threshold`."""

    name: str
    threshold: float

    batch_size = 1024  # posts for each call of `_probabilities`

    @abstractmethod
    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        """A row of hate and offensive for each text, none of them blank. NaN where there is no answer."""

    def score(self, texts: Texts, *, threads: int | None = None) -> Scores:
        """Score any number of posts, in order, a batch at a time."""
        series, threads = as_series(texts), thread_count(threads)
        found = np.full((2, len(series)), np.nan)
        rows = (series.str.contains(r"\S") & (series.str.len_bytes() <= MAX_POST_BYTES)).arg_true()
        with task("Scoring", len(rows)) as advance:
            for first in range(0, len(rows), self.batch_size):
                batch = rows[first : first + self.batch_size]
                found[:, batch.to_numpy()] = self._probabilities(series.gather(batch), threads).T
                advance(len(batch))
        return Scores(found[0], found[1], found[0] >= self.threshold)

    def explain(self, text: str, *, threads: int | None = 1) -> list[str]:
        """The words, as written, whose removal lowers a flagged post's score most; none for a post that is not flagged.

        Costs one scoring for each word, of 40 at most.
        """
        if not self.score([text], threads=threads).flagged[0]:
            return []
        words = text.split()
        if len(words) > _EXPLAINED_WORDS:
            stretches = [
                words[first : first + _EXPLAINED_WORDS] for first in range(0, len(words), _EXPLAINED_WORDS // 2)
            ]
            words = stretches[self._log_odds(stretches, threads).argmax()]
        distinct = list(dict.fromkeys(words))
        odds = self._log_odds([words] + [[word for word in words if word != left] for left in distinct], threads)
        drops = odds[0] - odds[1:]
        strongest = [index for index in np.argsort(-drops, kind="stable") if drops[index] >= max(drops.max() / 8, 1e-9)]
        reasons = (distinct[index].strip(string.punctuation) or distinct[index] for index in strongest)
        return list(dict.fromkeys(reasons))[:_MOST_REASONS]

    def _log_odds(self, posts: list[list[str]], threads: int | None) -> Floats:
        return log_odds(np.nan_to_num(self.score([" ".join(words) for words in posts], threads=threads).hate))


def log_odds(probabilities: Floats) -> Floats:
    bounded = np.clip(probabilities, 1e-9, 1 - 1e-9)
    return np.log(bounded / (1 - bounded))


def sigmoid(logits: NDArray[np.floating]) -> Floats:
    return 1 / (1 + np.exp(-np.clip(logits, -30, 30), dtype=np.float64))


def as_series(texts: Texts) -> pl.Series:
    """Texts as one column. None and NaN, which is how pandas marks a gap, become null."""
    if isinstance(texts, str | bytes | pl.DataFrame) or not isinstance(texts, Iterable) or hasattr(texts, "columns"):
        raise InputError(f"give a list or a column of texts, such as [text], not a {type(texts).__name__}")
    if isinstance(texts, pl.Series) and texts.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return texts.cast(pl.String)
    values = list(texts)
    try:
        return pl.Series(values, dtype=pl.String)
    except (TypeError, UnicodeError):
        return pl.Series([_as_text(value, index) for index, value in enumerate(values)], dtype=pl.String)


def _as_text(value: object, index: int) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # half of a surrogate pair, as cut tweets have
    if value is None or str(value) in ("nan", "<NA>"):
        return None
    raise InputError(f"texts must be strings or None, but item {index} is of type {type(value).__name__}")
