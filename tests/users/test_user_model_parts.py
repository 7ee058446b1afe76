"""The kernels and solvers under the user models, against slow twins and outside oracles."""

import networkx as nx
import numpy as np
import pytest

import sparseshield as ss
from sparseshield.users.risk.column_statistics import ColumnStatistics
from sparseshield.users.risk.dataset import Labelled, join
from sparseshield.users.risk.embedding import spectral_embedding
from sparseshield.users.risk.folds import stratified
from sparseshield.users.risk.kinds import graphsage
from sparseshield.users.risk.label_shares import label_shares
from sparseshield.users.risk.ridge import PENALTIES, ridge_weights
from sparseshield.users.risk.trees import Trees, train_booster


def dataset(network):
    return join(ss.Graph.from_networkx(network), None, None)[0]


@pytest.mark.parametrize("seed", range(3))
def test_summaries_of_neighbours(seed):
    network = nx.gnm_random_graph(40, 150, seed, directed=True)
    network.add_node(40)
    data, values = dataset(network), np.random.default_rng(seed).standard_normal((41, 5), np.float32)
    plain = network.to_undirected()
    for name, lists in (("audience", network.succ), ("influencers", network.pred), ("both", plain.adj)):
        rows = [values[list(lists[user])] if lists[user] else np.zeros((1, 5)) for user in network]
        ours = [data.neighbours(name).mean(values), *data.neighbours(name).extremes(values)]
        assert np.allclose(ours, [[slow(row, axis=0) for row in rows] for slow in (np.mean, np.min, np.max)], atol=1e-6)
    assert np.allclose(data.neighbours("both").clustering()[:, 0], list(nx.clustering(plain).values()))


def test_the_embedding_is_the_leading_eigenvectors():
    network = nx.planted_partition_graph(4, 30, 0.5, 0.02, seed=0)
    matrix = nx.to_numpy_array(network)
    scales = 1 / np.sqrt(matrix.sum(axis=1) + 2)
    exact = np.linalg.eigh(scales[:, None] * matrix * scales)[1][:, :-5:-1]
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    assert np.allclose(abs(spectral_embedding(dataset(network).neighbours("both"), 4, 0)[:, :4]), abs(exact), atol=0.01)


def test_a_users_own_label_is_in_none_of_their_columns():
    data, harmful = dataset(nx.gnm_random_graph(40, 200, 0, directed=True)), np.arange(40) % 3 == 0
    before, after = (
        label_shares(data, Labelled(np.arange(40), labels), 0, directed=True)
        for labels in (harmful, harmful ^ (np.arange(40) == 7))
    )
    assert np.array_equal(before[7], after[7])
    assert not np.allclose(before, after)


def test_folds_are_stratified_and_cover_everyone_once():
    folds = stratified(Labelled(np.arange(53), np.arange(53) < 5), 5, 0)
    assert sorted(np.concatenate([test.rows for _, test in folds])) == list(range(53))
    assert all(
        test.counts.harmful == 1 and len({*train.rows, *test.rows}) == len(train) + len(test) for train, test in folds
    )


def test_trees_score_as_lightgbm_does_and_the_least_penalty_is_least_squares():
    values = np.random.default_rng(0).standard_normal((300, 4), np.float32)
    harmful = values @ [0.5, 1, -0.5, 0.5] > 0.5
    booster = train_booster(values[:, [1, 3]], harmful, 20, {}, seed=0, threads=1)
    trees = Trees.of(booster, np.array([1, 3]))
    margins, contributions = trees.explain(values)
    assert np.allclose(margins, booster.predict(values[:, [1, 3]], raw_score=True))
    assert np.allclose(contributions[:, [1, 3]].sum(axis=1) + trees.values[trees.roots].sum(), margins, atol=1e-4)
    with pytest.raises(ValueError, match="do not fit"):
        trees.explain(values[:, :2])
    weights = ridge_weights(values, harmful, ColumnStatistics.of(values, harmful), np.zeros(4, np.int64), PENALTIES)
    assert np.allclose(weights[:, -1], np.linalg.lstsq(values - values.mean(axis=0), harmful)[0], atol=1e-3)


def test_graphsages_gradients_and_its_sampled_pass():
    """In a graph whose degrees divide the sample size, the sample is every neighbour."""
    network = nx.disjoint_union_all([nx.star_graph(4), nx.cycle_graph(5), nx.empty_graph(1)])
    model, random = graphsage.Model(dataset(network), 0), np.random.default_rng(0)
    labelled = Labelled(np.arange(11), np.arange(11) % 3 == 0)
    weights = graphsage.Weights(*(array.astype(float) for array in next(model.training(labelled, random))))
    batch, kept = model.sample(labelled.rows, random), 2.0 * random.integers(2, size=(11, graphsage.HIDDEN_UNITS))
    whole = model.margins(weights._asdict() | {"offset": 0}, labelled.rows)
    assert np.allclose(graphsage.forward(weights, batch).margins, whole, atol=1e-5)

    importance = graphsage.class_weights(labelled.harmful, labelled)
    assert importance[labelled.harmful].sum() == pytest.approx(0.5) == importance[~labelled.harmful].sum()

    def loss(changed):
        margins = graphsage.forward(changed, batch, kept).margins
        return (np.logaddexp(0, margins) - labelled.harmful * margins) @ importance

    for name, slopes in graphsage.gradients(weights, batch, labelled.harmful, importance, kept)._asdict().items():
        step = 1e-7 * random.normal(size=slopes.shape)
        change = loss(weights._replace(**{name: getattr(weights, name) + step})) - loss(weights)
        assert change == pytest.approx((slopes * step).sum(), rel=1e-3, abs=1e-14)
