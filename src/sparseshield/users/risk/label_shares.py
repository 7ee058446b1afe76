"""How harmful the labelled users around each user are."""

import numpy as np

from sparseshield.users.risk.aggregates import side_names
from sparseshield.users.risk.dataset import Dataset, Labelled
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import Topic

_FOLDS = 15
_NEAR_PRIOR, _FAR_PRIOR = 2.0, 0.04  # how strongly few labels are drawn to the overall share


def label_topics(*, directed: bool) -> list[Topic]:
    places = ["among neighbours"] * len(side_names(directed=directed)) + ["in the wider circle"] * 2
    return [Topic(f"share labelled harmful {place}") for place in places]


def label_shares(data: Dataset, labelled: Labelled, seed: int, *, directed: bool) -> Matrix:
    """The share one step away on each side, then two and three steps away, less the overall share.

    A labelled user sees no label of their own fold, so theirs cannot come back over a neighbour. Leaving out one user
    at a time would not do: within a clique, the share among the others gives one's own label away.
    """
    size = len(data.users)
    folds = np.full(size, _FOLDS)  # the last column hides nothing
    folds[labelled.rows] = np.random.default_rng(seed).permutation(len(labelled)) % _FOLDS
    seen = folds[labelled.rows, None] != np.arange(_FOLDS + 1)
    overall = (labelled.harmful @ seen.astype(np.float32)) / seen.sum(axis=0)
    known = np.zeros((size, 2 * (_FOLDS + 1)), np.float32)
    known[labelled.rows] = np.hstack([seen * (labelled.harmful[:, None] - overall), seen])

    def share(totals: Matrix, prior: float) -> Matrix:
        return totals[np.arange(size), folds] / (totals[np.arange(size), folds + _FOLDS + 1] + prior)

    both = data.side("both")
    near = both.sum(known)
    columns = [share(near, _NEAR_PRIOR)]
    columns += [share(data.side(side).sum(known), _NEAR_PRIOR) for side in side_names(directed=directed)[1:]]
    far: Matrix = near / np.maximum(both.degrees, 1)
    for _ in range(2):
        far = both.mean(far)
        columns.append(share(far, _FAR_PRIOR * len(labelled) / size))
    return np.column_stack(columns).astype(np.float32)
