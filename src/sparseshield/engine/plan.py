"""Turns rounds into records for people: names, curves and a picture."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from sparseshield.cascade.example import example_cascade
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.simulation import padded
from sparseshield.engine.decision import CascadePicture, Decision, Estimate, Outcome, Round
from sparseshield.engine.picks import Forecast, among, reach_by_step
from sparseshield.engine.rounds import Attempt
from sparseshield.graph.history import to_text
from sparseshield.graph.user_ids import Users
from sparseshield.jobs.cases import Case

_NOTHING_SAVED = Estimate(0.0, 0.0, 0.0, (0.0, 0.0), 0.0, 0, [0.0], [0.0])


@dataclass
class Recorded:
    """`top_cascade` pictures the post whose plan is estimated to save the most; of equal ones, the earliest."""

    decisions: dict[int, Decision] = field(default_factory=dict)  # by the post's number
    top_rank: tuple[float, int] = (0.0, 0)
    top_cascade: CascadePicture | None = None


class Recorder:
    """Records the cases of an archive, or of a share of it."""

    def __init__(self, users: pl.Series) -> None:
        self._users, self.found = users, Recorded()
        self._pictures: dict[int, CascadePicture] = {}  # of open cases

    def note_round(self, case: Case, sampler: Sampler, earlier: Users) -> None:
        before, attempt = self.found.decisions.get(case.number) or undecided(case.post), case.rounds[-1]
        self.found.decisions[case.number] = with_round(before, attempt, sampler, earlier, self._users)
        if picture := better_picture(before, attempt, sampler, earlier, self._users):
            self._pictures[case.number] = picture

    def close(self, case: Case) -> None:
        assert case.last is not None
        if not case.rounds:
            self.found.decisions[case.number] = unhandled(undecided(case.post), case.last, self._users)
            return
        estimate, picture = self.found.decisions[case.number].estimate, self._pictures.pop(case.number)
        if estimate and (rank := (estimate.saved, -case.number)) > self.found.top_rank:
            self.found.top_rank, self.found.top_cascade = rank, picture


def undecided(post: Mapping[str, Any]) -> Decision:
    """About a screened post, before its first round."""
    return Decision(
        post_id=post["id"],
        author=post["author"],
        posted_at=to_text(post["time"]),
        text=post["text"],
        hate=post["hate"],
        offensive=post["offensive"],
        outcome=Outcome.NO_AUDIENCE,
        users=[],
        feeds_touched=0,
        rounds=[],
        decided_at=None,
        sources=[post["author"]],
        audience_count=0,
        audience_share=0.0,
        estimate=None,
    )


def unhandled(decision: Decision, attempt: Attempt, ids: pl.Series) -> Decision:
    """After an attempt that added nobody to a decision without users."""
    forecast = attempt.forecast
    return replace(
        _as_of(decision, attempt, ids),
        outcome=Outcome.NOT_WORTH if forecast else Outcome.NO_AUDIENCE,
        estimate=forecast and _estimate(_NOTHING_SAVED, forecast, *np.full((2, 1), forecast.reach)),
    )


def with_round(decision: Decision, attempt: Attempt, sampler: Sampler, earlier: Users, ids: pl.Series) -> Decision:
    """After an attempt that added its picks to the `earlier` shields."""
    forecast, shielded, added = attempt.forecast, np.concatenate([earlier, attempt.picks]), names(attempt.picks, ids)
    assert forecast is not None
    curves = (reach_by_step(sampler, users, forecast.runs) for users in (earlier, shielded))
    so_far = decision.estimate if decision.users and decision.estimate else _NOTHING_SAVED
    new_round = Round(to_text(attempt.time), 1 + len(attempt.reposters), added, forecast.gains.tolist())
    return replace(
        _as_of(decision, attempt, ids),
        outcome=Outcome.SHIELDED,
        users=decision.users + added,
        feeds_touched=decision.feeds_touched + len(added),
        rounds=[*decision.rounds, new_round],
        audience_share=float(among(attempt.audience, shielded).sum() / max(len(attempt.audience), 1)),
        estimate=_estimate(so_far, forecast, *curves),
    )


def better_picture(
    decision: Decision, attempt: Attempt, sampler: Sampler, earlier: Users, ids: pl.Series
) -> CascadePicture | None:
    """A picture of the attempt's round, if it saves more than each of the decision's rounds before it."""
    assert attempt.forecast is not None
    saved, shielded = attempt.forecast.gains.sum(), np.concatenate([earlier, attempt.picks])
    if any(saved <= np.sum(other.gains) for other in decision.rounds):
        return None
    users, parents, still_reached = example_cascade(sampler, shielded, attempt.forecast.reach + saved, saved)
    marks = among(users, shielded).tolist(), still_reached.tolist()
    return CascadePicture(decision.post_id, names(users, ids), parents.tolist(), *marks)


def names(users: Users, ids: pl.Series) -> list[str]:
    return ids.gather(users).to_list() if len(users) else []


def _as_of(decision: Decision, attempt: Attempt, ids: pl.Series) -> Decision:
    sources = [decision.author, *names(attempt.reposters, ids)]
    return replace(decision, decided_at=to_text(attempt.time), sources=sources, audience_count=len(attempt.audience))


def _estimate(so_far: Estimate, forecast: Forecast, *curves: Any) -> Estimate:
    """Adds a round, with its reach by step before and after the picks, to the earlier ones."""
    saved_so_far = np.subtract(so_far.reach_by_step_without_plan, so_far.reach_by_step)
    steps = max(map(len, (*curves, saved_so_far)))
    before, after, saved_so_far = (padded(curve, steps) for curve in (*curves, saved_so_far))
    saved = so_far.saved + float(forecast.gains.sum())
    margin = float(np.hypot(so_far.interval[1] - so_far.saved, 1.96 * forecast.variance**0.5))
    return Estimate(
        reach=forecast.reach,
        reach_without_plan=forecast.reach + saved,
        saved=saved,
        interval=(max(saved - margin, 0), saved + margin),
        reduction=saved / (forecast.reach + saved),
        runs=forecast.runs,
        reach_by_step=after.tolist(),
        reach_by_step_without_plan=(before + saved_so_far).tolist(),
    )
