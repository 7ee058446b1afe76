"""Fitting the forecast to a community's own past."""

from typing import NamedTuple

import numpy as np

from sparseshield.forecast.examples import TiesAt, draw_moments, examples_of
from sparseshield.forecast.model import SPANS, Model
from sparseshield.forecast.past import Past
from sparseshield.scratch import Pages

_MIN_PASSES = 30  # among the examples; fewer teach less than the prior knows
_EPOCHS = 4
_MAX_ROWS_PER_PASS = 50  # in an epoch, so that a few passes are not learnt by heart
_STEP_SIZE = 0.003


class FitRequest(NamedTuple):
    """The data for one fit."""

    past: Past  # set apart, since it is rewound
    since: int  # posts from this event on are preferred
    end_time: int
    moment_count: int
    ties_at: TiesAt
    pages: Pages  # on which the log lies


def fitted(model: Model, request: FitRequest, random: np.random.Generator) -> Model:
    """Return the model after further training on a sample of moments. Little evidence moves it little."""
    draw = draw_moments(request.past, request.moment_count, request.since, request.end_time, random, request.pages)
    if not len(draw.posts):
        return model
    examples = examples_of(request.past, draw, request.end_time, request.ties_at, model, random, request.pages)
    pass_count = int(examples.counts[examples.is_user, :SPANS].sum())
    if pass_count >= _MIN_PASSES:
        row_count = _EPOCHS * min(len(examples.weights), _MAX_ROWS_PER_PASS * pass_count)
        model = model.trained(examples, row_count, _STEP_SIZE, random)
    return model
