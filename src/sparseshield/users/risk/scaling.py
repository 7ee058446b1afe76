"""Turning features of any scale, with missing values, into numbers that can be averaged. It uses no label."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.graph.network import Floats
from sparseshield.users.feature_titles import feature_title
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import WORD_USE, Topic

Arrays = dict[str, NDArray[Any]]

_SAMPLE_USERS = 20_000
_CELLS_AT_ONCE = 1 << 21
_MAX_DEVIATIONS = 6


class Scaling(NamedTuple):
    """A value becomes asinh((x - median) / spread), standardised: linear near the median and logarithmic far off.

    A missing value becomes 0, which is the mean. Each pattern of missing values gets a further column that marks it.
    """

    medians: Matrix
    spreads: Matrix
    means: Matrix
    deviations: Matrix
    gaps: NDArray[np.int64]  # the first column with each pattern of missing values

    @classmethod
    def fit(cls, values: Matrix) -> "Scaling":
        medians, means = np.zeros((2, values.shape[1]), np.float32)
        spreads, deviations = np.ones((2, values.shape[1]), np.float32)
        patterns: dict[bytes, int] = {}
        for index, column in enumerate(np.ascontiguousarray(sample_of(values).T)):
            is_missing = np.isnan(column)
            known = np.sort(column[~is_missing]).astype(np.float64)
            if 0 < len(known) < len(column):
                patterns.setdefault(np.packbits(is_missing).tobytes(), index)
            if not len(known) or known[0] == known[-1]:
                continue
            median, spread = _median_and_spread(known)
            transformed = np.arcsinh((known - median) / spread)
            is_binary = ((known == known[0]) | (known == known[-1])).all()
            medians[index] = median
            spreads[index] = spread
            means[index] = transformed.mean()
            # Its standard deviation would blow up a rare flag.
            deviations[index] = np.ptp(transformed) / 2 if is_binary else transformed.std()
        return cls(medians, spreads, means, deviations, np.array(list(patterns.values()), np.int64))

    def apply(self, values: Matrix) -> Matrix:
        scaled = np.empty((len(values), values.shape[1] + len(self.gaps)), np.float32)
        step = _CELLS_AT_ONCE // max(values.shape[1], 1)
        for start in range(0, len(values), step):
            part = values[start : start + step]
            with np.errstate(over="ignore"):
                standard = (np.arcsinh((part - self.medians) / self.spreads) - self.means) / self.deviations
            standard[np.isnan(standard)] = 0
            standard = standard.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
            scaled[start : start + step] = np.hstack([standard, np.isnan(part[:, self.gaps])])
        return scaled

    def topics(self, names: list[str]) -> list[Topic]:
        """Return the topic of each scaled column, from the names of the features."""
        own = [WORD_USE if name.endswith("_glove") else Topic(feature_title(name)) for name in names]
        return own + [Topic(f"gaps in {own[index].text}", has_level=False) for index in self.gaps]


def sample_of(values: Matrix) -> Matrix:
    """Return enough rows to judge a column by."""
    if len(values) <= _SAMPLE_USERS:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), _SAMPLE_USERS, replace=False))]


def _median_and_spread(ordered: Floats) -> tuple[float, float]:
    """The spread is the interquartile range or, where that is zero, the usual distance of a value that differs."""
    count = len(ordered)
    low, median, high = ordered[[count // 4, count // 2, 3 * count // 4]]
    if low < high:
        return median, high - low
    distances = np.abs(ordered - median)
    return median, float(np.median(distances[distances > 0]))
