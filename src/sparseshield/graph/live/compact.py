"""The graph of a whole archive, which follows its events as the live graph does, and is read once at their end."""

from typing import NamedTuple

import numpy as np

from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.live.probabilities import learn_probabilities
from sparseshield.graph.live.rows import HOLE, Rows, edge_numbers, no_rows
from sparseshield.graph.network import Floats, Offsets
from sparseshield.graph.probability.models import LEARNED
from sparseshield.graph.user_ids import Users
from sparseshield.growing import TO_NUMBERS, new_table
from sparseshield.jit import lean_kernel
from sparseshield.posts.events.registry import Registry
from sparseshield.times import FOREVER


class FinalEdges(NamedTuple):
    """The edges of a `CompactGraph`, by their numbers. A number that is not in use has a loop."""

    tails: Users
    heads: Users
    event_counts: Users
    probabilities: Floats | None  # under `learned` only


class CompactGraph(LiveGraph):
    """A live graph that takes less time and memory, because it keeps no probabilities. It has no `network`."""

    def __init__(
        self, registry: Registry, model: str, window: int = FOREVER, *, replies_pass_on: bool | None = None
    ) -> None:
        super().__init__(registry, model, window, replies_pass_on=replies_pass_on)
        self._state["keeps_rows"] = False
        self._rows = no_rows(has_probabilities=False, has_hazards=False)

    def finish(self) -> FinalEdges:
        """Return the edges, and free what only further events would need. `find` and `users` still work."""
        self._memory = self._memory._replace(passes=new_table(TO_NUMBERS))
        count = int(self._rows.use[0]["last_edge"]) + 1
        tails = np.zeros(count, np.int32)
        heads = np.zeros(count, np.int32)
        _fill_ends(self._rows, tails, heads)

        without_rows = no_rows(has_probabilities=False, has_hazards=False)._replace(by_pair=self._rows.by_pair)
        edges = self._rows.edges[:count]
        self._rows = without_rows
        probabilities = None
        if self.model == LEARNED:
            probabilities = np.empty(count)
            learn_probabilities(edges, self._memory, self.prior, tails, heads, probabilities)
        return FinalEdges(tails, heads, edges["count"].copy(), probabilities)

    def find(self, tails: Users, heads: Users) -> Offsets:
        """Return the numbers of these edges, with MISSING for one that is not there."""
        return edge_numbers(self._rows, tails, heads)


@lean_kernel
def _fill_ends(rows: Rows, tails: Users, heads: Users) -> None:
    """Fill in the two users of each edge, by its number."""
    for tail in range(len(rows.starts)):
        for position in range(rows.starts[tail], rows.ends[tail]):
            number = rows.numbers[position]
            if number != HOLE:
                tails[number] = tail
                heads[number] = rows.heads[position]
