"""Train the voting and stacking ensembles."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sparseshield.detect.extras import train_extra
from sparseshield.detect.kinds.ensemble import member_logits, tf_idf, word_presence
from sparseshield.detect.scores import Floats, Rows
from sparseshield.detect.text.vocabulary import Vocabulary
from sparseshield.detect.training.job import Job, Trained
from sparseshield.detect.training.linear import calibrate
from sparseshield.errors import InputError
from sparseshield.parallel import parallel_map, split

with train_extra():
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold
    from sklearn.svm import LinearSVC

_FOLDS = 3
_ROWS_AT_ONCE = 4096
_MEMBER_COUNT = 3  # the SVM, the trees and the regression


class _Split(NamedTuple):
    """The rows that the members are fitted to, and the rows that they then score."""

    training: Rows
    unseen: Rows


def train(job: Job, *, weights: Sequence[float | str] | None = None) -> Trained:
    """Voting averages the members' calibrated probabilities. Stacking fits a blender to their out-of-fold logits."""
    if weights is not None and job.model != "voting":
        raise InputError("--weights applies to voting only; stacking learns its own")
    votes = _votes((1, 1, 1) if weights is None else weights)
    vocabulary = Vocabulary.of_texts(job.training_texts)
    presence = word_presence(job.texts.to_list(), vocabulary)
    rows = np.flatnonzero(~job.held_out)
    document_counts = presence[rows].sum(axis=0, dtype=np.float64)
    idf = 1 + np.log((1 + len(rows)) / (1 + document_counts))
    features = tf_idf(presence, idf)
    splits = [_Split(rows, np.flatnonzero(job.held_out))]
    if job.model == "stacking":
        folds = StratifiedKFold(min(_FOLDS, np.bincount(job.labels[rows]).min()), shuffle=True, random_state=job.seed)
        splits += [_Split(rows[inside], rows[outside]) for inside, outside in folds.split(rows, job.labels[rows])]

    def fit(one: _Split) -> dict[str, NDArray[Any]]:
        return fit_members(features[one.training], job.labels[one.training], job.seed)

    fitted = parallel_map(fit, splits, job.threads)
    logits = np.concatenate(
        [
            member_logits(features[unseen[part]], members)
            for members, (_, unseen) in zip(fitted, splits, strict=True)
            for part in split(range(len(unseen)), 1 + len(unseen) // _ROWS_AT_ONCE)
        ]
    )
    answers = job.labels[np.concatenate([unseen for _, unseen in splits])].astype(np.float64)
    arrays = fitted[0] | {"words": vocabulary.to_array(), "idf": idf}
    if job.model == "stacking":
        arrays["blender"] = calibrate(logits, answers)
        return Trained("ensemble", arrays, notes={"blender": arrays["blender"].tolist()})
    arrays["calibration"] = np.transpose([calibrate(logits[:, [member]], answers) for member in range(_MEMBER_COUNT)])
    return Trained("ensemble", arrays | {"votes": votes}, notes={"weights": votes.tolist()})


def _votes(weights: Sequence[float | str]) -> Floats:
    try:
        votes = np.array(weights, dtype=np.float64)
    except ValueError:
        votes = np.zeros(0)
    if votes.shape != (_MEMBER_COUNT,) or not (votes >= 0).all() or not 0 < votes.sum() < np.inf:
        raise InputError("--weights takes three numbers of 0 or more, for the SVM, trees and regression, such as 2,1,1")
    return votes / votes.sum()


def fit_members(features: csr_array, labels: NDArray[np.bool_], seed: int) -> dict[str, NDArray[Any]]:
    svm = LinearSVC(C=0.5, dual=False, random_state=seed).fit(features, labels)
    regression = LogisticRegression(C=10, max_iter=1000).fit(features, labels)
    boosting = GradientBoostingClassifier(
        n_estimators=150, learning_rate=0.2, max_depth=6, max_features=0.25, init="zero", random_state=seed
    )
    linear = np.column_stack([np.r_[member.coef_[0], member.intercept_] for member in (svm, regression)])
    return {"linear": linear} | tree_arrays(boosting.fit(features, labels))


def tree_arrays(boosting: GradientBoostingClassifier) -> dict[str, NDArray[Any]]:
    """Lay the nodes of all trees end to end, as plain arrays."""
    trees = [member.tree_ for member in boosting.estimators_[:, 0]]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.concatenate([np.column_stack((tree.children_left, tree.children_right)) for tree in trees])
    is_leaf = children < 0
    itself = np.arange(len(children))[:, None]
    return {
        "tree_roots": roots,
        "tree_depth": np.array(max(tree.max_depth for tree in trees)),
        "tree_children": np.where(is_leaf, itself, children + roots.repeat(sizes)[:, None]),
        "tree_words": np.concatenate([tree.feature for tree in trees]).clip(0),
        "tree_limits": np.concatenate([tree.threshold for tree in trees]),
        "tree_values": boosting.learning_rate * np.concatenate([tree.value[:, 0, 0] for tree in trees]),
    }
