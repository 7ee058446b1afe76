"""From a round's numbers to the plan that people read."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.engine.decision import CascadePicture, Outcome, Round
from sparseshield.engine.outlook import Outlook, Saving, among
from sparseshield.engine.plan import ERASED_USER, Plan, estimate_with
from sparseshield.engine.reasons import ties_with
from sparseshield.engine.setting import Setting
from sparseshield.engine.situation import Situation
from sparseshield.graph.network import NO_USERS, Floats
from sparseshield.graph.user_ids import Users
from sparseshield.times import to_text

_AUDIENCE_CHECKED = 2000  # for the share whose feeds we control


class Picks(NamedTuple):
    users: Users = NO_USERS
    priorities: Floats = np.zeros(0)  # as in a `Ranking`
    cost: int = 0  # of the budget
    silenced: Users = NO_USERS  # shielded sources, whose audiences are among the users


class Recorder:
    def __init__(self, case: Case, post: Situation, outlook: Outlook, community: Community, setting: Setting) -> None:
        self._case, self._post, self._outlook, self._setting = case, post, outlook, setting
        self._names = community.names

    def without_round(self, plan: Plan, *, is_capped: bool) -> Plan:
        """For a plan that shields nobody, and gets nobody."""
        if plan.rounds:
            return replace(plan, outcome=Outcome.CAPPED) if is_capped else plan
        plan = self._as_of_now(plan, self._outlook.audience)
        if not is_capped and not plan.audience_count and not len(self._outlook.exposed):
            return replace(plan, outcome=Outcome.NO_AUDIENCE, estimate=None)
        flat = np.array([len(self._post.sources) + self._outlook.stake])
        estimate = estimate_with(None, Saving(float(flat[0]), np.zeros(0), 0.0, 0), flat, flat)
        return replace(plan, outcome=Outcome.CAPPED if is_capped else Outcome.NOT_WORTH, estimate=estimate)

    def with_round(self, plan: Plan, picks: Picks, efficacy: float) -> Plan:
        """`efficacy` is the share of the shields that is known to hold."""
        post, outlook = self._post, self._outlook
        saving = outlook.saving(picks.users)
        saved = float(saving.gains.sum())
        before, after = np.array([saving.reach + saved]), np.array([saving.reach])
        if self._setting.draws_curves:
            before, after = outlook.curves(picks.users, saving)
        shielded = np.concatenate([post.shielded, picks.users])
        picture = plan.picture
        is_best = all(efficacy * saved > sum(other.gains) for other in plan.rounds)
        if is_best and self._setting.wants_picture(self._case, saving):
            users, parents, still_reached = outlook.example(picks.users, saving)
            pictured = [name or ERASED_USER for name in self._names(users)]
            marks = among(users, shielded).tolist(), still_reached.tolist()
            picture = CascadePicture(self._case.post_id, pictured, parents.tolist(), *marks)

        gains = (efficacy * saving.gains).tolist()
        added = Round(to_text(post.time), 1 + len(post.reposters), self._names(picks.users), gains)
        audience = outlook.audience
        return replace(
            self._as_of_now(plan, audience),
            outcome=Outcome.SHIELDED,
            users=plan.users + added.users,
            feeds_touched=plan.feeds_touched + len(added.users),
            rounds=[*plan.rounds, added],
            audience_share=float(among(audience, shielded).sum() / max(len(audience), 1)),
            estimate=estimate_with(plan.estimate if plan.rounds else None, saving, before, after, efficacy),
            efficacy=efficacy,
            spent=plan.spent + picks.cost,
            shielded_sources=plan.shielded_sources + self._names(picks.silenced),
            ties=ties_with(plan, picks.users, post, audience),
            picture=picture,
        )

    def _as_of_now(self, plan: Plan, audience: Users) -> Plan:
        candidate_share = float(len(audience) > 0)
        if (feeds := self._setting.feeds) and (checked := self._names(audience[:_AUDIENCE_CHECKED])):
            candidate_share = len(feeds.read_by(checked)) / len(checked)
        return replace(
            plan,
            decided_at=to_text(self._post.time),
            sources=[self._case.author, *self._names(self._post.reposters[: self._setting.most_sources])],
            audience_count=len(audience),
            candidate_share=candidate_share,
        )
