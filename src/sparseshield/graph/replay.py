"""The influence graph as it stood at a moment, kept up to date in place as time moves on."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sparseshield.graph import stepping
from sparseshield.graph.history import END_OF_TIME, NEVER, History, Times
from sparseshield.graph.network import Floats, Mask, Network, Offsets, sum_hazards
from sparseshield.graph.probability.lags import BUCKETS, still_to_come
from sparseshield.graph.probability.learned import EDGE, FEATURE_COUNT, FIRST_PRIOR, USER
from sparseshield.graph.probability.models import LEARNED, PAPER, WEIGHTED_CASCADE, modelled_probabilities
from sparseshield.graph.probability.prior_fit import Trial, fit_prior, unseen_factor
from sparseshield.graph.stand_ins import DAY
from sparseshield.graph.stepping import Endings, Memory, Rows, apply_events, describe_edges, work_out_rows
from sparseshield.graph.user_ids import Users

_ROW_MODELS = {LEARNED: stepping.LEARNED_ROWS, PAPER: stepping.PAPER_ROWS, WEIGHTED_CASCADE: stepping.WEIGHTED_ROWS}
_EPOCH_SHARE = 4  # an epoch lasts an event for every so many edges, which pays for looking at all of them
_TRIAL_EDGES, _TRIALS = 8_000, 4
_STRAY_SHARE = 0.1


class Replay:
    """`network` shows only what had happened by the last `advance`, and of that only the last `window` days.

    It is the same whatever steps led there. An event costs about the same on a graph of any size: a long row is
    worked out again only after several changes, and every row when an epoch ends and the prior is fitted anew.
    The rows of `network` are for reposts; `spreading` sets those of one post's sources exactly.
    """

    def __init__(self, history: History, model: str, window: float | None = None, *, keeps_rows: bool = True) -> None:
        self.history, self.model, self.prior, self.time = history, model, FIRST_PRIOR, 0
        tails, heads, size = history.tails, history.heads, len(history.users)
        self._rows = rows = Rows(
            starts=history.offsets,
            ends=history.offsets[:-1].copy(),
            tails=tails,
            heads=heads,
            by_head=np.argsort(tails.astype(np.int64) << 32 | heads).astype(np.int32),
            counts=np.zeros(len(heads), np.int32),
            probabilities=np.zeros(len(heads)),
            hazards=np.zeros(len(heads)),
            fixed=np.empty(0) if model in _ROW_MODELS else modelled_probabilities(model, tails, heads, size),
            model=_ROW_MODELS.get(model, stepping.FIXED_ROWS),
        )
        self._memory = Memory(
            progress=np.zeros(1, stepping.PROGRESS),
            edges=np.zeros(len(heads), EDGE),
            users=np.zeros(size, USER),
            tallies=np.zeros(size, stepping.TALLY),
            posts=np.zeros(history.post_count, stepping.POST),
            credits=np.zeros(len(history.events.times), stepping.CREDIT),
            lag_counts=np.zeros(BUCKETS, np.int64),
            features=np.empty(FEATURE_COUNT),
            changed=np.empty(2, np.int32),
        )
        self.network = Network.viewing(history.offsets[:-1], rows.ends, heads, rows.probabilities, rows.hazards)
        self._span = NEVER if window is None else round(min(window * DAY, NEVER))
        self._keeps_rows, self._endings = keeps_rows, _endings(history, self._span)
        self._epoch = range(0, 1)  # of events
        self._watched: tuple[Offsets, tuple[Floats, ...], Floats] | None = None
        self._trials: deque[Trial] = deque(maxlen=_TRIALS)

    @property
    def event_count(self) -> int:
        """How many events have been applied."""
        return int(self._memory.progress["events"][0])

    @property
    def parents(self) -> Users:
        """For each event so far, the repost through which it came, observed or inferred; -1 if from the author."""
        return self._memory.credits["parent"]

    def was_on_known_edge(self) -> Mask:
        """Whether each event so far was a pass along an edge known before the post or repost that drew it."""
        return self._memory.credits["role"] > stepping.FIRST_PASS

    def advance(self, time: int = END_OF_TIME) -> None:
        """Apply every event up to and including `time`, which may not go back."""
        history, endings, self.time = self.history, self._endings, time
        if time == END_OF_TIME:  # an undated post sees the graph as the last dated event left it
            last_date = _last_usual_date(history, self._span)
            stop = max(np.searchsorted(endings.times, last_date, "right"), self._memory.progress["endings"][0])
            endings = Endings(endings.times[:stop], endings.events[:stop], endings.are_undone[:stop])
        arrays = history.events, history.postings, endings, self._rows, self._memory
        while not apply_events(*arrays, self.prior, time, self._epoch.stop, self._keeps_rows):
            self._end_epoch()

    def work_out(self, users: Users | None = None, *, as_author: bool = False) -> None:
        """Bring these users' rows, or all, up to date."""
        if users is None:
            users = np.flatnonzero(self._rows.ends > self.network.starts).astype(np.int32)
        work_out_rows(self._rows, self._memory, self.prior, users, as_author)

    @contextmanager
    def spreading(self, author: Users, reposters: Users, times: Times) -> Iterator[None]:
        """Within the block, these users' rows hold the chance still to come for a post that they showed at `times`.

        Only `learned` knows how long passing on takes; under other models a source keeps its whole chance.
        """
        rows, sources = self._rows, np.concatenate([author, reposters])
        edges = self.network.edges_from(sources)
        before = rows.probabilities[edges], rows.hazards[edges]
        self.work_out(author, as_author=True)
        self.work_out(reposters)
        if self.model == LEARNED and self.time < END_OF_TIME:
            left = still_to_come(self._memory.lag_counts, self.time - times)
            left, chances = np.repeat(left, self.network.out_degrees(sources)), rows.probabilities[edges]
            rows.probabilities[edges] = chances * left / (1 - chances * (1 - left))  # given that none has come yet
            sum_hazards(self.network, sources.astype(np.int64), rows.hazards)
        try:
            yield
        finally:
            rows.probabilities[edges], rows.hazards[edges] = before

    def _end_epoch(self) -> None:
        """Judge the last epoch's forecasts, fit the prior to the last few, and choose the edges to watch next."""
        if self._watched:
            edges, described, shown_before = self._watched
            credits = self._memory.credits[self._epoch.start : self._epoch.stop]
            passes = []
            for role in stepping.POST_PASS, stepping.REPOST_PASS:
                passed = np.sort(credits["edge"][credits["role"] == role])
                passes.append(np.searchsorted(passed, edges, "right") - np.searchsorted(passed, edges))
            self._trials.append(Trial(*described, *(self._shown(edges) - shown_before), *passes))
            relayed = np.bincount(credits["role"][credits["parent"] >= 0], minlength=stepping.REPOST_PASS + 1)
            unseen = unseen_factor(int(relayed[stepping.REPOST_PASS]), int(relayed[stepping.FIRST_PASS]))
            self.prior = fit_prior(list(self._trials), self.prior)._replace(unseen=unseen)
        edges = np.flatnonzero(self._rows.counts > 0)
        edges = edges[:: 1 + len(edges) // _TRIAL_EDGES].copy()
        described = np.empty((len(edges), FEATURE_COUNT)), np.empty(len(edges)), np.empty(len(edges))
        describe_edges(self._rows, self._memory, self.prior.relay, edges, *described)
        self._watched = edges, described, self._shown(edges)
        length = 1 + int(self._memory.progress["born"][0]) // _EPOCH_SHARE
        self._epoch = range(self._epoch.stop, self._epoch.stop + length)
        if self._keeps_rows:
            self.work_out()

    def _shown(self, edges: Offsets) -> Floats:
        tallies = self._memory.tallies[self._rows.tails[edges]]
        return np.array([tallies["posts"], tallies["reposts"]], np.float64)


def final_probabilities(history: History) -> Floats:
    """Each edge's `learned` probability, for a post of its tail's own, once everything has happened."""
    replay = Replay(history, LEARNED, keeps_rows=False)
    replay.advance()
    replay.work_out(as_author=True)
    return replay.network.probabilities


def _last_usual_date(history: History, span: int) -> int:
    """The last date, but for a few events a whole window after the rest: one wrong date would empty the window."""
    dates = history.events.times[: np.searchsorted(history.events.times, END_OF_TIME)]
    latest = dates[int((1 - _STRAY_SHARE) * max(len(dates) - 1, 0)) :]
    before_pauses = latest[:-1][np.diff(latest) >= span]
    return int(before_pauses[0]) if len(before_pauses) else history.last_date


def _endings(history: History, span: int) -> Endings:
    times = history.events.times
    if span == NEVER and not len(history.removed):
        times = times[:0]
    expiries = times + np.minimum(span, NEVER - np.maximum(times, 0))
    ends = np.minimum(expiries, history.removed) if len(history.removed) else expiries
    events = np.flatnonzero(ends < END_OF_TIME).astype(np.int32)
    events = events[np.argsort(ends[events], kind="stable")]
    return Endings(ends[events], events, ends[events] < expiries[events])
