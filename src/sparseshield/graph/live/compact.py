"""The graph of a whole archive, which follows its events as the live graph does, and is read once at their end."""

from typing import NamedTuple

import numpy as np

from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.live.probabilities import learn_probabilities
from sparseshield.graph.live.rows import no_rows, with_compact_room
from sparseshield.graph.network import Floats
from sparseshield.graph.probability.models import LEARNED
from sparseshield.graph.user_ids import Users
from sparseshield.growing import new_table
from sparseshield.posts.events.registry import Registry
from sparseshield.scratch import IN_MEMORY


class FinalEdges(NamedTuple):
    """The edges of a `CompactGraph`, at the positions that `find` gives. One that was removed is left as a loop."""

    tails: Users
    heads: Users
    event_counts: Users
    probabilities: Floats | None  # under `learned` only


class CompactGraph(LiveGraph):
    """A live graph that takes less time and memory, because it is read only by `finish`. It has no `network`."""

    def __init__(
        self, registry: Registry, model: str, expected_edge_count: int, *, replies_pass_on: bool | None = None
    ) -> None:
        super().__init__(registry, model, replies_pass_on=replies_pass_on)
        self._state["keeps_rows"] = False
        self._rows = with_compact_room(self._rows, expected_edge_count)

    def finish(self) -> FinalEdges:
        """Return the edges, and free what only further events would need. `find` and `users` still work."""
        self._memory = self._memory._replace(passes=new_table())
        self._book = None  # it may hold tables that the registry has freed
        rows = self._rows
        count = int(rows.used[0])
        tails = rows.links["tail"][:count].copy()
        event_counts = rows.edges["count"][:count].copy()
        probabilities = None
        if self.model == LEARNED:
            probabilities = np.empty(count)
            for stretch in IN_MEMORY.stretches(rows.edges[:count]):  # so that the positions take little memory
                positions = np.arange(stretch.start, stretch.stop)
                learn_probabilities(rows, self._memory, self.prior, tails[stretch], positions, probabilities[stretch])
        self._rows = no_rows()._replace(starts=rows.starts, places=rows.places)
        return FinalEdges(tails, rows.heads[:count], event_counts, probabilities)

    def _repack(self) -> None:
        self._rows = with_compact_room(self._rows, 2 * len(self._rows.heads))
