"""The default model: a blend of boosted trees and a ridge regression, on summaries of each user's neighbourhood."""

import math
from collections.abc import Iterator
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sparseshield.graph.network import Floats, Mask
from sparseshield.users.risk.aggregates import Block, neighbourhood_columns
from sparseshield.users.risk.column_statistics import ColumnStatistics
from sparseshield.users.risk.dataset import Labelled, Rows
from sparseshield.users.risk.embedding import principal_axes, spectral_embedding
from sparseshield.users.risk.folds import stratified
from sparseshield.users.risk.kinds.base import Base, Explained, restore
from sparseshield.users.risk.label_shares import label_shares, label_topics
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import Topic
from sparseshield.users.risk.ridge import PENALTIES, ridge_weights
from sparseshield.users.risk.scaling import Arrays, sample_of
from sparseshield.users.risk.trees import Trees, train_booster

_MAX_PLAIN_FEATURES = 48  # more than these are summed up by their principal axes
_AXES = 24
_MAX_DIMENSIONS = 48  # of the spectral embedding
_USERS_PER_DIMENSION = 50
_MIN_TREE_COLUMNS = 8
_MAX_TREE_COLUMNS = 256
_LABELS_PER_TREE_COLUMN = 10
_LEARNING_RATE = 0.07
_MIN_ROUNDS = 30

# Pilots are quick fits on parts of the training users, from which the settings of the final fit are chosen.
_PILOT_LEARNING_RATE = 0.25
_MAX_PILOT_ROUNDS = 150
_PILOT_FOLDS = 4
_ENOUGH_VALIDATED = 300  # users of the rarer class; no more folds are run than it takes to validate so many
_ROUNDS_MARGIN = 1.2  # the final fit has more users than a pilot, so it bears more rounds
_MIN_RESIDUAL_SHARE = 0.05  # of the labels' variance


class _Settings(NamedTuple):
    learning_rate: float
    rounds: int
    penalties: Floats


_PILOT = _Settings(_PILOT_LEARNING_RATE, _MAX_PILOT_ROUNDS, PENALTIES)


class _Tuning(NamedTuple):
    """The settings of the final fit. The defaults serve where labels are too few for pilots."""

    rounds: int = 45
    penalty: int = 3  # an index into PENALTIES
    tree_weight: float = 0.5
    linear_weight: float = 2.0
    intercept: float = 0.0


class _Ensemble(NamedTuple):
    booster: Any
    columns: Rows  # those that the booster sees
    means: Matrix
    weights: Matrix  # of the regression, for each penalty


