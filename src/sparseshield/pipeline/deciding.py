"""Replays an archive, and decides about each flagged post from what had happened by then."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from sparseshield import progress
from sparseshield.cascade.coins import stream_key
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.graph.history import END_OF_TIME
from sparseshield.graph.network import NO_USERS, Mask, Offsets
from sparseshield.graph.replay import Replay
from sparseshield.graph.user_ids import Users
from sparseshield.pipeline.cases import Attempt, Case, open_cases
from sparseshield.pipeline.planner import among, forecast, propose, survey
from sparseshield.policy import Policy

_SECOND = 1_000_000
_PROMPT_ATTEMPTS = 8  # later ones wait twice as long each time, so that a viral post is not planned for every repost

# Called after each round that adds users, with the cascades behind its forecast and the shields from before it.
Observer = Callable[[Case, Sampler, Users], None]


class Decider:
    """An archive shows shielded users reposting all the same, and plans then answer to those reposts too.

    If `enforced`, plans are made as if the shields had held: such reposts, and those that came of them, are no sources.
    """

    def __init__(self, replay: Replay, policy: Policy, seed: int, threads: int, *, enforced: bool = False) -> None:
        self._replay, self._history, self._policy = replay, replay.history, policy
        self._seed, self._enforced = seed, enforced
        self._sampler = Sampler(replay.network, Origins(NO_USERS), seed, threads)
        self._delay = round(min(policy.delay * _SECOND, END_OF_TIME))
        self._is_exempt = self._history.users.is_in(list(policy.exempt)).to_numpy()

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
        overdue = case.attempt_count - _PROMPT_ATTEMPTS
        pause = max(self._delay, _SECOND) << overdue if overdue > 0 else 0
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
        replay, network, time = self._replay, self._replay.network, self._replay.time
        case.attempt_count += 1
        reposts, are_prevented = self._standing_reposts(case)
        if self._enforced:
            reposts, are_prevented = reposts[~are_prevented], are_prevented[~are_prevented]
        reposters = self._actors(reposts)
        author = case.author[network.out_degrees(case.author) > 0]  # else only later events gave them a number
        times = np.concatenate([np.full(len(author), case.shown), self._history.events.times[reposts]])
        seed = int(stream_key(self._seed, f"{case.post['id']} {case.attempt_count}"))

        with replay.spreading(author, reposters, times):
            sources = np.sort(np.concatenate([author, reposters]))
            exposed = audience = network.audience(author)
            if len(reposters):
                exposed = network.audience(sources)
                exposed = exposed[~among(exposed, sources)]
            attempt = Attempt(time, reposters, audience, exposed, NO_USERS, None)
            if len(exposed):
                sampler = self._sampler.moved(Origins(sources), seed)
                attempt = self._extend(case, attempt, sampler, reposters[are_prevented], observer)
        case.first, case.last = case.first or attempt, attempt

    def _extend(
        self, case: Case, attempt: Attempt, sampler: Sampler, leaks: Users, observer: Observer | None
    ) -> Attempt:
        """Add to the plan if that is worth it. `leaks` are sources whom it would have stopped, had it held."""
        policy, sources, earlier = self._policy, sampler.origins.users, case.shielded
        holding = earlier[~among(earlier, sources)]
        outlook = survey(sampler, holding)
        stake, picks = outlook.reach - len(sources), NO_USERS
        if stake >= policy.min_saving:
            case.needed_method, engaged = True, self._actors(self._past(case.events))
            picks = propose(sampler, policy, policy.budget - len(earlier), holding, engaged, self._is_exempt, stake)
        if not len(picks):
            return attempt._replace(forecast=outlook)
        if len(leaks):  # what their reposts lead to was counted as saved in an earlier round
            sampler = sampler.moved(Origins(sources[~among(sources, leaks)]), sampler.seed)
        attempt = attempt._replace(picks=picks, forecast=forecast(sampler, earlier, picks))
        case.shielded = np.concatenate([earlier, picks])
        case.rounds.append(attempt)
        if observer:
            observer(case, sampler, earlier)
        return attempt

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
