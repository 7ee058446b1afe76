"""The forecast for one community: it predicts for a post, and refits its model as events come."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparseshield.forecast.candidates import Moment
from sparseshield.forecast.examples import TiesAt
from sparseshield.forecast.features import FeatureBuilder, Ties
from sparseshield.forecast.learning import FitRequest, fitted
from sparseshield.forecast.model import FIRST_HAND, ONWARD, SPAN_SHARES, SPANS, exposures_for, prior
from sparseshield.forecast.past import Past
from sparseshield.graph.network import Floats
from sparseshield.graph.user_ids import Users
from sparseshield.scratch import Pages
from sparseshield.times import HOUR

_SOON = 2 * HOUR
# A pass that would come through someone else counts for less: that one may be shielded, or else brings another round.
_SECOND_HAND_SHARE = 0.3
_NEW_SHARE = 0.1  # the model is refitted once this share of the events is new
_MIN_NEW_EVENTS = 1000
_EVENTS_FOR_A_MOMENT = 2  # a fit draws at most one moment for so many new events
# The FIRST values are for a history that is all new, and the FURTHER ones for `_NEW_SHARE`. Others are interpolated.
_FIRST_MOMENTS = 3000
_FURTHER_MOMENTS = 800
_FIRST_MEMORY = 0.5  # the share of the events over which a post's chance of being drawn halves
_FURTHER_MEMORY = 0.2


class Forecast(NamedTuple):
    """What is expected of a post in the time that its decision has left, if nobody were shielded."""

    users: Users
    chances: Floats  # that each passes the post on
    urgencies: Floats  # the share of that chance which lies in the next two hours
    onward: Floats  # the further passes that would then come through each
    other_passes: float  # by everyone else

    def places_of(self, users: Users) -> Users:
        """Return the places of these candidates in `users`. Each must be among them."""
        order = np.argsort(self.users)
        return order[self.users[order].searchsorted(users)].astype(np.int32)


class Forecaster:
    """Holds a community's model, which starts as the shipped prior."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.model = prior()
        self._features = FeatureBuilder()
        self._learnt_until = 0  # the number of an event
        self._is_learning = False

    def predict(self, past: Past, moment: Moment, ties: Ties, time_left: int, most: int) -> Forecast:
        """Forecast the next `time_left` of a post, for up to `most` candidates."""
        users, features = self._features.describe(past, moment, ties, most)
        rates = self.model.rates(features)
        exposures = exposures_for(np.array([time_left, min(time_left, _SOON)]))
        in_all, soon = (rates[:, None, :SPANS] * exposures).sum(axis=2).T
        # The last row is for everyone else. An expected count x gives the chance 1 - exp(-x) of at least one pass.
        in_any_way = -np.expm1(-in_all[:-1])
        first_hand = -np.expm1(-rates[:-1, FIRST_HAND] * (exposures[0] @ SPAN_SHARES))
        chances = first_hand + _SECOND_HAND_SHARE * (in_any_way - first_hand)
        urgencies = -np.expm1(-soon[:-1]) / np.maximum(in_any_way, 1e-12)
        other_passes = max(in_all[-1] + in_any_way.sum() - chances.sum(), 0.0)
        return Forecast(users, chances, urgencies, rates[:-1, ONWARD].astype(np.float64), float(other_passes))

    def is_behind(self, past: Past) -> bool:
        """Whether enough new events have come for another fit, and none is under way."""
        new_count = past.end - self._learnt_until
        return not self._is_learning and new_count >= max(_NEW_SHARE * (past.end - past.first), _MIN_NEW_EVENTS)

    def prepare_fit(self, past: Past, end_time: int, ties_at: TiesAt, pages: Pages) -> Callable[[], None]:
        """Return the work of refitting on a `past` that is set apart. Forecasts may go on meanwhile."""
        event_count = past.end - past.first
        new_count = past.end - self._learnt_until
        new_share = min(new_count / max(event_count, 1), 1)
        moment_count = int(np.interp(new_share, [_NEW_SHARE, 1], [_FURTHER_MOMENTS, _FIRST_MOMENTS]))
        memory = np.interp(new_share, [_NEW_SHARE, 1], [_FURTHER_MEMORY, _FIRST_MEMORY])
        request = FitRequest(
            past=past,
            since=past.end - int(event_count * memory),
            end_time=end_time,
            moment_count=min(moment_count, new_count // _EVENTS_FOR_A_MOMENT),
            ties_at=ties_at,
            pages=pages,
        )
        self._learnt_until = past.end
        self._is_learning = True

        def learn() -> None:
            try:
                self.model = fitted(self.model, request, np.random.default_rng([self._seed, event_count]))
            finally:
                self._is_learning = False

        return learn
