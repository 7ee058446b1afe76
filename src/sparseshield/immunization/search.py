"""The moves of `min-spread`: add shields greedily, release the cheapest, race plans, and estimate the winner.

Work is counted in users met plus live edges, never in seconds, so that a seed gives one plan on any machine.
"""

import os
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

P = lambda n, d: float(os.environ.get(n, d))
FEWEST_WORLDS, MOST_WORLDS = int(P("FW", 16)), 1 << 18
_LEAST_WORK = P("LW", 200_000)  # below this, halves may agree merely because both missed a rare large cascade
_MOST_WORK = P("MW", 20_000_000)  # for one pool
_DISAGREEMENT = P("DIS", 0.01)
_ROUND_WORK = P("RW", 3_000_000)  # for all the rounds of a small problem
_PEEL_WORK = P("PW", 200_000)


class Search:
    def __init__(self, problem: Problem, sampler: Sampler, deadline: float) -> None:
        self.problem, self.sampler, self.deadline = problem, sampler, deadline
        self.pool = Pool(sampler)
        self.work = 0
        self.timed_out = False
        self.region: Users = NO_USERS  # everyone whom the first pool reached
        self.solo_gains: Floats = np.empty(0)  # what shielding each of them alone would save
        self._most_worlds = 0  # that any pool has needed
        self._series = count()

    def out_of_time(self, needed: float = 0.0) -> bool:
        self.timed_out |= time.perf_counter() + needed > self.deadline
        return self.timed_out

    def add(self, shielded: Users, size: int, saved: float = 0.0) -> Users:
        """Extend a plan that saves about `saved` to `size` users, or until no pick saves anything."""
        pool = self.pool
        pool.restart(f"add {next(self._series)}", shielded)
        wanted = size - len(shielded)
        while True:
            remaining = size - len(pool.shielded)
            self._settle(remaining, saved)
            rounds = self.problem.effort * _ROUND_WORK / pool.work
            batch = min(-(-remaining // int(P("FR", 2))), int(np.ceil(wanted / rounds)))
            if (remaining <= wanted * P("LAST", 0.1) and batch > 1) or self.timed_out:
                batch = remaining
            picks, gains = pool.pick(batch, self.problem.forbidden)
            if os.environ.get("V"):
                print("  add", remaining, batch, pool.size, pool.work, gains.sum() / pool.size)
            if not len(picks) or len(picks) == remaining or self.timed_out:
                return np.concatenate([pool.shielded, picks])
            saved += gains.sum() / pool.size
            self.work += pool.shield(picks)

    def peel(self, shielded: Users, size: int) -> Users:
        """Release the users whose shields are worth least, a quarter of the excess at a time, until `size` remain."""
        follow_up_to = 32.0
        while (excess := len(shielded) - size) > 0:
            key, costs, work = self.sampler.key(f"peel {next(self._series)}"), np.zeros(len(shielded)), 0
            for worlds in self._batches(FEWEST_WORLDS):
                releases = self.sampler.release(key, worlds, shielded, follow_up_to=follow_up_to)
                costs, work = costs + releases.costs, work + releases.work
                if 2 * work > self.problem.effort * _PEEL_WORK and worlds.stop >= FEWEST_WORLDS:
                    break
            released = highest(-costs, excess if self.timed_out else -(-excess // 4))
            if os.environ.get("V"):
                print("  peel", excess, worlds.stop, work, costs[released].max() / worlds.stop)
            follow_up_to = 32 + 8 * costs[released].max() / worlds.stop
            shielded, self.work = np.delete(shielded, released), self.work + work
        return shielded

    def race(self, plans: list[Users]) -> Users:
        """The plan that reaches the fewest on fresh worlds. One that is clearly behind drops out; the first wins a tie."""
        plans = list({np.sort(plan).tobytes(): plan for plan in reversed(plans)}.values())[::-1]
        key, reach = self.sampler.key(f"race {next(self._series)}"), np.empty((len(plans), 0))
        for worlds in self._batches(max(self._most_worlds // 16, FEWEST_WORLDS)):
            if len(plans) == 1:
                break
            reach = np.hstack([reach, [self.sampler.reach(key, worlds, plan) for plan in plans]])
            self.work += len(plans) * len(worlds) * self.sampler.pilot.work
            behind = reach - reach[reach.mean(axis=1).argmin()]
            if os.environ.get("V"):
                print("  race", worlds.stop, reach.mean(axis=1))
            if worlds.stop >= FEWEST_WORLDS:
                staying = behind.mean(axis=1) <= 3.5 * behind.std(axis=1) / np.sqrt(worlds.stop)
                plans, reach = [plans[place] for place in np.flatnonzero(staying)], reach[staying]
            if worlds.stop >= 2 * self._most_worlds:
                break
        return plans[reach.sum(axis=1).argmin()]

    def estimate(self, plan: Users) -> Estimate:
        key, parts = self.sampler.key("estimate"), []
        for worlds in self._batches(self._first_size()):
            parts.append(self.sampler.release(key, worlds, plan, in_turn=True))
            saved = np.concatenate([part.released for part in parts])
            low, high = mean_interval(saved)
            exhausted = 2 * sum(part.work for part in parts) > self.problem.effort * _MOST_WORK / 2
            if worlds.stop >= FEWEST_WORLDS and (high - low <= 0.06 * high / self.problem.effort**0.5 or exhausted):
                break
        reach = sum(part.reach.sum() for part in parts) + saved.sum()
        gains = np.sum([part.costs for part in parts], axis=0)
        return Estimate(gains / len(saved), (low, high), float(reach / len(saved)), len(saved))

    def _first_size(self) -> int:
        return int(np.clip(self.problem.effort * _LEAST_WORK / self.sampler.pilot.work, FEWEST_WORLDS, 4096)) // 2 * 2

    def _batches(self, first: int, done: int = 0) -> Iterator[range]:
        """Ranges of worlds that double the total each time, while time allows. There is always one."""
        if np.isfinite(self.deadline):
            first = min(first, 2 + 2 * int(_LEAST_WORK / self.sampler.pilot.work))
        while True:
            started, stop = time.perf_counter(), max(2 * done, first)
            yield range(done, stop)
            if stop >= MOST_WORLDS or self.out_of_time((time.perf_counter() - started) * stop / (stop - done)):
                return
            done = stop

    def _settle(self, picks: int, saved: float) -> None:
        """Grow the pool until its halves agree on the best `picks` users, or it is as large as allowed."""
        pool = self.pool
        batches = self._batches(self._first_size(), pool.size)
        while not pool.size or not (self.out_of_time() or self._settled(picks, saved)):
            if (worlds := next(batches, None)) is None:
                break
            self.work -= pool.work
            pool.grow(worlds.stop)
            self.work += pool.work
        self._most_worlds = max(self._most_worlds, pool.size)
        if not len(pool.shielded):
            self.region, self.solo_gains = pool.tally.users, pool.tally.halves.sum(axis=1) / pool.size

    def _settled(self, picks: int, saved: float) -> bool:
        pool, effort = self.pool, self.problem.effort
        if pool.size < self._first_size():
            return False
        if pool.size >= MOST_WORLDS or 2 * pool.work > effort * _MOST_WORK:
            return True
        halves = pool.tally.halves[~self.problem.forbidden[pool.tally.users]]
        if len(halves) <= picks:
            return pool.size >= 4096 * effort
        even, odd = (highest(halves[:, half].astype(np.float64), picks) for half in (0, 1))
        hoped, confirmed = halves[even, 0].sum() + halves[odd, 1].sum(), halves[even, 1].sum() + halves[odd, 0].sum()
        return bool(hoped - confirmed <= _DISAGREEMENT / effort * (confirmed + saved * pool.size))
