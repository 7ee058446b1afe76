"""Fitting the forecast to a community's own past."""

from typing import NamedTuple

import numpy as np

from sparseshield.forecast.examples import TiesAt, draw_moments, examples_of
from sparseshield.forecast.model import SPANS, Model
from sparseshield.forecast.past import Past

_FEWEST_PASSES = 30  # among the examples; fewer teach less than the prior knows
_PASSES_OVER_ROWS = 4
_STEP_SIZE = 0.003


class Course(NamedTuple):
    """What one fit studies."""

    past: Past  # set apart, since it is rewound
    since: int  # the first event that the last fit had not seen
    end_time: int
    moment_count: int
    ties_at: TiesAt


def fitted(model: Model, course: Course, random: np.random.Generator) -> Model:
    """The model after it has gone on learning from a sample of moments. Little evidence moves it little."""
    draw = draw_moments(course.past, course.moment_count, course.since, course.end_time, random)
    if not len(draw.posts):
        return model
    examples = examples_of(course.past, draw, course.end_time, course.ties_at, model, random)
    pass_count = int(examples.counts[examples.is_user, :SPANS].sum())
    if pass_count >= _FEWEST_PASSES:
        row_count = _PASSES_OVER_ROWS * min(len(examples.weights), 50 * pass_count)
        model = model.trained(examples, row_count, _STEP_SIZE, random)
    return model
