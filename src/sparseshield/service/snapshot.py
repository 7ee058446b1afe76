"""The influence graph as of one rebuild, ready to plan on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from sparseshield.engine.plan import names
from sparseshield.engine.rounds import Rounds
from sparseshield.graph.history import History
from sparseshield.graph.network import NO_USERS
from sparseshield.graph.probability.models import LEARNED
from sparseshield.graph.replay import Replay
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.methods import load_method
from sparseshield.immunization.problem import Problem
from sparseshield.jobs.archive import replay_model
from sparseshield.posts import PostBatch, merge
from sparseshield.service.settings import Settings


class Snapshot:
    """Rounds change its arrays while they run, so one thread plans on it at a time."""

    def __init__(self, batches: Iterable[PostBatch], settings: Settings, now: int) -> None:
        self.probability, self._settings = replay_model(settings.probability), settings
        categories = pl.Categories.random()
        events = merge(batch.compacted(categories) for batch in batches)
        self.event_count = events.posts.height + events.interactions.height
        history = History.of(events, via_edges=self.probability == LEARNED)
        history = replace(history, frame=history.frame.select())
        del events  # at ten million events, each stage must free the one before
        times = history.events.times
        self.span = (int(times[0]), int(times[-1])) if len(times) else None
        self.ids, self.edge_count = history.users, len(history.heads)
        self.replay = Replay(history, self.probability, keeps_rows=False)
        self.replay.advance(max(now, history.last_date))
        self.replay.work_out()

        hashes = self.ids.hash().to_numpy()
        self._by_hash = np.argsort(hashes).astype(np.int32)
        self._hashes = hashes[self._by_hash]
        self._is_exempt = self.ids.is_in(list(settings.policy.exempt)).to_numpy()
        self.is_controlled = np.ones(len(self.ids), np.bool_)  # whose feed we can change
        self._is_ruled_out = self._is_exempt.copy()
        self.rounds = Rounds(self.replay, settings.policy, self._is_ruled_out, settings.seed, threads=1)

    def places(self, users: Sequence[str] | pl.Series) -> Users:
        """Each user's number, or -1 for one who is on no edge."""
        if not len(users) or not len(self.ids):
            return np.full(len(users), -1, np.int32)
        wanted = pl.Series(users, dtype=pl.String)
        nearest = self._by_hash[np.searchsorted(self._hashes, wanted.hash().to_numpy()) % len(self._hashes)]
        return np.where((self.ids.gather(nearest) == wanted).to_numpy(), nearest, np.int32(-1))

    def numbers(self, users: Sequence[str] | pl.Series) -> Users:
        places = self.places(users)
        return places[places >= 0]

    def control_only(self, users: Sequence[str]) -> None:
        self.is_controlled[:], self._is_ruled_out[:] = False, True
        self.control(users)

    def control(self, users: Sequence[str]) -> None:
        numbers = self.numbers(users)
        self.is_controlled[numbers], self._is_ruled_out[numbers] = True, self._is_exempt[numbers]

    def preventive_set(self, risk: Mapping[str, float] | None) -> list[str]:
        """Best first. `min-spread` draws its sources by their `risk`."""
        settings, network, weights = self._settings, self.replay.network, np.zeros(len(self.ids) + 1)
        if risk:
            weights[self.places(list(risk))] = list(risk.values())  # strangers fall on the spare last entry
        budget = min(settings.budget, int((~self._is_ruled_out).sum()))
        known = weights[:-1] if weights[:-1].any() else None
        problem = Problem(network, budget, NO_USERS, self._is_ruled_out, settings.seed, source_weights=known)
        return names(load_method(settings.preventive_method).choose(problem).users, self.ids) if budget else []
