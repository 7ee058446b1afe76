"""The graph's say in a forecast. It has much in a very young community, and where posts keep to known edges."""

import numpy as np

from sparseshield.engine.outlook import among
from sparseshield.engine.situation import Situation
from sparseshield.forecast.forecaster import Prospects
from sparseshield.graph.live.graph import LiveGraph

_GROWN_UP = 1000  # events, until which the few known meetings say more than the forecast's prior
_MOST_SHARE = 0.8  # the rest keeps followers and likely strangers in view
_LEAST_GUESS = 0.04  # a new community's prior must give a user without a tie this chance, or they are left alone
_LEAST_KNOWN = 0.3  # of the passes; where fewer come along known edges, the graph only adds noise


def with_graphs_view(prospects: Prospects, post: Situation, graph: LiveGraph, event_count: int) -> Prospects:
    """Mix in the chances along the sources' own edges, and what would come along each candidate's."""
    youth = max(1 - event_count / _GROWN_UP, 0)
    share = max(_MOST_SHARE * youth, graph.known_edge_share - _LEAST_KNOWN)
    if share <= 0 or not len(prospects.users):
        return prospects
    with graph.spreading(post.author, post.reposters, post.source_ages, post.window_end):
        edges = graph.network.edges_from(post.sources)
        heads, probabilities = graph.network.heads[edges], graph.network.probabilities[edges]
    is_candidate = among(heads, prospects.users)
    misses = np.ones(len(prospects.users))
    places = prospects.places_of(heads[is_candidate])
    np.multiply.at(misses, places, 1 - probabilities[is_candidate])
    chances = (1 - share) * prospects.chances + share * (1 - misses)
    is_follower = among(prospects.users, np.concatenate([post.ties.followers, post.ties.sources_followers]))
    is_kept = (misses < 1) | is_follower | (chances >= youth * _LEAST_GUESS)
    onward = (1 - share) * prospects.onward + share * graph.strengths(prospects.users)
    return Prospects(
        users=prospects.users[is_kept],
        chances=chances[is_kept],
        urgencies=prospects.urgencies[is_kept],
        onward=onward[is_kept],
        other_passes=(1 - share) * prospects.other_passes,
    )
