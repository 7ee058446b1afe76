"""The share of harmful posts, from the labels of a simple random sample in each stratum.

The estimate weighs each stratum's labelled share by its size. Scores only decide the strata, so it is unbiased however
wrong they are.

The interval follows the idea of Fay and Feuer (1997) for weighted sums of rare counts. The usual one, from the
estimated variance alone, has no width in a stratum that shows no hate, although a large one may hide most of it. So
each end allows for one more label of the opposite kind, in the stratum where that would matter most.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from sparseshield.detect.metrics import Measurement

Floats = NDArray[np.float64]

_TAIL = 0.025
_MAX_BORROWED = 0.5  # of the posts; beyond this an estimate would say more about other groups than about this one


@dataclass(frozen=True)
class Tallies:
    """Counts of posts and of their labels, with an entry for each stratum."""

    posts: Floats
    harmful: Floats  # labels, like the next two
    harmless: Floats
    unsure: Floats

    @property
    def borrowed_share(self) -> float:
        """The share of the posts that lie in strata without a label."""
        return float(self.posts[self.harmful + self.harmless == 0].sum() / self.posts.sum())


def estimate_share(tallies: Tallies, guesses: Floats | None = None) -> Measurement:
    """Estimate the harmful share. In its 95% interval, unsure labels and strata without labels count both ways.

    `guesses` stand in for the shares of strata without a label, and are NaN where there is none.

    >>> tallies = Tallies(*np.array([[9900, 100], [0, 10], [90, 10], [0, 0]], float))
    >>> [round(figure, 3) for figure in estimate_share(tallies)]
    [0.005, 0.003, 0.044]
    """
    posts = tallies.posts
    total = posts.sum()
    decided = tallies.harmful + tallies.harmless
    shares = np.full(len(posts), np.nan) if guesses is None else guesses.copy()
    np.divide(tallies.harmful, decided, out=shares, where=decided > 0)
    value = float(posts @ shares / total)
    is_known = not np.isnan(value) and tallies.borrowed_share <= _MAX_BORROWED

    read = decided + tallies.unsure
    high = _upper_limit(posts, read, tallies.harmful + tallies.unsure) / total
    low = (total - _upper_limit(posts, read, tallies.harmless + tallies.unsure)) / total
    return Measurement(value if is_known else None, float(low), float(high))


def _upper_limit(posts: Floats, read: Floats, found: Floats) -> float:
    """Return the upper limit of the number of posts of a kind, of which `found` are among those that were `read`."""
    sure = found.sum() + posts[read == 0].sum()
    is_open = (read > 0) & (read < posts)
    if not is_open.any():
        return sure
    posts = posts[is_open]
    read = read[is_open]
    found = found[is_open]
    unread = posts - read
    weights = posts / read

    # One label shows no variance. It is then taken as a Poisson count of the rarer kind, which errs on the wide side.
    rarer = found if weights @ found <= posts.sum() / 2 else read - found
    spread = np.where(read > 1, found * (read - found) / np.maximum(read - 1, 1), rarer)
    one_more = np.max(np.minimum(posts / (read + 1), unread) * (1 - found / read))
    mean = (unread @ (found / read) + one_more) / unread.sum()
    variance = ((weights * (weights - 1)) @ spread + one_more**2) / unread.sum() ** 2

    # The share among the unread posts is taken to follow the beta distribution with that mean and variance.
    if variance >= mean * (1 - mean) or mean >= 1:
        return sure + unread.sum()
    concentration = mean * (1 - mean) / variance - 1
    share = betaincinv(mean * concentration, (1 - mean) * concentration, 1 - _TAIL)
    return sure + np.ceil(share * unread.sum())  # a fraction of a post short of a whole one would rule that out
