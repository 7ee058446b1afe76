"""What each user's shield has been worth in the worlds sampled so far."""

import numpy as np

from sparseshield.graph.network import NO_USERS, Floats, Mask
from sparseshield.graph.user_ids import Users
from sparseshield.sorting import distinct


class Worth:
    """Weighted means over batches of worlds, for the users whom some world has reached."""

    def __init__(self, user_count: int) -> None:
        self.users: Users = NO_USERS
        self.means: Floats = np.empty(0)
        self.worlds = 0
        self._places = np.zeros(user_count, np.int32)  # in `users`, counted from 1
        self._weight = 0.0  # of all the worlds
        self._squares: Floats = np.empty(0)  # of each batch's weighted distance from the mean, summed
        self._last_useful = np.empty(0, np.int64)  # the count of worlds when a user last saved anyone

    def add(self, users: Users, saved: Floats | Users, worlds: int, weight: float = 1.0) -> None:
        """Add a batch of worlds, in which these users' shields saved so many. A user may occur several times."""
        self._admit(distinct(users[self._places[users] == 0]))
        totals = np.bincount(self.places(users), saved, len(self.users))
        deviations = weight * (totals - worlds * self.means)
        self._weight += weight * worlds
        self.means += deviations / self._weight
        self._squares += deviations**2 * (1 - weight * worlds / self._weight)
        self.worlds += worlds
        self._last_useful[totals > 0] = self.worlds

    def places(self, users: Users) -> Users:
        return self._places[users] - 1

    def errors(self) -> Floats:
        """Return the standard errors of the means."""
        return np.sqrt(self._squares) / self._weight

    def is_outdated(self) -> Mask:
        """Mark who has saved nobody in the later half of the worlds, as when other shields keep the post from them."""
        return self._last_useful <= self.worlds // 2

    def _admit(self, users: Users) -> None:
        if not len(users):
            return
        self._places[users] = len(self.users) + 1 + np.arange(len(users))
        self.users = np.concatenate([self.users, users])
        zeros = np.zeros(len(users), np.int64)
        self.means = np.concatenate([self.means, zeros])
        self._squares = np.concatenate([self._squares, zeros])
        self._last_useful = np.concatenate([self._last_useful, zeros])
