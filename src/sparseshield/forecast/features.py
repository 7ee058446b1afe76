"""Describes a post at one moment as a table: a row of features for each likely user, and a last one for everyone else.

A row holds the walk's evidence, then the user's habits, then the post's progress. The bare factors and half-times
here only bring the features to like ranges. The shipped prior was trained on them, so it must be trained again if one
changes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numba import int64

from sparseshield.forecast import candidates as evidence
from sparseshield.forecast.candidates import EVIDENCE_COUNT, Authorship, Float32s, Moment, Walk, fading, new_sparse_rows
from sparseshield.forecast.past import Numbers, Past, credit, entry, is_pass, last_act, step_back, time_of
from sparseshield.graph.network import NO_USERS, Floats
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING
from sparseshield.intrinsics import prefetch
from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.posts.events.record import LIKE, POST
from sparseshield.times import DAY, HOUR, MINUTE

CANDIDATES = 400

# The columns for a user's habits. Up to `_AUTHORS_CIRCLE` they come from the user's latest events.
(
    _BUSY_NOW,  # events in about the last half hour
    _BUSY_TODAY,  # events in the last hours
    _PASSES_LATELY,  # passes in the last days
    _PASSES_THIS_MONTH,
    _PAUSE,  # the time since the latest event
    _SPAN,  # the time since the earliest one that is looked at
    _PASSES,
    _POSTS,
    _ONWARD,  # further passes that came through one of theirs, on average
    _SAME_HOUR,  # the share of their events that were at the coming time of day
    _AUTHORS_SHARE,  # the share of their passes that were of this author's posts
    _SIMILAR_SHARE,  # the same, of similar posts
    _LATEST_SHARE,  # the same, of posts that this post's latest users engaged with
    _SIMILAR_LATELY,  # passes of similar posts in the last hours
    _TIES,  # passes of what this post's users showed
    _FRESH_TIES,  # the same, for users who have only just shown this post
    _SAME_AGE,  # how close posts' ages at their passes were to this one's
    _AUTHORS_CIRCLE,  # the share of their passes that were of posts by users whom the author engages with
    _ALL_POSTS,
    _ALL_REPOSTS,
    _PASSES_PER_SHOWING,  # the passes that one of their posts or reposts has brought, on average
    _DIRECT_RATE,  # direct passes for each of the author's posts
    _IS_EVERYONE_ELSE,  # marks the last row
    _FIRST_OF_POST,  # the post's own features start here
) = range(EVIDENCE_COUNT, EVIDENCE_COUNT + 24)
_POST_FEATURES = 14
FEATURE_COUNT = _FIRST_OF_POST + _POST_FEATURES

_INFORMATIVE_POSTS = 100
_REGULARS = 8  # they stand in for the post's users while it has almost none
_FEW_USERS = 3
_ACTS_OF_A_CANDIDATE = 32
_CANDIDATES_AT_ONCE = 16  # whose events are loaded side by side
_EVENTS_IN_CACHE = 200_000  # a log this short is quick to read in any order

# A rough score chooses the candidates among all whom the walk met. Each column counts relative to its highest.
_ROUGH_WEIGHTS = np.zeros(EVIDENCE_COUNT, np.float32)
_ROUGH_WEIGHTS[[evidence.OWN, evidence.OWN_RECENT]] = 3
_ROUGH_WEIGHTS[[evidence.SIMILAR, evidence.SIMILAR_RECENT, evidence.RELAYED, evidence.IN_THREAD]] = 2
_ROUGH_WEIGHTS[[evidence.LATEST, evidence.REGULARS, evidence.BUSY, evidence.LOOKED]] = 1
_ROUGH_WEIGHTS[[evidence.DIRECT, evidence.LOOKED_DIRECTLY, evidence.LOOKED_THROUGH]] = 2
_ROUGH_WEIGHTS[[evidence.ANSWERED, evidence.FOLLOWS_AUTHOR]] = 0.5
_ROUGH_WEIGHTS[evidence.FOLLOWS_SOURCE] = 0.3

_SCALES = np.full(EVIDENCE_COUNT, 4, np.float32)  # multiply the evidence before its logarithm is taken
_SCALES[[evidence.RELAYED, evidence.RELAYED_LATELY, evidence.LOOKED_THROUGH]] = 100


class Ties(NamedTuple):
    """What is known of a post's users apart from the logged posts."""

    followers: Users = NO_USERS  # of the author
    sources_followers: Users = NO_USERS  # of its latest reposters, once for each
    acquaintances: Users = NO_USERS  # others who have an edge from the author, such as by a mention
    blocked: Users = NO_USERS  # who are no candidates, such as users who cannot see the post


class FeatureTable(NamedTuple):
    """The candidates, and their features. `features` has one more row, for everyone else."""

    users: Users
    features: Float32s


