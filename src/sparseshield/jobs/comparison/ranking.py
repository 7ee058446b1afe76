"""Turns what each plan saved into ranked rows with intervals."""

import math
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from sparseshield.graph.network import Floats
from sparseshield.jobs.comparison.contenders import Contender
from sparseshield.jobs.comparison.measuring import Choice
from sparseshield.jobs.comparison.result import JudgedPlan
from sparseshield.jobs.comparison.row import Row


@dataclass
class Entrant:
    """One method at one budget, as the draws come in."""

    contender: Contender
    budget: int
    choices: list[Choice] = field(default_factory=list)  # a blind method makes one for all draws
    trials: list[JudgedPlan] = field(default_factory=list)
    saved_by_run: Floats = field(default_factory=lambda: np.empty(0))  # of the latest draw
    peak_mb: float | None = None
    refused: str | None = None

    @property
    def samples(self) -> Floats:
        """Savings that are independent: each run's if there is one draw, or else each draw's mean."""
        return self.saved_by_run if len(self.trials) == 1 else np.array([trial.saved for trial in self.trials])


class Baseline(NamedTuple):
    """What the savings are measured against."""

    reach_without_plan: float
    source_count: int
    user_count: int


def ranked_rows(entries: list[Entrant], baseline: Baseline) -> list[Row]:
    """Rank the entries of each kind and budget among themselves, with refusals last."""

    def contest(entry: Entrant) -> tuple[bool, int]:
        return entry.contender.blind, entry.budget

    def rank(entry: Entrant) -> float:
        return math.inf if entry.refused else -entry.samples.mean()

    rows = []
    ordered = sorted(entries, key=lambda entry: (contest(entry), rank(entry)))
    for _, rivals in groupby(ordered, contest):
        best, *others = rivals
        may_lead = True
        for entry in best, *others:
            rows.append(_row(entry, best, may_lead, baseline))
            may_lead = rows[-1].leading
    return rows


def _row(entry: Entrant, best: Entrant, may_lead: bool, baseline: Baseline) -> Row:
    reach_without_plan, source_count, user_count = baseline
    row = Row(entry.contender.name, entry.contender.blind, entry.budget, refused=entry.refused)
    if entry.refused:
        return row
    saved, margin = _mean_and_margin(entry.samples)
    behind, behind_margin = _mean_and_margin(best.samples - entry.samples)
    return replace(
        row,
        saved=saved,
        saved_low=None if margin is None else max(saved - margin, 0.0),
        saved_high=None if margin is None else min(saved + margin, float(user_count)),
        behind=behind,
        leading=may_lead and behind <= (behind_margin or 0),
        reach=reach_without_plan - saved,
        reduction=saved / reach_without_plan,
        onward_reduction=saved / (reach_without_plan - source_count) if saved else 0.0,
        shielded=float(np.mean([len(trial.users) for trial in entry.trials])),
        feeds_touched=float(np.mean([trial.feeds_touched for trial in entry.trials])),
        seconds=float(np.mean([choice.seconds for choice in entry.choices])),
        cpu_seconds=float(np.mean([choice.cpu_seconds for choice in entry.choices])),
        peak_mb=entry.peak_mb,
    )


def _mean_and_margin(samples: Floats) -> tuple[float, float | None]:
    """Return the mean and its 95% margin by Student's t, since draws may be few. One sample gives no margin."""
    count = len(samples)
    margin = float(stdtrit(count - 1, 0.975) * samples.std(ddof=1) / np.sqrt(count)) if count > 1 else None
    return float(samples.mean()), margin
