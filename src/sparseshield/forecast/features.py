"""A post at one moment as a table: a row of numbers for each likely user, and a last one for everyone else."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from sparseshield.forecast import candidates as evidence
from sparseshield.forecast.candidates import EVIDENCE_COUNT, Moment, Walk, Weights, fading, new_sheet
from sparseshield.forecast.past import Numbers, Past, credit, entry, is_pass, last_act, step_back, time_of
from sparseshield.graph.network import NO_USERS
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING
from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.posts.events.record import POST
from sparseshield.times import DAY, HOUR, MINUTE

CANDIDATES = 400

# A user's own latest events. `_describe_user` says what each holds.
(
    _BUSY_NOW,
    _BUSY_TODAY,
    _PASSES_LATELY,
    _PASSES_THIS_MONTH,
    _PAUSE,
    _SPAN,
    _PASSES,
    _POSTS,
    _ONWARD,
    _SAME_HOUR,
    _AUTHORS_SHARE,
    _SIMILAR_SHARE,
    _LATEST_SHARE,
    _SIMILAR_LATELY,
    _TIES,
    _FRESH_TIES,
    _SAME_AGE,
    _KINDRED,
    _ALL_POSTS,
    _ALL_REPOSTS,
    _FERTILITY,
    _DIRECT_RATE,
    _IS_EVERYONE_ELSE,
    _FIRST_OF_POST,
) = range(EVIDENCE_COUNT, EVIDENCE_COUNT + 24)
_POST_FEATURES = 14
FEATURE_COUNT = _FIRST_OF_POST + _POST_FEATURES

_TELLING_POSTS = 100
_REGULARS = 8  # they stand in for the post's users while it has almost none
_FEW_USERS = 3
_ACTS_OF_A_CANDIDATE = 32
_ROUGH_WEIGHTS = np.zeros(EVIDENCE_COUNT, np.float32)  # choose the candidates; each kind counts relative to its highest
_ROUGH_WEIGHTS[[evidence.OWN, evidence.OWN_RECENT]] = 3
_ROUGH_WEIGHTS[[evidence.SIMILAR, evidence.SIMILAR_RECENT, evidence.RELAYED, evidence.IN_THREAD]] = 2
_ROUGH_WEIGHTS[[evidence.LATEST, evidence.REGULARS, evidence.BUSY, evidence.LOOKED]] = 1
_ROUGH_WEIGHTS[[evidence.DIRECT, evidence.LOOKED_DIRECTLY, evidence.LOOKED_THROUGH]] = 2
_ROUGH_WEIGHTS[[evidence.ANSWERED, evidence.FOLLOWS_AUTHOR]] = 0.5
_ROUGH_WEIGHTS[evidence.FOLLOWS_SOURCE] = 0.3
_SCALES = np.full(EVIDENCE_COUNT, 4, np.float32)
_SCALES[[evidence.RELAYED, evidence.RELAYED_LATELY, evidence.LOOKED_THROUGH]] = 100


class Ties(NamedTuple):
    """What is known of a post's users apart from the logged posts."""

    followers: Users = NO_USERS  # of the author
    sources_followers: Users = NO_USERS  # of its latest reposters, once for each
    acquaintances: Users = NO_USERS  # others who have an edge from the author, such as by a mention
    apart: Users = NO_USERS  # who cannot see the post


class Table(NamedTuple):
    users: Users
    features: Weights


class Describer:
    """Keeps the scratch space. One thread uses it at a time."""

    def __init__(self) -> None:
        self._walk = _new_walk(0, 0)

    def describe(self, past: Past, moment: Moment, ties: Ties, most: int = CANDIDATES) -> Table:
        if len(self._walk.users.rows) < len(past.users) or len(self._walk.posts.rows) < len(past.posts):
            self._walk = _new_walk(len(past.users), len(past.posts))
        try:
            return _describe(past, moment, ties, most, self._walk)
        finally:
            evidence.wipe(self._walk.users)
            evidence.wipe(self._walk.posts)


def _new_walk(user_count: int, post_count: int) -> Walk:
    return Walk(
        users=new_sheet(user_count, evidence.MOST_USERS, EVIDENCE_COUNT),
        posts=new_sheet(post_count, evidence.MOST_POSTS, evidence.POST_WEIGHTS),
        freshness=np.zeros(evidence.MOST_USERS, np.float32),
        showing_share=np.zeros(evidence.MOST_USERS, np.float32),
    )


