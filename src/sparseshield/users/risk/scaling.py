"""Features of any scale, and with gaps, as numbers that can be averaged. No label has a part in it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.users.feature_titles import feature_title
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import Topic

Arrays = dict[str, NDArray[Any]]

_SAMPLE_USERS = 20_000
_CELLS_AT_ONCE = 1 << 21
_LIMIT = 6


class Scaling(NamedTuple):
    """A value becomes asinh((x - median) / spread), standardised: linear near the median and logarithmic far off.

    A gap becomes 0, which is the mean, and each pattern of gaps gets a column that marks it.
    """

    medians: Matrix
    spreads: Matrix
    means: Matrix
    deviations: Matrix
    gaps: NDArray[np.int64]  # the first column with each pattern

    @classmethod
    def fit(cls, values: Matrix) -> "Scaling":
        figures, patterns = np.zeros((4, values.shape[1]), np.float32), dict[bytes, int]()
        figures[1::2] = 1
        for place, column in enumerate(np.ascontiguousarray(sample_of(values).T)):
            known = np.sort(column[~np.isnan(column)]).astype(np.float64)
            if 0 < len(known) < len(column):
                patterns.setdefault(np.packbits(np.isnan(column)).tobytes(), place)
            if len(known) and known[0] < known[-1]:
                low, median, high = known[[len(known) // 4, len(known) // 2, 3 * len(known) // 4]]
                distances = np.abs(known - median)
                spread = high - low or np.median(distances[distances > 0])
                bent = np.arcsinh((known - median) / spread)
                is_flag = ((known == known[0]) | (known == known[-1])).all()  # a rare flag is not blown up
                figures[:, place] = median, spread, bent.mean(), np.ptp(bent) / 2 if is_flag else bent.std()
        medians, spreads, means, deviations = figures
        return cls(medians, spreads, means, deviations, np.array(list(patterns.values()), np.int64))

    def apply(self, values: Matrix) -> Matrix:
        scaled = np.empty((len(values), values.shape[1] + len(self.gaps)), np.float32)
        step = _CELLS_AT_ONCE // max(values.shape[1], 1)
        for start in range(0, len(values), step):
            part = values[start : start + step]
            with np.errstate(over="ignore"):
                bent = (np.arcsinh((part - self.medians) / self.spreads) - self.means) / self.deviations
            bent[np.isnan(bent)] = 0
            scaled[start : start + step] = np.hstack([bent.clip(-_LIMIT, _LIMIT), np.isnan(part[:, self.gaps])])
        return scaled

    def topics(self, names: list[str]) -> list[Topic]:
        own = [Topic("word use", False) if name.endswith("_glove") else Topic(feature_title(name)) for name in names]
        return own + [Topic(f"gaps in {own[place].text}", False) for place in self.gaps]


def sample_of(values: Matrix) -> Matrix:
    """Enough rows to judge a column by."""
    if len(values) <= _SAMPLE_USERS:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), _SAMPLE_USERS, replace=False))]
