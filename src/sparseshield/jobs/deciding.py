"""Replays an archive, and decides about each flagged post from what had happened by then."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from sparseshield import progress
from sparseshield.cascade.sampler import Sampler
from sparseshield.engine.picks import among
from sparseshield.engine.policy import Policy
from sparseshield.engine.rounds import Rounds, Standing, pause_after
from sparseshield.graph.history import END_OF_TIME
from sparseshield.graph.network import Mask, Offsets
from sparseshield.graph.replay import Replay
from sparseshield.graph.user_ids import Users
from sparseshield.jobs.cases import Case, open_cases

_SECOND = 1_000_000

# Called after each round that adds users, with the cascades behind its forecast and the shields from before it.
Observer = Callable[[Case, Sampler, Users], None]


class Decider:
    """An archive shows shielded users reposting all the same, and plans then answer to those reposts too.

    If `enforced`, plans are made as if the shields had held: such reposts, and those that came of them, are no sources.
    """

    def __init__(self, replay: Replay, policy: Policy, seed: int, threads: int, *, enforced: bool = False) -> None:
        self._replay, self._history, self._policy = replay, replay.history, policy
        self._enforced = enforced
        self._delay = round(min(policy.delay * _SECOND, END_OF_TIME))
        is_exempt = self._history.users.is_in(list(policy.exempt)).to_numpy()
        self._rounds = Rounds(replay, policy, is_exempt, seed, threads)

    def decide(self, flagged: pl.DataFrame, observer: Observer | None = None) -> Iterator[Case]:
        """Each post's case, once nothing more will be decided about it."""
        renewals: list[tuple[int, int, Case]] = []
        cases = open_cases(self._history, flagged)
        fresh = next(cases, None)
        with progress.task(f"Deciding by {self._policy.method}", flagged.height) as advance:
            while fresh or renewals:
                if fresh and not (renewals and renewals[0][0] < fresh.known + self._delay):
                    time, case, fresh = fresh.known + self._delay, fresh, next(cases, None)
                else:
                    time, _, case = heapq.heappop(renewals)
                self._replay.advance(min(time, END_OF_TIME))
                if self._take_in_reposts(case) or not case.attempt_count:
                    self._plan(case, observer)
                if (due := self._next_attempt(case, time)) is not None:
                    heapq.heappush(renewals, (due, case.number, case))
                else:
                    advance(1)
                    yield case

    def _next_attempt(self, case: Case, time: int) -> int | None:
        if case.reposts_seen == len(case.reposts) or len(case.shielded) >= self._policy.budget:
            return None
        pause = round(pause_after(case.attempt_count, self._delay / _SECOND) * _SECOND)
        return max(int(self._history.events.times[case.reposts[case.reposts_seen]]) + self._delay, time + pause)

    def _take_in_reposts(self, case: Case) -> bool:
        """Returns whether any of the new ones makes a source."""
        new = self._past(case.reposts[case.reposts_seen :])
        case.reposts_seen += len(new)
        prevented_before = len(case.prevented)
        if len(case.shielded):
            are_shielded, parents = among(self._actors(new), case.shielded), self._replay.parents[new]
            for event, is_shielded, parent in zip(new.tolist(), are_shielded, parents.tolist(), strict=True):
                if is_shielded or parent in case.prevented:
                    case.prevented.add(event)
        return len(new) > self._enforced * (len(case.prevented) - prevented_before)

    def _plan(self, case: Case, observer: Observer | None) -> None:
        case.attempt_count += 1
        reposts, are_prevented = self._standing_reposts(case)
        if self._enforced:
            reposts, are_prevented = reposts[~are_prevented], are_prevented[~are_prevented]
        reposters, earlier = self._actors(reposts), case.shielded
        standing = Standing(
            post_id=case.post["id"],
            number=case.attempt_count,
            author=case.author,
            shown=case.shown,
            reposters=reposters,
            times=self._history.events.times[reposts],
            engaged=self._actors(self._past(case.events)),
            shielded=earlier,
            budget=self._policy.budget - len(earlier),
            leaks=reposters[are_prevented],
        )
        with self._rounds.planning(standing) as (attempt, sampler):
            if len(attempt.picks):
                case.shielded = np.concatenate([earlier, attempt.picks])
                case.rounds.append(attempt)
                if observer:
                    observer(case, sampler, earlier)
        case.first, case.last = case.first or attempt, attempt
        case.needed_method |= attempt.needed_method

    def _standing_reposts(self, case: Case) -> tuple[Offsets, Mask]:
        """One for each user who has reposted and not undone it, and whether a shield would have prevented it."""
        reposts = case.reposts[: case.reposts_seen]
        if len(self._history.removed):
            reposts = reposts[self._history.removed[reposts] > self._replay.time]
        if len(reposts) > 1:
            reposts = reposts[np.sort(np.unique(self._actors(reposts), return_index=True)[1])]
        return reposts, np.array([event in case.prevented for event in reposts.tolist()], np.bool_)

    def _past(self, events: Offsets) -> Offsets:
        return events[: np.searchsorted(events, self._replay.event_count)]

    def _actors(self, events: Offsets) -> Users:
        return self._history.heads[self._history.events.edges[events]]
