"""`min-spread` on a post's small network: its candidates, and the graph's edges among them.

The forecast says what each shield would prevent alone: the user's chance, times their own pass and those that come
through it. The network says how shields overlap. Chances here are a few in a thousand, which sampled cascades cannot
tell blocked, so the greedy search works on expected values. Those are exact where paths do not meet.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from sparseshield.forecast.forecaster import Forecast
from sparseshield.forecast.past import Numbers
from sparseshield.graph.network import Floats, Mask, Network
from sparseshield.graph.user_ids import Users
from sparseshield.jit import helper, kernel

_MIN_DIRECT_SHARE = 0.02  # of a user's chance, which no shield on others takes away
_MIN_CHANGE = 0.01  # of a value; a smaller one is not followed further
_DEEPEST = 6  # steps along the edges
_MIN_STEP_SHARE = 1e-3  # of all further passes; a curve ends at a step that adds less


class Edges(NamedTuple):
    """Edges grouped by one of their ends. Those of user u lie from `starts[u]` to `starts[u + 1]`."""

    starts: Numbers
    others: Users
    probabilities: Floats


class SmallNetwork(NamedTuple):
    """A post's candidates and the edges among them. Users are numbered by their place in the `Forecast`."""

    outward: Edges
    inward: Edges
    chances: Floats
    worths: Floats  # a user's own pass, and those that come through it
    other_passes: float

    @property
    def further_passes(self) -> float:
        return float(self.chances.sum()) + self.other_passes


class Shields(NamedTuple):
    """A network's chances and worths, with some users shielded."""

    chances: Floats
    worths: Floats
    is_shielded: Mask

    def copy(self) -> "Shields":
        return Shields(self.chances.copy(), self.worths.copy(), self.is_shielded.copy())


def build_small_network(graph: Network, forecast: Forecast, places: Users) -> SmallNetwork:
    """Join the forecast with the graph's edges. `places` is scratch space: a zero for each of the graph's users."""
    worths = 1 + forecast.onward
    outward, inward = _edges(graph, forecast.users, forecast.chances, worths, places)
    return SmallNetwork(outward, inward, forecast.chances, worths, forecast.other_passes)


def no_shields(network: SmallNetwork) -> Shields:
    return Shields(network.chances.copy(), network.worths.copy(), np.zeros(len(network.chances), np.bool_))


@kernel
def _edges(graph: Network, users: Users, chances: Floats, worths: Floats, places: Users) -> tuple[Edges, Edges]:
    """Return the outward and the inward edges among the users.

    The graph's probabilities are scaled down until they explain no more than the forecast expects at either end.
    """
    size = len(users)
    capacity = 0
    for place in range(size):
        places[users[place]] = place + 1
        capacity += min(graph.ends[users[place]] - graph.starts[users[place]], size)
    starts = np.zeros(size + 1, np.int64)
    heads = np.empty(capacity, np.int32)
    probabilities = np.empty(capacity, np.float64)
    inflows = np.zeros(size, np.float64)
    in_starts = np.zeros(size + 1, np.int64)
    count = 0
    for tail in range(size):
        explained = 0.0
        for edge in range(graph.starts[users[tail]], graph.ends[users[tail]]):
            head = places[graph.heads[edge]] - 1
            if head >= 0 and graph.probabilities[edge] > 0:
                heads[count] = head
                probabilities[count] = graph.probabilities[edge]
                explained += probabilities[count] * worths[head]
                count += 1
        starts[tail + 1] = count
        for edge in range(starts[tail], count):
            probabilities[edge] *= min((worths[tail] - 1) / explained, 1.0)
            inflows[heads[edge]] += chances[tail] * probabilities[edge]
            in_starts[heads[edge] + 1] += 1
    for place in range(size):
        places[users[place]] = 0
        in_starts[place + 1] += in_starts[place]

    tails = np.empty(count, np.int32)
    in_probabilities = np.empty(count, np.float64)
    filled = np.zeros(size, np.int64)
    for tail in range(size):
        for edge in range(starts[tail], starts[tail + 1]):
            head = heads[edge]
            probabilities[edge] *= min((1 - _MIN_DIRECT_SHARE) * chances[head] / (inflows[head] + 1e-300), 1.0)
            tails[in_starts[head] + filled[head]] = tail
            in_probabilities[in_starts[head] + filled[head]] = probabilities[edge]
            filled[head] += 1
    return Edges(starts, heads[:count], probabilities[:count]), Edges(in_starts, tails, in_probabilities)


