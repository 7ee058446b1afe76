"""The service's checks of itself, whose findings show in the health."""

import random
from collections.abc import Callable, Sequence
from sqlite3 import Connection

from sparseshield.engine.policy import Policy
from sparseshield.ledger import views
from sparseshield.ledger.cases import Cases
from sparseshield.service.health import Health
from sparseshield.times import FOREVER, SECOND, Clock

_BACKLOG = "backlog"
_MIN_BACKLOG_SECONDS = 5
_CASES_CHECKED = 3  # of the newest, and as many from some earlier time
_PROBLEM_SECONDS = 60


def check_backlog(db: Connection, policy: Policy, now: int, health: Health) -> None:
    """Report a problem while any flagged post has waited too long for its plan."""
    backlog = views.backlog(db, now)
    limit_seconds = max(policy.fallback_seconds, _MIN_BACKLOG_SECONDS)
    if backlog.oldest is not None and now - backlog.oldest > limit_seconds * SECOND:
        cause = f"{backlog.case_count:,} flagged posts wait for a plan, some for over {limit_seconds:g} seconds"
        health.report(_BACKLOG, cause, log=_BACKLOG not in health.problems)  # the count changes all the time
    else:
        health.resolve(_BACKLOG)


def check_demotions(
    db: Connection, policy: Policy, clock: Clock, health: Health, demoted: Callable[[str, Sequence[str]], set[str]]
) -> None:
    """Take a few active decisions, and report any whose post is not `demoted` for one of its shielded users."""
    now = clock()
    some_expiry = now + random.randrange(policy.lifetime + 1)
    newest = views.latest_shielded(db, _CASES_CHECKED, 2 * FOREVER, now)
    earlier = views.latest_shielded(db, _CASES_CHECKED, some_expiry, now)
    for case in newest + earlier:
        viewers = ["anyone"] if case.everyone else case.shielded
        if viewers and demoted(random.choice(viewers), [case.post_id]):
            continue
        has_just_changed = Cases(db).get(case.id) != case or not case.is_open(clock())
        if not has_just_changed:
            health.report("demotion", f"re-ranking does not obey decision {case.id}", _PROBLEM_SECONDS)
