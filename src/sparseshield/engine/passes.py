"""A record of who passed on which flagged post, for a driver that reports it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.growing import MISSING


class Pass(NamedTuple):
    case_id: int
    user: str
    arrived: int


class Passes:
    """The passes of flagged posts. They are kept after they leave the window, and after their decisions expire."""

    def __init__(self) -> None:
        self._by_event: dict[int, Pass] = {}

    def add(self, event: int, made: Pass) -> None:
        self._by_event[event] = made

    def undo(self, event: int) -> None:
        self._by_event.pop(event, None)

    def by_post(self, cases: Iterable[Case], community: Community) -> dict[str, list[str]]:
        """List each post's users once, in order, from the flag on. Authors and erased users are left out."""
        passes = list(self._by_event.values())
        erasures = community.registry.erased_until(community.keys([made.user for made in passes], "account"))
        by_case: defaultdict[int, list[Pass]] = defaultdict(list)
        for made, erasure in zip(passes, erasures.tolist(), strict=True):
            if made.user and erasure == MISSING:
                by_case[made.case_id].append(made)
        found = {}
        for case in cases:
            users = (made.user for made in by_case[case.id] if made.arrived >= case.flagged_at)
            found[case.post_id] = [user for user in dict.fromkeys(users) if user != case.author]
        return found
