"""The moves of `min-spread`: add shields greedily, release the cheapest, race plans, and estimate the winner.

Work is counted in users met plus live edges, never in seconds, so that a seed gives one plan on any machine.
The problem's `effort` multiplies every amount of work and divides every tolerance.
"""

import math
import time
from collections.abc import Iterator
from itertools import count

import numpy as np

from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.simulation import mean_interval
from sparseshield.graph.network import NO_USERS, Floats
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.pool import Pool
from sparseshield.immunization.problem import Estimate, Problem, highest

_FEWEST_WORLDS, _FEW_WORLDS, _MOST_WORLDS = 16, 1000, 1 << 18
_LEAST_WORK = 200_000  # with less, the halves of a pool may agree merely because both missed a rare large cascade
_POOL_WORK = 30_000_000  # a pool stops growing before it passes this
_ROUND_WORK = 1_000_000  # a problem small enough gets new trees after every pick
_REFINING_WORK = 60_000_000  # in all; past it, rounds get coarser and no polishing starts
_LOOK_WORK = 200_000  # for each look at the shields that might be released
_TREE_PASSES = 6  # a world's tree takes at most about this many plain cascades
_DISAGREEMENT = 0.02  # between a pool's halves, as a share of the saving; the plan loses about a quarter of it
_STALENESS = 0.003  # the share of the saving that new trees must reveal to earn another round
_INTERVAL_WIDTH = 0.06  # of the final estimate, as a share of it


