"""Finds who might pass a post on, and the evidence for each, by a bounded walk from the post through the past.

The walk goes from the post's author and its users so far to the other posts that they engaged with, and from the most
informative of those to everyone else who did. So it finds users who never met the author, and costs the same on any
graph. A user *shows* a post by writing or reposting it, and *looks* at it by a like or another act that is no pass.

Arguments are wrapped in `int64`, since Numba would compile a helper again for each literal or narrower integer.
"""

from typing import NamedTuple

import numpy as np
from numba import int64
from numpy.typing import NDArray

from sparseshield.forecast.past import (
    Numbers,
    Past,
    credit,
    earlier_post,
    entry,
    is_pass,
    last_act,
    last_interaction,
    step_back,
    time_of,
)
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING
from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.posts.events.record import POST, REPLY
from sparseshield.times import DAY, MINUTE

Float32s = NDArray[np.float32]

# Columns of evidence. The first say why another post is informative; a user who passed it on gets the same weights.
OWN = 0  # the author made it
OWN_RECENT = 1  # the same, fading with each later post of theirs
SIMILAR = 2  # it shares users with this one
SIMILAR_RECENT = 3  # the same, fading with time
LATEST = 4  # this post's last few users engaged with it
REGULARS = 5  # the author's regulars engaged with it
SOURCES = 6  # this post's last reposters showed it
POST_WEIGHTS = 7
# Further evidence about a user.
LOOKED = 7  # liked or answered the author's posts
LOOKED_AT_SIMILAR = 8
RELAYED = 9  # the share of this post's reposters' showings that the user passed on
RELAYED_LATELY = 10  # the same, for reposters who have only just shown it
BUSY = 11  # among the latest events of all
CLOSEST = 12  # the similarity of the most similar post that they passed on
LAST_PASS = 13  # how lately they passed on a post of the author's
DIRECT = 14  # how often they did so without a reposter between
ANSWERED = 15  # the author engaged with their posts
IN_THREAD = 16  # they are in the thread above the post
FOLLOWS_AUTHOR = 17
FOLLOWS_SOURCE = 18
LOOKED_DIRECTLY = 19  # at the author's posts, without a reposter between
LOOKED_THROUGH = 20  # at what this post's reposters showed
EVIDENCE_COUNT = 21

# How far the walk goes.
MAX_USERS = 20_000
MAX_POSTS = 4_000
_AUTHORS_POSTS = 60
_USERS_OF_A_POST = 80
# The author's latest posts are read further back, since regulars come early and a large post's last users are random.
# Each may take this fraction of the users that are left.
_USERS_OF_THE_AUTHOR = 8000
_AUTHORS_POST_DIVISOR = 8
_ENGAGED_USERS = 30
_LATEST_USERS = 3
_LATEST_SOURCES = 10
_ACTS_OF_A_USER = 40
_ACTS_OF_A_LATEST_USER = 20
_LATEST_EVENTS = 500
_THREAD_DEPTH = 5
_EVENTS_OF_A_POST = 16  # the most that are searched for the reply that a post is

# The shipped prior was trained with these weights, so it must be trained again if one changes.
_OWN_DECAY = 0.8  # for each later post of the author's
_THREAD_AUTHOR_WEIGHT = 4
_THREAD_DECAY = 3  # divides the weight for each step up a thread
_PRIOR_SHOWINGS = 5  # added to a source's count, so that one with few showings is not overrated


class Moment(NamedTuple):
    """A post at one time."""

    post: int
    author: int  # MISSING if no event names them
    shown: int  # when the post first reached feeds
    now: int
    until: int  # later events are not looked at
    events: Numbers  # the interactions with it so far, oldest first


class SparseRows(NamedTuple):
    """A row of weights for each user, or post, that the walk has met. It is cleared between forecasts."""

    rows: Users  # for each user or post, its row plus one; 0 if it has none
    members: Users  # for each row, its user or post
    size: Numbers  # one number: the rows in use
    weights: Float32s