def _describe(past: Past, moment: Moment, ties: Ties, most: int, walk: Walk) -> Table:
    users = walk.users
    engaged_count = evidence.enter_engaged(past, moment, walk)
    authorship = evidence.visit_author(past, moment, walk, engaged_count, np.zeros(evidence.POST_WEIGHTS, np.float32))

    regulars = NO_USERS
    if len(moment.events) < _FEW_USERS:
        known = users.weights[engaged_count : users.size[0]]
        regulars = users.members[
            engaged_count + _highest(known[:, evidence.OWN] + known[:, evidence.OWN_RECENT], _REGULARS)
        ]
    evidence.weigh_posts(past, moment, walk, regulars)
    ratings = np.empty(walk.posts.size[0], np.float32)
    overlap = evidence.rate_posts(past, moment, walk, ratings)
    telling = _highest(ratings, _TELLING_POSTS)
    similar_size = evidence.visit_posts(
        past, moment, walk, engaged_count, telling, np.zeros(evidence.POST_WEIGHTS, "f4")
    )
    busy_span = evidence.visit_latest(past, moment, walk)
    if len(ties.followers) or len(ties.sources_followers):
        evidence.enter_users(walk, ties.followers, evidence.FOLLOWS_AUTHOR)
        evidence.enter_users(walk, ties.sources_followers, evidence.FOLLOWS_SOURCE)
    if len(ties.acquaintances):
        evidence.enter_users(walk, ties.acquaintances[users.rows[ties.acquaintances] == 0], evidence.LOOKED)

    promise = np.zeros(users.size[0], np.float32)
    _rate_users(past, walk, engaged_count, ties.apart, promise)
    rows = _highest(promise, most)
    features = np.zeros((len(rows) + 1, FEATURE_COUNT), np.float32)
    _describe_users(past, moment, walk, engaged_count, rows, features)
    features[:-1, _DIRECT_RATE] = np.log1p(users.weights[rows, evidence.DIRECT] * (50 / (authorship.post_count + 3)))
    features[-1, _IS_EVERYONE_ELSE] = 3
    pass_count, recent_passes, passes_today, pause = _progress(past, moment)
    features[:, _FIRST_OF_POST:] = np.log1p(
        [
            pass_count,
            len(moment.events) - pass_count,
            recent_passes,
            passes_today,
            authorship.post_count,
            10 * authorship.pass_count / (authorship.post_count + 0.5),
            2 * authorship.recent_pass_count,
            overlap,
            10 * similar_size,
            len(ties.followers),
            _in_minutes(moment.now - moment.shown),
            _in_minutes(pause),
            _in_minutes(authorship.pause if authorship.post_count else 100 * DAY),
            _in_minutes(busy_span),
        ]
    )
    return Table(users.members[rows], features)


def _in_minutes(duration: int) -> float:
    """And under a root, so that its logarithm spans about as much as that of a count."""
    return (max(duration, 0) / MINUTE) ** 0.5


def _highest(scores: Weights, count: int) -> Numbers:
    """The places of the highest that are above 0, in ascending order. A tie goes to the earlier place."""
    if len(scores) <= count:
        return np.flatnonzero(scores > 0)
    least = np.partition(scores, -count)[-count]
    is_chosen = scores > least
    if least > 0:
        is_chosen[np.flatnonzero(scores == least)[: count - np.count_nonzero(is_chosen)]] = True
    return np.flatnonzero(is_chosen)


@lean_kernel
def _rate_users(past: Past, walk: Walk, engaged_count: int, apart: Users, promise: Weights) -> None:
    weights = walk.users.weights
    for column in range(EVIDENCE_COUNT):
        if _ROUGH_WEIGHTS[column]:
            highest = np.float32(1e-3)
            for row in range(engaged_count, len(promise)):
                highest = max(highest, weights[row, column])
            factor = _ROUGH_WEIGHTS[column] / highest
            for row in range(engaged_count, len(promise)):
                promise[row] += factor * weights[row, column]
    for row in range(engaged_count, len(promise)):
        if past.users[walk.users.members[row]].is_erased:
            promise[row] = 0
    for user in apart:
        if walk.users.rows[user]:
            promise[walk.users.rows[user] - 1] = 0


@lean_kernel
def _progress(past: Past, moment: Moment) -> tuple[int, float, float, int]:
    """How the post is going: its passes in all, of late and of the last hours, and the time since the last."""
    count = 0
    recent = 0.0
    today = 0.0
    latest = moment.shown
    for number in moment.events:
        if is_pass(past, number):
            time = entry(past, number).time
            count += 1
            recent += _bell(moment.now - time, 20 * MINUTE)
            today += _bell(moment.now - time, 4 * HOUR)
            latest = max(latest, time)
    return count, recent, today, moment.now - latest


