"""The preventive strategy's one set of users, chosen anew from time to time."""

import numpy as np

from sparseshield.engine.community import Community
from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.outlook import Barred
from sparseshield.engine.policy import Policy
from sparseshield.graph.network import NO_USERS
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING
from sparseshield.immunization.methods import load_method
from sparseshield.immunization.own_methods import choose_on_network
from sparseshield.immunization.problem import Problem
from sparseshield.times import MINUTE, NO_DATE, duration

_GROWTH = 1.1  # the set is chosen anew once the graph's edges have grown by this factor


class PreventiveSet:
    """The users who are shielded from every flagged post. `min-spread` draws its sources by the driver's `risks`."""

    def __init__(self, community: Community, policy: Policy, options: DriverOptions, is_barred: Barred) -> None:
        self._community = community
        self._policy = policy
        self._options = options
        self._is_barred = is_barred
        self._keys = np.zeros(0, np.uint64)
        self._chosen_at = NO_DATE
        self._chosen_edge_count = 0

    def members(self, now: int) -> Users:
        """Return the set, best first. It is chosen anew if it is old, or if the graph has grown."""
        registry = self._community.registry
        graph = self._community.graph
        is_old = now - self._chosen_at >= duration(self._policy.preventive_minutes, MINUTE)
        if is_old or graph.edge_count > _GROWTH * self._chosen_edge_count:
            self._chosen_at = now
            self._chosen_edge_count = graph.edge_count
            users = graph.users()
            self._keys = registry.book.users["key"][users[self._choose_among(users)]]
        numbers = registry.user_numbers(self._keys)
        return numbers[numbers != MISSING].astype(np.int32)

    def _choose_among(self, users: Users) -> Users:
        policy = self._policy
        community = self._community
        community.graph.work_out()
        forbidden = self._is_barred(users)
        budget = min(policy.budget, int((~forbidden).sum()))
        if not budget:
            return NO_USERS
        weights = np.zeros(len(community.registry.book.users) + 1)  # unknown users fall on the spare last entry
        if risks := self._options.risks:
            weights[community.registry.user_numbers(community.keys(list(risks), "account"))] = list(risks.values())
        known = weights[users] if weights[users].any() else None
        network = community.graph.network.among(users)
        problem = Problem(network, budget, NO_USERS, forbidden, policy.seed, source_weights=known)
        if own := self._options.own_method:
            return choose_on_network(own, problem, community.names(users))
        return load_method(policy.method).choose(problem).users
