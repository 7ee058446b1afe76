import os
import subprocess
import sys

import numpy as np
import pytest

from sparseshield.forecast import model as network
from sparseshield.forecast.features import FEATURE_COUNT
from sparseshield.forecast.model import OUTPUTS, SPAN_ENDS, SPANS, Examples, Model, exposures_for, prior


def slow_rates(parameters, features):
    values = features.astype(np.float64)
    for layer in network._layers(parameters):
        values = np.maximum(values, 0) @ layer[:-1] + layer[-1]
    return np.exp(values)


def examples(features, counts):
    ones = np.ones(len(features), np.float32)
    return Examples(features, counts.astype(np.float32), np.ones(counts.shape, np.float32), ones, ones > 0)


@pytest.fixture
def features():
    return np.random.default_rng(0).random((4000, FEATURE_COUNT), np.float32)


def test_rates_agree_with_matrix_products(features):
    assert prior().rates(features) == pytest.approx(slow_rates(prior().parameters, features), rel=1e-3)


def test_the_gradient_agrees_with_small_steps(features):
    random = np.random.default_rng(1)
    parameters = Model.untrained(random).parameters
    lesson = examples(features[:128], random.poisson(0.5, (128, OUTPUTS)))
    lesson.exposures[:, SPANS:] = lesson.counts[:, SPANS:] = 0
    gradient = np.zeros_like(parameters)
    scratch = network._new_scratch()
    network._add_gradients(network._layers(parameters), lesson, np.arange(128), scratch, network._layers(gradient))

    def loss(parameters):
        rates = slow_rates(parameters, lesson.features)
        return (rates * lesson.exposures - lesson.counts * np.log(rates)).sum()

    for _ in range(5):
        step = 1e-7 * random.normal(size=len(parameters))
        assert (loss(parameters + step) - loss(parameters - step)) / 2 == pytest.approx(gradient @ step, rel=1e-3)


def test_training_finds_known_rates(features):
    random = np.random.default_rng(2)
    is_keen = features[:, 0] > 0.5
    features[:, 0] = 2 * is_keen
    counts = random.poisson(np.where(is_keen, 0.4, 0.05)[:, None], (len(features), OUTPUTS))
    rates = Model.untrained(random).trained(examples(features, counts), 60_000, 0.003, random).rates(features)
    assert rates[is_keen].mean() == pytest.approx(0.4, rel=0.15)
    assert rates[~is_keen].mean() == pytest.approx(0.05, rel=0.25)


def test_a_duration_covers_whole_spans_and_part_of_one():
    assert exposures_for(SPAN_ENDS) == pytest.approx(np.tri(SPANS))
    (shares,) = exposures_for(np.array([SPAN_ENDS[:2].mean()]))
    assert (shares[0], 0 < shares[1] < 1, shares[2:].any()) == (1, True, False)


TRAINING = """
import sys
import numpy as np
from sparseshield.forecast.model import FEATURE_COUNT, OUTPUTS, Examples, prior

random = np.random.default_rng(0)
features, counts, exposures = (random.random((500, width), np.float32) for width in (FEATURE_COUNT, OUTPUTS, OUTPUTS))
weights = random.random(500, np.float32)
model = prior().trained(Examples(features, counts, exposures, weights, weights > 0.1), 5000, 0.003, random)
sys.stdout.buffer.write(model.parameters.tobytes() + model.rates(features).tobytes())
"""


def test_a_process_that_compiles_trains_the_same_model_as_one_that_loads_the_code(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiling = subprocess.check_output([sys.executable, "-c", TRAINING], env=environment)
    assert list(tmp_path.rglob("*.nbc"))
    loading = subprocess.check_output([sys.executable, "-c", TRAINING], env=environment)
    assert loading == compiling
