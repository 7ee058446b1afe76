"""What each user's shield has been worth in the worlds sampled so far."""

import numpy as np

from sparseshield.graph.network import NO_USERS, Floats, Mask, distinct
from sparseshield.graph.user_ids import Users


class Worth:
    """Weighted means for the users whom some world has reached. Batches go in turn to one of two halves."""

    def __init__(self, user_count: int) -> None:
        self.users: Users = NO_USERS
        self.worlds = 0
        self._places = np.zeros(user_count, np.int32)  # in `users`, counted from 1
        self._sums = np.empty((2, 0))
        self._weights = np.zeros(2)
        self._last_useful = np.empty(0, np.int64)  # the count of worlds when a user last saved anyone
        self._batches = 0

    def add(self, users: Users, saved: Floats, worlds: int, weight: float) -> None:
        """A batch of worlds, in which these shields saved so many. A user may stand several times."""
        self._admit(distinct(users[self._places[users] == 0]))
        totals = np.bincount(self.places(users), saved, len(self.users))
        half = self._batches % 2
        self._sums[half] += weight * totals
        self._weights[half] += weight * worlds
        self._batches += 1
        self.worlds += worlds
        self._last_useful[totals > 0] = self.worlds

    def places(self, users: Users) -> Users:
        return self._places[users] - 1

    def means(self) -> Floats:
        return (self._sums[0] + self._sums[1]) / self._weights.sum()  # type: ignore[no-any-return]

    def halves(self) -> Floats:
        """Two rows of means, from different worlds."""
        return self._sums / self._weights[:, None]

    def is_outdated(self) -> Mask:
        """Who has saved nobody in the later half of the worlds, as when other shields keep the post from them."""
        return self._last_useful <= self.worlds // 2

    def _admit(self, users: Users) -> None:
        if not len(users):
            return
        self._places[users] = len(self.users) + 1 + np.arange(len(users))
        self.users = np.concatenate([self.users, users])
        self._sums = np.hstack([self._sums, np.zeros((2, len(users)))])
        self._last_useful = np.concatenate([self._last_useful, np.zeros(len(users), np.int64)])
