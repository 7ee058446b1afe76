"""The default: boosted trees and a linear model, blended, on what surrounds each user."""

from collections.abc import Iterator
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sparseshield.graph.network import Floats, Mask
from sparseshield.users.risk.aggregates import neighbourhood_columns
from sparseshield.users.risk.dataset import Labelled, Rows
from sparseshield.users.risk.embedding import places, principal_axes
from sparseshield.users.risk.folds import stratified
from sparseshield.users.risk.kinds.base import Base, Explained, restore
from sparseshield.users.risk.label_shares import label_shares, label_topics
from sparseshield.users.risk.linear import Survey, ridge_weights
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import Topic
from sparseshield.users.risk.scaling import Arrays, sample_of
from sparseshield.users.risk.trees import Trees, grow

_WIDE, _AXES = 48, 24  # more features than the first are summed up by this many principal axes
_PLACES, _USERS_FOR_A_PLACE = 48, 50
_TREE_COLUMNS, _LABELS_FOR_A_COLUMN = 256, 10
_RATE, _PILOT_RATE, _MOST_PILOT_ROUNDS = 0.07, 0.25, 150
_PILOT_FOLDS, _ENOUGH_HELD_OUT = 4, 300  # users of the rarer class


class _Tuning(NamedTuple):
    rounds: int = 45
    penalty: int = 3  # a place in PENALTIES
    tree_weight: float = 0.5
    linear_weight: float = 2.0
    shift: float = 0.0


class _Members(NamedTuple):
    booster: Any
    columns: Rows  # those that the booster sees
    means: Matrix
    weights: Matrix  # for each penalty