class Search:
    def __init__(self, problem: Problem, sampler: Sampler, deadline: float) -> None:
        self.problem, self.sampler, self.deadline = problem, sampler, deadline
        self.work = 0.0
        self.timed_out = False
        self.region: Users = NO_USERS  # everyone whom the first pool reached
        self.joint_share = 0.0  # of the first plan's saving, what showed only after earlier picks were in place
        self.lead = 0.0  # of the last race's winner over its first plan, as a share of the saving; 1 if beyond doubt
        self._saving = 1.0
        self._solo_gains: Floats = np.empty(0)  # for each user of the region, what shielding them alone would save
        self._sure_gains = np.empty(0, np.int64)
        self._pool = Pool(sampler)
        self._most_worlds = 0  # that any pool has needed
        self._series = count()

    def out_of_time(self, needed: float = 0.0) -> bool:
        self.timed_out |= time.perf_counter() + needed > self.deadline
        return self.timed_out

    @property
    def can_refine(self) -> bool:
        """Whether more search is affordable and could pay. Where many worlds were needed, noise decides instead."""
        is_small = self._pool.work <= self.problem.effort * _ROUND_WORK
        return (self._most_worlds <= _FEW_WORLDS or is_small) and self.work <= self.problem.effort * _REFINING_WORK

    def survey(self) -> None:
        """Sample the first pool, without shields."""
        self._grow_by(self._first_size())
        self._note_region()

    def best_first(self, plan: Users) -> Users:
        gains = np.zeros(len(plan))
        _, in_plan, in_region = np.intersect1d(plan, self.region, assume_unique=True, return_indices=True)
        gains[in_plan] = self._solo_gains[in_region]
        return plan[highest(gains, len(plan))]

    def cautious_plan(self) -> Users:
        """The users who save the most in the worse half of the first pool: no single lucky world can promote one."""
        gains = np.where(self.problem.forbidden[self.region] | (self._sure_gains == 0), -np.inf, self._sure_gains)
        return self.region[highest(gains, self.problem.budget)]

    def add(self, shielded: Users, size: int) -> Users:
        """Extend a plan to `size` users, or until no pick saves anything. Each round fixes a part of the rest."""
        pool, effort = self._pool, self.problem.effort
        if len(shielded):
            pool.restart(f"add {next(self._series)}", shielded)
        saved = float(self._solo_gains[np.isin(self.region, shielded)].sum())
        totals: list[float] = []
        while True:
            remaining = size - len(pool.shielded)
            self._settle(remaining, saved)
            picks, sums = pool.pick(remaining, self.problem.forbidden)
            totals.append(saved + sums.sum() / pool.size)
            if not len(pool.shielded):
                self._note_region()
            if not len(shielded) and totals[-1]:
                self.joint_share, self._saving = 1 - totals[0] / totals[-1], totals[-1]
            affordable = math.ceil((size - len(shielded)) * pool.work / (effort * _ROUND_WORK))
            batch = min(math.ceil(remaining / (4 if self.can_refine and not len(shielded) else 2)), affordable)
            nothing_new = len(totals) > 1 and totals[-1] - totals[-2] <= _STALENESS / effort * totals[-1]
            done = not len(picks) or remaining == 1 or (nothing_new and batch < affordable)
            if done or self.out_of_time(_TREE_PASSES * pool.size * self.sampler.pilot.seconds):
                pool.free()
                return np.concatenate([pool.shielded, picks])
            saved += sums[:batch].sum() / pool.size
            self.work += pool.shield(picks[:batch])

    def peel(self, shielded: Users, size: int) -> Users:
        """Release the users whose shields are worth least, a quarter of the excess at a time, until `size` remain."""
        while (excess := len(shielded) - size) > 0:
            shielded = self._without_cheapest(shielded, excess if self.out_of_time() else math.ceil(excess / 4))
        return self.best_first(shielded)

    def race(self, plans: list[Users]) -> Users:
        """The plan that reaches fewest on fresh worlds. One that is clearly behind drops out; the first wins a tie."""
        distinct: dict[bytes, Users] = {}
        for plan in plans:
            distinct.setdefault(np.sort(plan).tobytes(), plan)
        first, plans, self.lead = plans[0], list(distinct.values()), 0.0
        key, reach = self.sampler.key(f"race {next(self._series)}"), np.empty((len(plans), 0))
        opening = 8 * self._most_worlds if self.timed_out else self._most_worlds // 8  # then no second batch follows
        for worlds in self._batches(max(opening, _FEWEST_WORLDS), len(plans)):
            if len(plans) == 1:
                break
            reach = np.hstack([reach, [self.sampler.reach(key, worlds, plan) for plan in plans]])
            self.work += len(plans) * len(worlds) * self.sampler.pilot.work
            totals = reach.mean(axis=1)
            self.lead = (totals[0] - totals.min()) / self._saving if plans[0] is first else 1.0
            if worlds.stop >= _FEWEST_WORLDS:
                behind = reach - reach[totals.argmin()]
                staying = behind.mean(axis=1) <= 3.5 * behind.std(axis=1) / math.sqrt(worlds.stop)
                plans, reach = [plans[place] for place in np.flatnonzero(staying)], reach[staying]
            if worlds.stop >= max(self._most_worlds // 2, min(self._most_worlds, _FEW_WORLDS)):
                break
        return plans[reach.sum(axis=1).argmin()]

    def estimate(self, plan: Users) -> Estimate:
        key, effort, parts = self.sampler.key("estimate"), self.problem.effort, []
        for worlds in self._batches(self._first_size()):
            parts.append(self.sampler.release(key, worlds, plan, in_turn=True))
            saved = np.concatenate([part.released for part in parts])
            low, high = mean_interval(saved)
            precise = worlds.stop >= _FEWEST_WORLDS and high - low <= _INTERVAL_WIDTH / math.sqrt(effort) * high
            if precise or 4 * sum(part.work for part in parts) > effort * _POOL_WORK:
                break
        reach = sum(part.reach.sum() for part in parts) + saved.sum()
        gains = np.sum([part.costs for part in parts], axis=0)
        return Estimate(gains / len(saved), (low, high), float(reach / len(saved)))

    def _without_cheapest(self, shielded: Users, count: int) -> Users:
        """A rough look at every shield, then closer ones at the cheapest, where a rare outbreak must not be missed."""
        key, costs, done = self.sampler.key(f"peel {next(self._series)}"), np.zeros(len(shielded)), 0
        looked_at, follow_up_to = len(shielded), 16.0
        for next_look, share in ((4 * count + 16, 1 / 32), (2 * count + 4, 1 / 8), (count, 1 / 4)):
            fixed, work, start = len(shielded) - looked_at, 0, done
            for worlds in self._batches(max(int(share * min(self._first_size(), 512)), 6)):
                later = range(start + worlds.start, start + worlds.stop)
                releases = self.sampler.release(key, later, shielded, fixed=fixed, follow_up_to=follow_up_to)
                costs, work, done = costs + releases.costs, work + releases.work, later.stop
                if 2 * work > self.problem.effort * _LOOK_WORK or worlds.stop >= 4096 * self.problem.effort:
                    break
            order = np.concatenate([np.arange(fixed), fixed + highest(costs[fixed:], looked_at)])
            shielded, costs, looked_at = shielded[order], costs[order], min(next_look, looked_at)
            follow_up_to, self.work = 256 + 8 * costs[-count] / done, self.work + work
        return shielded[:-count]

    def _first_size(self) -> int:
        work = self.problem.effort * _LEAST_WORK
        fewest = len(self.sampler.affordable(20 * work, _FEWEST_WORLDS, 256))
        return len(self.sampler.affordable(work, fewest, 4096)) // 2 * 2

    def _in_time(self, worlds: int, passes: int) -> int:
        """As many of these worlds as time allows, when each costs so many plain cascades; two at the least."""
        room = (self.deadline - time.perf_counter()) / (passes * self.sampler.pilot.seconds)
        self.timed_out |= room < worlds
        return int(np.clip(room, 2, max(worlds, 2)))

    def _batches(self, first: int, passes: int = 2) -> Iterator[range]:
        """Ranges of worlds that double the total each time, while time allows. There is always one."""
        done, more = 0, first
        while not done or (done < _MOST_WORLDS and not self.timed_out):
            worlds = range(done, done + self._in_time(more, passes))
            yield worlds
            done = more = worlds.stop

    def _grow_by(self, worlds: int) -> None:
        pool, before = self._pool, self._pool.work
        pool.grow(pool.size + self._in_time(worlds, _TREE_PASSES))
        self.work, self._most_worlds = self.work + pool.work - before, max(self._most_worlds, pool.size)

    def _settle(self, picks: int, saved: float) -> None:
        """Grow the pool until its halves agree on the best `picks` users, or it is as large as allowed."""
        pool = self._pool
        if not pool.size:
            self._grow_by(self._first_size())
        while pool.size < _MOST_WORLDS and 1.5 * pool.work <= self.problem.effort * _POOL_WORK:
            if self.timed_out or self._halves_agree(picks, saved):
                return
            self._grow_by(pool.size // 4 * 2)

    def _halves_agree(self, picks: int, saved: float) -> bool:
        """Whether the users who look best in each half save about as many in the other."""
        pool, effort = self._pool, self.problem.effort
        halves = pool.tally.halves[~self.problem.forbidden[pool.tally.users]]
        if len(halves) <= picks:
            return pool.size >= 4096 * effort
        even, odd = (highest(halves[:, half].astype(np.float64), picks) for half in (0, 1))
        hoped, confirmed = halves[even, 0].sum() + halves[odd, 1].sum(), halves[even, 1].sum() + halves[odd, 0].sum()
        return bool(hoped - confirmed <= _DISAGREEMENT / effort * (confirmed + saved * pool.size))

    def _note_region(self) -> None:
        self.region, (even, odd) = self._pool.tally.users, self._pool.tally.halves.T
        self._solo_gains, self._sure_gains = (even + odd) / self._pool.size, np.minimum(even, odd)
