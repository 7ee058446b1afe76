"""The base class of detectors: scoring, thresholds and explanations."""

import string
from collections.abc import Iterable
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import polars as pl

from sparseshield.detect.scores import Floats, Rows, Scores, log_odds
from sparseshield.errors import InputError
from sparseshield.parallel import thread_count
from sparseshield.progress import task

Texts = Iterable[str | None] | pl.Series

MAX_POST_BYTES = 10_000_000
FEW_POSTS = 32  # up to this many, a loop in Python is quicker than a query in Polars
DEFAULT_THRESHOLD = 0.5  # of a detector whose threshold nobody has set
_EXPLAINED_WORDS = 40  # of a longer post, the most harmful part is explained
_MAX_REASONS = 5
_WEAKEST_REASON = 1 / 8  # of the strongest word's effect on the logit
_SMALLEST_EFFECT = 1e-9


@dataclass(frozen=True)
class RightFlags:
    """Of `flag_count` flags on real posts, `right_count` were on hateful ones. `source` says where, and who judged."""

    right_count: int
    flag_count: int
    source: str

    @property
    def share(self) -> float:
        return self.right_count / self.flag_count


@dataclass(eq=False)
class Detector:
    """A loaded model that scores posts. `load_detector` makes one, and threads may share it.

    A post is flagged when its `hate` score reaches `threshold`, and suspected when it only reaches `review_threshold`.
    A subclass that is a model implements `_probabilities`, and one that asks other detectors implements `_opinion`.

    Attributes:
        name: What reports and the ledger call the detector.
        threshold: The lowest `hate` score that flags a post.
        review_threshold: The lowest `hate` score that sends a post to review, or None if no post goes there.
        right_flags: How many flags were right when that was measured at this threshold, or None.
    """

    name: str
    threshold: float
    _: KW_ONLY
    review_threshold: float | None = None
    right_flags: RightFlags | None = None

    batch_size = 1024  # posts for each call of `_probabilities`

    @property
    def is_slow(self) -> bool:
        """Whether `score` may wait for an endpoint."""
        return False

    @property
    def can_suspect(self) -> bool:
        """Whether a post can come out as suspected."""
        return self.is_slow or self.review_threshold is not None

    @property
    def reads_languages(self) -> bool:
        """Whether the language that a post declares can change its score."""
        return False

    def score(self, texts: Texts, *, languages: Texts | None = None, threads: int | None = None) -> Scores:
        """Score any number of posts. The time is linear in the length of the text.

        Args:
            texts: A list or column of posts. A post that is None or blank is unscored.
            languages: The code of the language that each post declares, or None where it is not known.
            threads: The number of threads, by default one for each core.

        Returns:
            The scores and flags, in the order of the posts.

        Examples:
            >>> import sparseshield as ss
            >>> ss.load_detector("compact").score(["Good morning", "Immigrants are vermin"]).flagged.tolist()
            [False, True]
        """
        series = as_series(texts)
        return self._opinion(series, _as_languages(languages, len(series)), thread_count(threads), wait=True)

    def first_opinion(self, texts: Texts, *, languages: Texts | None = None, threads: int | None = None) -> Scores:
        """Score posts like `score`, but without asking any endpoint.

        Posts that need an endpoint are marked `pending`. Call `score` on those later.
        """
        series = as_series(texts)
        return self._opinion(series, _as_languages(languages, len(series)), thread_count(threads), wait=False)

    def with_thresholds(self, threshold: float | None = None, review_threshold: float | None = None) -> Self:
        """Return a copy with other thresholds, which shares the model.

        Args:
            threshold: The new threshold, or None to keep the present one.
            review_threshold: The new review threshold, or None to keep it. If it equals the threshold, no post is
                suspected.

        Returns:
            The copy. It has no `right_flags` if the threshold changed.
        """
        if threshold is None:
            threshold = self.threshold
        if review_threshold is None and self.review_threshold is not None:
            review_threshold = min(self.review_threshold, threshold)
        check_thresholds(threshold, review_threshold)
        changed = copy(self)
        changed.threshold = threshold
        changed.review_threshold = review_threshold
        if threshold != self.threshold:
            changed.right_flags = None
        return changed

    def explain(self, text: str, *, threads: int | None = 1) -> list[str]:
        """Find the words whose removal lowers the score of a flagged or suspected post most.

        This costs one scoring for each word, of 40 at most. No endpoint is asked.

        Args:
            text: The post.
            threads: The number of threads.

        Returns:
            Up to five words as they were written, strongest first. The list is empty for a post that passes.

        Examples:
            >>> import sparseshield as ss
            >>> ss.load_detector("compact").explain("Good morning")
            []
        """
        scores = self.first_opinion([text], threads=threads)
        if scores.unscored[0] or not (scores.flagged[0] or scores.suspected[0]):
            return []
        words = self._worst_words(text.split(), threads)
        distinct = list(dict.fromkeys(words))
        without_each = [[word for word in words if word != removed] for removed in distinct]
        logits = self._log_odds([words, *without_each], threads)
        effects = logits[0] - logits[1:]
        least_effect = max(_WEAKEST_REASON * effects.max(), _SMALLEST_EFFECT)
        strongest = [distinct[index] for index in np.argsort(-effects, kind="stable") if effects[index] >= least_effect]
        reasons = (word.strip(string.punctuation) or word for word in strongest)
        return list(dict.fromkeys(reasons))[:_MAX_REASONS]

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        """Return a row of hate and offensive for each text, or NaN where there is no answer. No text is blank."""
        raise NotImplementedError

    def _opinion(self, texts: pl.Series, languages: pl.Series | None, threads: int, *, wait: bool) -> Scores:
        found = np.full((2, len(texts)), np.nan)
        rows = readable_rows(texts)
        with task("Scoring", len(rows)) as advance:
            for first in range(0, len(rows), self.batch_size):
                batch = rows[first : first + self.batch_size]
                found[:, batch] = self._probabilities(gathered(texts, batch), threads).T
                advance(len(batch))
        hate, offensive = found
        flagged = hate >= self.threshold
        least = self.threshold if self.review_threshold is None else self.review_threshold
        suspected = (hate >= least) & ~flagged
        return Scores(hate, offensive, flagged, suspected, pending=np.zeros(len(texts), np.bool_))

    def _worst_words(self, words: list[str], threads: int | None) -> list[str]:
        """Keep the worse of two overlapping halves until few words are left."""
        while len(words) > _EXPLAINED_WORDS:
            length = max(_EXPLAINED_WORDS, (len(words) + _EXPLAINED_WORDS // 2) // 2)
            halves = [words[:length], words[-length:]]
            words = halves[self._log_odds(halves, threads).argmax()]
        return words

    def _log_odds(self, posts: list[list[str]], threads: int | None) -> Floats:
        scores = self.first_opinion([" ".join(words) for words in posts], threads=threads)
        return log_odds(np.nan_to_num(scores.hate))


def check_thresholds(threshold: float, review_threshold: float | None) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"the threshold must be between 0 and 1, not {threshold}")
    if review_threshold is not None and not 0 <= review_threshold <= threshold:
        raise InputError(
            f"the review threshold must be between 0 and the threshold, {threshold}, not {review_threshold}"
        )


def readable_rows(texts: pl.Series) -> Rows:
    """Return the rows of the posts that are neither blank nor over the size limit."""
    if len(texts) > FEW_POSTS:
        return np.flatnonzero((texts.str.contains(r"\S") & (texts.str.len_bytes() <= MAX_POST_BYTES)).fill_null(False))
    is_readable = [bool(text and text.strip() and len(text.encode()) <= MAX_POST_BYTES) for text in texts.to_list()]
    return np.flatnonzero(is_readable)


def gathered(column: pl.Series, rows: Rows) -> pl.Series:
    """Take these rows, which ascend without repeats. Taking all of them copies nothing."""
    return column if len(rows) == len(column) else column.gather(rows)


def _as_languages(languages: Texts | None, count: int) -> pl.Series | None:
    if languages is None:
        return None
    codes = as_series(languages, "languages")
    if len(codes) != count:
        raise InputError(f"there are {count:,} texts but {len(codes):,} languages; give None where one is not known")
    return codes


def as_series(texts: Texts, what: str = "texts") -> pl.Series:
    """Convert texts to one column. None and NaN, which is how pandas marks a gap, become null."""
    if isinstance(texts, str | bytes | pl.DataFrame) or not isinstance(texts, Iterable) or hasattr(texts, "columns"):
        raise InputError(f"give a list or a column of {what}, not a {type(texts).__name__}")
    if isinstance(texts, pl.Series) and texts.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return texts.cast(pl.String)
    values = list(texts)
    try:
        return pl.Series(values, dtype=pl.String)
    except (TypeError, UnicodeError):
        return pl.Series([_as_text(value, index, what) for index, value in enumerate(values)], dtype=pl.String)


def _as_text(value: object, index: int, what: str) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # half of a surrogate pair, as cut tweets have
    if value is None or str(value) in ("nan", "<NA>"):
        return None
    raise InputError(f"{what} must be strings or None, but item {index} is of type {type(value).__name__}")