class Model(Base):
    learns_places = True

    def prepare(self, topics: list[Topic], scaled: Matrix) -> None:
        if "axes" not in self.recipe:
            is_wide = len(topics) > _WIDE
            self.recipe["axes"] = principal_axes(sample_of(scaled), _AXES, self.seed) if is_wide else scaled[:0, :0]
        blocks = list(neighbourhood_columns(self.data, (topics, scaled), self.recipe["axes"], directed=self.directed))
        self.topics = [topic for topics, _ in blocks for topic in topics]
        self.widths = [len(topics) for topics, _ in blocks]
        self.matrix = np.hstack([values for _, values in blocks])
        self._places: Matrix | None = None
        self._lock = Lock()

    def fit(self, labelled: Labelled, threads: int, *, portable: bool = False) -> Arrays:
        tuning = self._tune(labelled, threads, portable)
        local = self._local(labelled, portable)
        members = self._train(local, labelled, _RATE, tuning.rounds, threads)
        trees = Trees.of(members.booster, members.columns)
        return trees._replace(values=trees.values * tuning.tree_weight)._asdict() | {
            "local": local,
            "centres": members.means,
            "weights": members.weights[:, tuning.penalty] * np.float32(tuning.linear_weight),
            "offset": np.array(tuning.shift + (1 - tuning.tree_weight) * labelled.log_odds),
        }

    def explain(self, fitted: Arrays, parts: list[Rows]) -> Iterator[Explained]:
        local, topics = fitted["local"], self.topics
        if local.shape[1]:
            topics = topics + label_topics(directed=self.directed)
            topics += [Topic("place in the network", False)] * (len(fitted["weights"]) - len(topics))
        for rows in parts:
            values = self._rows(local, rows)
            margins, contributions = restore(Trees, fitted).explain(values)
            levels = values - fitted["centres"]
            linear = levels * fitted["weights"]
            yield Explained(margins + linear.sum(axis=1) + fitted["offset"], contributions + linear, levels, topics)

    def _local(self, labelled: Labelled, portable: bool) -> Matrix:
        """Columns that hold in this graph only: the labels nearby, and each user's place."""
        if portable:
            return np.empty((0, 0), np.float32)
        with self._lock:
            if self._places is None:
                count = min(_PLACES, self.data.graph.node_count // _USERS_FOR_A_PLACE + 1)
                self._places = places(self.data.side("both"), count, self.seed)
        return np.hstack([label_shares(self.data, labelled, self.seed, directed=self.directed), self._places])

    def _rows(self, local: Matrix, rows: Rows) -> Matrix:
        return np.hstack([self.matrix[rows], local[rows]]) if local.shape[1] else self.matrix[rows]

    def _train(
        self, local: Matrix, labelled: Labelled, rate: float, rounds: int, threads: int, held: Labelled | None = None
    ) -> _Members:
        values = self._rows(local, labelled.rows)
        survey = Survey.of(values, labelled.harmful)
        shares = min(local.shape[1], len(label_topics(directed=self.directed)))
        groups = np.repeat(np.arange(len(self.widths) + 2), [*self.widths, shares, local.shape[1] - shares])
        weights = ridge_weights(values, labelled.harmful, survey, groups)
        count = min(_TREE_COLUMNS, len(labelled) // _LABELS_FOR_A_COLUMN + 8)
        columns = np.sort(np.argsort(-survey.evidence, kind="stable")[:count])
        settings = {
            "learning_rate": rate,
            "extra_trees": True,
            "num_leaves": 31,
            "min_data_in_leaf": min(10, len(labelled) // 20 + 1),
            "feature_fraction": min(0.5, (32 if held else 45) / len(columns)),
            # A share of harmful neighbours acts one way only, so trees cannot use it to work out the hidden folds.
            "monotone_constraints": (survey.signs * (groups == len(self.widths)))[columns].astype(int).tolist(),
            "lambda_l2": 3,
        }
        held_out = (self._rows(local, held.rows).take(columns, axis=1), held.harmful) if held else None
        values = values.take(columns, axis=1)
        booster = grow(values, labelled.harmful, rounds, settings, seed=self.seed, threads=threads, held_out=held_out)
        return _Members(booster, columns, survey.means, weights)

    def _tune(self, labelled: Labelled, threads: int, portable: bool) -> _Tuning:
        """Quick pilots on parts of the training users, each judged on the rest, whose labels it has not seen."""
        rarer = min(labelled.counts)
        if rarer < _PILOT_FOLDS:
            return _Tuning()
        folds = stratified(labelled, _PILOT_FOLDS, self.seed)[: -(-_PILOT_FOLDS * _ENOUGH_HELD_OUT // rarer)]
        pilots = []
        for train, held in folds:
            local = self._local(train, portable)
            members = self._train(local, train, _PILOT_RATE, _MOST_PILOT_ROUNDS, threads, held)
            pilots.append((members, self._rows(local, held.rows)))
        rounds = int(np.mean([members.booster.best_iteration or _MOST_PILOT_ROUNDS for members, _ in pilots]))
        trees = np.concatenate(
            [
                members.booster.predict(values[:, members.columns], num_iteration=rounds, raw_score=True, num_threads=1)
                for members, values in pilots
            ]
        )
        linear = np.vstack([(values - members.means) @ members.weights for members, values in pilots])
        harmful = np.concatenate([held.harmful for _, held in folds])
        centred, target = linear - linear.mean(axis=0), harmful - harmful.mean()
        penalty = int(np.argmax(target @ centred / (np.linalg.norm(centred, axis=0) + 1e-20)))
        # As in discriminant analysis, a regression's score over its residual variance is about the log odds.
        scale = 1 / max(float(np.var(target - linear[:, penalty])), 0.05 * float(target.var()))
        scores = np.column_stack([trees - labelled.log_odds, scale * linear[:, penalty], np.ones(len(trees))])
        tree_weight, linear_weight, shift = _blend(scores, harmful, labelled.log_odds)
        final_rounds = max(30, round(1.2 * rounds * _PILOT_RATE / _RATE))
        return _Tuning(final_rounds, penalty, tree_weight, scale * linear_weight, shift)


def _blend(scores: Floats, harmful: Mask, log_odds: float) -> Floats:
    """Logistic regression on the two scores and a constant, drawn towards an even blend where labels are few."""
    even, pull = np.array([0.5, 0.5, 0.0]), np.array([8.0, 8.0, 0.1])

    def loss(weights: Floats) -> tuple[float, Floats]:
        margins, away = scores @ weights + log_odds, weights - even
        value = (np.logaddexp(0, margins) - harmful * margins).sum() + pull @ away**2 / 2
        return value, (expit(margins) - harmful) @ scores + pull * away

    return minimize(loss, even, jac=True, bounds=[(0.02, None), (0.02, None), (None, None)]).x