class _Surroundings(NamedTuple):
    """What the walk found out about the post as a whole."""

    authorship: Authorship
    overlap: float  # the users whom it shares with the most similar post
    similar_size: float  # how often similar posts were passed on
    busy_span: int  # the time that the community's latest events took


class Search:
    """The candidates that a walk found for a post. Describing them is a step apart, since it costs most."""

    def __init__(self, past: Past, moment: Moment, ties: Ties, most: int, walk: Walk) -> None:
        self._past = past
        self._moment = moment
        self._walk = walk
        self._engaged_count = evidence.enter_engaged(past, moment, walk)
        surroundings = _gather_evidence(past, moment, ties, walk, self._engaged_count)
        self._authors_post_count = surroundings.authorship.post_count
        self._post_features = _post_features(past, moment, ties, surroundings)

        scores = np.zeros(walk.users.size[0], np.float32)
        _rate_users(past, walk, self._engaged_count, ties.blocked, scores)
        self._rows = _highest(scores, most)
        self.users: Users = walk.users.members[self._rows]
        self.rough_scores: Float32s = scores[self._rows]

    def features(self, places: Numbers | slice) -> Float32s:
        """Describe the candidates at these places of `users`, and in a last row everyone else."""
        rows = self._rows[places]
        features = np.zeros((len(rows) + 1, FEATURE_COUNT), np.float32)
        _describe_users(self._past, self._moment, self._walk, self._engaged_count, rows, features)
        direct_passes = self._walk.users.weights[rows, evidence.DIRECT]
        features[:-1, _DIRECT_RATE] = np.log1p(direct_passes * (50 / (self._authors_post_count + 3)))
        features[-1, _IS_EVERYONE_ELSE] = 3
        features[:, _FIRST_OF_POST:] = self._post_features
        return features


class FeatureBuilder:
    """Builds feature tables, and keeps the walk's scratch space between them. One thread uses it at a time."""

    def __init__(self) -> None:
        self._walk = _new_walk(0, 0)

    def describe(self, past: Past, moment: Moment, ties: Ties, most: int = CANDIDATES) -> FeatureTable:
        """Find up to `most` candidates for the post at this moment, and describe them."""
        with self.search(past, moment, ties, most) as search:
            return FeatureTable(search.users, search.features(slice(None)))

    @contextmanager
    def search(self, past: Past, moment: Moment, ties: Ties, most: int = CANDIDATES) -> Iterator[Search]:
        """Find up to `most` candidates, which can be described until the context ends."""
        if len(self._walk.users.rows) < len(past.users) or len(self._walk.posts.rows) < len(past.posts):
            self._walk = _new_walk(len(past.users), len(past.posts))
        try:
            yield Search(past, moment, ties, most, self._walk)
        finally:
            evidence.clear(self._walk.users)
            evidence.clear(self._walk.posts)


def _new_walk(user_count: int, post_count: int) -> Walk:
    return Walk(
        users=new_sparse_rows(user_count, evidence.MAX_USERS, EVIDENCE_COUNT),
        posts=new_sparse_rows(post_count, evidence.MAX_POSTS, evidence.POST_WEIGHTS),
        freshness=np.zeros(evidence.MAX_USERS, np.float32),
        showing_share=np.zeros(evidence.MAX_USERS, np.float32),
        acts=np.zeros(_CANDIDATES_AT_ONCE, np.int64),
    )


def _gather_evidence(past: Past, moment: Moment, ties: Ties, walk: Walk, engaged_count: int) -> _Surroundings:
    """Walk from the post through the past, which fills `walk`."""
    users = walk.users
    authorship = evidence.visit_author(past, moment, walk, engaged_count, _blank_post_weights())

    regulars = NO_USERS
    if len(moment.events) < _FEW_USERS:
        known = users.weights[engaged_count : users.size[0]]
        loyalty = known[:, evidence.OWN] + known[:, evidence.OWN_RECENT]
        regulars = users.members[engaged_count + _highest(loyalty, _REGULARS)]
    evidence.weigh_posts(past, moment, walk, regulars)
    ratings = np.empty(walk.posts.size[0], np.float32)
    overlap = evidence.rate_posts(past, moment, walk, ratings)
    informative = _highest(ratings, _INFORMATIVE_POSTS)
    similar_size = evidence.visit_posts(past, moment, walk, engaged_count, informative, _blank_post_weights())
    busy_span = evidence.visit_latest(past, moment, walk)

    if len(ties.followers) or len(ties.sources_followers):
        evidence.enter_users(walk, ties.followers, evidence.FOLLOWS_AUTHOR)
        evidence.enter_users(walk, ties.sources_followers, evidence.FOLLOWS_SOURCE)
    if len(ties.acquaintances):
        not_met = ties.acquaintances[users.rows[ties.acquaintances] == 0]
        evidence.enter_users(walk, not_met, evidence.LOOKED)
    return _Surroundings(authorship, overlap, similar_size, busy_span)


