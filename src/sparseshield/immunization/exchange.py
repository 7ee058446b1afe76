"""The search of `min-spread`: a plan that keeps exchanging its least useful shields for better ones.

Each step samples fresh worlds under the current plan, and measures what every user's shield is worth given the others:
a subtree for a user without a shield, and the outbreak that it holds back for a user with one. The plan follows the
running means. So each world counts towards every pick, and no pick is final.
"""

import math

import numpy as np

from sparseshield.graph.network import Floats
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.forest import SIZE, USER, TreeSampler, TreeSettings
from sparseshield.immunization.problem import Problem
from sparseshield.immunization.work_limit import MAX_WORLDS, TREE_PASSES, WorkLimit
from sparseshield.immunization.worth import Worth

_MIN_STEPS = 6
_MAX_STEPS = 60
_EXPLORING_WORLDS = 1500
_WORLDS_FOR_A_CUT = 100  # at any effort: a shield that no world has met yet looks useless
_GROWN_AT = 0.2  # at this share of the exploring, the plan is at its largest
_ROUTES_END = 0.6  # from here on there are no route trees
_SHRUNK_AT = 0.7  # from here on the plan fits the budget
_OVERSHOOT = 1.3  # times the budget: a group of shields may pay only once it is complete
_TURNOVER = 0.06  # the share of the budget that one step may exchange
_FORGETTING = 3  # a step's weight is this power of how late it is, since earlier ones measured other plans
_REGRET = 0.003  # the share of the saving that may be lost to noise
_GREAT_DOUBT = 20  # times that share
_MIN_WORK = 300_000  # the errors of users who were seldom reached are too small, and more worlds are cheap
_WORLDS_WITHOUT_CHOICE = 4096  # while all who were reached fit the budget; a rare cascade may yet reach more
_SMALLEST_STEP = 20_000  # of work: enough to outweigh the bookkeeping
_LARGEST_STEP = 5_000_000  # which takes little memory
_SMALLEST_OUTBREAK = 16.0  # an outbreak of up to so many users is always followed to its end


