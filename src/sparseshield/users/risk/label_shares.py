"""The share of harmful users among the labelled users near each user."""

import numpy as np

from sparseshield.users.risk.aggregates import directions
from sparseshield.users.risk.dataset import Dataset, Labelled
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import Topic

_FOLDS = 15
_FURTHER_STEPS = 2
# How strongly a share that rests on few labels is drawn to the overall share, one step away and further off.
_NEAR_PRIOR = 2.0
_FAR_PRIOR = 0.04


def label_topics(*, directed: bool) -> list[Topic]:
    """Return the topic of each column of `label_shares`."""
    near = [Topic("share labelled harmful among neighbours")] * len(directions(directed=directed))
    return near + [Topic("share labelled harmful in the wider circle")] * _FURTHER_STEPS


def label_shares(data: Dataset, labelled: Labelled, seed: int, *, directed: bool) -> Matrix:
    """Return the share one step away in each direction, then two and three steps away, less the overall share.

    A labelled user sees no label of their own fold, so theirs cannot come back over a neighbour. Leaving out one user
    at a time would not do: within a clique, the share among the others gives one's own label away.
    """
    size = len(data.users)
    # View k hides the labels of fold k. The last view, which unlabelled users get, hides none.
    view_count = _FOLDS + 1
    views = np.full(size, _FOLDS)
    views[labelled.rows] = np.random.default_rng(seed).permutation(len(labelled)) % _FOLDS
    is_visible = views[labelled.rows, None] != np.arange(view_count)
    overall = (labelled.harmful @ is_visible.astype(np.float32)) / is_visible.sum(axis=0)
    labels = np.zeros((size, 2 * view_count), np.float32)  # each view's centred label, then its count of labels
    labels[labelled.rows] = np.hstack([is_visible * (labelled.harmful[:, None] - overall), is_visible])

    def share(totals: Matrix, prior: float) -> Matrix:
        everyone = np.arange(size)
        return totals[everyone, views] / (totals[everyone, view_count + views] + prior)

    neighbours = data.neighbours("both")
    near = neighbours.sum(labels)
    columns = [share(near, _NEAR_PRIOR)]
    for name in directions(directed=directed)[1:]:
        columns.append(share(data.neighbours(name).sum(labels), _NEAR_PRIOR))
    far: Matrix = near / np.maximum(neighbours.degrees, 1)
    for _ in range(_FURTHER_STEPS):
        far = neighbours.mean(far)
        columns.append(share(far, _FAR_PRIOR * len(labelled) / size))
    return np.column_stack(columns).astype(np.float32)
