"""From a case that is due to its next plan: who may be picked, the round itself, and how it is recorded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparseshield import __version__
from sparseshield.cascade.example import example_cascade
from sparseshield.engine.cap import Room
from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.engine.decision import CascadePicture, Outcome, Round
from sparseshield.engine.picks import Barred, Forecast, among, reach_by_step
from sparseshield.engine.plan import ERASED_USER, Plan, estimate_with
from sparseshield.engine.policy import Policy
from sparseshield.engine.rounds import Outlook, Picks, Rounds, Situation
from sparseshield.engine.situation import situation_of
from sparseshield.engine.store import Feeds
from sparseshield.graph.network import NO_USERS, Mask
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING
from sparseshield.immunization.methods import load_method
from sparseshield.immunization.problem import Problem
from sparseshield.times import MINUTE, NO_DATE, SECOND, duration, to_text

_AUDIENCE_CHECKED = 2000  # for the share whose feeds we control
_GROWTH = 1.1  # of the graph, after which the preventive set is chosen anew


def _is_small(case: Case, forecast: Forecast) -> bool:
    return forecast.reach + forecast.gains.sum() <= 1000


@dataclass(frozen=True)
class Setting:
    """What differs between the drivers. None of it is the operator's to decide."""

    threads: int = 1
    feeds: Feeds | None = None  # by default, every post is in every feed
    risks: Mapping[str, float] | None = None
    shields_hold: bool = False  # in a history, shielded users repost all the same
    draws_curves: bool = True
    wants_picture: Callable[[Case, Forecast], bool] = _is_small
    most_sources: int | None = 1000  # that a plan names


class Attempt(NamedTuple):
    """What a round found, which may be that nobody is worth adding."""

    plan: Plan
    added: Round | None
    given_up: dict[str, int]  # the picks who give up their shield in another case
    stake: float  # the further reach without the picks
    exposed: Users


class WhatIf(NamedTuple):
    budget: int
    feeds_touched: int
    saved: float
    reach_without_plan: float


