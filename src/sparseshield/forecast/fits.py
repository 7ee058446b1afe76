"""The models that a forecast had in the course of a history, so that several replays need learn them only once."""

from bisect import bisect_right

from sparseshield.forecast.model import Model, prior


class Fits:
    """Each model of a community, with the time from which it served. The first is the shipped prior."""

    def __init__(self) -> None:
        self._models = [prior()]
        self._times: list[int] = []  # of all but the first

    def note(self, time: int, model: Model) -> None:
        """Record the model that serves at this time, which is no earlier than any time noted before."""
        if model is not self._models[-1]:
            self._models.append(model)
            self._times.append(time)

    def at(self, time: int) -> Model:
        """Return the latest model that knows nothing of what came after this time."""
        return self._models[bisect_right(self._times, time)]
