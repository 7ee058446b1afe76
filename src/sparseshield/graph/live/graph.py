"""The influence graph of the events in a window, which follows a registry's changes in place."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sparseshield.graph.live import state as codes
from sparseshield.graph.live.prior_samples import EdgeSample, outcomes_of, sample_edges
from sparseshield.graph.live.probabilities import compute_rows
from sparseshield.graph.live.rows import HOLE, Rows, list_edges, no_rows, repacked, with_records
from sparseshield.graph.live.state import Memory, empty_memory
from sparseshield.graph.live.updates import DONE, EPOCH_ENDED, expire_events, follow_changes
from sparseshield.graph.network import Floats, Mask, Network, Offsets, sum_hazards
from sparseshield.graph.probability import learned, models
from sparseshield.graph.probability.lags import still_to_come
from sparseshield.graph.probability.prior_fit import EdgeOutcomes, fit_prior, unseen_factor
from sparseshield.graph.user_ids import Users
from sparseshield.growing import Records, grown, with_room
from sparseshield.named_arrays import Arrays, under, within
from sparseshield.posts.events.registry import Registry
from sparseshield.sorting import distinct
from sparseshield.times import FOREVER, NO_DATE

_MODEL_CODES = {
    models.LEARNED: codes.LEARNED,
    models.PAPER: codes.PAPER,
    models.WEIGHTED_CASCADE: codes.WEIGHTED_CASCADE,
    models.TRIVALENCY: codes.TRIVALENCY,
}
_EDGES_PER_EPOCH_EVENT = 4  # an epoch lasts one event for this many edges, which pays for visiting all of them
_SHORTEST_EPOCH = 1000  # events, once there have been four times as many
_EPOCHS_FITTED = 4
_EDGES_FOR_A_STAKE = 1000
_MAX_SPARE_CHANGES = 4096  # for which room is made ahead, so that small batches need not check it each time
_MAX_SLOTS_PER_EDGE = 16  # beyond that, and a few spare ones, the rows move to smaller arrays
_SPARE_SLOTS = 2048


class LiveGraph:
    """An influence graph that is updated in place by each change that a registry reports.

    An event costs about the same on a graph of any size, and the graph is the same however its events were batched.
    To that end a long row's probabilities are computed again only after several changes. Every row's are when an
    *epoch* ends, which is also when the prior of `learned` is fitted again.

    The rows of `network` hold the chances for reposts; `spreading` sets those of one post's sources exactly.
    Only a graph that `has_hazards` can be simulated on.
    """

    def __init__(
        self,
        registry: Registry,
        model: str,
        window: int = FOREVER,
        *,
        replies_pass_on: bool | None = None,
        has_hazards: bool = True,
    ) -> None:
        self.model = model
        self.window = window
        self.prior = learned.FIRST_PRIOR
        self._registry = registry
        self._rows = no_rows(has_probabilities=True, has_hazards=has_hazards)
        self._memory = empty_memory()
        self._state = self._memory.state[0]
        self._state["model"] = _MODEL_CODES.get(model, codes.CONSTANT)
        self._state["constant"] = 0 if model in _MODEL_CODES else float(model)
        self._state["window"] = window
        self._state["replies_pass_on"] = codes.BY_FORMAT if replies_pass_on is None else replies_pass_on
        self._state["keeps_rows"] = True
        self._state["epoch_end"] = 1
        self._sample: EdgeSample | None = None  # of the current epoch
        self._outcomes: deque[EdgeOutcomes] = deque(maxlen=_EPOCHS_FITTED)
        self._network: Network | None = None
        self._book: object = None  # the registry's arrays, when room was last made
        self._room = 0  # for so many more changes

    @property
    def network(self) -> Network:
        """The edges, with the registry's numbers for users. A new object is made whenever the arrays are replaced."""
        self._make_room(0)
        if self._network is None:
            rows = self._rows
            self._network = Network.viewing(rows.starts, rows.ends, rows.heads, rows.probabilities, rows.hazards)
        return self._network

    @property
    def memory(self) -> Memory:
        """The kernels' records, which say how each event came about. The arrays are valid until the next change."""
        self._make_room(0)
        return self._memory

    @property
    def user_count(self) -> int:
        """The number of users who are on an edge."""
        return int(self._state["users"])

    @property
    def edge_count(self) -> int:
        return int(self._state["edges"])

    @property
    def span(self) -> tuple[int, int] | None:
        """Roughly the dates of the first and the last event in the window, if it has any."""
        if not self._state["endings"] or not self.edge_count:
            return None
        return int(self._memory.endings[0]["time"]), int(self._state["last_time"])

    @property
    def last_time(self) -> int:
        """The latest date of any interaction so far."""
        return int(self._state["last_time"])

    def arrays(self) -> Arrays:
        """Return all of its state, except the registry's, for a snapshot."""
        arrays = under("rows", self._rows._asdict()) | under("memory", self._memory._asdict())
        arrays |= under("prior", self.prior._asdict())
        if self._sample:
            arrays |= under("sample", self._sample._asdict())
        for number, outcomes in enumerate(self._outcomes):
            arrays |= under(f"outcomes {number}", outcomes._asdict())
        return arrays

    def adopt(self, arrays: Arrays) -> None:
        """Continue from the `arrays` of another graph with the same settings."""
        self._rows = Rows(**within("rows", arrays))
        self._memory = Memory(**within("memory", arrays))
        self._state = self._memory.state[0]
        weights, *numbers = within("prior", arrays).values()
        self.prior = learned.Prior(weights, *map(float, numbers))
        sample = within("sample", arrays)
        self._sample = EdgeSample(**sample) if sample else None
        stored = [within(f"outcomes {number}", arrays) for number in range(_EPOCHS_FITTED)]
        self._outcomes = deque((EdgeOutcomes(**outcomes) for outcomes in stored if outcomes), _EPOCHS_FITTED)
        self._network = None
        self._book = None

    def users(self) -> Users:
        """Return the users who are on an edge."""
        tallies = self._memory.tallies
        return np.flatnonzero(tallies["audience"] + tallies["followed"]).astype(np.int32)

    def edges(self) -> tuple[Users, Offsets]:
        """Return the tail of each edge, and its position in the arrays of `network`."""
        return list_edges(self._rows, self.edge_count)

    def audience(self, users: Users, now: int, most: int | None = None) -> Users:
        """Return everyone with an edge from one of the users that is not too old at `now`, in ascending order.

        With `most`, only that many edges are looked at, from the end of the rows.
        """
        positions = self.network.edges_from(users)
        if most:
            positions = positions[-most:]
        is_live = self._is_live(positions, now)
        return distinct(self._rows.heads[positions[is_live]])

    def credits(self, events: Offsets) -> Records:
        """Return how each of these events came about, as records of `state.CREDIT`."""
        self._make_room(0)
        return self._memory.credits.take(events - self._state["base"])

    @property
    def has_vias(self) -> bool:
        """Whether reposts say through whom they came."""
        return bool(self._state["has_vias"])

    @property
    def known_edge_share(self) -> float:
        """The share of all passes so far that came along an edge that was known when the post was shown."""
        return float(self._state["passes_on_known_edges"] / max(self._state["passes_ever"], 1))

    def strengths(self, users: Users) -> Floats:
        """Estimate how many users each would reach in one step, with a post that they pass on."""
        rows = self._rows
        return np.minimum(rows.total_hazards[users], rows.ends[users] - rows.starts[users])

    def stake(self, user: int) -> float:
        """Estimate how many users a post would reach from this one in two steps, from a bounded number of edges."""
        rows = self._rows
        length = int(rows.ends[user] - rows.starts[user])
        edges = slice(rows.starts[user], rows.starts[user] + min(length, _EDGES_FOR_A_STAKE))
        onward = self.strengths(rows.heads[edges])
        return float((rows.probabilities[edges] * (1 + onward)).sum()) * max(length / _EDGES_FOR_A_STAKE, 1)

    def follow(self, changes: Records) -> None:
        """Apply the changes that the registry reported for its latest batch of events."""
        self._make_room(len(changes))
        book = self._registry.book
        self._state["done"] = 0
        while True:
            outcome = follow_changes(changes, book.log, book.posts, self._rows, self._memory, self.prior)
            if outcome == DONE:
                return
            if outcome == EPOCH_ENDED:
                self._end_epoch()
            else:
                self._repack()

    def slide(self, now: int) -> None:
        """Remove the events that are too old when the window ends at `now`."""
        self._expire(now, int(self._state["first"]))

    def forget(self, first: int) -> Offsets:
        """Drop the events before this one, here and in the registry. Returns the users who are forgotten with them."""
        self._expire(NO_DATE, first)
        forgotten = self._registry.forget(first)
        memory = self._memory
        rows = self._rows
        for array in memory.users, memory.tallies, rows.starts, rows.ends, rows.limits, rows.total_hazards:
            array[forgotten] = 0
        if len(rows.heads) > _MAX_SLOTS_PER_EDGE * self.edge_count + _SPARE_SLOTS:
            self._repack()
        if self._state["endings"] > 2 * len(self._registry):  # events that were evicted before they grew old
            endings = memory.endings[: self._state["endings"]]
            endings = np.sort(endings[endings["event"] >= first], order="time")  # and so still a heap
            memory.endings[: len(endings)] = endings
            self._state["endings"] = len(endings)
        return forgotten

    @contextmanager
    def loading(self, *, as_author: bool = False) -> Iterator[None]:
        """Compute no probabilities within the block, which halves its time, and all of them at its end."""
        self._state["keeps_rows"] = False
        yield
        self._state["keeps_rows"] = True
        self.work_out(as_author=as_author)

    def work_out(self, users: Users | None = None, *, as_author: bool = False) -> None:
        """Compute the probabilities of these users' rows, or of all rows."""
        if users is None:
            users = np.flatnonzero(self._rows.ends > self._rows.starts).astype(np.int32)
        compute_rows(self._rows, self._memory, self.prior, users, as_author)

    @contextmanager
    def spreading(self, author: Users, reposters: Users, ages: Offsets, now: int) -> Iterator[None]:
        """Within the block, let the sources' rows hold the chance still to come for a post shown `ages` ago.

        Only `learned` knows how long passing on takes; under other models a source keeps its whole chance.
        A post may be dated later than the window ends. Edges that are too old at its `now` then have no chance.
        """
        network = self.network
        rows = self._rows
        sources = np.concatenate([author, reposters])
        edges = network.edges_from(sources)
        probabilities_before = rows.probabilities[edges]
        hazards_before = rows.hazards[edges] if len(rows.hazards) else None
        totals_before = rows.total_hazards[sources]
        self.work_out(author, as_author=True)
        self.work_out(reposters)
        chances = np.where(self._is_live(edges, now), rows.probabilities[edges], 0.0)
        if self.model == models.LEARNED:
            left = np.repeat(still_to_come(self._memory.lag_counts, ages), network.out_degrees(sources))
            chances = chances * left / (1 - chances * (1 - left))  # given that none has come yet
        rows.probabilities[edges] = chances
        rows.total_hazards[sources] = totals_before
        if hazards_before is not None:
            sum_hazards(network, sources.astype(np.int64), rows.hazards)
        try:
            yield
        finally:
            rows.probabilities[edges] = probabilities_before
            if hazards_before is not None:
                rows.hazards[edges] = hazards_before

    def _is_live(self, positions: Offsets, now: int) -> Mask:
        """Mark the positions that hold an edge which is not too old at `now`."""
        numbers = self._rows.numbers[positions]
        return (numbers != HOLE) & (self._rows.edges["last_time"][numbers] > now - self.window)

    def _expire(self, now: int, first: int) -> None:
        self._make_room(0)
        expire_events(now, first, self._registry.book.log, self._rows, self._memory, self.prior)

    def _repack(self) -> None:
        self._rows = repacked(self._rows, self.edge_count)
        self._network = None

    def _make_room(self, count: int) -> None:
        """Keep the arrays as long as the registry's, with room for `count` changes. Each adds two edges at most."""
        book = self._registry.book
        if count <= self._room and book is self._book:
            self._room -= count
            return
        self._book = book
        self._room = min(len(self._registry), _MAX_SPARE_CHANGES)
        count += self._room
        state = self._state
        memory = self._memory
        rows = self._rows
        pages = self._registry.pages
        credits = memory.credits
        shift = int(self._registry.state["base"] - state["base"])  # events that the log has dropped from its start
        if shift or len(credits) != len(book.log):
            kept = memory.credits[shift : self._registry.state["next"] - state["base"]]
            credits = pages.copy(kept, len(book.log))
            state["base"] += shift
        self._memory = memory._replace(
            users=grown(memory.users, len(book.users)),
            tallies=grown(memory.tallies, len(book.users)),
            showings=grown(memory.showings, len(book.posts), self._registry.post_pages),
            credits=credits,
            passes=with_room(memory.passes, int(state["passes"]) + count),
            endings=grown(memory.endings, int(state["endings"]) + count, pages),
        )
        self._rows = with_records(rows, self.edge_count + 2 * count)._replace(
            starts=grown(rows.starts, len(book.users)),
            ends=grown(rows.ends, len(book.users)),
            limits=grown(rows.limits, len(book.users)),
            total_hazards=grown(rows.total_hazards, len(book.users)),
        )
        if self._rows.starts is not rows.starts:
            self._network = None

    def _end_epoch(self) -> None:
        """Fit the prior again, set the length of the next epoch, and compute every row."""
        state = self._state
        if self.model == models.LEARNED:
            self._refit_prior()
        shortest = min(int(state["events"]) // _EDGES_PER_EPOCH_EVENT, _SHORTEST_EPOCH)
        state["epoch_end"] += 1 + max(self.edge_count // _EDGES_PER_EPOCH_EVENT, shortest)
        if state["keeps_rows"]:
            self.work_out()

    def _refit_prior(self) -> None:
        """Fit the prior to the samples of the last few epochs, and take the next epoch's sample."""
        state = self._state
        if self._sample:
            self._outcomes.append(outcomes_of(self._sample, self._rows, self._memory))
            unseen = unseen_factor(int(state["relayed_on_known_edges"]), int(state["relayed_on_new_edges"]))
            self.prior = fit_prior(list(self._outcomes), self.prior)._replace(unseen=unseen)
        state["relayed_on_known_edges"] = 0
        state["relayed_on_new_edges"] = 0
        self._sample = sample_edges(self._rows, self._memory, self.prior.relay)