class Planner:
    def __init__(self, community: Community, policy: Policy, setting: Setting) -> None:
        self._community, self._policy, self._setting = community, policy, setting
        self._rounds = Rounds(community.graph, policy, setting.threads)
        self._exempt = {"", *policy.exempt}
        self._member_keys = np.zeros(0, np.uint64)
        self._chosen_at, self._chosen_edge_count = NO_DATE, 0

    def attempt(
        self, case: Case, now: int, room_for: Callable[[list[str], bool], Room], *, is_hurried: bool
    ) -> Attempt | None:
        """None if nothing has happened that could change the plan. `room_for` is told whether the post is spreading."""
        plan = case.plan or self._first_plan(case, now)
        feeds = self._setting.feeds
        budget = plan.budget - plan.spent if not feeds or feeds.carries(case.post_id) else 0
        post = self._situation(case, now, budget)
        if self._setting.shields_hold and case.attempted_at is not None and post.last_repost <= case.attempted_at:
            return None
        names = self._community.names

        def room(users: Users) -> Room:
            return room_for(names(users), len(post.reposters) > 0)

        def is_barred_or_full(users: Users) -> Mask:
            full = room(users).full
            return self._is_barred(users) | np.array([name in full for name in names(users)], np.bool_)

        members = self._members(now)
        with self._rounds.outlook(post, is_hurried=is_hurried) as outlook:
            picks = self._picks(outlook, members, self._is_barred)
            full, given_up = room(picks.users)
            if full:  # which is rare, and asking about everyone within reach costs more
                picks = self._picks(outlook, members, is_barred_or_full)
                given_up = room(picks.users).given_up
            if len(picks.users):
                plan = self._with_round(replace(plan, fell_back=plan.fell_back or is_hurried), case, outlook, picks)
            elif not plan.shielded:
                plan = self._without_round(plan, case, outlook, is_capped=bool(full))
        added = plan.rounds[-1] if len(picks.users) else None
        return Attempt(plan, added, given_up, outlook.stake, outlook.exposed)

    def what_if(self, case: Case, now: int, budget: int) -> WhatIf:
        """A fresh plan on today's graph, as if the post's sources had all shown it just now."""
        post = self._situation(replace(case, plan=None), now, budget)
        members = self._members(now)
        with self._rounds.outlook(post._replace(ages=np.zeros_like(post.ages))) as outlook:
            picks = self._picks(outlook, members, self._is_barred).users
            forecast = outlook.forecast(picks) if len(picks) else outlook.survey
        saved = float(forecast.gains.sum()) if forecast else 0.0
        return WhatIf(budget, len(picks), saved, saved + (forecast.reach if forecast else 1))

    def _situation(self, case: Case, now: int, budget: int) -> Situation:
        self._community.age(now)
        self._community.graph.slide(self._community.registry.now(now))
        return situation_of(case, self._community, now, budget, shields_hold=self._setting.shields_hold)

    def _picks(self, outlook: Outlook, members: Users | None, is_barred: Barred) -> Picks:
        return outlook.by_method(is_barred) if members is None else outlook.from_set(members, is_barred)

    def _is_barred(self, users: Users) -> Mask:
        names = self._community.names(users)
        readers = self._setting.feeds.read_by(names) if self._setting.feeds else None
        return np.array([name in self._exempt or (readers is not None and name not in readers) for name in names], bool)

    def _members(self, now: int) -> Users | None:
        """The preventive set, best first, if that is the strategy. `min-spread` draws its sources by their risk."""
        policy, community, graph = self._policy, self._community, self._community.graph
        if not policy.is_preventive:
            return None
        is_old = now - self._chosen_at >= duration(policy.preventive_minutes, MINUTE)
        if is_old or graph.edge_count > _GROWTH * self._chosen_edge_count:
            self._chosen_at, self._chosen_edge_count = now, graph.edge_count
            users = graph.users()
            self._member_keys = community.registry.book.users["key"][users[self._choose_among(users)]]
        numbers = community.registry.user_numbers(self._member_keys)
        return numbers[numbers != MISSING].astype(np.int32)

    def _choose_among(self, users: Users) -> Users:
        policy, community = self._policy, self._community
        community.graph.work_out()
        # A source whom only others have named can be shielded: that changes the feeds of their audience.
        is_unnamed = np.array([not name for name in community.names(users)], np.bool_)
        forbidden = self._is_barred(users) & ~(is_unnamed & (self._setting.feeds is None))
        forbidden |= among(users, community.numbers(list(map(str, policy.exempt))))
        if not (budget := min(policy.budget, int((~forbidden).sum()))):
            return NO_USERS
        weights = np.zeros(len(community.registry.book.users) + 1)  # strangers fall on the spare last entry
        if risks := self._setting.risks:
            weights[community.registry.user_numbers(community.keys(list(risks), "account"))] = list(risks.values())
        known = weights[users] if weights[users].any() else None
        network = community.graph.network.among(users)
        problem = Problem(network, budget, NO_USERS, forbidden, policy.seed, source_weights=known)
        return load_method(policy.method).choose(problem).users

    def _first_plan(self, case: Case, now: int) -> Plan:
        policy = self._policy
        return Plan(
            method=policy.method,
            budget=policy.budget,
            seconds=(now - case.flagged_at) / SECOND,
            probability=str(policy.probability),
            seed=policy.seed,
            version=__version__,
        )

    def _as_of(self, plan: Plan, case: Case, outlook: Outlook) -> Plan:
        names, feeds = self._community.names, self._setting.feeds
        checked = names(outlook.audience[:_AUDIENCE_CHECKED]) if feeds else []
        return replace(
            plan,
            method=self._policy.method,
            decided_at=to_text(outlook.post.time),
            sources=[case.author, *names(outlook.post.reposters[: self._setting.most_sources])],
            audience_count=len(outlook.audience),
            candidate_share=len(feeds.read_by(checked)) / len(checked)
            if feeds and checked
            else float(len(outlook.audience) > 0),
        )

    def _without_round(self, plan: Plan, case: Case, outlook: Outlook, *, is_capped: bool) -> Plan:
        if plan.rounds:
            return replace(plan, outcome=Outcome.CAPPED) if is_capped else plan
        plan = self._as_of(plan, case, outlook)
        if not outlook.survey:
            return replace(plan, outcome=Outcome.NO_AUDIENCE, estimate=None)
        flat = np.array([outlook.survey.reach])
        estimate = estimate_with(None, outlook.survey, flat, flat)
        return replace(plan, outcome=Outcome.CAPPED if is_capped else Outcome.NOT_WORTH, estimate=estimate)

    def _with_round(self, plan: Plan, case: Case, outlook: Outlook, picks: Picks) -> Plan:
        post, names = outlook.post, self._community.names
        forecast = outlook.forecast(picks.users)
        saved = float(forecast.gains.sum())
        shielded = np.concatenate([post.shielded, picks.users])
        curves = np.array([forecast.reach + saved]), np.array([forecast.reach])
        if self._setting.draws_curves:
            curves = tuple(reach_by_step(outlook.sampler, users, forecast.runs) for users in (post.shielded, shielded))  # type: ignore[assignment]
        picture = plan.picture
        if all(saved > sum(other.gains) for other in plan.rounds) and self._setting.wants_picture(case, forecast):
            users, parents, still_reached = example_cascade(outlook.sampler, shielded, forecast.reach + saved, saved)
            marks = among(users, shielded).tolist(), still_reached.tolist()
            pictured = [name or ERASED_USER for name in names(users)]
            picture = CascadePicture(case.post_id, pictured, parents.tolist(), *marks)
        added = Round(to_text(post.time), 1 + len(post.reposters), names(picks.users), forecast.gains.tolist())
        return replace(
            self._as_of(plan, case, outlook),
            outcome=Outcome.SHIELDED,
            users=plan.users + added.users,
            feeds_touched=plan.feeds_touched + len(added.users),
            rounds=[*plan.rounds, added],
            audience_share=float(among(outlook.audience, shielded).sum() / max(len(outlook.audience), 1)),
            estimate=estimate_with(plan.estimate if plan.rounds else None, forecast, *curves),
            spent=plan.spent + picks.cost,
            shielded_sources=plan.shielded_sources + names(picks.silenced),
            picture=picture,
        )