class Model(Base):
    """`matrix` means the same in any graph. A fit adds *local* columns, which hold in this graph only."""

    is_transductive = True

    def prepare(self, topics: list[Topic], scaled: Matrix) -> None:
        if "axes" not in self.preprocessing:
            if len(topics) > _MAX_PLAIN_FEATURES:
                self.preprocessing["axes"] = principal_axes(sample_of(scaled), _AXES, self.seed)
            else:
                self.preprocessing["axes"] = np.empty((0, 0), np.float32)
        own = Block(topics, scaled)
        blocks = list(neighbourhood_columns(self.data, own, self.preprocessing["axes"], directed=self.directed))
        self.topics = [topic for block in blocks for topic in block.topics]
        self.matrix = np.hstack([block.values for block in blocks])
        self._block_widths = [len(block.topics) for block in blocks]
        self._embedding: Matrix | None = None  # made on first use, since a loaded model does not need it
        self._lock = Lock()

    def fit(self, labelled: Labelled, threads: int, *, inductive: bool = False) -> Arrays:
        tuning = self._tune(labelled, threads, inductive)
        local = self._local_columns(labelled, inductive)
        settings = _Settings(_LEARNING_RATE, tuning.rounds, PENALTIES[[tuning.penalty]])
        ensemble = self._train(local, labelled, settings, threads)
        trees = Trees.of(ensemble.booster, ensemble.columns).weighted(tuning.tree_weight)
        return trees._asdict() | {
            "local": local,
            "centres": ensemble.means,
            "weights": ensemble.weights[:, 0] * np.float32(tuning.linear_weight),
            "offset": np.array(tuning.intercept + (1 - tuning.tree_weight) * labelled.log_odds),
        }

    def explain(self, fitted: Arrays, batches: list[Rows]) -> Iterator[Explained]:
        trees = restore(Trees, fitted)
        local = fitted["local"]
        topics = list(self.topics)
        if local.shape[1]:
            topics += label_topics(directed=self.directed)
            topics += [Topic("place in the network", has_level=False)] * (len(fitted["weights"]) - len(topics))
        for rows in batches:
            values = self._values(local, rows)
            margins, contributions = trees.explain(values)
            levels = values - fitted["centres"]
            linear = levels * fitted["weights"]
            yield Explained(margins + linear.sum(axis=1) + fitted["offset"], contributions + linear, levels, topics)

    def _local_columns(self, labelled: Labelled, inductive: bool) -> Matrix:
        """Return the shares of harmful labels near each user, then the user's spectral embedding."""
        if inductive:
            return np.empty((0, 0), np.float32)
        with self._lock:
            if self._embedding is None:
                dimensions = min(_MAX_DIMENSIONS, self.data.graph.node_count // _USERS_PER_DIMENSION + 1)
                self._embedding = spectral_embedding(self.data.neighbours("both"), dimensions, self.seed)
        return np.hstack([label_shares(self.data, labelled, self.seed, directed=self.directed), self._embedding])

    def _values(self, local: Matrix, rows: Rows) -> Matrix:
        return np.hstack([self.matrix[rows], local[rows]]) if local.shape[1] else self.matrix[rows]

    def _train(
        self, local: Matrix, labelled: Labelled, settings: _Settings, threads: int, validation: Labelled | None = None
    ) -> _Ensemble:
        """Fit the regression on all columns, and the trees on those with the most evidence."""
        values = self._values(local, labelled.rows)
        statistics = ColumnStatistics.of(values, labelled.harmful)
        share_count = min(local.shape[1], len(label_topics(directed=self.directed)))
        group_widths = [*self._block_widths, share_count, local.shape[1] - share_count]
        groups = np.repeat(np.arange(len(group_widths)), group_widths)
        weights = ridge_weights(values, labelled.harmful, statistics, groups, settings.penalties)

        column_count = min(_MAX_TREE_COLUMNS, len(labelled) // _LABELS_PER_TREE_COLUMN + _MIN_TREE_COLUMNS)
        columns = np.sort(np.argsort(-statistics.evidence, kind="stable")[:column_count])
        # A share of harmful neighbours acts one way only, so trees cannot use it to work out the hidden folds.
        is_label_share = groups == len(self._block_widths)
        directions = np.where(is_label_share, statistics.signs, 0).astype(int)
        tree_settings = {
            "learning_rate": settings.learning_rate,
            "extra_trees": True,
            "num_leaves": 31,
            "min_data_in_leaf": min(10, len(labelled) // 20 + 1),
            "feature_fraction": min(0.5, (32 if validation else 45) / len(columns)),
            "monotone_constraints": directions[columns].tolist(),
            "lambda_l2": 3,
        }
        examples = None
        if validation:
            examples = self._values(local, validation.rows).take(columns, axis=1), validation.harmful
        values = values.take(columns, axis=1)
        booster = train_booster(
            values,
            labelled.harmful,
            settings.rounds,
            tree_settings,
            seed=self.seed,
            threads=threads,
            validation=examples,
        )
        return _Ensemble(booster, columns, statistics.means, weights)

    def _tune(self, labelled: Labelled, threads: int, inductive: bool) -> _Tuning:
        """Choose the rounds, the penalty and the blend by how pilots score the users whose labels they did not see."""
        rarer_count = min(labelled.counts)
        if rarer_count < _PILOT_FOLDS:
            return _Tuning()
        fold_count = math.ceil(_PILOT_FOLDS * _ENOUGH_VALIDATED / rarer_count)
        folds = stratified(labelled, _PILOT_FOLDS, self.seed)[:fold_count]
        pilots = []
        for train, validation in folds:
            local = self._local_columns(train, inductive)
            pilot = self._train(local, train, _PILOT, threads, validation)
            pilots.append((pilot, self._values(local, validation.rows)))

        pilot_rounds = int(np.mean([pilot.booster.best_iteration or _MAX_PILOT_ROUNDS for pilot, _ in pilots]))
        tree_scores = np.concatenate(
            [
                pilot.booster.predict(
                    values[:, pilot.columns], num_iteration=pilot_rounds, raw_score=True, num_threads=1
                )
                for pilot, values in pilots
            ]
        )
        linear_scores = np.vstack([(values - pilot.means) @ pilot.weights for pilot, values in pilots])
        harmful = np.concatenate([fold.test.harmful for fold in folds])
        penalty, scale = _best_penalty(linear_scores, harmful)
        tree_weight, linear_weight, intercept = _blend(
            tree_scores - labelled.log_odds, scale * linear_scores[:, penalty], harmful, labelled.log_odds
        )
        rounds = round(_ROUNDS_MARGIN * pilot_rounds * _PILOT_LEARNING_RATE / _LEARNING_RATE)
        return _Tuning(max(_MIN_ROUNDS, rounds), penalty, tree_weight, scale * linear_weight, intercept)


def _best_penalty(scores: Matrix, harmful: Mask) -> tuple[int, float]:
    """Return the column of scores that correlates best with the labels, and the factor that makes it log odds."""
    centred = scores - scores.mean(axis=0)
    target = harmful - harmful.mean()
    best = int(np.argmax(target @ centred / (np.linalg.norm(centred, axis=0) + 1e-20)))
    # As in discriminant analysis, a regression's score over its residual variance is about the log odds.
    residual_variance = max(float(np.var(target - scores[:, best])), _MIN_RESIDUAL_SHARE * float(target.var()))
    return best, 1 / residual_variance


def _blend(tree_scores: Floats, linear_scores: Floats, harmful: Mask, log_odds: float) -> Floats:
    """Return the weights of both scores and an intercept, by a logistic regression whose prior is an even blend."""
    scores = np.column_stack([tree_scores, linear_scores, np.ones(len(harmful))])
    prior_mean = np.array([0.5, 0.5, 0.0])
    prior_precision = np.array([8.0, 8.0, 0.1])
    bounds = [(0.02, None), (0.02, None), (None, None)]

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        margins = scores @ weights + log_odds
        from_prior = weights - prior_mean
        loss = (np.logaddexp(0, margins) - harmful * margins).sum() + prior_precision @ from_prior**2 / 2
        return loss, (expit(margins) - harmful) @ scores + prior_precision * from_prior

    return minimize(loss_and_gradient, prior_mean, jac=True, bounds=bounds).x
