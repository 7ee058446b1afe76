"""Blends the graph's probabilities into a forecast.

The graph has a large share in a very young community, and in one where posts keep to known edges.
"""

import numpy as np

from sparseshield.engine.outlook import among
from sparseshield.engine.situation import Situation
from sparseshield.forecast.forecaster import Forecast
from sparseshield.graph.live.graph import LiveGraph

_MATURE_EVENT_COUNT = 1000  # until then, the few known edges say more than the forecast's prior
_MAX_SHARE = 0.8  # the rest keeps followers and likely strangers in view
_MIN_UNTIED_CHANCE = 0.04  # in a new community, a user without a tie to a source is dropped below this chance
_MIN_KNOWN_EDGE_SHARE = 0.3  # of the passes; where fewer come along known edges, the graph only adds noise


def blended_with_graph(forecast: Forecast, post: Situation, graph: LiveGraph, event_count: int) -> Forecast:
    """Mix in the chances along the sources' own edges, and what would come along each candidate's."""
    youth = max(1 - event_count / _MATURE_EVENT_COUNT, 0)
    share = max(_MAX_SHARE * youth, graph.known_edge_share - _MIN_KNOWN_EDGE_SHARE)
    if share <= 0 or not len(forecast.users):
        return forecast
    with graph.spreading(post.author, post.reposters, post.source_ages, post.window_end):
        edges = graph.network.edges_from(post.sources)
        heads = graph.network.heads[edges]
        probabilities = graph.network.probabilities[edges]
    is_candidate = among(heads, forecast.users)
    misses = np.ones(len(forecast.users))  # each candidate's chance that no source reaches them
    places = forecast.places_of(heads[is_candidate])
    np.multiply.at(misses, places, 1 - probabilities[is_candidate])
    chances = (1 - share) * forecast.chances + share * (1 - misses)
    is_follower = among(forecast.users, np.concatenate([post.ties.followers, post.ties.sources_followers]))
    is_kept = (misses < 1) | is_follower | (chances >= youth * _MIN_UNTIED_CHANCE)
    onward = (1 - share) * forecast.onward + share * graph.strengths(forecast.users)
    return Forecast(
        users=forecast.users[is_kept],
        chances=chances[is_kept],
        urgencies=forecast.urgencies[is_kept],
        onward=onward[is_kept],
        other_passes=(1 - share) * forecast.other_passes,
    )
