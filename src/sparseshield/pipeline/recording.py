"""Turns decided cases into records for people: names, curves and a picture."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sparseshield.cascade.example import example_cascade
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.simulation import padded
from sparseshield.graph.history import to_text
from sparseshield.graph.network import Floats
from sparseshield.graph.user_ids import Users
from sparseshield.pipeline.cases import Attempt, Case
from sparseshield.pipeline.decision import CascadePicture, Decision, Estimate, Outcome, Round
from sparseshield.pipeline.planner import Forecast, among, reach_by_step


@dataclass
class _Sketch:
    """Of a shielded post, over its rounds so far."""

    forecasts: list[Forecast] = field(default_factory=list)
    reached: Floats = field(default_factory=lambda: np.zeros(1))  # by step, as of the last round
    saved: Floats = field(default_factory=lambda: np.zeros(1))  # by step, in all rounds together
    picture: CascadePicture | None = None  # of the round that saves the most


class Recorder:
    """`top_cascade` pictures the post whose plan is estimated to save the most."""

    def __init__(self, users: pl.Series) -> None:
        self._users = users
        self._sketches: dict[int, _Sketch] = {}
        self._decisions: dict[int, Decision] = {}
        self._most_saved = 0.0
        self.top_cascade: CascadePicture | None = None

    @property
    def decisions(self) -> list[Decision]:
        """In the order of the flagged posts."""
        return [self._decisions[number] for number in sorted(self._decisions)]

    def note_round(self, case: Case, sampler: Sampler, earlier: Users) -> None:
        sketch, forecast = self._sketches.setdefault(case.number, _Sketch()), case.rounds[-1].forecast
        assert forecast is not None
        before, after = (reach_by_step(sampler, shielded, forecast.runs) for shielded in (earlier, case.shielded))
        steps = max(len(before), len(after), len(sketch.saved))
        sketch.reached = padded(after, steps)
        sketch.saved = padded(sketch.saved, steps) + padded(before, steps) - sketch.reached
        saved = forecast.gains.sum()
        if all(saved > other.gains.sum() for other in sketch.forecasts):
            users, parents, still_reached = example_cascade(sampler, case.shielded, forecast.reach + saved, saved)
            marks = among(users, case.shielded).tolist(), still_reached.tolist()
            sketch.picture = CascadePicture(case.post["id"], self._names(users), parents.tolist(), *marks)
        sketch.forecasts.append(forecast)

    def close(self, case: Case) -> None:
        post, attempt = case.post, case.rounds[-1] if case.rounds else case.last
        assert attempt is not None
        if sketch := self._sketches.pop(case.number, None):
            outcome, estimate = Outcome.SHIELDED, _estimate(sketch)
            if estimate.saved > self._most_saved:
                self._most_saved, self.top_cascade = estimate.saved, sketch.picture
        elif attempt.forecast:
            outcome = Outcome.NOT_WORTH
            estimate = _estimate(_Sketch([attempt.forecast], np.array([attempt.forecast.reach])))
        self._decisions[case.number] = Decision(
            post_id=post["id"],
            author=post["author"],
            posted_at=to_text(post["time"]),
            text=post["text"],
            hate=post["hate"],
            offensive=post["offensive"],
            outcome=outcome if attempt.forecast else Outcome.NO_AUDIENCE,
            users=self._names(case.shielded),
            feeds_touched=len(case.shielded),
            rounds=[self._round(added) for added in case.rounds],
            decided_at=to_text(attempt.time),
            sources=[post["author"], *self._names(attempt.reposters)],
            audience_count=len(attempt.audience),
            audience_share=float(among(attempt.audience, case.shielded).sum() / max(len(attempt.audience), 1)),
            estimate=estimate if attempt.forecast else None,
        )

    def _round(self, attempt: Attempt) -> Round:
        gains = attempt.forecast.gains.tolist() if attempt.forecast else []
        return Round(to_text(attempt.time), 1 + len(attempt.reposters), self._names(attempt.picks), gains)

    def _names(self, users: Users) -> list[str]:
        return self._users.gather(users).to_list() if len(users) else []


def _estimate(sketch: _Sketch) -> Estimate:
    last, saved = sketch.forecasts[-1], float(sum(forecast.gains.sum() for forecast in sketch.forecasts))
    margin = 1.96 * float(sum(forecast.variance for forecast in sketch.forecasts)) ** 0.5
    return Estimate(
        reach=last.reach,
        reach_without_plan=last.reach + saved,
        saved=saved,
        interval=(max(saved - margin, 0), saved + margin),
        reduction=saved / (last.reach + saved),
        runs=last.runs,
        reach_by_step=sketch.reached.tolist(),
        reach_by_step_without_plan=(sketch.reached + sketch.saved).tolist(),
    )