def _blank_post_weights() -> Float32s:
    """Make scratch space for the walk's kernels, which cannot make arrays."""
    return np.zeros(evidence.POST_WEIGHTS, np.float32)


def _post_features(past: Past, moment: Moment, ties: Ties, surroundings: _Surroundings) -> Floats:
    """Return the `_POST_FEATURES` columns that every row shares."""
    authorship = surroundings.authorship
    pass_count, recent_passes, passes_today, pause = _progress(past, moment)
    return np.log1p(
        [
            pass_count,
            len(moment.events) - pass_count,
            recent_passes,
            passes_today,
            authorship.post_count,
            10 * authorship.pass_count / (authorship.post_count + 0.5),
            2 * authorship.recent_pass_count,
            surroundings.overlap,
            10 * surroundings.similar_size,
            len(ties.followers),
            _root_minutes(moment.now - moment.shown),
            _root_minutes(pause),
            _root_minutes(authorship.pause if authorship.post_count else 100 * DAY),
            _root_minutes(surroundings.busy_span),
        ]
    )


def _root_minutes(duration: int) -> float:
    """Return the square root of the minutes, whose logarithm spans about as much as that of a count."""
    return (max(duration, 0) / MINUTE) ** 0.5


def _highest(scores: Float32s, count: int) -> Numbers:
    """Return the places of the `count` highest scores above 0, in ascending order. A tie goes to the earlier place."""
    if len(scores) <= count:
        return np.flatnonzero(scores > 0)
    least = np.partition(scores, -count)[-count]
    is_chosen = scores > least
    if least > 0:
        is_chosen[np.flatnonzero(scores == least)[: count - np.count_nonzero(is_chosen)]] = True
    return np.flatnonzero(is_chosen)


@lean_kernel
def _rate_users(past: Past, walk: Walk, engaged_count: int, blocked: Users, scores: Float32s) -> None:
    """Fill in the rough `scores`. Those of users who have engaged, are erased or are blocked stay 0."""
    weights = walk.users.weights
    for column in range(EVIDENCE_COUNT):
        if _ROUGH_WEIGHTS[column]:
            highest = np.float32(1e-3)
            for row in range(engaged_count, len(scores)):
                highest = max(highest, weights[row, column])
            factor = _ROUGH_WEIGHTS[column] / highest
            for row in range(engaged_count, len(scores)):
                scores[row] += factor * weights[row, column]
    for row in range(engaged_count, len(scores)):
        if past.users[walk.users.members[row]].is_erased:
            scores[row] = 0
    for user in blocked:
        if walk.users.rows[user]:
            scores[walk.users.rows[user] - 1] = 0


@lean_kernel
def _progress(past: Past, moment: Moment) -> tuple[int, float, float, int]:
    """Return the post's passes in all, of the last minutes and of the last hours, and the time since the latest."""
    count = 0
    recent = 0.0
    today = 0.0
    latest = moment.shown
    for number in moment.events:
        if is_pass(past, number):
            time = entry(past, number).time
            count += 1
            recent += _recency(moment.now - time, 20 * MINUTE)
            today += _recency(moment.now - time, 4 * HOUR)
            latest = max(latest, time)
    return count, recent, today, moment.now - latest


@lean_kernel
def _describe_users(past: Past, moment: Moment, walk: Walk, engaged_count: int, rows: Numbers, table: Float32s) -> None:
    for place, row in enumerate(rows):
        if place % len(walk.acts) == 0 and past.end - past.first > _EVENTS_IN_CACHE:
            _expect_acts(past, walk, rows[place : place + len(walk.acts)])
        for column in range(EVIDENCE_COUNT):
            table[place, column] = _log1p(_SCALES[column] * walk.users.weights[row, column])
        _describe_user(past, moment, walk, engaged_count, int64(walk.users.members[row]), table[place])


@inline
def _expect_acts(past: Past, walk: Walk, rows: Numbers) -> None:
    """Load these candidates' latest events side by side. One chain at a time, each event would wait for the last."""
    for place, row in enumerate(rows):
        user = int64(walk.users.members[row])
        walk.acts[place] = last_act(past, user)
        prefetch(past.tallies, user)
    for _ in range(_ACTS_OF_A_CANDIDATE):
        for place in range(len(rows)):
            number = walk.acts[place]
            if number != MISSING:
                event = entry(past, number)
                prefetch(past.credits, number - past.base)
                if event.kind != LIKE:
                    prefetch(past.showings, int64(event.post))
                walk.acts[place] = step_back(past, number, event.same_user)
                prefetch(past.log, walk.acts[place] - past.base)


