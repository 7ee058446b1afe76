"""The Budget page's chart. It has a module of its own, so that the drawing process imports little."""

import numpy as np

from sparseshield.graph.network import Floats
from sparseshield.report import BLUE, ORANGE, chart


def draw_budgets(feeds: Floats, saved: Floats, chosen: float) -> str:
    """Draw the reposts saved against the feeds spent, with a dot at the chosen allowance."""
    data = {"feeds_per_post": feeds, "saved": saved}
    with chart(data, xlabel="Feeds for a flagged post, on average", ylabel="Reposts prevented (estimate)") as drawn:
        drawn.axes.plot(feeds, saved, color=BLUE)
        drawn.axes.plot(chosen, np.interp(chosen, feeds, saved), "o", color=ORANGE)
        drawn.axes.set(xlim=(0, min(feeds[-1], max(4 * chosen, 50))), ylim=(0, None))
    return drawn.image
