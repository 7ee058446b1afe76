"""The influence graph of the events in a window, which follows a registry's changes in place."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sparseshield.graph.live import rows, updates
from sparseshield.graph.live.rows import Rows, repacked
from sparseshield.graph.live.updates import Memory
from sparseshield.graph.network import Floats, Network, Offsets, distinct, sum_hazards
from sparseshield.graph.probability import learned, models
from sparseshield.graph.probability.lags import BUCKETS, still_to_come
from sparseshield.graph.probability.prior_fit import Trial, fit_prior, unseen_factor
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING, Records, grown, new_table, with_room
from sparseshield.named_arrays import Arrays, under, within
from sparseshield.posts.events.registry import Registry
from sparseshield.times import FOREVER, NO_DATE

_MODELS = {
    models.LEARNED: updates.LEARNED,
    models.PAPER: updates.PAPER,
    models.WEIGHTED_CASCADE: updates.WEIGHTED_CASCADE,
    models.TRIVALENCY: updates.TRIVALENCY,
}
_EPOCH_SHARE = 4  # an epoch lasts an event for every so many edges, which pays for looking at all of them
_SHORTEST_EPOCH = 1000  # events, once there have been four times as many
_TRIAL_EDGES, _TRIALS = 8_000, 4
_EDGES_FOR_A_STAKE = 1000


class _Watched(NamedTuple):
    """Some edges as an epoch began."""

    tails: Users
    heads: Users
    born: Offsets
    features: Floats
    passes: Floats
    chances: Floats
    counts: Floats  # the tails' posts and reposts so far, and the edges' passes of each


class LiveGraph:
    """An event costs about the same on a graph of any size, and the graph is the same however its events were batched.

    A long row is worked out again only after several changes, and every row when an epoch ends and the prior is fitted
    anew. The rows of `network` are for reposts; `spreading` sets those of one post's sources exactly.
    """

    def __init__(
        self, registry: Registry, model: str, window: int = FOREVER, *, replies_pass_on: bool | None = None
    ) -> None:
        self.model, self.window, self.prior = model, window, learned.FIRST_PRIOR
        self._registry = registry
        self._rows = Rows(
            starts=np.zeros(0, np.int64),
            ends=np.zeros(0, np.int64),
            limits=np.zeros(0, np.int64),
            used=np.zeros(1, np.int64),
            heads=np.zeros(0, np.int32),
            probabilities=np.zeros(0),
            hazards=np.zeros(0),
            edges=np.zeros(0, rows.EDGE),
            places=new_table(),
        )
        self._memory = Memory(
            state=np.zeros(1, updates.STATE),
            users=np.zeros(0, learned.USER),
            tallies=np.zeros(0, updates.TALLY),
            showings=np.zeros(0, updates.SHOWING),
            credits=np.zeros(0, updates.CREDIT),
            passes=new_table(),
            endings=np.zeros(0, updates.ENDING),
            lag_counts=np.zeros(BUCKETS, np.int64),
            features=np.empty(learned.FEATURE_COUNT),
        )
        self._state = state = self._memory.state[0]
        state["model"] = _MODELS.get(model, updates.CONSTANT)
        state["constant"] = 0 if model in _MODELS else float(model)
        state["window"] = window
        state["replies_pass_on"] = updates.BY_FORMAT if replies_pass_on is None else replies_pass_on
        state["keeps_rows"] = True
        state["epoch_end"] = 1
        self._watched: _Watched | None = None
        self._trials: deque[Trial] = deque(maxlen=_TRIALS)
        self._network: Network | None = None
        self._book: object = None  # of the registry, when room was last made
        self._room = 0  # for so many more changes

    @property
    def network(self) -> Network:
        """Users have the registry's numbers. It is another object whenever its arrays have been replaced."""
        self._make_room(0)
        if self._network is None:
            own = self._rows
            self._network = Network.viewing(own.starts, own.ends, own.heads, own.probabilities, own.hazards)
        return self._network

    @property
    def memory(self) -> Memory:
        """For reading how each event came about. Its arrays hold until the next change."""
        self._make_room(0)
        return self._memory

    @property
    def user_count(self) -> int:
        """Of those who are on an edge."""
        return int(self._state["users"])

    @property
    def edge_count(self) -> int:
        return int(self._state["edges"])

    @property
    def span(self) -> tuple[int, int] | None:
        """About the dates of the first and the last event in the window, if it has any."""
        if not self._state["endings"] or not self.edge_count:
            return None
        return int(self._memory.endings[0]["time"]), int(self._state["last_time"])

    @property
    def last_time(self) -> int:
        """The latest date of an interaction that it has had."""
        return int(self._state["last_time"])

    def arrays(self) -> Arrays:
        """All that it knows, beside its registry."""
        arrays = under("rows", self._rows._asdict()) | under("memory", self._memory._asdict())
        arrays |= under("prior", self.prior._asdict())
        if self._watched:
            arrays |= under("watched", self._watched._asdict())
        for number, trial in enumerate(self._trials):
            arrays |= under(f"trial {number}", trial._asdict())
        return arrays

    def adopt(self, arrays: Arrays) -> None:
        """Go on from the `arrays` of another with the same settings."""
        self._rows = Rows(**within("rows", arrays))
        self._memory = Memory(**within("memory", arrays))
        self._state = self._memory.state[0]
        weights, *numbers = within("prior", arrays).values()
        self.prior = learned.Prior(weights, *map(float, numbers))
        watched = within("watched", arrays)
        self._watched = _Watched(**watched) if watched else None
        trials = [within(f"trial {number}", arrays) for number in range(_TRIALS)]
        self._trials = deque((Trial(**trial) for trial in trials if trial), _TRIALS)
        self._network = self._book = None

    def users(self) -> Users:
        """Those who are on an edge."""
        tallies = self._memory.tallies
        return np.flatnonzero(tallies["audience"] + tallies["followed"]).astype(np.int32)

    def edges(self) -> tuple[Users, Offsets]:
        """The tail of each edge, and its position in the arrays of `network`."""
        tails = np.flatnonzero(self._memory.tallies["audience"]).astype(np.int32)
        positions = self.network.edges_from(tails)
        stands = self._rows.edges["count"][positions] > 0
        return np.repeat(tails, self.network.out_degrees(tails))[stands], positions[stands]

    def audience(self, users: Users, now: int, most: int | None = None) -> Users:
        """Everyone with an edge from one of the users that is not too old at `now`, in ascending order."""
        positions = self.network.edges_from(users)[-most if most else None :]
        edges = self._rows.edges
        stands = (edges["count"][positions] > 0) & (edges["last_time"][positions] > now - self.window)
        return distinct(self._rows.heads[positions[stands]])

    def find(self, tails: Users, heads: Users) -> Offsets:
        """The positions of these edges, or MISSING."""
        positions = np.empty(len(tails), np.int64)
        updates.find_edges(self._rows, np.ascontiguousarray(tails), np.ascontiguousarray(heads), positions)
        return positions

    def event_counts(self, positions: Offsets) -> Users:
        return self._rows.edges["count"][positions]

    def credits(self, events: Offsets) -> Records:
        """How each of these events came about, as in `updates.CREDIT`."""
        self._make_room(0)
        return self._memory.credits[events - self._state["base"]]

    @property
    def has_vias(self) -> bool:
        """Whether reposts say through whom they came."""
        return bool(self._state["has_vias"])

    @property
    def known_edge_share(self) -> float:
        """Of all passes so far, those that came along an edge that was there when the post was shown."""
        return float(self._state["passes_on_known_edges"] / max(self._state["passes_ever"], 1))

    def strengths(self, users: Users) -> Floats:
        """About how many users each would reach in one step, with a post that they pass on."""
        own = self._rows
        strengths = (own.ends[users] - own.starts[users]).astype(np.float64)
        has_edges = strengths > 0
        strengths[has_edges] = np.minimum(own.hazards[own.ends[users[has_edges]] - 1], strengths[has_edges])
        return strengths

    def stake(self, user: int) -> float:
        """About how many users a post would reach from this one, in two steps. The time that it takes is bounded."""
        own = self._rows
        length = int(own.ends[user] - own.starts[user])
        edges = slice(own.starts[user], own.starts[user] + min(length, _EDGES_FOR_A_STAKE))
        onward = self.strengths(own.heads[edges])
        return float((own.probabilities[edges] * (1 + onward)).sum()) * max(length / _EDGES_FOR_A_STAKE, 1)

    def follow(self, changes: Records) -> None:
        self._make_room(len(changes))
        book, self._state["done"] = self._registry.book, 0
        while stop := updates.follow_changes(changes, book.log, book.posts, self._rows, self._memory, self.prior):
            if stop == updates.EPOCH_ENDED:
                self._end_epoch()
            else:
                self._repack()

    def slide(self, now: int) -> None:
        """Let the events leave that are too old when the window ends at `now`."""
        self._let_go(now, int(self._state["first"]))

    def forget(self, first: int) -> Offsets:
        """Drop the events before this one, here and in the registry. Returns the users who are forgotten with them."""
        self._let_go(NO_DATE, first)
        forgotten, memory = self._registry.forget(first), self._memory
        for array in memory.users, memory.tallies, self._rows.starts, self._rows.ends, self._rows.limits:
            array[forgotten] = 0
        if len(self._rows.heads) > 16 * self.edge_count + 1024:
            self._repack()
        if self._state["endings"] > 2 * len(self._registry):  # events that were evicted before they grew old
            endings = memory.endings[: self._state["endings"]]
            endings = np.sort(endings[endings["event"] >= first], order="time")  # and so still a heap
            memory.endings[: len(endings)] = endings
            self._state["endings"] = len(endings)
        return forgotten

    @contextmanager
    def loading(self, *, as_author: bool = False) -> Iterator[None]:
        """Within the block no row is worked out, which halves the time. All are at its end."""
        self._state["keeps_rows"] = False
        yield
        self._state["keeps_rows"] = True
        self.work_out(as_author=as_author)

    def work_out(self, users: Users | None = None, *, as_author: bool = False) -> None:
        """Bring these users' rows, or all, up to date."""
        if users is None:
            users = np.flatnonzero(self._rows.ends > self._rows.starts).astype(np.int32)
        updates.work_out_rows(self._rows, self._memory, self.prior, users, as_author)

    @contextmanager
    def spreading(self, author: Users, reposters: Users, ages: Offsets, now: int) -> Iterator[None]:
        """Within the block, these users' rows hold the chance still to come for a post that they showed so long ago.

        Only `learned` knows how long passing on takes; under other models a source keeps its whole chance.
        A post may be dated later than the window ends. It then has no use of edges that are too old at its `now`.
        """
        network, own = self.network, self._rows
        sources = np.concatenate([author, reposters])
        edges = network.edges_from(sources)
        before = own.probabilities[edges], own.hazards[edges]
        self.work_out(author, as_author=True)
        self.work_out(reposters)
        chances = own.probabilities[edges] * (own.edges["last_time"][edges] > now - self.window)
        if self.model == models.LEARNED:
            left = np.repeat(still_to_come(self._memory.lag_counts, ages), network.out_degrees(sources))
            chances = chances * left / (1 - chances * (1 - left))  # given that none has come yet
        own.probabilities[edges] = chances
        sum_hazards(network, sources.astype(np.int64), own.hazards)
        try:
            yield
        finally:
            own.probabilities[edges], own.hazards[edges] = before

    def _let_go(self, now: int, first: int) -> None:
        self._make_room(0)
        updates.let_go(now, first, self._registry.book.log, self._rows, self._memory, self.prior)

    def _repack(self) -> None:
        self._rows = repacked(self._rows, self.edge_count)
        self._network = None

    def _make_room(self, count: int) -> None:
        """Keep the arrays as long as the registry's. A change adds two edges at most."""
        book, state, memory, own = self._registry.book, self._state, self._memory, self._rows
        if count <= self._room and book is self._book:
            self._room -= count
            return
        self._book, self._room = book, min(len(self._registry), 4096)
        count += self._room
        pages = self._registry.pages
        credits = memory.credits
        shift = int(self._registry.state["base"] - state["base"])
        if shift or len(credits) != len(book.log):
            kept = memory.credits[shift : self._registry.state["next"] - state["base"]]
            credits = pages.copy(kept, len(book.log))
            state["base"] += shift
        self._memory = memory._replace(
            users=grown(memory.users, len(book.users)),
            tallies=grown(memory.tallies, len(book.users)),
            showings=grown(memory.showings, len(book.posts), pages),
            credits=credits,
            passes=with_room(memory.passes, int(state["passes"]) + count),
            endings=grown(memory.endings, int(state["endings"]) + count, pages),
        )
        self._rows = own._replace(
            starts=grown(own.starts, len(book.users)),
            ends=grown(own.ends, len(book.users)),
            limits=grown(own.limits, len(book.users)),
            places=with_room(own.places, self.edge_count + 2 * count),
        )
        if self._rows.starts is not own.starts:
            self._network = None

    def _end_epoch(self) -> None:
        """Judge the last epoch's forecasts, fit the prior to the last few, and choose the edges to watch next."""
        state = self._state
        if self.model == models.LEARNED:
            if self._watched:
                self._trials.append(self._trial(self._watched))
                unseen = unseen_factor(int(state["relayed_on_known_edges"]), int(state["relayed_on_new_edges"]))
                self.prior = fit_prior(list(self._trials), self.prior)._replace(unseen=unseen)
            state["relayed_on_known_edges"] = state["relayed_on_new_edges"] = 0
            self._watched = self._watch()
        length = max(self.edge_count // _EPOCH_SHARE, min(int(state["events"]) // _EPOCH_SHARE, _SHORTEST_EPOCH))
        state["epoch_end"] += 1 + length
        if state["keeps_rows"]:
            self.work_out()

    def _watch(self) -> _Watched:
        tails, edges = self.edges()
        step = 1 + len(edges) // _TRIAL_EDGES
        tails, edges = tails[::step].copy(), edges[::step].copy()
        described = np.empty((len(edges), learned.FEATURE_COUNT)), np.empty(len(edges)), np.empty(len(edges))
        updates.describe_edges(self._rows, self._memory, self.prior.relay, tails, edges, *described)
        born = self._rows.edges["born"][edges]
        return _Watched(tails, self._rows.heads[edges], born, *described, self._counts(tails, edges))

    def _trial(self, watched: _Watched) -> Trial:
        """An edge that has gone since had no passes, or it would still stand."""
        edges = self.find(watched.tails, watched.heads)
        later = np.maximum(self._counts(watched.tails, edges) - watched.counts, 0)
        later[2:, (edges == MISSING) | (self._rows.edges["born"][edges] != watched.born)] = 0
        return Trial(watched.features, watched.passes, watched.chances, *later)

    def _counts(self, tails: Users, edges: Offsets) -> Floats:
        tallies, records = self._memory.tallies[tails], self._rows.edges[edges]
        return np.array([tallies["posts"], tallies["reposts"], records["post_passes"], records["repost_passes"]], float)