@kernel
def shield_in_turn(network: SmallNetwork, shields: Shields, picks: Users) -> Floats:
    """Add the picks to `shields`, and return what each saves given those before it."""
    gains = np.empty(len(picks), np.float64)
    for turn in range(len(picks)):
        gains[turn] = _shield(network, shields, int64(picks[turn]))
    return gains


@kernel
def best_first(
    network: SmallNetwork, shields: Shields, weights: Floats, most: int, least: float
) -> tuple[Users, Floats]:
    """Shield whoever has the highest gain times weight, again and again, while that gain is at least `least`."""
    picks = np.empty(min(most, len(weights)), np.int32)
    gains = np.empty(len(picks), np.float64)
    count = 0
    while count < len(picks):
        best = -1
        highest = 0.0
        for user in range(len(weights)):
            gain = shields.chances[user] * shields.worths[user]
            if gain * weights[user] > highest and gain >= least and not shields.is_shielded[user]:
                best = user
                highest = gain * weights[user]
        if best < 0:
            break
        picks[count] = best
        gains[count] = _shield(network, shields, best)
        count += 1
    return picks[:count], gains[:count]


@helper
def _shield(network: SmallNetwork, shields: Shields, user: int) -> float:
    """Shield a user, and return the gain. Users downstream become less likely, and those upstream are worth less."""
    gain = shields.chances[user] * shields.worths[user]
    shields.is_shielded[user] = True
    _lower(network.outward, shields.chances, 0.0, shields.is_shielded, user, shields.chances[user], int64(0))
    _lower(network.inward, shields.worths, 1.0, shields.is_shielded, user, shields.worths[user], int64(0))
    return gain


@helper
def _lower(edges: Edges, values: Floats, floor: float, is_shielded: Mask, user: int, loss: float, depth: int) -> None:
    """Pass a user's loss along their edges, and on from there for as long as the change matters."""
    for edge in range(edges.starts[user], edges.starts[user + 1]):
        other = edges.others[edge]
        if not is_shielded[other]:
            change = min(loss * edges.probabilities[edge], values[other] - floor)
            values[other] -= change
            if depth < _DEEPEST and change > _MIN_CHANGE * (values[other] + change) * (1 + depth) ** 2:
                _lower(edges, values, floor, is_shielded, int64(other), change, depth + 1)


def direct_chances(network: SmallNetwork) -> Floats:
    """Return the part of each user's chance that does not come through the other candidates."""
    return np.maximum(network.chances - _passed_on(network, network.chances), 0)


def passes_by_step(network: SmallNetwork, is_shielded: Mask, total: float) -> Floats:
    """Return how the `total` of further passes builds up, step by step from the sources."""
    starts, heads, probabilities = network.outward
    tails = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    # What would come through each candidate to users who are no candidates.
    outside = network.worths - 1 - np.bincount(tails, probabilities * network.worths[heads], len(network.worths))
    steps = [max(network.other_passes - float(network.chances @ outside), 0.0)]
    reached = direct_chances(network)
    while len(steps) < _DEEPEST and reached.sum() > _MIN_STEP_SHARE * total:
        reached = reached * ~is_shielded
        steps[-1] += reached.sum()
        steps.append(float(reached @ outside))
        reached = _passed_on(network, reached)
    totals = np.cumsum(steps)
    return totals * (total / totals[-1]) if totals[-1] > 0 else np.array([total])


def _passed_on(network: SmallNetwork, chances: Floats) -> Floats:
    starts, heads, probabilities = network.outward
    return np.bincount(heads, np.repeat(chances, np.diff(starts)) * probabilities, len(chances)).astype(np.float64)
