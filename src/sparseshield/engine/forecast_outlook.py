"""A post's outlook according to the forecast. Rounds plan on it when the probabilities are `learned`."""

import numpy as np

from sparseshield.cascade.example import ExampleCascade, example_cascade
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.engine.outlook import ROUND_EFFORT, Barred, Choose, Saving, ShieldRanking, among
from sparseshield.engine.policy import Policy
from sparseshield.engine.situation import Situation
from sparseshield.forecast.forecaster import Forecast
from sparseshield.forecast.small_network import (
    best_first,
    build_small_network,
    direct_chances,
    no_shields,
    passes_by_step,
    shield_in_turn,
)
from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.network import Floats, Mask, Network
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.problem import Problem
from sparseshield.sorting import distinct

# A post is among strangers if most of its users so far are newcomers, and shielding every candidate would hold little.
_MIN_NEWCOMERS = 10
_HELD_SHARE = 0.25


class ForecastOutlook:
    """An `Outlook` on the small network of the forecast's candidates.

    Estimated savings are multiplied by the calibration's `factor`, which leaves the order of the picks as it is.
    """

    def __init__(
        self, post: Situation, forecast: Forecast, graph: LiveGraph, policy: Policy, scratch: Users, factor: float
    ) -> None:
        self._factor = factor
        self._post = post
        self._forecast = forecast
        self._graph = graph
        self._policy = policy
        self._network = build_small_network(graph.network, forecast, scratch)
        self._shields = no_shields(self._network)
        self._earlier = np.flatnonzero(among(forecast.users, post.shielded)).astype(np.int32)
        held = shield_in_turn(self._network, self._shields, self._earlier).sum()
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
        further = self._network.further_passes
        post = self._post
        if post.newcomer_count < max(_MIN_NEWCOMERS, len(post.events) / 2):
            return False
        everyone = np.arange(len(self._forecast.users), dtype=np.int32)
        held = shield_in_turn(self._network, no_shields(self._network), everyone).sum()
        return bool(held < _HELD_SHARE * further)

    def rank(self, choose: Choose | None, budget: int, is_barred: Barred) -> ShieldRanking:
        is_free = ~is_barred(self._forecast.users) & ~self._shields.is_shielded
        if choose is None:
            return self._rank_greedily(budget, is_free)
        return self._rank_by_method(choose, budget, is_free)

    def saving(self, picks: Users) -> Saving:
        places = self._forecast.places_of(picks)
        shields = self._shields.copy()
        gains = self._factor * shield_in_turn(self._network, shields, places)
        reach = len(self._post.sources) + max(self.stake - float(gains.sum()), 0.0)
        worths = shields.worths[places]
        # A user's own pass is one toss of a coin, and what comes through it is about geometric.
        variance = np.maximum(gains * (2 * worths - 1) - gains**2, 0).sum()
        return Saving(reach, gains, float(variance), runs=0)

    def curves(self, picks: Users, saving: Saving) -> tuple[Floats, Floats]:
        source_count = len(self._post.sources)
        is_shielded = self._shields.is_shielded.copy()
        further = saving.reach - source_count
        before = passes_by_step(self._network, is_shielded, further + saving.gains.sum())
        is_shielded[self._forecast.places_of(picks)] = True
        after = passes_by_step(self._network, is_shielded, further)
        return source_count + np.append(0, before), source_count + np.append(0, after)

    def example(self, picks: Users, saving: Saving) -> ExampleCascade:
        """Draw a cascade among the candidates alone, since nothing says who the other users would be."""
        sampler, members = self._sampler()
        shielded = np.concatenate([self._earlier, self._forecast.places_of(picks)])
        reach = len(sampler.origins.users) + float(self._forecast.chances.sum())
        cascade = example_cascade(sampler, shielded, reach, float(saving.gains.sum()))
        return cascade._replace(users=members[cascade.users])

    def _rank_greedily(self, budget: int, is_free: Mask) -> ShieldRanking:
        """A user whose chance lies mostly beyond the next hours counts for less, since a later round knows more."""
        weights = np.sqrt(self._forecast.urgencies) * is_free
        least_gain = self._policy.min_gain / self._factor
        places, gains = best_first(self._network, self._shields.copy(), weights, budget, least_gain)
        priorities = np.minimum.accumulate(gains * weights[places])
        return ShieldRanking(self._forecast.users[places], self._factor * gains, priorities)

    def _rank_by_method(self, choose: Choose, budget: int, is_free: Mask) -> ShieldRanking:
        budget = min(budget, int(is_free.sum()))
        if not budget:
            return ShieldRanking()
        sampler, members = self._sampler()
        sources = sampler.origins.users
        forbidden = np.append(~is_free, np.ones(len(sources), np.bool_))
        problem = Problem(sampler.network, budget, sources, forbidden, sampler.seed, effort=ROUND_EFFORT)
        places = choose(problem, members)
        gains = shield_in_turn(self._network, self._shields.copy(), places.astype(np.int32))
        return ShieldRanking.in_order(self._forecast.users[places], gains)._replace(gains=self._factor * gains)

    def _audience_of(self, sources: Users, followers: Users) -> Users:
        post = self._post
        audience = distinct(np.concatenate([self._graph.audience(sources, post.window_end), followers]))
        return audience[~among(audience, post.ties.blocked)]

    def _sampler(self) -> tuple[Sampler, Users]:
        """Return a sampler of the small network, and its users. The sources come after the candidates.

        Each candidate gets an edge from the source who is likeliest to reach them, or else from the first.
        """
        post = self._post
        graph = self._graph.network
        users = self._forecast.users
        sources = post.sources
        count = len(users)
        edges = graph.edges_from(sources)
        tails = np.repeat(np.arange(len(sources)), graph.out_degrees(sources))
        is_known = among(graph.heads[edges], users)
        order = np.argsort(graph.probabilities[edges[is_known]], kind="stable")
        nearest = np.zeros(count, np.int64)
        nearest[self._forecast.places_of(graph.heads[edges[is_known]])[order]] = tails[is_known][order]

        starts, heads, probabilities = self._network.outward
        network = Network.from_edges(
            count + len(sources),
            np.concatenate([np.repeat(np.arange(count), np.diff(starts)), count + nearest]).astype(np.int32),
            np.concatenate([heads, np.arange(count, dtype=np.int32)]),
            np.concatenate([probabilities, direct_chances(self._network)]),
        )
        origins = Origins(np.arange(count, network.size, dtype=np.int32))
        sampler = Sampler(network, origins, post.round_seed(self._policy.seed), threads=1)
        return sampler, np.concatenate([users, sources])
