"""The paper's GradBoost: boosted trees on a user's own features, with class weights and without the graph."""

from collections.abc import Iterator

import numpy as np

from sparseshield.errors import InputError
from sparseshield.users.risk.dataset import Labelled, Rows
from sparseshield.users.risk.kinds.base import Base, Explained, restore
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import Topic
from sparseshield.users.risk.scaling import Arrays
from sparseshield.users.risk.trees import Trees, train_booster

_ROUNDS = 150


class Model(Base):
    def prepare(self, topics: list[Topic], scaled: Matrix) -> None:
        if not topics:
            raise InputError("boosting does not use the graph, so it needs features")
        self.topics = topics
        self.matrix = scaled

    def fit(self, labelled: Labelled, threads: int, *, inductive: bool = False) -> Arrays:
        settings = {
            "learning_rate": 0.05,
            "num_leaves": 8,
            "min_data_in_leaf": min(20, len(labelled) // 20 + 1),
            "feature_fraction": min(1, max(0.3, 32 / len(self.topics))),
            "scale_pos_weight": np.exp(-labelled.log_odds),
            "boost_from_average": False,
        }
        values = self.matrix[labelled.rows]
        booster = train_booster(values, labelled.harmful, _ROUNDS, settings, seed=self.seed, threads=threads)
        trees = Trees.of(booster, np.arange(len(self.topics)))
        return trees._asdict() | {"offset": np.array(labelled.log_odds)}

    def explain(self, fitted: Arrays, batches: list[Rows]) -> Iterator[Explained]:
        trees = restore(Trees, fitted)
        for rows in batches:
            values = self.matrix[rows]
            margins, contributions = trees.explain(values)
            yield Explained(margins + fitted["offset"], contributions, values, self.topics)
