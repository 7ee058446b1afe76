"""Drives the engine through an archive, on a clock that follows its events."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from sparseshield import progress
from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.engine.core import Engine, Planned
from sparseshield.engine.policy import Policy
from sparseshield.engine.risk import read_risk
from sparseshield.engine.setting import Setting
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import scratch_ledger
from sparseshield.posts.batch import PLACE
from sparseshield.posts.events import record
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.timeline import Timeline, filled
from sparseshield.times import DAY, FOREVER, NO_DATE, SECOND, machine_time

_NEVER = 2 * FOREVER
_CASES_AT_ONCE = 2000
_FOLLOWS_AT_ONCE = 50_000


class Replay:
    """The engine sees each event when it arrives, so a decision knows only the past."""

    def __init__(self, timeline: Timeline, policy: Policy, setting: Setting) -> None:
        policy = msgspec.structs.replace(policy, holdout=0.0, act_on="flag")  # a history has no shields or moderators
        self._timeline, self._policy = copy(timeline), policy
        self._timeline.events = timeline.events.copy()  # the rules write into them
        self._arrivals = np.ascontiguousarray(timeline.events["arrived"])
        self.now = int(self._arrivals[0]) if len(self._arrivals) else 0
        self._follows, self._follow_arrivals = _in_order_of_arrival(timeline)
        self._follows_taken = 0
        self._method_name = setting.method_name(policy)
        self._cases = Cases(scratch_ledger())
        if policy.risk:
            setting = replace(setting, risks=dict(read_risk(policy.risk).select("user", "risk").iter_rows()))
        self.engine = Engine(policy, self._cases, lambda: self.now, Community(policy, quick_keys), setting)

    def rounds(self) -> Iterator[Planned]:
        """Take all the events, and yield each attempt as it is made."""
        arrivals, prompts, taken = self._arrivals, self._prompts(), 0
        end = int(arrivals.max(initial=self.now)) + max(self._policy.delay, SECOND)  # nothing is known of what follows
        with progress.task(f"Deciding by {self._method_name}", len(arrivals)) as advance:
            while True:
                # Events can be taken in one go until something is due, or one of them may have made it so.
                due = self._cases.next_due()
                prompt = int(prompts.searchsorted(taken))
                prompted = int(arrivals[prompts[prompt]]) + self._policy.delay if prompt < len(prompts) else _NEVER
                until = min(_NEVER if due is None else due, prompted)
                stop = int(arrivals.searchsorted(until, "right"))
                self._take_follows(min(until, end))
                if stop > taken:
                    self.now = int(arrivals[stop - 1])
                    self.engine.take(self._timeline, taken, stop)
                    advance(stop - taken)
                    taken = stop
                if until > end:
                    return
                self.now = until
                while planned := self.engine.plan_next():
                    yield planned

    def post_of(self, case_id: int) -> str:
        return self._cases.existing(case_id).post_id

    def cases(self) -> Iterator[Case]:
        """Those that are not erased, in the order of their flags."""
        after = 0
        while cases := self._cases.following(after, _CASES_AT_ONCE):
            yield from cases
            after = cases[-1].id

    def _take_follows(self, until: int) -> None:
        stop = int(self._follow_arrivals.searchsorted(until, "right"))
        for start in range(self._follows_taken, stop, _FOLLOWS_AT_ONCE):
            follows = self._follows[start : min(start + _FOLLOWS_AT_ONCE, stop)]
            self.now = max(self.now, follows["time"][-1])
            self.engine.take_follows(follows)
        self._follows_taken = stop

    def _prompts(self) -> np.ndarray:
        """The events that can make a post due: flags, passes of flagged posts, and erasures."""
        events = self._timeline.events
        is_flag = events["flags"] & record.FLAGGED != 0
        is_pass = (events["kind"] <= record.REPLY) & np.isin(events["post"], events["id"][is_flag])
        return np.flatnonzero(is_flag | is_pass | (events["kind"] == record.ERASURE))


def _in_order_of_arrival(timeline: Timeline) -> tuple[pl.DataFrame, np.ndarray]:
    """The follows, all dated. An undated one comes with the line before it, and one from a list before everything."""
    batch, arrivals = timeline.batch, timeline.events["arrived"]
    if not (follows := batch.follows).height or not len(arrivals):
        return follows.clear(), np.zeros(0, np.int64)
    dates = filled(follows["time"], NO_DATE, np.int64)
    start = dates[dates != NO_DATE].min(initial=arrivals[0] + 1) - 1
    stand_ins = np.full(len(dates), start)
    if PLACE in follows:
        places = timeline.places()
        by_place = np.argsort(places, kind="stable")[np.count_nonzero(places < 0) :]
        lines_before = places[by_place].searchsorted(filled(follows[PLACE], -1, np.int64))
        stand_ins = np.maximum.accumulate(np.append(start, arrivals[by_place]))[lines_before]
    dates = np.where((dates == NO_DATE) | (dates > max(machine_time() + DAY, arrivals[-1])), stand_ins, dates)
    order = np.argsort(dates, kind="stable")
    return follows[order].with_columns(time=dates[order]), dates[order]