@lean_kernel
def _describe_users(past: Past, moment: Moment, walk: Walk, engaged_count: int, rows: Numbers, table: Weights) -> None:
    for place, row in enumerate(rows):
        for column in range(EVIDENCE_COUNT):
            table[place, column] = _squashed(_SCALES[column] * walk.users.weights[row, column])
        _describe_user(past, moment, walk, engaged_count, int64(walk.users.members[row]), table[place])


@helper
def _describe_user(past: Past, moment: Moment, walk: Walk, engaged_count: int, user: int, features: Weights) -> None:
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
            features[_POSTS] += event.kind == POST
            features[_BUSY_NOW] += 3 * _bell(age, 30 * MINUTE)
            features[_BUSY_TODAY] += 2 * _bell(age, 5 * HOUR)
            if age > 10 * HOUR:  # on earlier days, at the time of day that is just coming
                features[_SAME_HOUR] += _bell(abs((age + 13 * HOUR) % DAY - 12 * HOUR), 2 * HOUR)
            if event.kind != POST and is_pass(past, number):
                _add_pass(past, moment, walk, engaged_count, event, credit(past, number), features)
        number = step_back(past, number, event.same_user)

    passes = features[_PASSES] + 2
    for share in _AUTHORS_SHARE, _SIMILAR_SHARE, _LATEST_SHARE, _SAME_AGE, _KINDRED:
        features[share] *= 4 / passes
    features[_SAME_HOUR] *= 3 / (count + 2)
    features[_ONWARD] *= 30 / passes
    features[_PAUSE] = np.sqrt(pause / MINUTE)
    features[_SPAN] = np.sqrt(age / MINUTE)
    for column in range(_BUSY_NOW, _AUTHORS_SHARE):
        features[column] = _squashed(features[column])
    for column in _SIMILAR_LATELY, _TIES, _FRESH_TIES:
        features[column] = _squashed(4 * features[column])

    tally = past.tallies[user]
    posts, reposts = max(tally.posts, 0), max(tally.reposts, 0)
    features[_ALL_POSTS] = _squashed(posts) / 2
    features[_ALL_REPOSTS] = _squashed(reposts) / 2
    features[_FERTILITY] = _squashed(10 * max(tally.offspring, 0) / (posts + reposts + 2))


@inline
def _add_pass(
    past: Past, moment: Moment, walk: Walk, engaged_count: int, event: Any, origin: Any, features: Weights
) -> None:
    age = moment.now - event.time
    features[_PASSES] += 1
    features[_PASSES_LATELY] += _bell(age, 2 * DAY)
    features[_PASSES_THIS_MONTH] += _bell(age, 30 * DAY)
    features[_ONWARD] += origin.descendants
    features[_AUTHORS_SHARE] += event.source == moment.author

    row = walk.posts.rows[event.post] - 1
    if row != MISSING:
        similarity = walk.posts.weights[row, evidence.SIMILAR]
        features[_SIMILAR_SHARE] += similarity
        features[_SIMILAR_LATELY] += similarity * fading(age, 10 * HOUR)
        features[_LATEST_SHARE] += walk.posts.weights[row, evidence.LATEST] > 0

    # Whether they have passed on what this post's users showed, or what those showed whom the author meets.
    row = walk.users.rows[origin.tail] - 1
    if 0 <= row < engaged_count and origin.tail != moment.author:
        features[_TIES] += 1
        features[_FRESH_TIES] += walk.freshness[row]
    row = walk.users.rows[event.source] - 1
    if 0 <= row < engaged_count and int64(event.source) not in (moment.author, int64(origin.tail)):
        features[_TIES] += 1
        features[_FRESH_TIES] += walk.freshness[row]
    elif row >= engaged_count:
        features[_KINDRED] += walk.users.weights[row, evidence.ANSWERED] > 0

    # Whether they pass posts on at about the age that this one is coming to.
    then = max(event.time - past.showings[event.post].time, 0) + MINUTE
    coming = max(moment.now - moment.shown, 0) + 30 * MINUTE
    features[_SAME_AGE] += np.sqrt(min(then, coming) / max(then, coming))


@inline
def _bell(age: int, half_time: int) -> float:
    return 1 / (1 + (age * (1 / half_time)) ** 2)


@inline
def _squashed(value: float) -> float:
    return float(np.log(np.float32(1 + value))) if value else 0.0
