"""A post's outlook by the forecast, which is what `learned` probabilities plan on."""

import numpy as np

from sparseshield.cascade.coins import stream_key
from sparseshield.cascade.example import ExampleCascade, example_cascade
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.engine.outlook import Barred, Choose, Ranking, Saving, among
from sparseshield.engine.policy import Policy
from sparseshield.engine.situation import Situation
from sparseshield.forecast import spread
from sparseshield.forecast.forecaster import Prospects
from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.network import Floats, Network, distinct
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.problem import Problem

# A post is among strangers if most of its users so far are newcomers, and shielding every candidate would hold little.
_FEWEST_NEWCOMERS = 10
_HELD_SHARE = 0.25
_EFFORT = 0.05


class Forecasted:
    """The estimates of savings are multiplied by `factor`, which leaves the order of the picks as it is."""

    def __init__(
        self, post: Situation, prospects: Prospects, graph: LiveGraph, policy: Policy, scratch: Users, factor: float
    ) -> None:
        self._factor = factor
        self._post, self._prospects, self._graph, self._policy = post, prospects, graph, policy
        self._network = spread.small_network(graph.network, prospects, scratch)
        self._shields = spread.no_shields(self._network)
        self._earlier = np.flatnonzero(among(prospects.users, post.shielded)).astype(np.int32)
        held = spread.shield_in_turn(self._network, self._shields, self._earlier).sum()
        self.stake = max(self._network.further_passes - float(held), 0.0)

    @property
    def audience(self) -> Users:
        return self._audience_of(self._post.author, self._post.ties.followers)

    @property
    def exposed(self) -> Users:
        post = self._post
        exposed = self._audience_of(post.sources, np.concatenate([post.ties.followers, post.ties.sources_followers]))
        return exposed[~among(exposed, post.sources)]

    @property
    def is_among_strangers(self) -> bool:
        further, post = self._network.further_passes, self._post
        if post.newcomer_count < max(_FEWEST_NEWCOMERS, len(post.events) / 2):
            return False
        everyone = np.arange(len(self._prospects.users), dtype=np.int32)
        held = spread.shield_in_turn(self._network, spread.no_shields(self._network), everyone).sum()
        return bool(held < _HELD_SHARE * further)

    def rank(self, choose: Choose | None, budget: int, is_barred: Barred) -> Ranking:
        """A user whose chance lies mostly beyond the next hours can wait, since by then more is known."""
        users, shields = self._prospects.users, self._shields.copy()
        is_free = ~is_barred(users) & ~shields.is_shielded
        if choose is None:
            weights = np.sqrt(self._prospects.urgencies) * is_free
            places, gains = spread.best_first(
                self._network, shields, weights, budget, self._policy.min_gain / self._factor
            )
            return Ranking(users[places], self._factor * gains, np.minimum.accumulate(gains * weights[places]))
        if not (budget := min(budget, int(is_free.sum()))):
            return Ranking()
        sampler, members = self._sampler()
        sources = sampler.origins.users
        forbidden = np.append(~is_free, np.ones(len(sources), np.bool_))
        places = choose(Problem(sampler.network, budget, sources, forbidden, sampler.seed, effort=_EFFORT), members)
        gains = spread.shield_in_turn(self._network, shields, places.astype(np.int32))
        return Ranking.in_order(users[places], gains)._replace(gains=self._factor * gains)

    def saving(self, picks: Users) -> Saving:
        places, shields = self._prospects.places_of(picks), self._shields.copy()
        gains = self._factor * spread.shield_in_turn(self._network, shields, places)
        reach = len(self._post.sources) + max(self.stake - float(gains.sum()), 0.0)
        worths = shields.worths[places]
        # A user's own pass is one toss of a coin, and what comes through it is about geometric.
        variance = np.maximum(gains * (2 * worths - 1) - gains**2, 0).sum()
        return Saving(reach, gains, float(variance), 0)

    def curves(self, picks: Users, saving: Saving) -> tuple[Floats, Floats]:
        source_count = len(self._post.sources)
        is_shielded = self._shields.is_shielded.copy()
        further = saving.reach - source_count
        before = spread.passes_by_step(self._network, is_shielded, further + saving.gains.sum())
        is_shielded[self._prospects.places_of(picks)] = True
        after = spread.passes_by_step(self._network, is_shielded, further)
        return source_count + np.append(0, before), source_count + np.append(0, after)

    def example(self, picks: Users, saving: Saving) -> ExampleCascade:
        """Among the candidates alone, since nothing says who the others would be."""
        sampler, members = self._sampler()
        shielded = np.concatenate([self._earlier, self._prospects.places_of(picks)])
        reach = len(sampler.origins.users) + float(self._prospects.chances.sum())
        cascade = example_cascade(sampler, shielded, reach, float(saving.gains.sum()))
        return cascade._replace(users=members[cascade.users])

    def _audience_of(self, sources: Users, followers: Users) -> Users:
        post = self._post
        audience = distinct(np.concatenate([self._graph.audience(sources, post.window_end), followers]))
        return audience[~among(audience, post.ties.apart)]

    def _sampler(self) -> tuple[Sampler, Users]:
        """The small network as one that can be simulated, and its users. The sources come after the candidates.

        Each candidate hangs on the source who is likeliest to reach them, or else on the first.
        """
        post, graph, users = self._post, self._graph.network, self._prospects.users
        sources, count = post.sources, len(users)
        edges = graph.edges_from(sources)
        tails = np.repeat(np.arange(len(sources)), graph.out_degrees(sources))
        is_known = among(graph.heads[edges], users)
        order = np.argsort(graph.probabilities[edges[is_known]], kind="stable")
        nearest = np.zeros(count, np.int64)
        nearest[self._prospects.places_of(graph.heads[edges[is_known]])[order]] = tails[is_known][order]

        starts, heads, probabilities = self._network.outward
        network = Network.from_edges(
            count + len(sources),
            np.concatenate([np.repeat(np.arange(count), np.diff(starts)), count + nearest]).astype(np.int32),
            np.concatenate([heads, np.arange(count, dtype=np.int32)]),
            np.concatenate([probabilities, spread.direct_chances(self._network)]),
        )
        origins = Origins(np.arange(count, network.size, dtype=np.int32))
        seed = int(stream_key(self._policy.seed, f"{post.post_id} {post.round_number}"))
        return Sampler(network, origins, seed, 1), np.concatenate([users, sources])
