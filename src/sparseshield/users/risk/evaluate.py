"""`evaluate`: cross-validate user models."""

import time
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from sparseshield import progress
from sparseshield.detect.metrics import measure
from sparseshield.errors import InputError, whole_number
from sparseshield.graph.user_ids import as_ids
from sparseshield.parallel import parallel_map, thread_count
from sparseshield.users.options import at_least
from sparseshield.users.reposts import GraphSource, places_in
from sparseshield.users.risk.dataset import Dataset, Labelled, check_classes, join
from sparseshield.users.risk.evaluation import MEASURES, Evaluation, Trial
from sparseshield.users.risk.folds import at_ratio, stratified
from sparseshield.users.risk.kinds import DEFAULT, load_kind, model_name
from sparseshield.users.risk.kinds.base import Base
from sparseshield.users.risk.settings import repeatable_sums
from sparseshield.users.user_tables import UserTable, name_of

Splits = list[tuple[Labelled, Labelled]]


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
    splits: Iterable[tuple[Iterable[Any], Iterable[Any]]] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Evaluation:
    """Accuracy, F1 and AUC of each model on each feature set, by stratified cross-validation on the same folds.

    `features` and `labels` are files or data frames whose first column is the user id; `features` may be None.
    `ratio` keeps at most that many normal users for each harmful one. `splits`, pairs of training and test users,
    take the place of folds. A model sees every user's features and edges, and the training users' labels only.
    """
    started = time.perf_counter()
    models, seed, threads = model_names(model), at_least(0, seed, "the seed"), thread_count(threads)
    data, labelled = join(graph, features, labels, label_column)
    chosen = [(name, data.with_feature_set(name)) for name in _several(feature_set, "feature set")]
    if splits is None:
        pairs = make_folds(labelled, folds, ratio, seed, name_of(labels, "labels"))
    elif ratio is not None:
        raise InputError("give splits or a ratio, not both")
    else:
        pairs = _given_splits(data, labelled, splits)
    trials = [trial(part, pairs, kind, name, seed, threads) for kind in models for name, part in chosen]
    return Evaluation(trials, seed, data.graph.describe(), time.perf_counter() - started)


def model_names(model: str | Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(model_name, _several(model, "model"))))


def make_folds(labelled: Labelled, folds: int, ratio: float | None, seed: int, file: str) -> Splits:
    folds = whole_number(folds, "the number of folds")
    if folds < 2:
        raise InputError(f"there must be at least 2 folds, not {folds}")
    if ratio is not None and not ratio > 0:
        raise InputError(f"the ratio must be above 0, not {ratio}")
    need = f"each of the {folds} folds needs one; label more users, or ask for fewer folds"
    check_classes(labelled, folds, need, file)
    if ratio is not None:
        check_classes(labelled := at_ratio(labelled, ratio, seed), folds, f"{need}; or raise the ratio", file)
    return stratified(labelled, folds, seed)


def trial(
    data: Dataset, splits: Splits, kind: str, feature_set: str, seed: int, threads: int, task: str | None = None
) -> Trial:
    with repeatable_sums(), progress.task(f"Judging {kind} on {feature_set} features", len(splits)) as advance:
        judge = partial(_judge, load_kind(kind)(data, seed), max(1, threads // len(splits)))
        folds = parallel_map(lambda split: (judge(*split), advance(1))[0], splits, threads)
    harmful, normal = np.sum([part.counts for part in splits[0]], axis=0).tolist()
    by_fold = {name: [fold[name] for fold in folds] for name in MEASURES}
    return Trial(task, kind, feature_set, len(data.names), harmful, normal, by_fold)


def _judge(model: Base, threads: int, train: Labelled, test: Labelled) -> dict[str, float]:
    """A user counts as harmful above the training users' share, which is where equal class weights draw the line."""
    figures = measure(test.harmful, model.margins(model.fit(train, threads), test.rows), train.log_odds)
    return {name: figures[name].value or 0.0 for name in MEASURES}


def _several(names: str | Iterable[str], what: str) -> list[str]:
    if not (listed := [names] if isinstance(names, str) else list(names)):
        raise InputError(f"name at least one {what}")
    return listed


def _given_splits(data: Dataset, labelled: Labelled, splits: Iterable[tuple[Iterable[Any], Iterable[Any]]]) -> Splits:
    def part(users: Iterable[Any]) -> Labelled:
        ids = pl.Series(as_ids(users), dtype=pl.String)
        rows = places_in(data.users, ids).fill_null(-1).to_numpy()
        if len(strangers := np.flatnonzero(~np.isin(rows, labelled.rows))):
            raise InputError(f"user {ids[int(strangers[0])]!r} is in a split, but has no label")
        check_classes(chosen := labelled[np.isin(labelled.rows, rows)], 1, "", "a part of a split")
        return chosen

    pairs = [(part(train), part(test)) for train, test in splits]
    if not pairs or any(np.isin(test.rows, train.rows).any() for train, test in pairs):
        raise InputError("give at least one split, and no user on both of its sides")
    return pairs
