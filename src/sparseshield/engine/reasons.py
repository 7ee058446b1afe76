"""Why each user of a plan is shielded."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from sparseshield.engine.outlook import among
from sparseshield.engine.plan import CasePlan
from sparseshield.engine.situation import Situation
from sparseshield.graph.user_ids import Users
from sparseshield.report.formatting import ratio


class Tie(StrEnum):
    """What connected a user with the post when they were picked."""

    FOLLOWER = "follower"
    AUDIENCE = "audience"
    REPOSTER = "reposter"
    INDIRECT = "indirect"
    UNKNOWN = ""  # in a plan from before ties were recorded


_WORDS: dict[str, str] = {
    Tie.FOLLOWER: "They follow the author",
    Tie.AUDIENCE: "They have engaged with the author before",
    Tie.REPOSTER: "They follow someone who reposted it",
    Tie.INDIRECT: "Their activity and their ties to others suggest that it would reach them",
    Tie.UNKNOWN: "The post could travel through them",
}


class Reason(NamedTuple):
    user: str
    gain: float
    why: str


def ties_with(plan: CasePlan, users: Users, post: Situation, audience: Users) -> list[str]:
    """Return the ties that the plan has recorded, followed by those of a new round's users."""
    groups = {Tie.FOLLOWER: post.ties.followers, Tie.AUDIENCE: audience, Tie.REPOSTER: post.ties.sources_followers}
    added = np.select([among(users, group) for group in groups.values()], [*map(str, groups)], str(Tie.INDIRECT))
    return _recorded(plan) + added.tolist()


def reasons(plan: CasePlan) -> list[Reason]:
    """Explain each shield of the plan, in the order of picking."""
    ties = dict(zip((user for added in plan.rounds for user in added.users), _recorded(plan), strict=True))
    return [
        Reason(user, gain, f"{_WORDS[ties[user]]}, and shielding them saves an estimated {ratio(gain)} users.")
        for user, gain in zip(plan.shielded, plan.gains, strict=True)
    ]


def _recorded(plan: CasePlan) -> list[str]:
    missing_count = sum(len(added.users) for added in plan.rounds) - len(plan.ties)
    return plan.ties + [Tie.UNKNOWN.value] * missing_count
