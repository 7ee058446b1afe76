"""Plans one round for a case: how the post would spread, who may be picked, and how many of them are."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseshield import __version__
from sparseshield.engine.allowance import Allowance, Offer
from sparseshield.engine.calibration import Calibration
from sparseshield.engine.cap import Room, room_for
from sparseshield.engine.case import Case, Verdict
from sparseshield.engine.community import Community
from sparseshield.engine.decision import Round
from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.forecast_outlook import ForecastOutlook
from sparseshield.engine.graph_blend import blended_with_graph
from sparseshield.engine.outlook import Barred, Choose, Outlook, Picks, ShieldRanking, among
from sparseshield.engine.plan import CasePlan
from sparseshield.engine.policy import Policy
from sparseshield.engine.preventive import PreventiveSet
from sparseshield.engine.recording import Recorder
from sparseshield.engine.simulated_outlook import SimulatedOutlook, Simulator
from sparseshield.engine.situation import Situation, situation_of
from sparseshield.engine.store import Store
from sparseshield.engine.ties import AUTHORS_FOLLOWERS, ties_then
from sparseshield.forecast.candidates import Moment
from sparseshield.forecast.features import CANDIDATES
from sparseshield.forecast.forecaster import Forecaster
from sparseshield.forecast.model import Model
from sparseshield.forecast.past import detached, set_apart
from sparseshield.graph.network import NO_USERS, Floats, Mask
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.methods import load_method
from sparseshield.immunization.own_methods import choose_on_network
from sparseshield.times import FOREVER, SECOND

_MAX_CANDIDATES = 5000
_CANDIDATES_PER_FEED = 4  # of the allowance, if that gives more than `CANDIDATES`
# In a round, every method but the forecast's greedy one is asked for so many times the allowance, or for the fewest.
_ASKED_PER_FEED = 5
_MIN_ASKED = 50
_REVIEW_SHARE = 0.1  # a post without picks is reviewed later only if its best user is worth this share of the price


class Attempt(NamedTuple):
    """What a round found, which may be that nobody is worth adding."""

    plan: CasePlan
    added: Round | None
    priorities: Floats  # of those who were added
    given_up: dict[str, int]  # the picks who give up their shield in another case
    stake: float  # the further reach without the picks
    is_worth_review: bool  # time alone may make more users worth shielding
    exposed: Users  # as in `Outlook`; only filled for a backtest's first attempt

    @property
    def saved(self) -> float:
        return sum(self.added.gains) if self.added else 0.0


class WhatIf(NamedTuple):
    """What a fresh plan with another budget would do."""

    budget: int
    feeds_touched: int
    saved: float
    reach_without_plan: float


class Planner:
    """Keeps what the rounds of all cases share: the forecast, its calibration, the allowance and scratch space."""

    def __init__(self, community: Community, store: Store, policy: Policy, options: DriverOptions) -> None:
        self._community = community
        self._store = store
        self._policy = policy
        self._options = options
        self._forecaster = Forecaster(policy.seed) if policy.uses_forecast else None
        self._simulator = Simulator(community.graph, policy, options.threads)
        self._preventive_set: PreventiveSet | None = None
        if policy.is_preventive:
            self._preventive_set = PreventiveSet(community, policy, options, self._is_barred_from_set)
        self._calibration = Calibration(community, store)
        self._factor = 1.0
        self._allowance: Allowance | None = None
        self._exempt_keys = community.keys(list(map(str, policy.exempt)), "account")
        self._scratch = NO_USERS

    @property
    def model(self) -> Model:
        """The forecast's current model. The policy must use the forecast."""
        assert self._forecaster
        return self._forecaster.model

    def attempt(self, case: Case, now: int, efficacy: float, *, is_hurried: bool) -> Attempt | None:
        """Run a round. Returns None if nothing has happened that could change the plan."""
        options = self._options
        plan = case.plan or self._first_plan(case, now)
        is_in_feeds = not options.feeds or options.feeds.carries(case.post_id)
        budget = plan.budget - plan.spent if is_in_feeds else 0
        post = self._situation(case, now)
        if options.shields_hold and not _has_news(case, post, now):
            return None

        def is_barred_or_capped(users: Users) -> Mask:
            capped = self._room(case, post, users, now).full
            is_capped = np.array([name in capped for name in self._community.names(users)], np.bool_)
            return self._is_barred(users) | is_capped

        members = self._preventive_set.members(now) if self._preventive_set else None
        with self._outlook(post, is_hurried=is_hurried) as outlook:
            picks = self._picks(case, outlook, members, budget, self._is_barred)
            capped, given_up = self._room(case, post, picks.users, now)
            if capped:  # This is rare, so picking twice costs less than asking the store about every candidate.
                picks = self._picks(case, outlook, members, budget, is_barred_or_capped)
                given_up = self._room(case, post, picks.users, now).given_up
            recorder = Recorder(case, post, outlook, self._community, options)
            exposed = outlook.exposed if options.shields_hold and not case.plan else NO_USERS
            if len(picks.users):
                plan = replace(plan, method=options.method_name(self._policy), fell_back=plan.fell_back or is_hurried)
                plan = recorder.with_round(plan, picks, efficacy)
            elif not plan.shielded:
                plan = recorder.without_round(plan, is_capped=bool(capped))
            if not plan.among_strangers and outlook.is_among_strangers:
                plan = replace(plan, among_strangers=True)
        added = plan.rounds[-1] if len(picks.users) else None
        if added and self._forecaster:
            self._calibration.note(case, sum(added.gains) / efficacy / self._factor)
        if self._allowance:
            gains = np.array(added.gains if added else []) / efficacy
            self._allowance.spend(ShieldRanking(picks.users, gains, picks.priorities), case.expires_at, now)
        return Attempt(plan, added, picks.priorities, given_up, outlook.stake, picks.is_worth_review, exposed)

    def what_if(self, case: Case, now: int, budget: int, efficacy: float) -> WhatIf:
        """Plan afresh on today's graph, whatever the price, as if all the post's sources had shown it just now."""
        post = self._situation(replace(case, plan=None), now)
        post = post._replace(age=0, repost_ages=np.zeros_like(post.repost_ages), time_left=self._policy.lifetime)
        members = self._preventive_set.members(now) if self._preventive_set else None
        with self._outlook(post, is_hurried=False) as outlook:
            if members is not None and isinstance(outlook, SimulatedOutlook):
                picks = outlook.from_set(members, budget, self._is_barred).users
            else:
                ranking = outlook.rank(self._method(), budget, self._is_barred)
                picks = ranking.users[: self._worthwhile(ranking, len(ranking.users))]
            if not len(picks):
                return WhatIf(
                    budget, feeds_touched=0, saved=0.0, reach_without_plan=max(len(post.sources), 1) + outlook.stake
                )
            saving = outlook.saving(picks)
        saved = float(saving.gains.sum())
        return WhatIf(budget, len(picks), saved=efficacy * saved, reach_without_plan=saved + saving.reach)

    def learn(self, now: int) -> None:
        """Start to refit the forecast, if enough has happened since the last fit."""
        community = self._community
        options = self._options
        if not (self._forecaster and options.may_learn() and self._forecaster.is_behind(community.past)):
            return
        ties_at = ties_then(community, options.learners_follows or (lambda: self._store.follows))
        pages = community.registry.pages
        past = set_apart(community.past, AUTHORS_FOLLOWERS, pages)
        end_time = min(community.registry.now(now), community.graph.last_time)
        if options.start_learning:
            options.start_learning(self._forecaster.prepare_fit(detached(past, pages), end_time, ties_at, pages))
        else:
            self._forecaster.prepare_fit(past, end_time, ties_at, pages)()

    def _situation(self, case: Case, now: int) -> Situation:
        """Bring the graph, the forecast and its calibration up to `now`, and look up the post."""
        community = self._community
        community.age(now)
        community.graph.slide(community.registry.now(now))
        if self._forecaster:
            if fits := self._options.fits:
                self._forecaster.model = fits.at(now)
            else:
                self.learn(now)
            self._factor = self._calibration.factor(now)
        return situation_of(case, community, self._store.follows, now, shields_hold=self._options.shields_hold)

    @contextmanager
    def _outlook(self, post: Situation, *, is_hurried: bool) -> Iterator[Outlook]:
        if self._forecaster:
            yield self._forecast_outlook(self._forecaster, post)
        else:
            with self._simulator.outlook(post, is_hurried=is_hurried) as simulated:
                yield simulated

    def _forecast_outlook(self, forecaster: Forecaster, post: Situation) -> ForecastOutlook:
        graph = self._community.graph
        policy = self._policy
        moment = Moment(
            post=post.post,
            author=int(post.author[0]),
            shown=post.window_end - post.age,
            now=post.window_end,
            until=FOREVER,
            events=post.events,
        )
        ties = post.ties._replace(
            acquaintances=graph.audience(post.author, post.window_end, _MAX_CANDIDATES),
            blocked=np.concatenate([post.ties.blocked, post.engaged]),
        )
        new_count = max(CANDIDATES, _CANDIDATES_PER_FEED * min(policy.feeds_per_post, policy.budget))
        candidate_count = int(min(new_count + len(post.shielded), _MAX_CANDIDATES))
        forecast = forecaster.predict(self._community.past, moment, ties, post.time_left, candidate_count)
        forecast = blended_with_graph(forecast, post, graph, len(self._community.registry))
        if len(self._scratch) < graph.network.size:
            self._scratch = np.zeros(graph.network.size, np.int32)
        return ForecastOutlook(post, forecast, graph, policy, self._scratch, self._factor)

    def _picks(self, case: Case, outlook: Outlook, members: Users | None, budget: int, is_barred: Barred) -> Picks:
        """Pick from the preventive set's `members` if there is one, and else the users who are worth the price."""
        policy = self._policy
        if members is not None and isinstance(outlook, SimulatedOutlook):
            return outlook.from_set(members, budget, is_barred)
        method = self._method()
        if method or not self._forecaster:
            budget = int(min(budget, max(_ASKED_PER_FEED * policy.feeds_per_post, _MIN_ASKED)))
        ranking = outlook.rank(method, budget, is_barred) if outlook.stake >= policy.min_saving else ShieldRanking()
        ranking = ranking.first(self._worthwhile(ranking, len(ranking.users)))
        offer = self._offer(case, ranking)
        count = self._worthwhile(ranking, offer.user_count)
        is_next_close = count < len(ranking.users) and ranking.priorities[count] >= _REVIEW_SHARE * offer.price
        is_worth_review = bool(self._forecaster and count < budget and (is_next_close or count > 0))
        return Picks(ranking.users[:count], ranking.priorities[:count], cost=count, is_worth_review=is_worth_review)

    def _room(self, case: Case, post: Situation, users: Users, now: int) -> Room:
        names = self._community.names(users)
        is_pressing = len(post.reposters) > 0 or case.verdict == Verdict.CONFIRMED
        return room_for(self._store, names, case.author, self._policy.daily_cap, now, is_pressing=is_pressing)

    def _offer(self, case: Case, ranking: ShieldRanking) -> Offer:
        if self._allowance is None:
            self._allowance = Allowance(self._policy.feeds_per_post, self._store.demands)
        return self._allowance.offer(case.id, ranking)

    def _worthwhile(self, ranking: ShieldRanking, most: int) -> int:
        """Return how many of the ranking's first `most` users pass `min_gain` and `min_saving`."""
        totals = np.append(0, np.cumsum(ranking.gains[:most]))
        count = int(np.argmax(totals - self._policy.min_gain * np.arange(len(totals))))
        return count if totals[count] >= self._policy.min_saving else 0

    def _method(self) -> Choose | None:
        if own := self._options.own_method:
            return lambda problem, users: choose_on_network(own, problem, self._community.names(users))
        if self._policy.method == "min-spread":
            return None
        return lambda problem, _: load_method(self._policy.method).choose(problem).users

    def _is_barred(self, users: Users) -> Mask:
        community = self._community
        is_barred = ~community.is_named(users) | self._is_exempt(users)
        if feeds := self._options.feeds:
            names = community.names(users)
            readers = feeds.read_by(names)
            is_barred |= np.array([name not in readers for name in names], np.bool_)
        return is_barred

    def _is_barred_from_set(self, users: Users) -> Mask:
        """A source whom only others have named can be in the set: that changes the feeds of their audience."""
        return self._is_barred(users) if self._options.feeds else self._is_exempt(users)

    def _is_exempt(self, users: Users) -> Mask:
        return among(users, self._community.registry.user_numbers(self._exempt_keys))

    def _first_plan(self, case: Case, now: int) -> CasePlan:
        policy = self._policy
        return CasePlan(
            method=self._options.method_name(policy),
            budget=policy.budget,
            seconds=(now - case.flagged_at) / SECOND,
            probability=str(policy.probability),
            seed=policy.seed,
            version=__version__,
        )


def _has_news(case: Case, post: Situation, now: int) -> bool:
    """Whether this is the first attempt or a review, or someone has engaged with the post since the last attempt."""
    is_review = case.review_at is not None and case.review_at <= now
    return case.attempted_at is None or is_review or post.last_engaged > case.attempted_at
