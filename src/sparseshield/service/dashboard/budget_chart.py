"""Benefit and cost against the budget."""

import numpy as np
from numpy.typing import NDArray

from sparseshield.report import BLUE, ORANGE, chart


def draw_budgets(saved: NDArray[np.float64], feeds: NDArray[np.float64]) -> str:
    """Each has a total for every budget from 0."""
    budgets = np.unique(np.linspace(0, len(saved) - 1, 200).round().astype(int))
    with chart(xlabel="Budget: users shielded from one post", ylabel="% of the plans as made") as drawn:
        for totals, colour, label in (saved, BLUE, "Users saved"), (feeds, ORANGE, "Feeds touched"):
            drawn.axes.plot(budgets, 100 * totals[budgets] / (totals[-1] or 1), color=colour, label=label)
        drawn.axes.set(xlim=(0, None), ylim=(0, None))
        drawn.scale("x", whole=True)
    return drawn.image
