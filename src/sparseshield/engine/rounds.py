"""One round of planning for a flagged post. Archives and the live service share it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sparseshield.cascade.coins import stream_key
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.engine.picks import Forecast, among, forecast, propose, survey, within_reach
from sparseshield.engine.policy import Policy
from sparseshield.graph.history import Times
from sparseshield.graph.network import NO_USERS, Mask
from sparseshield.graph.replay import Replay
from sparseshield.graph.user_ids import Users

_PROMPT_ROUNDS = 8


class Standing(NamedTuple):
    """A post as a round begins."""

    post_id: str
    number: int  # of this round, from 1
    author: Users  # empty if they are on no edge
    shown: int  # when the post first reached feeds
    reposters: Users  # whose reposts stand, in order
    times: Times  # of those reposts
    engaged: Users
    shielded: Users
    budget: int  # what is left of it
    leaks: Users = NO_USERS  # reposters whom the shields would have stopped, had they held


class Attempt(NamedTuple):
    """What a round found, which may be that nobody is worth adding."""

    time: int
    reposters: Users
    audience: Users  # the author's
    exposed: Users  # whom a source could pass the post to directly, other than sources
    picks: Users = NO_USERS
    forecast: Forecast | None = None  # None if nobody is exposed
    needed_method: bool = False  # if not, too little was at stake for any method to shield anybody
    silenced: Users = NO_USERS  # shielded sources, whose audiences are among the picks


def pause_after(round_count: int, delay: float) -> float:
    """Seconds until a post may be planned again. They double, so that a viral post is not planned for every repost.

    >>> pause_after(8, 60), pause_after(10, 60)
    (0, 240)
    """
    overdue = round_count - _PROMPT_ROUNDS
    return max(delay, 1) * 2**overdue if overdue > 0 else 0


class Rounds:
    """Plans on the network of a replay as it stands. Nobody in `is_exempt` is picked."""

    def __init__(self, replay: Replay, policy: Policy, is_exempt: Mask, seed: int, threads: int) -> None:
        self._replay, self._policy, self._is_exempt, self._seed = replay, policy, is_exempt, seed
        self._sampler = Sampler(replay.network, Origins(NO_USERS), seed, threads)

    @contextmanager
    def planning(
        self, post: Standing, preventive: Users | None = None, *, silences: bool = False
    ) -> Iterator[tuple[Attempt, Sampler]]:
        """Yields the attempt, and the cascades behind its forecast, which hold only within the block.

        With a `preventive` set no method runs, and the picks are its members whom the post reaches. If it `silences`,
        a member who is a source is shielded too, which picks their whole audience.
        """
        replay, network = self._replay, self._replay.network
        author = post.author[network.out_degrees(post.author) > 0]  # else only later events gave them a number
        times = np.concatenate([np.full(len(author), post.shown), post.times])
        with replay.spreading(author, post.reposters, times):
            sources = np.sort(np.concatenate([author, post.reposters]))
            exposed = audience = network.audience(author)
            if len(post.reposters):
                exposed = network.audience(sources)
                exposed = exposed[~among(exposed, sources)]
            attempt = Attempt(replay.time, post.reposters, audience, exposed)
            seed = int(stream_key(self._seed, f"{post.post_id} {post.number}"))
            sampler = self._sampler.moved(Origins(sources), seed)
            if len(exposed):
                holding = post.shielded[~among(post.shielded, sources)]
                attempt = attempt._replace(forecast=survey(sampler, holding))
                if preventive is None:
                    attempt = self._by_method(post, attempt, sampler, holding)
                else:
                    attempt = self._from_set(post, attempt, sampler, holding, preventive, silences)
            if len(attempt.picks):
                if len(post.leaks):  # what their reposts lead to was counted as saved in an earlier round
                    sampler = sampler.moved(Origins(sources[~among(sources, post.leaks)]), seed)
                attempt = attempt._replace(forecast=forecast(sampler, post.shielded, attempt.picks))
            yield attempt, sampler

    def _by_method(self, post: Standing, attempt: Attempt, sampler: Sampler, holding: Users) -> Attempt:
        assert attempt.forecast
        stake = attempt.forecast.reach - len(sampler.origins.users)
        if stake < self._policy.min_saving:
            return attempt
        picks = propose(sampler, self._policy, post.budget, holding, post.engaged, self._is_exempt, stake)
        return attempt._replace(picks=picks, needed_method=True)

    def _from_set(
        self, post: Standing, attempt: Attempt, sampler: Sampler, holding: Users, members: Users, silences: bool
    ) -> Attempt:
        network, sources = sampler.network, sampler.origins.users
        passed_over = np.concatenate([sources, post.engaged, post.shielded])

        def allowed(users: Users) -> Users:
            return users[~among(users, passed_over) & ~self._is_exempt[users]]

        spreaders = members[among(members, sources)] if silences else NO_USERS
        silenced = spreaders[[len(allowed(network.audience(user))) > 0 for user in spreaders[:, None]]][: post.budget]
        audience = allowed(network.audience(silenced))
        reached = allowed(within_reach(sampler, np.concatenate([holding, audience]), members))
        picks = np.concatenate([audience, reached[: post.budget - len(silenced)]])
        return attempt._replace(picks=picks, silenced=silenced)
