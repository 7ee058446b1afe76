"""Drives the engine through an archive, on a clock that follows its events."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from sparseshield import progress
from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.engine.core import Engine, Planned
from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.policy import Policy
from sparseshield.engine.risk import read_risk
from sparseshield.forecast.fits import Fits
from sparseshield.forecast.schedule import REVIEW_AGES
from sparseshield.growing import Records
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import scratch_ledger
from sparseshield.posts.batch import PostBatch, joined
from sparseshield.posts.events import record
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.history import History
from sparseshield.scratch import IN_MEMORY
from sparseshield.times import FOREVER, NO_DATE, SECOND

_NEVER = 2 * FOREVER
_CASES_AT_ONCE = 2000
_FOLLOWS_AT_ONCE = 50_000


class Replay:
    """Gives the engine each event of a history when it arrives, so that a decision knows only the past.

    Events go in in large runs, which is quick. A run stops at the next *pause*: a time at which a round may fall due.
    """

    def __init__(self, history: History, policy: Policy, options: DriverOptions) -> None:
        policy = msgspec.structs.replace(policy, holdout=0.0, act_on="flag")  # a history has no shields or moderators
        self._history = history
        self._policy = policy
        self._method_name = options.method_name(policy)
        self.now = history.start
        self.made_up_time: int | None = None  # given to undated events that came after all others, if any did
        self._cases = Cases(scratch_ledger())
        if policy.risk:
            options = replace(options, risks=dict(read_risk(policy.risk).select("user", "risk").iter_rows()))
        community = Community(policy, quick_keys, history.new_registry(policy.window))
        self.engine = Engine(policy, self._cases, lambda: self.now, community, options)
        self._follows = PostBatch().follows  # of the current part, and what is left of the one before
        self._follow_times = np.zeros(0, np.int64)
        self._follows_taken = 0
        self._pause = _NEVER
        self._reviews = np.array([_NEVER])  # further pauses, in order, where no case asks for them

    def rounds(self) -> Iterator[Planned]:
        """Take all the events, and yield each attempt as it is made."""
        for _ in self._pauses(f"Deciding by {self._method_name}", opens_cases=True):
            while planned := self.engine.plan_next():
                yield planned

    def fits(self) -> Fits:
        """Take all the events, and only learn the forecast, at the times at which any method may have a round."""
        fits = Fits()
        with self.engine.community.graph.loading():
            for _ in self._pauses("Learning the forecast", opens_cases=False):
                self.engine.learn()
                fits.note(self.now, self.engine.model)
        return fits

    def post_of(self, case_id: int) -> str:
        return self._cases.existing(case_id).post_id

    def cases(self) -> Iterator[Case]:
        """Yield the cases that are not erased, in the order of their flags."""
        after = 0
        while cases := self._cases.following(after, _CASES_AT_ONCE):
            yield from cases
            after = cases[-1].id

    def _pauses(self, activity: str, *, opens_cases: bool) -> Iterator[None]:
        """Take all the events, and yield at each pause."""
        last_arrival = self.now
        with progress.task(activity, self._history.event_count) as advance:
            for timeline in self._history:
                last_arrival = int(timeline.events[-1]["arrived"])
                self._note_made_up_time(timeline.events)
                yield from self._pauses_during(timeline, advance, opens_cases)
        end = last_arrival + max(self._policy.delay, SECOND)  # nothing is known of what follows
        while self._pause <= end:
            self._take_follows(self._pause)
            yield from self._pausing()
        self._take_follows(end)

    def _pauses_during(self, part: Timeline, advance: Callable[[float], None], opens_cases: bool) -> Iterator[None]:
        """Take a part of the history, and yield at the pauses before its last event."""
        timeline = copy(part)
        timeline.events = IN_MEMORY.copy(part.events, len(part.events))  # the rules write into them
        self._add_follows(part.batch.follows)
        arrivals = np.ascontiguousarray(timeline.events["arrived"])
        triggers = self._triggers(timeline.events)
        if not opens_cases:
            triggers = triggers[timeline.events["kind"][triggers] != record.ERASURE]  # most concern no case
            self._add_reviews(timeline.events)
            timeline.events["flags"] &= ~np.uint16(record.FLAGGED | record.SUSPECTED)
        taken = 0
        while True:
            next_trigger = int(triggers.searchsorted(taken))
            if next_trigger < len(triggers):
                self._pause = min(self._pause, int(arrivals[triggers[next_trigger]]) + self._policy.delay)
            stop = int(arrivals.searchsorted(self._pause, "right"))
            self._take_follows(min(self._pause, int(arrivals[-1])))
            if stop > taken:
                self.now = int(arrivals[stop - 1])
                self.engine.take(timeline, taken, stop)
                advance(stop - taken)
                taken = stop
            if taken == len(arrivals):
                return
            yield from self._pausing()

    def _pausing(self) -> Iterator[None]:
        """Yield once, with the clock at the pause, and then set the next one."""
        self.now = self._pause
        yield
        due = self._cases.next_due()
        self._reviews = self._reviews[self._reviews.searchsorted(self.now, "right") :]
        self._pause = min(_NEVER if due is None else due, int(self._reviews[0]))

    def _add_reviews(self, events: Records) -> None:
        flagged_at = events["arrived"][events["flags"] & record.FLAGGED != 0]
        self._reviews = np.union1d(self._reviews, np.add.outer(flagged_at, REVIEW_AGES))

    def _take_follows(self, until: int) -> None:
        stop = int(self._follow_times.searchsorted(until, "right"))
        while self._follows_taken < stop:
            follows = self._follows.slice(self._follows_taken, min(stop - self._follows_taken, _FOLLOWS_AT_ONCE))
            self._follows_taken += follows.height
            self.now = max(self.now, int(self._follow_times[self._follows_taken - 1]))
            self.engine.take_follows(follows)

    def _add_follows(self, follows: pl.DataFrame) -> None:
        waiting = self._follows.slice(self._follows_taken)
        self._follows = joined([PostBatch(follows=waiting), PostBatch(follows=follows)]).follows.rechunk()
        self._follow_times = self._follows["time"].to_numpy()
        self._follows_taken = 0

    def _triggers(self, events: Records) -> np.ndarray:
        """Return the places of the events that can make a round due: flags, passes of flagged posts, and erasures."""
        is_flag = events["flags"] & record.FLAGGED != 0
        is_pass = (events["kind"] <= record.REPLY) & self._history.flagged.has(events["post"])
        return np.flatnonzero(is_flag | is_pass | (events["kind"] == record.ERASURE))

    def _note_made_up_time(self, events: Records) -> None:
        undated = events["arrived"][events["time"] == NO_DATE]
        if len(undated):
            self.made_up_time = None if undated[-1] in events["time"] else int(undated[-1])