class Walk(NamedTuple):
    """The walk's scratch space. The first rows of `users` are the post's author and those who have engaged with it."""

    users: SparseRows
    posts: SparseRows
    freshness: Float32s  # for each of those first rows that is a source: near 1 if they have only just shown it
    showing_share: Float32s  # for the same: the weight of one of their showings, among all that the walk saw
    acts: Numbers  # the event that has been reached in each of a few candidates' chains


class Authorship(NamedTuple):
    """A summary of the author's earlier posts."""

    post_count: int
    pass_count: float
    recent_pass_count: float
    pause: int  # since the last of them


def new_sparse_rows(size: int, most: int, width: int) -> SparseRows:
    """Make room for `most` rows of `width` weights, for members that are numbered below `size`."""
    return SparseRows(
        rows=np.zeros(size, np.int32),
        members=np.zeros(most, np.int32),
        size=np.zeros(1, np.int64),
        weights=np.zeros((most, width), np.float32),
    )


@lean_kernel
def clear(table: SparseRows) -> None:
    for row in range(table.size[0]):
        table.rows[table.members[row]] = 0
        for column in range(table.weights.shape[1]):
            table.weights[row, column] = 0
    table.size[0] = 0


@lean_kernel
def enter_engaged(past: Past, moment: Moment, walk: Walk) -> int:
    """Give the first rows to the author and the users who have engaged, and return how many they are."""
    if moment.author != MISSING:
        row_of(walk.users, moment.author)
    oldest = max(len(moment.events) - MAX_USERS // 2, 0)  # half of the rows stay free for candidates
    for place in range(len(moment.events) - 1, oldest - 1, -1):
        row_of(walk.users, int64(entry(past, moment.events[place]).user))
    for row in range(walk.users.size[0]):
        walk.freshness[row] = 0
        walk.showing_share[row] = 0
    return walk.users.size[0]


@lean_kernel
def enter_users(walk: Walk, users: Users, column: int) -> None:
    for user in users:
        _add_weight(walk.users, int64(user), column, 1.0)


@lean_kernel
def visit_author(past: Past, moment: Moment, walk: Walk, engaged_count: int, weights: Float32s) -> Authorship:
    """Enter the users of the author's last posts, those whom the author engaged with, and those in the thread above."""
    post_count = 0
    pass_count = 0.0
    recent_pass_count = 0.0
    pause = -1
    post = MISSING if moment.author == MISSING else earlier_post(past, moment.author, int64(MISSING))
    while post != MISSING and post_count < _AUTHORS_POSTS:
        showing = past.showings[post]
        if post != moment.post and showing.event < past.end and showing.time <= moment.until:
            weights[OWN] = 1
            weights[OWN_RECENT] = _OWN_DECAY**post_count
            most = max(_USERS_OF_A_POST, (_USERS_OF_THE_AUTHOR - int(pass_count)) // _AUTHORS_POST_DIVISOR)
            passes = _visit_post(past, moment, walk, engaged_count, post, weights, most)
            pass_count += passes
            recent_pass_count += passes * weights[OWN_RECENT]
            if not post_count:
                pause = max(moment.now - showing.time, 0)
            post_count += 1
        post = earlier_post(past, moment.author, post)

    number = MISSING if moment.author == MISSING else last_act(past, moment.author)
    for _ in range(2 * _ACTS_OF_A_USER):
        if number == MISSING:
            break
        event = entry(past, number)
        if credit(past, number).is_in_graph and event.time <= moment.until:
            _add_weight(walk.users, int64(event.source), int64(ANSWERED), 1.0)
        number = step_back(past, number, event.same_user)
    _visit_thread(past, moment, walk)
    return Authorship(post_count, pass_count, recent_pass_count, pause)


@helper
def _visit_thread(past: Past, moment: Moment, walk: Walk) -> None:
    """Enter the authors of the posts above this one, and whoever else answered those. The nearer count for more."""
    post = moment.post
    weight = 1.0
    for _ in range(_THREAD_DEPTH):
        post = _answered_post(past, post)
        if post == MISSING:
            return
        if past.posts[post].is_shown:
            _add_weight(walk.users, int64(past.showings[post].author), int64(IN_THREAD), _THREAD_AUTHOR_WEIGHT * weight)
        number = last_interaction(past, post)
        for _ in range(_USERS_OF_A_POST):
            if number == MISSING:
                break
            event = entry(past, number)
            if credit(past, number).is_in_graph and event.time <= moment.until:
                _add_weight(walk.users, int64(event.user), int64(IN_THREAD), weight / 2)
            number = step_back(past, number, event.same_post)
        weight /= _THREAD_DECAY


@inline
def _answered_post(past: Past, post: int) -> int:
    """Return the post that this one answers, or MISSING. A reply is logged just after the post that it is."""
    start = past.showings[post].event
    if not past.posts[post].is_shown or start < past.first:
        return MISSING
    for number in range(start, min(start + _EVENTS_OF_A_POST, past.end)):
        event = entry(past, number)
        if event.kind == REPLY and event.id == past.posts[post].key:
            return int64(event.post)
    return MISSING


@lean_kernel
def weigh_posts(past: Past, moment: Moment, walk: Walk, regulars: Users) -> None:
    """Enter the posts that the author, this post's latest users and the author's regulars have engaged with."""
    if moment.author != MISSING:
        _weigh_posts_of(past, moment, walk, moment.author, int64(SIMILAR), int64(_AUTHORS_POSTS))
    source_count = 0
    for rank in range(min(len(moment.events), _ENGAGED_USERS)):
        number = moment.events[len(moment.events) - 1 - rank]
        user = int64(entry(past, number).user)
        _weigh_posts_of(past, moment, walk, user, int64(SIMILAR), int64(_ACTS_OF_A_USER))
        if rank < _LATEST_USERS:
            _weigh_posts_of(past, moment, walk, user, int64(LATEST), int64(_ACTS_OF_A_LATEST_USER))
        if source_count < _LATEST_SOURCES and is_pass(past, number):
            source_count += 1
            showing_count = _weigh_posts_of(past, moment, walk, user, int64(SOURCES), int64(_ACTS_OF_A_USER))
            row = walk.users.rows[user] - 1
            walk.showing_share[row] = 1 / (showing_count + _PRIOR_SHOWINGS)
            walk.freshness[row] = fading(moment.now - entry(past, number).time, 30 * MINUTE)
    for regular in regulars:
        _weigh_posts_of(past, moment, walk, int64(regular), int64(REGULARS), int64(_ACTS_OF_A_USER))


@helper
def _weigh_posts_of(past: Past, moment: Moment, walk: Walk, user: int, column: int, most: int) -> int:
    """Add 1 in this column for up to `most` posts that the user wrote or engaged with, and return how many."""
    count = 0
    number = last_act(past, user)
    for _ in range(2 * most):
        if number == MISSING or count == most:
            break
        event = entry(past, number)
        is_counted = event.kind == POST or credit(past, number).is_in_graph
        if is_counted and event.post not in (MISSING, moment.post) and time_of(past, event) <= moment.until:
            _add_weight(walk.posts, int64(event.post), column, 1.0)
            count += 1
        number = step_back(past, number, event.same_user)
    return count


@lean_kernel
def rate_posts(past: Past, moment: Moment, walk: Walk, ratings: Float32s) -> float:
    """Rate how informative each post is. Similarity becomes a share of the highest, which is returned."""
    weights = walk.posts.weights
    highest = 1.0
    for row in range(walk.posts.size[0]):
        highest = max(highest, weights[row, SIMILAR])
    for row in range(walk.posts.size[0]):
        latest = last_interaction(past, walk.posts.members[row])
        weights[row, SIMILAR] /= highest
        ratings[row] = 0
        if latest != MISSING:
            pause = moment.now - entry(past, latest).time
            weights[row, SIMILAR_RECENT] = fading(pause, DAY // 2)
            others = weights[row, LATEST] + (weights[row, REGULARS] + weights[row, SOURCES]) / 2
            ratings[row] = (weights[row, SIMILAR] ** 2 * highest + others) * (1 + fading(pause, DAY))
    return highest


@lean_kernel
def visit_posts(past: Past, moment: Moment, walk: Walk, engaged_count: int, rows: Numbers, weights: Float32s) -> float:
    """Enter the users of these posts, and return how often the similar ones were passed on, as a weighted mean."""
    total_weight = 0.5  # pulls the mean towards 0 where little is similar
    total = 0.0
    for row in rows:
        for column in range(POST_WEIGHTS):
            weights[column] = walk.posts.weights[row, column]
        weights[SIMILAR] *= weights[SIMILAR]
        weights[SIMILAR_RECENT] *= weights[SIMILAR]
        passes = _visit_post(
            past, moment, walk, engaged_count, int64(walk.posts.members[row]), weights, int64(_USERS_OF_A_POST)
        )
        total_weight += weights[SIMILAR]
        total += weights[SIMILAR] * passes
    return total / total_weight


@helper
def _visit_post(
    past: Past, moment: Moment, walk: Walk, engaged_count: int, post: int, weights: Float32s, most: int
) -> int:
    """Give `weights` to the post's latest `most` users as evidence, and return how many of them passed it on."""
    evidence = walk.users.weights
    pass_count = 0
    number = last_interaction(past, post)
    for _ in range(most):
        if number == MISSING:
            break
        event = entry(past, number)
        event_credit = credit(past, number)
        is_counted = event_credit.is_in_graph and event.time <= moment.until
        row = row_of(walk.users, int64(event.user)) if is_counted else MISSING
        if row != MISSING and is_pass(past, number):
            pass_count += 1
            for column in range(POST_WEIGHTS):
                evidence[row, column] += weights[column]
            evidence[row, CLOSEST] = max(evidence[row, CLOSEST], weights[SIMILAR])
            if weights[OWN]:
                evidence[row, LAST_PASS] = max(evidence[row, LAST_PASS], fading(moment.now - event.time, DAY))
                evidence[row, DIRECT] += event_credit.parent == 0  # adding the comparison spares the loop a branch
            source = walk.users.rows[event_credit.tail] - 1 if weights[SOURCES] else MISSING
            if 0 <= source < engaged_count:
                evidence[row, RELAYED] += walk.showing_share[source]
                evidence[row, RELAYED_LATELY] += walk.showing_share[source] * walk.freshness[source]
        elif row != MISSING:
            evidence[row, LOOKED] += weights[OWN]
            evidence[row, LOOKED_AT_SIMILAR] += weights[SIMILAR]
            evidence[row, LOOKED_DIRECTLY] += weights[OWN] * (event_credit.parent == 0)
            source = walk.users.rows[event_credit.tail] - 1 if weights[SOURCES] else MISSING
            if 0 <= source < engaged_count:
                evidence[row, LOOKED_THROUGH] += walk.showing_share[source] * walk.freshness[source]
        number = step_back(past, number, event.same_post)
    return pass_count


@lean_kernel
def visit_latest(past: Past, moment: Moment, walk: Walk) -> int:
    """Enter the users of the community's latest events, and return the time that those events span."""
    span = 0
    for number in range(past.end - 1, max(past.end - _LATEST_EVENTS, past.first) - 1, -1):
        event = entry(past, number)
        is_counted = event.user != MISSING and (event.kind == POST or credit(past, number).is_in_graph)
        if is_counted and time_of(past, event) <= moment.until:
            _add_weight(walk.users, int64(event.user), int64(BUSY), 1.0)
            span = moment.now - time_of(past, event)
    return span


@inline
def fading(age: int, half_time: int) -> float:
    """Return a weight that falls from 1 to a half at `half_time`, and slowly after that."""
    return half_time / (half_time + max(age, 0))


@inline
def row_of(table: SparseRows, member: int) -> int:
    """Return the member's row. A new member gets the next one, or MISSING if the table is full."""
    if not table.rows[member] and table.size[0] < len(table.members):
        table.members[table.size[0]] = member
        table.size[0] += 1
        table.rows[member] = table.size[0]
    return table.rows[member] - 1


@inline
def _add_weight(table: SparseRows, member: int, column: int, weight: float) -> None:
    row = row_of(table, member)
    if row != MISSING:
        table.weights[row, column] += weight
