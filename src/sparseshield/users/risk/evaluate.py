"""`evaluate`: cross-validate user models."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from sparseshield import progress
from sparseshield.detect.metrics import measure
from sparseshield.errors import InputError, whole_number
from sparseshield.graph.user_ids import as_ids
from sparseshield.parallel import parallel_map, thread_count
from sparseshield.users.options import at_least
from sparseshield.users.reposts import GraphSource, indices_in
from sparseshield.users.risk.blas import single_threaded_blas
from sparseshield.users.risk.dataset import Dataset, Labelled, check_classes, join
from sparseshield.users.risk.evaluation import METRICS, CrossValidation, Evaluation
from sparseshield.users.risk.folds import Split, at_ratio, stratified
from sparseshield.users.risk.kinds import DEFAULT, load_kind, model_name
from sparseshield.users.risk.kinds.base import Base
from sparseshield.users.user_tables import UserTable, name_of

UserSplits = Iterable[tuple[Iterable[Any], Iterable[Any]]]  # pairs of training and test users


def evaluate(
    graph: GraphSource,
    features: UserTable,
    labels: UserTable,
    *,
    model: str | Iterable[str] = DEFAULT,
    feature_set: str | Iterable[str] = "all",
    label_column: str | None = None,
    folds: int = 5,
    ratio: float | None = None,
    splits: UserSplits | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Evaluation:
    """Measure how well models tell harmful users from normal ones, by stratified cross-validation.

    Every model gets the same folds. It sees every user's features and edges, and the training users' labels only.
    Each fold trains a model once, which takes time in proportion to the edges and labelled users, times the features.

    Args:
        graph: A graph, a data frame of edges, or files that `read_graph` reads.
        features: A file, data frame or result whose first column is the user id. With None, only the graph counts.
        labels: A file, data frame or result with the user id and a label, or a dictionary of labels.
        model: One or more of `neighbourhood`, `boosting` and `graphsage`.
        feature_set: One or more of `all`, `user+glove`, `glove` and `user`.
        label_column: The column of `labels` to use, if it is neither `label` nor the second.
        folds: The number of folds.
        ratio: Keep at most this many normal users for each harmful one.
        splits: Pairs of training and test users, to use in place of folds.
        seed: The random seed of the folds and the models.
        threads: The number of threads, by default one for each core. It does not change the result.

    Returns:
        The accuracy, F1 and AUC of each model on each feature set.

    Examples:
        >>> import sparseshield as ss
        >>> ring = ss.Graph.from_edges([(user, (user + 1) % 20) for user in range(20)])
        >>> features = pl.DataFrame({"user": range(20), "anger": [0.1] * 10 + [0.9] * 10})
        >>> labels = {user: user >= 10 for user in range(20)}
        >>> ss.users.evaluate(ring, features, labels, model="graphsage", folds=2).auc
        1.0
    """
    started = time.perf_counter()
    models = model_names(model)
    seed = at_least(0, seed, "the seed")
    threads = thread_count(threads)
    data, labelled = join(graph, features, labels, label_column)
    subsets = [(name, data.with_feature_set(name)) for name in _one_or_more(feature_set, "feature set")]
    if splits is None:
        pairs = make_folds(labelled, folds, ratio, seed, name_of(labels, "labels"))
    elif ratio is not None:
        raise InputError("give splits or a ratio, not both")
    else:
        pairs = _given_splits(data, labelled, splits)
    trials = [cross_validate(subset, pairs, kind, name, seed, threads) for kind in models for name, subset in subsets]
    return Evaluation(trials, seed, data.graph.describe(), time.perf_counter() - started)


def model_names(model: str | Iterable[str]) -> list[str]:
    """Check one name or several, and return each model's usual name once."""
    return list(dict.fromkeys(map(model_name, _one_or_more(model, "model"))))


def make_folds(labelled: Labelled, folds: int, ratio: float | None, seed: int, file: str) -> list[Split]:
    folds = whole_number(folds, "the number of folds")
    if folds < 2:
        raise InputError(f"there must be at least 2 folds, not {folds}")
    if ratio is not None and not ratio > 0:
        raise InputError(f"the ratio must be above 0, not {ratio}")
    need = f"each of the {folds} folds needs one; label more users, or ask for fewer folds"
    check_classes(labelled, folds, need, file)
    if ratio is not None:
        labelled = at_ratio(labelled, ratio, seed)
        check_classes(labelled, folds, f"{need}; or raise the ratio", file)
    return stratified(labelled, folds, seed)


def cross_validate(
    data: Dataset, splits: list[Split], kind: str, feature_set: str, seed: int, threads: int, task: str | None = None
) -> CrossValidation:
    """Train and test one kind of model on each split, side by side."""
    with single_threaded_blas(), progress.task(f"Judging {kind} on {feature_set} features", len(splits)) as advance:
        model = load_kind(kind)(data, seed)

        def run(split: Split) -> dict[str, float]:
            metrics = _train_and_test(model, split, threads=max(1, threads // len(splits)))
            advance(1)
            return metrics

        folds = parallel_map(run, splits, threads)
    train, test = splits[0]
    return CrossValidation(
        task=task,
        model=kind,
        feature_set=feature_set,
        feature_count=len(data.names),
        harmful_count=train.counts.harmful + test.counts.harmful,
        normal_count=train.counts.normal + test.counts.normal,
        by_fold={name: [fold[name] for fold in folds] for name in METRICS},
    )


def _train_and_test(model: Base, split: Split, threads: int) -> dict[str, float]:
    """A user counts as harmful above the training users' share, which is where equal class weights draw the line."""
    margins = model.margins(model.fit(split.train, threads), split.test.rows)
    figures = measure(split.test.harmful, margins, split.train.log_odds)
    return {name: figures[name].value or 0.0 for name in METRICS}


def _one_or_more(names: str | Iterable[str], what: str) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names)
    if not listed:
        raise InputError(f"name at least one {what}")
    return listed


def _given_splits(data: Dataset, labelled: Labelled, splits: UserSplits) -> list[Split]:
    def part(users: Iterable[Any]) -> Labelled:
        ids = pl.Series(as_ids(users), dtype=pl.String)
        rows = indices_in(data.users, ids).fill_null(-1).to_numpy()
        unlabelled = np.flatnonzero(~np.isin(rows, labelled.rows))
        if len(unlabelled):
            raise InputError(f"user {ids[int(unlabelled[0])]!r} is in a split, but has no label")
        chosen = labelled[np.isin(labelled.rows, rows)]
        check_classes(chosen, 1, "each part needs one", "a part of a split")
        return chosen

    pairs = [Split(part(train), part(test)) for train, test in splits]
    if not pairs or any(np.isin(test.rows, train.rows).any() for train, test in pairs):
        raise InputError("give at least one split, and no user on both of its sides")
    return pairs
