"""Records a round in a case's plan, with names, estimates and a picture in place of numbers."""

from dataclasses import replace

import numpy as np

from sparseshield.cascade.example import ExampleCascade
from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.engine.decision import CascadePicture, Outcome, Round
from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.outlook import Outlook, Picks, Saving, among
from sparseshield.engine.plan import ERASED_USER, CasePlan, estimate_with
from sparseshield.engine.reasons import ties_with
from sparseshield.engine.situation import Situation
from sparseshield.graph.user_ids import Users
from sparseshield.times import to_text

_AUDIENCE_CHECKED = 2000  # so many of an audience are enough to estimate the share whose feeds we control


class Recorder:
    def __init__(
        self, case: Case, post: Situation, outlook: Outlook, community: Community, options: DriverOptions
    ) -> None:
        self._case = case
        self._post = post
        self._outlook = outlook
        self._options = options
        self._names = community.names

    def without_round(self, plan: CasePlan, *, is_capped: bool) -> CasePlan:
        """Record why a plan that shields nobody has got nobody in this round either."""
        if plan.rounds:
            return replace(plan, outcome=Outcome.CAPPED) if is_capped else plan
        plan = self._as_of_now(plan, self._outlook.audience)
        if not is_capped and not plan.audience_count and not len(self._outlook.exposed):
            return replace(plan, outcome=Outcome.NO_AUDIENCE, estimate=None)
        flat = np.array([len(self._post.sources) + self._outlook.stake])
        nothing_saved = Saving(reach=float(flat[0]), gains=np.zeros(0), variance=0.0, runs=0)
        estimate = estimate_with(None, nothing_saved, before=flat, after=flat)
        return replace(plan, outcome=Outcome.CAPPED if is_capped else Outcome.NOT_WORTH, estimate=estimate)

    def with_round(self, plan: CasePlan, picks: Picks, efficacy: float) -> CasePlan:
        """Add the picks to the plan. `efficacy` is the share of shields that is known to hold."""
        post = self._post
        outlook = self._outlook
        saving = outlook.saving(picks.users)
        saved = float(saving.gains.sum())
        before = np.array([saving.reach + saved])
        after = np.array([saving.reach])
        if self._options.draws_curves:
            before, after = outlook.curves(picks.users, saving)
        shielded = np.concatenate([post.shielded, picks.users])
        picture = plan.picture
        is_best = all(efficacy * saved > sum(other.gains) for other in plan.rounds)
        if is_best and self._options.wants_picture(self._case, saving):
            picture = self._picture(outlook.example(picks.users, saving), shielded)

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

    def _picture(self, cascade: ExampleCascade, shielded: Users) -> CascadePicture:
        return CascadePicture(
            post_id=self._case.post_id,
            users=[name or ERASED_USER for name in self._names(cascade.users)],
            parents=cascade.parents.tolist(),
            shielded=among(cascade.users, shielded).tolist(),
            still_reached=cascade.still_reached.tolist(),
        )

    def _as_of_now(self, plan: CasePlan, audience: Users) -> CasePlan:
        feeds = self._options.feeds
        candidate_share = 1.0 if len(audience) else 0.0
        if feeds and len(audience):
            checked = self._names(audience[:_AUDIENCE_CHECKED])
            candidate_share = len(feeds.read_by(checked)) / len(checked)
        return replace(
            plan,
            decided_at=to_text(self._post.time),
            sources=[self._case.author, *self._names(self._post.reposters[: self._options.most_sources])],
            audience_count=len(audience),
            candidate_share=candidate_share,
        )
