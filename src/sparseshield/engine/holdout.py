"""Measures what shields do, by comparison with flagged posts that are drawn at random, planned for, and left alone.

Each post's later passes are divided by what was forecast before any shield could act. That takes out much of the
difference between quiet and viral posts, and since the draw is blind to the forecast, it brings in no bias.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtrit

from sparseshield.cascade.simulation import Z_95
from sparseshield.graph.network import Floats, Mask
from sparseshield.times import to_text

MIN_POSTS = 10  # with later passes among those held out; with fewer, an interval cannot be trusted
_POWER = 2.8  # standard errors that an effect must span to show four times in five
_MIN_EFFICACY = 0.05
_MIN_EFFECT = 0.9  # a ratio closer to 1 is not looked for
_MIN_DEGREES_OF_FREEDOM = 4
_MAX_LOG_RATIO = 20  # keeps an interval's upper end finite


class Trial(NamedTuple):
    """One flagged post, from its first round on."""

    started_at: int
    holdout: float  # the chance that it had of being held out
    held_out: bool
    forecast: float  # of its further passes without shields
    planned: float  # what its first round's users were estimated to save
    passes: int = 0
    planned_passes: int = 0  # by those users themselves


class Ratio(NamedTuple):
    """A rate with shields, divided by the same rate without, and the 95% interval of that."""

    value: float
    low: float
    high: float


class Arm(NamedTuple):
    """The totals of one of the two groups."""

    post_count: int
    passes: int
    forecast: float


class HoldoutResult(NamedTuple):
    """What the holdout has shown so far."""

    shielded: Arm
    held_out: Arm
    passes: Ratio | None  # None until enough posts have been passed on
    leaks: Ratio | None  # how often a shielded user passes the post on all the same
    posts_needed: int | None  # further flagged posts, until an effect of the size that is seen would show

    @property
    def shows_effect(self) -> bool:
        return self.passes is not None and self.passes.high < 1

    @property
    def efficacy(self) -> float:
        """The share of shields that hold. Estimates take it as 1 until it has been measured."""
        return 1.0 if self.leaks is None else min(max(1 - self.leaks.value, _MIN_EFFICACY), 1.0)

    def to_dict(self) -> dict[str, float | None]:
        """Return one flat row. A ratio that cannot be told yet is None."""
        row: dict[str, float | None] = {}
        for name, arm in ("shielded", self.shielded), ("held_out", self.held_out):
            row |= {f"{name}_posts": arm.post_count, f"{name}_passes": arm.passes, f"{name}_forecast": arm.forecast}
        for name, ratio in ("pass_ratio", self.passes), ("leak_ratio", self.leaks):
            row |= zip((name, f"{name}_low", f"{name}_high"), ratio or (None, None, None), strict=True)
        return row | {"shows_effect": self.shows_effect, "efficacy": self.efficacy, "posts_needed": self.posts_needed}


def trial_table(trials: Mapping[int, Trial]) -> pl.DataFrame:
    """Return a table with a row for each decision's trial."""
    rows = [(decision, to_text(trial.started_at, whole_seconds=True), *trial[1:]) for decision, trial in trials.items()]
    return pl.DataFrame(rows, ["decision", *Trial._fields], orient="row").cast({"held_out": pl.Boolean})


def is_drawn(key: int, holdout: float) -> bool:
    """Whether a post is held out. `key` is a keyed hash of its id, which an author cannot work out."""
    return key < holdout * 2**64


def compare(trials: Sequence[Trial]) -> HoldoutResult:
    """Compare the shielded posts with those that were held out."""
    columns = np.array(trials, np.float64).reshape(-1, len(Trial._fields)).T
    _, holdouts, held_out, forecasts, planned, passes, planned_passes = columns
    is_held_out = held_out > 0
    weights = 1 / np.where(is_held_out, holdouts, 1 - holdouts)  # so that a change of the share biases nothing

    def arm(is_in: Mask) -> Arm:
        return Arm(int(is_in.sum()), int(passes[is_in].sum()), float(forecasts[is_in].sum()))

    effect = _ratio(weights * passes, weights * forecasts, is_held_out)
    leaks = _ratio(weights * planned_passes, weights * planned, is_held_out)
    return HoldoutResult(arm(~is_held_out), arm(is_held_out), effect, leaks, _posts_needed(effect, passes, is_held_out))


def _ratio(counts: Floats, expected: Floats, is_held_out: Mask) -> Ratio | None:
    """Estimate the ratio, with an interval from a jackknife on its logarithm.

    Where a few posts hold most of the variance, the t distribution gets few degrees of freedom.
    """
    if np.count_nonzero(counts[is_held_out]) < MIN_POSTS or np.count_nonzero(expected[~is_held_out]) < MIN_POSTS:
        return None
    half_pass = counts[counts > 0].min() / 2  # so that an arm without any has a logarithm
    log_rates = []
    influences = []
    for is_in in ~is_held_out, is_held_out:
        count = counts[is_in].sum() + half_pass
        total = expected[is_in].sum()
        log_rates.append(math.log(count / total))
        without_each = np.log((count - counts[is_in]) / np.maximum(total - expected[is_in], 1e-12 * total))
        influences += [(without_each - log_rates[-1]) ** 2, [(half_pass / count) ** 2 * 2]]
    squares = np.concatenate(influences)
    effective_post_count = squares.sum() ** 2 / (squares**2).sum()
    degrees_of_freedom = max(2 * effective_post_count, _MIN_DEGREES_OF_FREEDOM)
    margin = float(stdtrit(degrees_of_freedom, 0.975)) * math.sqrt(squares.sum())
    centre = log_rates[0] - log_rates[1]
    return Ratio(math.exp(centre), math.exp(centre - margin), math.exp(min(centre + margin, _MAX_LOG_RATIO)))


def _posts_needed(effect: Ratio | None, passes: Floats, is_held_out: Mask) -> int | None:
    """Estimate how many more flagged posts would show the effect. None if there is no trial yet."""
    if not len(passes):
        return None
    if effect is None:
        passed_count = np.count_nonzero(passes[is_held_out])
        return max(math.ceil(len(passes) * (MIN_POSTS / max(float(passed_count), 0.5) - 1)), MIN_POSTS)
    if effect.high < 1:
        return 0
    error = math.log(effect.high / effect.value) / Z_95
    size = max(-math.log(effect.value), -math.log(_MIN_EFFECT))
    return max(math.ceil(len(passes) * ((_POWER * error / size) ** 2 - 1)), 0)
