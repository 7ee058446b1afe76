"""The steps on a case that events, moderators and planning have in common."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from sparseshield.engine import reporting
from sparseshield.engine.cap import room_for
from sparseshield.engine.case import Case, Status
from sparseshield.engine.community import Community
from sparseshield.engine.holdout import is_drawn
from sparseshield.engine.plan import ERASED_USER
from sparseshield.engine.policy import Policy
from sparseshield.engine.store import Repost, Store
from sparseshield.growing import MISSING
from sparseshield.posts.events import record, rules
from sparseshield.posts.events.keys import signed

LATEST_SOURCES = 100  # so many of a post's reposters are enough to say what is at stake


class Casework:
    """Holds the policy, the store and the community for everything that changes cases."""

    def __init__(self, policy: Policy, store: Store, community: Community, now: int) -> None:
        self.policy = policy
        self.store = store
        self.community = community
        self.latest_planned = now  # the date of the newest post that has been planned for

    def begin(self, earlier: Case | None, case: Case, post_number: int) -> Case:
        """Store a case whose life begins, with the reposts that its post has had."""
        community = self.community
        post = community.registry.book.posts[post_number]
        interactions = community.registry.entries(community.registry.interactions_with(post_number))
        reposts = interactions[interactions["kind"] == record.REPOST]
        sources = [*community.user_with_key(post["author"]).tolist(), *reposts["user"][-LATEST_SOURCES:].tolist()]
        stake = sum(map(community.graph.stake, sources))
        case = self.with_holdout_drawn(replace(case, stake=stake, harm=stake), int(post["key"]))
        if case.suspicion:
            case = case.suspected()
        case = self.store.save(earlier, case, case.flagged_at) if earlier else self.store.add(case)
        post["case"] = case.id
        named = zip(reposts["id"].tolist(), community.names(reposts["user"]), strict=True)
        self.store.add_reposts([Repost(case.id, key, None, user) for key, user in named if key])
        return case

    def with_holdout_drawn(self, case: Case, post_key: int) -> Case:
        """Decide at random, by the post's key, whether the case is held out."""
        policy = self.policy
        return replace(case, held_out=policy.holds_out and case.may_be_held_out and is_drawn(post_key, policy.holdout))

    def with_parent(self, case: Case, parent: str | None, parent_author: int = 0) -> Case:
        """Record the post that this one answers, unless that post or its author has gone."""
        if case.parent or not parent:
            return case
        registry = self.community.registry
        (number,) = registry.post_numbers(self.community.keys([parent], "post")).tolist()
        if number != MISSING:
            if registry.book.posts[number]["state"] >= rules.GONE:
                return case
            parent_author = int(registry.book.posts[number]["author"]) or parent_author
        if not parent_author and (named := reporting.author_in(parent)):
            (parent_author,) = self.community.keys([named], "account").tolist()
        if registry.erased_until(np.array([parent_author], np.uint64))[0] != MISSING:
            return case
        return replace(case, parent=parent, parent_author=signed(parent_author) or None)

    def save_with_shields(self, before: Case, after: Case, now: int) -> Case:
        """Store a case whose shields may have come into force, or gone out of it."""
        if after.everyone or after.ending == Status.SUSPECTED:  # it no longer shows what its group of the trial does
            self.leave_trial(before, now)
        comes_into_force = after.shielded and not before.shielded and after.is_open(now)
        if comes_into_force:
            after = self._with_allowed_shields(after, now)
        return self.store.save(before, after, now)

    def leave_trial(self, case: Case, now: int) -> None:
        """Take the case out of the holdout's comparison, unless its trial has already run to its end."""
        if case.may_be_held_out and now < case.expires_at:
            self.store.trials.drop(case.id)

    def reschedule_after_late_history(self, authors: list[str], earliest: int, now: int) -> None:
        """Give these authors' posts another round if events from before them, dated `earliest` on, arrive late."""
        for case in self.store.by_authors(authors, open_at=now):
            if case.plan and earliest < (case.shown or case.flagged_at):
                self.store.save(case, case.rescheduled(now, self.policy), now)

    def give_up(self, cases: dict[str, int], now: int) -> None:
        """Lift each user's shield in the case with that id, to make room under their daily cap."""
        for case_id in sorted(set(cases.values())):
            case = self.store.get(case_id)
            assert case and case.plan
            users = [user for user, other in cases.items() if other == case_id]
            self.store.save(case, replace(case, plan=case.plan.lifted(users)), now)

    def without(self, case: Case, users: Iterable[str], now: int, *, are_erased: bool = False) -> Case:
        """Lift these users' shields, and plan again with the budget that this frees."""
        gone = set(users).intersection(case.picked)
        if not case.plan or not gone:
            return case
        plan = case.plan.lifted(gone) if case.is_open(now) else case.plan
        if are_erased:
            kept = {*plan.users, *gone, ERASED_USER}
            plan = replace(plan, users=[user for user in case.plan.users if user in kept]).unnamed(gone)
        return replace(case, plan=plan).rescheduled(now, self.policy)

    def _with_allowed_shields(self, case: Case, now: int) -> Case:
        """Lift the shields of users who were erased, made exempt or capped while the case was not in force."""
        policy = self.policy
        case = self.without(case, self.store.being_forgotten(), now, are_erased=True)
        case = self.without(case, map(str, policy.exempt), now)
        room = room_for(self.store, case.shielded, case.author, policy.daily_cap, now, is_pressing=True)
        self.give_up(room.given_up, now)
        return self.without(case, room.full, now)
