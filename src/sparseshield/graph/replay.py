"""The influence graph as it stood at a moment, kept up to date in place as time moves on."""

import numpy as np

from sparseshield.graph.history import END_OF_TIME, History
from sparseshield.graph.network import Floats, Network, Offsets, distinct, sum_hazards
from sparseshield.graph.probability import DEGREE_MODELS, LEARNED, modelled_probabilities

_PRIOR_PASSES, _PRIOR_CHANCES = 0.1, 2.0


class Replay:
    """`network` shows only what had happened by the last `advance`.

    A step costs its events and the rows that they touch. Under a model that depends on degrees it costs every edge.
    """

    def __init__(self, history: History, model: str) -> None:
        self.history, self.model = history, model
        edge_count, user_count = len(history.heads), len(history.users)
        self.counts = np.zeros(edge_count, np.int64)  # interactions that stand on each edge
        self._passes, self._chances = np.zeros(edge_count, np.int64), np.zeros(user_count, np.int64)
        self._ends = history.offsets[:-1].copy()
        self._probabilities, self._hazards = np.zeros(edge_count), np.zeros(edge_count)
        self.network = Network.viewing(
            history.offsets[:-1], self._ends, history.heads, self._probabilities, self._hazards
        )

        undone = np.flatnonzero(history.removed <= END_OF_TIME)
        self._undone = undone[np.argsort(history.removed[undone], kind="stable")]
        self._clocks = history.times, history.removed[self._undone], history.post_times
        self._done = [0, 0, 0]

    def advance(self, time: int = END_OF_TIME) -> None:
        """Apply every event up to and including `time`, which may not go back."""
        history, stops = self.history, [int(np.searchsorted(clock, time, "right")) for clock in self._clocks]
        events, removals, posts = map(slice, self._done, stops)
        self._done = stops
        changed = [history.post_authors[posts]]
        np.add.at(self._chances, history.post_authors[posts], 1)
        for rows, sign in ((events, 1), (self._undone[removals], -1)):
            edges = history.edges[rows].astype(np.int64)
            np.add.at(self.counts, edges, sign)
            np.add.at(self._passes, edges[history.passes_on[rows]], sign)
            np.maximum.at(self._ends, history.tails[edges], edges + 1)
            changed.append(history.tails[edges])

        users = (
            np.arange(len(self._ends), dtype=np.int32)
            if self.model in DEGREE_MODELS
            else distinct(np.concatenate(changed))
        )
        edges = self.network.edges_from(users)
        self._probabilities[edges] = 0
        if len(standing := edges[self.counts[edges] > 0]):
            self._probabilities[standing] = self._probabilities_of(standing)
        sum_hazards(self.network, users.astype(np.int64), self._hazards)

    def _probabilities_of(self, edges: Offsets) -> Floats:
        tails, heads = self.history.tails[edges], self.history.heads[edges]
        if self.model == LEARNED:
            passes = self._passes[edges]
            return (passes + _PRIOR_PASSES) / (np.maximum(self._chances[tails], passes) + _PRIOR_CHANCES)
        return modelled_probabilities(self.model, tails, heads, len(distinct(np.concatenate([tails, heads]))))
