"""From a case that is due to its next plan: how the post would spread, who may be picked, and how many are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseshield import __version__
from sparseshield.engine.allowance import Allowance, Offer
from sparseshield.engine.cap import Room
from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.engine.decision import Round
from sparseshield.engine.forecasted import Forecasted
from sparseshield.engine.graph_view import with_graphs_view
from sparseshield.engine.hindsight import Hindsight
from sparseshield.engine.outlook import Barred, Choose, Outlook, Ranking, among
from sparseshield.engine.plan import Plan
from sparseshield.engine.policy import Policy
from sparseshield.engine.preventive import PreventiveSet
from sparseshield.engine.recording import Picks, Recorder
from sparseshield.engine.setting import Setting
from sparseshield.engine.simulated import Simulated, Simulator
from sparseshield.engine.situation import Situation, situation_of
from sparseshield.engine.store import Store
from sparseshield.engine.ties import AUTHORS_FOLLOWERS, ties_then
from sparseshield.forecast.candidates import Moment
from sparseshield.forecast.features import CANDIDATES
from sparseshield.forecast.forecaster import Forecaster
from sparseshield.forecast.past import set_apart
from sparseshield.graph.network import NO_USERS, Floats, Mask
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.methods import load_method
from sparseshield.immunization.own_methods import choose_on_network
from sparseshield.times import FOREVER, SECOND

_MOST_CANDIDATES = 5000
_ROUND_SHARE = 5  # times the allowance: the most users that a method other than the forecast's is asked for at once
_FEWEST_ASKED = 50
_HOPE = 0.1  # of the price; a post whose next user is worth less is not looked at again unless it is passed on


class Attempt(NamedTuple):
    """What a round found, which may be that nobody is worth adding."""

    plan: Plan
    added: Round | None
    priorities: Floats  # of those who were added
    given_up: dict[str, int]  # the picks who give up their shield in another case
    stake: float  # the further reach without the picks
    is_worth_review: bool  # time alone may make more users worth shielding
    exposed: Users  # only for a first attempt


class WhatIf(NamedTuple):
    budget: int
    feeds_touched: int
    saved: float
    reach_without_plan: float


class Planner:
    def __init__(self, community: Community, store: Store, policy: Policy, setting: Setting) -> None:
        self._community, self._store, self._policy, self._setting = community, store, policy, setting
        self._forecaster = Forecaster(policy.seed) if policy.uses_forecast else None
        self._simulator = Simulator(community.graph, policy, setting.threads)
        self._set = PreventiveSet(community, policy, setting, self._is_no_member) if policy.is_preventive else None
        self._hindsight = Hindsight(community, store)
        self._factor = 1.0
        self._allowance: Allowance | None = None
        self._exempt_keys = community.keys(list(map(str, policy.exempt)), "account")
        self._scratch = NO_USERS

    def attempt(
        self, case: Case, now: int, room_for: Callable[[list[str], bool], Room], efficacy: float, *, is_hurried: bool
    ) -> Attempt | None:
        """None if nothing has happened that could change the plan. `room_for` is told whether the post is spreading."""
        setting, names = self._setting, self._community.names
        plan = case.plan or self._first_plan(case, now)
        budget = plan.budget - plan.spent if not setting.feeds or setting.feeds.carries(case.post_id) else 0
        post = self._situation(case, now)
        is_review = case.review_at is not None and case.review_at <= now
        if (
            setting.shields_hold
            and case.attempted_at is not None
            and post.last_engaged <= case.attempted_at
            and not is_review
        ):
            return None

        def room(users: Users) -> Room:
            return room_for(names(users), len(post.reposters) > 0)

        def is_barred_or_full(users: Users) -> Mask:
            full = room(users).full
            return self._is_barred(users) | np.array([name in full for name in names(users)], np.bool_)

        members = self._set.members(now) if self._set else None
        with self._outlook(post, is_hurried=is_hurried) as outlook:
            picks, is_worth_review = self._picks(case, outlook, members, budget, self._is_barred)
            full, given_up = room(picks.users)
            if full:  # which is rare, and asking about everyone within reach costs more
                picks, is_worth_review = self._picks(case, outlook, members, budget, is_barred_or_full)
                given_up = room(picks.users).given_up
            recorder = Recorder(case, post, outlook, self._community, setting)
            exposed = NO_USERS if case.plan or not setting.shields_hold else outlook.exposed
            if len(picks.users):
                plan = replace(plan, method=setting.method_name(self._policy), fell_back=plan.fell_back or is_hurried)
                plan = recorder.with_round(plan, picks, efficacy)
            elif not plan.shielded:
                plan = recorder.without_round(plan, is_capped=bool(full))
            if not plan.among_strangers and outlook.is_among_strangers:
                plan = replace(plan, among_strangers=True)
        added = plan.rounds[-1] if len(picks.users) else None
        if added and self._forecaster:
            self._hindsight.note(case, sum(added.gains) / efficacy / self._factor)
        if self._allowance:
            spent = Ranking(picks.users, np.array(added.gains if added else []) / efficacy, picks.priorities)
            self._allowance.spend(spent, case.expires_at, now)
        return Attempt(plan, added, picks.priorities, given_up, outlook.stake, is_worth_review, exposed)

    def what_if(self, case: Case, now: int, budget: int, efficacy: float) -> WhatIf:
        """A fresh plan on today's graph, whatever the price, as if the post's sources had all shown it just now."""
        post = self._situation(replace(case, plan=None), now)
        post = post._replace(age=0, repost_ages=np.zeros_like(post.repost_ages), time_left=self._policy.lifetime)
        members = self._set.members(now) if self._set else None
        with self._outlook(post, is_hurried=False) as outlook:
            if members is not None and isinstance(outlook, Simulated):
                picks = outlook.from_set(members, budget, self._is_barred).users
            else:
                ranking = outlook.rank(self._method(), budget, self._is_barred)
                picks = ranking.users[: self._worthwhile(ranking, len(ranking.users))]
            if not len(picks):
                return WhatIf(budget, 0, 0.0, max(len(post.sources), 1) + outlook.stake)
            saving = outlook.saving(picks)
        saved = float(saving.gains.sum())
        return WhatIf(budget, len(picks), efficacy * saved, saved + saving.reach)

    def learn(self, now: int) -> None:
        """Start to fit the forecast anew, if enough has happened since it last was."""
        community, setting = self._community, self._setting
        if self._forecaster and setting.may_learn() and self._forecaster.is_behind(community.past):
            ties_at = ties_then(community, setting.learners_follows or (lambda: self._store.follows))
            past = set_apart(community.past, AUTHORS_FOLLOWERS, community.registry.pages)
            setting.start_learning(
                self._forecaster.study(past, min(community.registry.now(now), community.graph.last_time), ties_at)
            )

    def _situation(self, case: Case, now: int) -> Situation:
        community = self._community
        community.age(now)
        community.graph.slide(community.registry.now(now))
        self.learn(now)
        if self._forecaster:
            self._factor = self._hindsight.factor(now)
        return situation_of(case, community, self._store.follows, now, shields_hold=self._setting.shields_hold)

    @contextmanager
    def _outlook(self, post: Situation, *, is_hurried: bool) -> Iterator[Outlook]:
        graph, policy = self._community.graph, self._policy
        if not self._forecaster:
            with self._simulator.outlook(post, is_hurried=is_hurried) as simulated:
                yield simulated
            return
        moment = Moment(
            post.post, int(post.author[0]), post.window_end - post.age, post.window_end, FOREVER, post.events
        )
        acquaintances = graph.audience(post.author, post.window_end, _MOST_CANDIDATES)
        ties = post.ties._replace(acquaintances=acquaintances, apart=np.concatenate([post.ties.apart, post.engaged]))
        wanted = min(
            max(CANDIDATES, 4 * min(policy.feeds_per_post, policy.budget)) + len(post.shielded), _MOST_CANDIDATES
        )
        prospects = self._forecaster.prospects(self._community.past, moment, ties, post.time_left, int(wanted))
        prospects = with_graphs_view(prospects, post, graph, len(self._community.registry))
        if len(self._scratch) < graph.network.size:
            self._scratch = np.zeros(graph.network.size, np.int32)
        yield Forecasted(post, prospects, graph, policy, self._scratch, self._factor)

    def _picks(
        self, case: Case, outlook: Outlook, members: Users | None, budget: int, is_barred: Barred
    ) -> tuple[Picks, bool]:
        """Also whether the post is worth a later look."""
        policy = self._policy
        if members is not None and isinstance(outlook, Simulated):
            users, silenced, cost = outlook.from_set(members, budget, is_barred)
            return Picks(users, np.ones(len(users)), cost, silenced), False
        method = self._method()
        if method or not self._forecaster:
            budget = int(min(budget, max(_ROUND_SHARE * policy.feeds_per_post, _FEWEST_ASKED)))
        ranking = outlook.rank(method, budget, is_barred) if outlook.stake >= policy.min_saving else Ranking()
        ranking = ranking.first(self._worthwhile(ranking, len(ranking.users)))
        offer = self._offer(case, ranking)
        count = self._worthwhile(ranking, offer.user_count)
        has_hope = count < len(ranking.users) and ranking.priorities[count] >= _HOPE * offer.price
        is_worth_review = bool(self._forecaster and count < budget and (has_hope or count))
        return Picks(ranking.users[:count], ranking.priorities[:count], count), is_worth_review

    def _offer(self, case: Case, ranking: Ranking) -> Offer:
        if self._allowance is None:
            self._allowance = Allowance(self._policy.feeds_per_post, self._store.demands)
        return self._allowance.offer(case.id, ranking)

    def _worthwhile(self, ranking: Ranking, most: int) -> int:
        """Of the first so many, how many are left by `min_gain` and `min_saving`."""
        totals = np.append(0, np.cumsum(ranking.gains[:most]))
        count = int(np.argmax(totals - self._policy.min_gain * np.arange(len(totals))))
        return count if totals[count] >= self._policy.min_saving else 0

    def _method(self) -> Choose | None:
        if own := self._setting.own_method:
            return lambda problem, users: choose_on_network(own, problem, self._community.names(users))
        if self._policy.method == "min-spread":
            return None
        return lambda problem, _: load_method(self._policy.method).choose(problem).users

    def _is_barred(self, users: Users) -> Mask:
        community = self._community
        is_barred = ~community.is_named(users) | self._is_exempt(users)
        if feeds := self._setting.feeds:
            names = community.names(users)
            readers = feeds.read_by(names)
            is_barred |= np.array([name not in readers for name in names], np.bool_)
        return is_barred

    def _is_no_member(self, users: Users) -> Mask:
        """A source whom only others have named can be in the set: that changes the feeds of their audience."""
        return self._is_barred(users) if self._setting.feeds else self._is_exempt(users)

    def _is_exempt(self, users: Users) -> Mask:
        return among(users, self._community.registry.user_numbers(self._exempt_keys))

    def _first_plan(self, case: Case, now: int) -> Plan:
        policy = self._policy
        return Plan(
            method=self._setting.method_name(policy),
            budget=policy.budget,
            seconds=(now - case.flagged_at) / SECOND,
            probability=str(policy.probability),
            seed=policy.seed,
            version=__version__,
        )