class Exchange:
    """One search, from the plan `start`. Call `explore`, and then `settle` if it is the best of the searches."""

    def __init__(self, problem: Problem, trees: TreeSampler, limit: WorkLimit, start: Users) -> None:
        self._problem = problem
        self._trees = trees
        self._limit = limit
        self.plan = start
        self.work = 0
        self._worth = Worth(problem.network.size)
        self._key = trees.sampler.key(f"exchange from {len(start)}")
        self._world_work = trees.sampler.pilot.work  # a running mean
        self._follow_up_to = _SMALLEST_OUTBREAK if len(start) else float(problem.network.size)
        self._reach = 0.0  # under the plan; also a running mean

    @property
    def worlds(self) -> int:
        return self._worth.worlds

    def explore(self, work: float, *, by_routes: bool) -> None:
        """Bring the plan to the size of the budget, and move it towards a good region.

        An empty start first outgrows the budget. `by_routes`, route trees give way to dominator trees: where several
        bridges lead into a community, none of them dominates it, but each carries its share of the routes. Once they
        are all shielded, each holds back the whole community, and so stays.

        A start that cuts off the sources is watched for a while before it shrinks, since two leaks at once would hide
        each other.
        """
        limit = self._limit
        budget = self._problem.budget
        start = self._problem.cost(self.plan)
        sizes = [start, start or _OVERSHOOT * budget, budget]  # at first, at `_GROWN_AT` and at `_SHRUNK_AT`
        most_worlds = max(int(limit.effort * _EXPLORING_WORLDS), limit.first_worlds())
        fewest_worlds = _WORLDS_FOR_A_CUT if start else _MIN_STEPS

        def affordable_worlds() -> int:
            return max(min(most_worlds, int(work / self._world_work)), fewest_worlds)

        planned = affordable_worlds()
        steps = min(_MIN_STEPS + int(planned * self._world_work / _SMALLEST_STEP), _MAX_STEPS, planned)
        pace = limit.in_time(planned, TREE_PASSES) / planned
        for step in range(1, steps + 1):
            done = 1.0 if limit.out_of_time() else step / steps
            worlds = max(round(pace * affordable_worlds() / steps), 1)
            route_share = max(1 - done / _ROUTES_END, 0) if by_routes else 0.0
            self._measure(worlds, max(done, _GROWN_AT) ** _FORGETTING, route_share)
            self._move(math.ceil(np.interp(done, [0, _GROWN_AT, _SHRUNK_AT], sizes)))
            if done == 1:
                break

    def settle(self, work: float, reach_without_plan: float) -> None:
        """Go on until more worlds cannot pay, or the work is spent. A plan in great doubt gets the reserve too."""
        limit = self._limit
        most_work = self.work + work
        reserve = limit.reserve
        tolerance = _REGRET / limit.effort ** (2 / 3)
        while self.worlds < MAX_WORLDS and not limit.out_of_time():
            regret = self._regret(reach_without_plan)
            is_spent = most_work - self.work < 2 * self._world_work
            if is_spent and _GREAT_DOUBT * tolerance < regret < math.inf:
                most_work += reserve
                reserve = 0
            affordable = int(min(most_work - self.work, _LARGEST_STEP) / self._world_work)
            if affordable < 2 or regret <= tolerance:
                break
            wanted = max(self.worlds // 6, int(_SMALLEST_STEP / self._world_work))
            self._measure(limit.in_time(min(wanted, affordable), TREE_PASSES))
            self._move(self._problem.budget)
        self.plan = self.plan[~self._worth.is_outdated()[self._worth.places(self.plan)]]

    def held_back(self) -> float:
        """Return the sum of what each shield of the plan holds back, given the others."""
        return float(self._worth.means[self._worth.places(self.plan)].sum())

    def cautious_plan(self) -> Users:
        """Return the best users by their worth less its standard error, so that no lucky world can promote one."""
        worth = self._worth
        sure_worth = np.maximum(worth.means - worth.errors(), 0)
        return self._problem.best(worth.users, np.where(worth.is_outdated(), -np.inf, sure_worth))

    def _measure(self, count: int, weight: float = 1.0, route_share: float = 0.0) -> None:
        """Sample `count` fresh worlds under the plan, and add what each shield is worth in them to the means."""
        worlds = range(self.worlds, self.worlds + count)
        settings = TreeSettings(self.plan, self._follow_up_to, worlds.start + round(route_share * count))
        forest, held_back, work = self._trees.sample(self._key, worlds, settings)
        users = np.concatenate([forest.rows[:, USER], self.plan])
        self._worth.add(users, np.concatenate([forest.rows[:, SIZE], held_back]), count, weight)
        self.work += work
        self._world_work += (work / count - self._world_work) / 2
        self._reach += (len(forest.rows) / count - self._reach) / 4
        # Each shield of a cut may hold back the whole graph. Then most outbreaks are best not followed to their end.
        is_costly = work / count > 2 * self._trees.sampler.pilot.work
        follow_up_to = self._follow_up_to / 2 if is_costly else self._follow_up_to * 1.5
        self._follow_up_to = max(min(follow_up_to, float(self._problem.network.size)), _SMALLEST_OUTBREAK)

    def _move(self, budget: float) -> None:
        """Let the best outsiders compete with the plan's members for the budget.

        Only a few may join at a time: shields that do the same job all look good until one of them is in place.
        """
        problem = self._problem
        worth = self._worth
        means = worth.means
        members = worth.places(self.plan)
        outsiders = np.where(means > 0, means, -np.inf)
        outsiders[members] = -np.inf
        room = max(budget - problem.cost(self.plan), 0) + max(_TURNOVER * problem.budget, 1)
        joining = problem.best(worth.users, outsiders, room)
        if problem.costs is not None:  # the best may cost more than that room
            joining = np.union1d(joining, problem.best(worth.users, outsiders)[:1])
        contenders = np.concatenate([self.plan, joining])
        self.plan = problem.best(contenders, means[worth.places(contenders)], budget)

    def _regret(self, reach_without_plan: float) -> float:
        """Estimate by what share knowing each user's true worth would raise the saving; infinite if it is too soon."""
        problem = self._problem
        worth = self._worth
        effort = self._limit.effort
        if self.work < effort * _MIN_WORK:
            return math.inf
        is_allowed = ~problem.forbidden[worth.users]
        if problem.can_pay(worth.users[is_allowed]) or not len(self.plan):
            return 0.0 if self.worlds >= _WORLDS_WITHOUT_CHOICE * effort else math.inf
        costs = problem.costs_of(worth.users)
        members = worth.places(self.plan)
        rates = np.where(is_allowed, worth.means / costs, 0)
        worst_member = rates[members].min()
        rates[members] = 0
        price = (worst_member + rates.max()) / 2
        margins = np.abs(worth.means - price * costs)
        regret = _expected_excess(worth.errors()[is_allowed], margins[is_allowed]).sum()
        saving = max(reach_without_plan - self._reach, min(worth.means[members].sum(), reach_without_plan))
        return float(regret / saving) if saving > 0 else 0.0


def _expected_excess(errors: Floats, margins: Floats) -> Floats:
    """Return by how much each error passes its margin on average, with a logistic in place of the normal curve."""
    scales = np.maximum(errors, 1e-12) * math.sqrt(3) / math.pi
    return np.asarray(scales * np.log1p(np.exp(-margins / scales)))
