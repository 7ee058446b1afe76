"""The engine: it takes events and verdicts, and gives decisions. It is handed its clock and its store."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sparseshield.engine.case import Case
from sparseshield.engine.casework import Casework
from sparseshield.engine.community import Community
from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.follows import follow_events, settle_kindless_deletions
from sparseshield.engine.holdout import Trial, compare
from sparseshield.engine.interaction_changes import InteractionChanges
from sparseshield.engine.moderation import Moderation
from sparseshield.engine.planner import Attempt, Planner, WhatIf
from sparseshield.engine.policy import Policy
from sparseshield.engine.post_changes import PostChanges, last_of_each_post
from sparseshield.engine.store import Store
from sparseshield.forecast.model import Model
from sparseshield.growing import Records
from sparseshield.posts.events import rules
from sparseshield.posts.events.timeline import Timeline, filled
from sparseshield.times import MINUTE, NO_DATE, SECOND, Clock, duration

_MIN_FORECAST = 0.1  # added to each trial's forecast, so that a post for which nothing was forecast still counts


class IntakeResult(NamedTuple):
    """What became of some events."""

    results: Records  # for each, as in `rules.RESULT`
    versions: list[int]  # those that are now the current version of their post
    flagged_count: int
    idle_follow_count: int = 0  # follows and blocks that changed nothing


class Planned(NamedTuple):
    """A case after its turn at planning. There is no attempt if nothing could have changed its plan."""

    case: Case
    attempt: Attempt | None
    fell_back: bool = False


class Engine:
    """Turns events into cases, and due cases into plans. One thread uses it at a time.

    `policy` names the detector that scored the events, and gives its threshold.
    """

    def __init__(
        self, policy: Policy, store: Store, clock: Clock, community: Community, options: DriverOptions
    ) -> None:
        self.policy = policy
        self.community = community
        self.waiting_since = clock()
        self._store = store
        self._clock = clock
        self._casework = Casework(policy, store, community, clock())
        self.moderation = Moderation(self._casework, clock)
        self._posts = PostChanges(self._casework)
        self._interactions = InteractionChanges(self._casework, clock, options.passes)
        self._planner = Planner(community, store, policy, options)
        self._efficacy = 1.0
        self._efficacy_at = NO_DATE

    @property
    def model(self) -> Model:
        """The forecast's current model. The policy must use the forecast."""
        return self._planner.model

    def take(self, timeline: Timeline, start: int = 0, stop: int | None = None) -> IntakeResult:
        """Take in scored events, which have arrived. A post that changes twice among them is judged as it ends."""
        results = [np.zeros(0, rules.RESULT)]
        versions = []
        flagged_count = 0
        events = timeline.events[start:stop]
        settle_kindless_deletions(events, self.community, self._store.follows)
        for step in self.community.take(events, lambda event: timeline.user(start + event)):
            results.append(step.results)
            first_row = start + step.start
            what = step.changes["what"]
            if (what >= rules.NEW_VERSION).any():
                for row in step.changes["row"][what == rules.USER_ERASED].tolist():
                    self._posts.erase_user(timeline, first_row + row)
                current = last_of_each_post(step.changes)
                rows = first_row + current["row"]
                versions += rows[current["what"] == rules.NEW_VERSION].tolist()
                flagged_count += self._posts.follow(timeline, rows, current)
            self._interactions.follow(timeline, first_row, step.changes)
        return IntakeResult(np.concatenate(results), versions, flagged_count)

    def take_follows(self, follows: pl.DataFrame) -> int:
        """Take in follows and blocks, and return how many of them changed nothing."""
        if not follows.height:
            return 0
        now = self._clock()
        events = follow_events(follows, self.community, now)
        dates = filled(follows["time"], now, np.int64)
        is_late = dates < min(self._casework.latest_planned, now)
        if is_late.any():
            followed = follows["source"].filter(is_late).drop_nulls().unique().to_list()
            self._casework.reschedule_after_late_history(followed, int(dates.min()), now)
        return follows.height - len(events) + self._store.follows.take(events)

    def plan_next(self) -> Planned | None:
        """Plan for the due case with most at stake. One that has waited too long gets a quick round first."""
        now = self._clock()
        case = self._store.most_urgent(now)
        if not case:
            return None
        is_hurried = self._needs_quick_round(case, now)
        efficacy = self._known_efficacy(now)
        attempt = self._planner.attempt(case, now, efficacy, is_hurried=is_hurried) if case.is_open(now) else None
        if not attempt:
            return Planned(self._store.save(case, case.made_idle(now), now), None)

        if not case.held_out:
            self._casework.give_up(attempt.given_up, now)
        plan = attempt.plan
        if not case.plan:
            plan = replace(plan, seconds=(self._clock() - case.flagged_at) / SECOND)
            self._start_trial(case, attempt, efficacy, now)
        prevented = 0 if case.held_out else attempt.saved
        harm = max(attempt.stake - prevented, 0.0)
        planned = case.attempted(plan, harm, now, is_worth_review=attempt.is_worth_review)
        if is_hurried and attempt.added:
            planned = planned.rescheduled(now, self.policy)
        self._casework.latest_planned = max(self._casework.latest_planned, case.shown or now)
        return Planned(self._store.save(case, planned, now), attempt, is_hurried)

    def what_if(self, case: Case, budget: int) -> WhatIf:
        return self._planner.what_if(case, self._clock(), budget, self._known_efficacy(self._clock()))

    def learn(self) -> None:
        """Refit the forecast if that is due. Planning does this by itself, but a driver may do it sooner."""
        self._planner.learn(self._clock())

    def _needs_quick_round(self, case: Case, now: int) -> bool:
        policy = self.policy
        if case.plan or policy.is_preventive or policy.uses_forecast:  # those two are already as quick as can be
            return False
        assert case.due is not None
        waited = now - max(case.due, self.waiting_since)
        return waited >= duration(policy.fallback_seconds, SECOND)

    def _start_trial(self, case: Case, first_attempt: Attempt, efficacy: float, now: int) -> None:
        """Enter the case in the holdout's comparison, if it has been enforced from its flag on."""
        if self.policy.holds_out and case.may_be_held_out and case.enforced_at == case.flagged_at:
            trial = Trial(
                started_at=now,
                holdout=self.policy.holdout,
                held_out=case.held_out,
                forecast=first_attempt.stake + _MIN_FORECAST,
                planned=first_attempt.saved / efficacy,
            )
            self._store.trials.start(case.id, trial)

    def _known_efficacy(self, now: int) -> float:
        """Return the share of shields that hold, as the holdout measures it. It is worked out once a minute."""
        if now >= self._efficacy_at + MINUTE:
            self._efficacy = compare(self._store.trials.latest()).efficacy
            self._efficacy_at = now
        return self._efficacy
