"""Fits the prior of `learned` to how edges, as they once stood, went on to behave."""

from typing import NamedTuple

import numpy as np

from sparseshield.graph.learned import FIRST_PRIOR, Prior, posterior
from sparseshield.graph.network import Floats

_FEWEST_PASSES = 30  # below this the first prior stands
_STIFFNESS = 3.0  # pulls each parameter towards the first prior, like a normal prior with this precision
_RELAY_PASSES, _LEAST_RELAY = 5.0, 0.05
_MOST_UNSEEN = 2.0
_STEPS = 2  # each fit starts from the last


class Trial(NamedTuple):
    """Edges at one moment, and what followed on each until a later one."""

    features: Floats
    passes: Floats
    chances: Floats
    later_posts: Floats  # by the tail
    later_reposts: Floats
    post_passes: Floats  # of those posts, by the head
    repost_passes: Floats


def fit_prior(trials: list[Trial], start: Prior) -> Prior:
    """Maximise the Poisson likelihood of the later passes, by Fisher scoring from `start`."""
    trial = Trial(*map(np.concatenate, zip(*trials, strict=True)))
    observed = trial.post_passes + trial.repost_passes
    if observed.sum() < _FEWEST_PASSES:
        return start
    first, values = (np.append(prior.weights, np.log(prior.strength)) for prior in (FIRST_PRIOR, start))
    relay = start.relay
    for _ in range(_STEPS):
        log_odds, strength = trial.features @ values[:-1], np.exp(values[-1])
        chance = posterior(trial.passes, trial.chances, log_odds, strength)
        level = (trial.post_passes.sum() + 1) / (chance @ trial.later_posts + 1)  # so that both are judged alike
        relay = (trial.repost_passes.sum() + _RELAY_PASSES) / (level * chance @ trial.later_reposts + _RELAY_PASSES)
        relay = float(np.clip(relay, _LEAST_RELAY, 1))
        expected = chance * (trial.later_posts + relay * trial.later_reposts)

        # How the logarithm of each chance moves with each parameter.
        pull = strength * chance / (trial.passes + strength)
        against = pull * np.exp(-log_odds)
        slopes = np.column_stack([trial.features * against[:, None], pull / chance - pull - against])
        curvature = (slopes.T * np.maximum(expected, observed / 8)) @ slopes + _STIFFNESS * np.eye(len(values))
        step = np.linalg.solve(curvature, slopes.T @ (observed - expected) - _STIFFNESS * (values - first))
        values = values + step / max(1, np.abs(step).max())
    values = values.round(4)  # the last bits depend on the linear algebra library's threads
    return Prior(values[:-1].copy(), float(np.exp(values[-1])), round(relay, 4))


def unseen_factor(on_known_edges: int, on_new_edges: int) -> float:
    """By how much reposts spread further than known edges explain, from recent passes of reposts.

    Not in full proportion: an edge that shows late tends to lead to a user who spreads less.

    >>> unseen_factor(1000, 0), round(unseen_factor(1000, 300), 2)
    (1.0, 1.21)
    """
    return min((1 + on_new_edges / (on_known_edges + _FEWEST_PASSES)) ** 0.75, _MOST_UNSEEN)
