"""One round of planning for a flagged post, on the graph as it stands. Users are numbers here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sparseshield.cascade.coins import stream_key
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.engine.picks import Barred, Forecast, among, forecast, propose, survey, within_reach
from sparseshield.engine.policy import Policy
from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.network import NO_USERS, Offsets
from sparseshield.graph.user_ids import Users

_SMALL_STAKE = 5.0  # in cascades this small shields hardly interact, and one greedy pass of `min-spread` is enough


class Situation(NamedTuple):
    """A post as a round begins."""

    post_id: str
    number: int  # of this round, from 1
    time: int  # the stream's date
    window_end: int
    author: Users  # empty if they are not known to the graph
    reposters: Users  # whose reposts stand, in order
    ages: Offsets  # how long ago the author, and each of them, showed it
    engaged: Users
    shielded: Users
    budget: int  # what is left of it
    last_repost: int  # when it arrived
    leaks: Users  # reposters whom the shields would have stopped, had they held


class Picks(NamedTuple):
    users: Users = NO_USERS
    silenced: Users = NO_USERS  # shielded sources, whose audiences are among the users
    cost: int = 0  # of the budget


class Outlook:
    """How a post would spread from here. It holds only within the block of `Rounds.outlook`."""

    def __init__(self, post: Situation, sampler: Sampler, policy: Policy, is_hurried: bool) -> None:
        self.post, self.sampler = post, sampler
        self._policy, self._is_hurried = policy, is_hurried
        network, sources = sampler.network, sampler.origins.users
        self.audience = network.audience(post.author)
        self.exposed = self.audience  # whom a source could pass the post to directly, other than sources
        if len(post.reposters):
            exposed = network.audience(sources)
            self.exposed = exposed[~among(exposed, sources)]
        self._holding = post.shielded[~among(post.shielded, sources)]
        self._passed_over = np.concatenate([sources, post.engaged, post.shielded])
        self.survey = survey(sampler, self._holding, is_hurried=is_hurried) if len(self.exposed) else None
        self.stake = self.survey.reach - len(sources) if self.survey else 0.0  # the further reach without new picks

    def by_method(self, is_barred: Barred) -> Picks:
        policy, post = self._policy, self.post
        if not self.survey or self.stake < policy.min_saving:
            return Picks()
        is_quick = self._is_hurried or (policy.method == "min-spread" and self.stake < _SMALL_STAKE)
        users = propose(self.sampler, policy, post.budget, self._holding, self._or_passed(is_barred), is_quick=is_quick)
        return Picks(users, cost=len(users))

    def from_set(self, members: Users, is_barred: Barred) -> Picks:
        """The members whom the post reaches. One who is a source is shielded too, which picks their whole audience."""
        if not self.survey:
            return Picks()
        network, is_barred = self.sampler.network, self._or_passed(is_barred)

        def allowed(users: Users) -> Users:
            return users[~is_barred(users)]

        spreaders = members[among(members, self.sampler.origins.users)]
        has_audience = np.array([len(allowed(network.audience(user))) > 0 for user in spreaders[:, None]], np.bool_)
        silenced = spreaders[has_audience][: self.post.budget]
        audience = allowed(network.audience(silenced))
        reached = allowed(within_reach(self.sampler, np.concatenate([self._holding, audience]), members))
        reached = reached[: self.post.budget - len(silenced)]
        return Picks(np.concatenate([audience, reached]), silenced, len(silenced) + len(reached))

    def forecast(self, picks: Users) -> Forecast:
        """What the leaks lead to was counted as saved in an earlier round, so from here on they are no sources."""
        if len(self.post.leaks):
            sources, pilot = self.sampler.origins.users, self.sampler.pilot
            self.sampler = self.sampler.moved(Origins(sources[~among(sources, self.post.leaks)]), self.sampler.seed)
            self.sampler.pilot = pilot
        return forecast(self.sampler, self.post.shielded, picks)

    def _or_passed(self, is_barred: Barred) -> Barred:
        return lambda users: among(users, self._passed_over) | is_barred(users)


class Rounds:
    """Keeps the scratch space that rounds share."""

    def __init__(self, graph: LiveGraph, policy: Policy, threads: int) -> None:
        self._graph, self._policy = graph, policy
        self._sampler = Sampler(graph.network, Origins(NO_USERS), policy.seed, threads)

    @contextmanager
    def outlook(self, post: Situation, *, is_hurried: bool = False) -> Iterator[Outlook]:
        graph = self._graph
        if graph.network is not self._sampler.network:
            self._sampler = Sampler(graph.network, Origins(NO_USERS), self._policy.seed, self._sampler.threads)
        with graph.spreading(post.author, post.reposters, post.ages, post.window_end):
            sources = np.sort(np.concatenate([post.author, post.reposters]))
            seed = int(stream_key(self._policy.seed, f"{post.post_id} {post.number}"))
            yield Outlook(post, self._sampler.moved(Origins(sources), seed), self._policy, is_hurried)