@helper
def _describe_user(past: Past, moment: Moment, walk: Walk, engaged_count: int, user: int, features: Float32s) -> None:
    """Fill in the columns for one user's habits."""
    count = 0
    pause = 1000 * DAY  # since their latest event
    age = 0  # of the earliest that is looked at
    number = last_act(past, user)
    for _ in range(_ACTS_OF_A_CANDIDATE):
        if number == MISSING:
            break
        event = entry(past, number)
        if (event.kind == POST or credit(past, number).is_in_graph) and time_of(past, event) <= moment.until:
            age = max(moment.now - time_of(past, event), 0)
            pause = min(pause, age)
            count += 1
            features[_POSTS] += event.kind == POST  # here and in `_add_pass`, adding a comparison spares a branch
            features[_BUSY_NOW] += 3 * _recency(age, 30 * MINUTE)
            features[_BUSY_TODAY] += 2 * _recency(age, 5 * HOUR)
            if age > 10 * HOUR:  # on earlier days, at the time of day that is just coming
                features[_SAME_HOUR] += _recency(abs((age + 13 * HOUR) % DAY - 12 * HOUR), 2 * HOUR)
            if event.kind != POST and is_pass(past, number):
                _add_pass(past, moment, walk, engaged_count, event, credit(past, number), features)
        number = step_back(past, number, event.same_user)

    passes = features[_PASSES] + 2
    for share in _AUTHORS_SHARE, _SIMILAR_SHARE, _LATEST_SHARE, _SAME_AGE, _AUTHORS_CIRCLE:
        features[share] *= 4 / passes
    features[_SAME_HOUR] *= 3 / (count + 2)
    features[_ONWARD] *= 30 / passes
    features[_PAUSE] = np.sqrt(pause / MINUTE)
    features[_SPAN] = np.sqrt(age / MINUTE)
    for column in range(_BUSY_NOW, _AUTHORS_SHARE):
        features[column] = _log1p(features[column])
    for column in _SIMILAR_LATELY, _TIES, _FRESH_TIES:
        features[column] = _log1p(4 * features[column])

    tally = past.tallies[user]
    posts = max(tally.posts, 0)
    reposts = max(tally.reposts, 0)
    features[_ALL_POSTS] = _log1p(posts) / 2
    features[_ALL_REPOSTS] = _log1p(reposts) / 2
    features[_PASSES_PER_SHOWING] = _log1p(10 * max(tally.offspring, 0) / (posts + reposts + 2))


@inline
def _add_pass(
    past: Past, moment: Moment, walk: Walk, engaged_count: int, event: Any, event_credit: Any, features: Float32s
) -> None:
    """Add one of the user's earlier passes to their features."""
    age = moment.now - event.time
    features[_PASSES] += 1
    features[_PASSES_LATELY] += _recency(age, 2 * DAY)
    features[_PASSES_THIS_MONTH] += _recency(age, 30 * DAY)
    features[_ONWARD] += event_credit.descendants
    features[_AUTHORS_SHARE] += event.source == moment.author

    row = walk.posts.rows[event.post] - 1
    if row != MISSING:
        similarity = walk.posts.weights[row, evidence.SIMILAR]
        features[_SIMILAR_SHARE] += similarity
        features[_SIMILAR_LATELY] += similarity * fading(age, 10 * HOUR)
        features[_LATEST_SHARE] += walk.posts.weights[row, evidence.LATEST] > 0

    # Whether they have passed on what this post's users showed, or posts by users whom the author engages with.
    row = walk.users.rows[event_credit.tail] - 1
    if 0 <= row < engaged_count and event_credit.tail != moment.author:
        features[_TIES] += 1
        features[_FRESH_TIES] += walk.freshness[row]
    row = walk.users.rows[event.source] - 1
    if 0 <= row < engaged_count and int64(event.source) not in (moment.author, int64(event_credit.tail)):
        features[_TIES] += 1
        features[_FRESH_TIES] += walk.freshness[row]
    elif row >= engaged_count:
        features[_AUTHORS_CIRCLE] += walk.users.weights[row, evidence.ANSWERED] > 0

    # Whether they pass posts on at about the age that this one is coming to.
    then = max(event.time - past.showings[event.post].time, 0) + MINUTE
    coming = max(moment.now - moment.shown, 0) + 30 * MINUTE
    features[_SAME_AGE] += np.sqrt(min(then, coming) / max(then, coming))


@inline
def _recency(age: int, half_time: int) -> float:
    """Return a weight that falls from 1 to a half at `half_time`, and more steeply than `fading` after that."""
    return 1 / (1 + (age * (1 / half_time)) ** 2)


@inline
def _log1p(value: float) -> float:
    return float(np.log(np.float32(1 + value))) if value else 0.0
