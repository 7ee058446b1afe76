"""Who might pass a post on, and the evidence for each: a bounded walk from the post through the past.

The walk goes from the post's author and its users so far to the other posts that they met, and from the most telling of
those to everyone else who met them. So it finds users who never met the author, and costs the same on any graph.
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

Weights = NDArray[np.float32]

# Why another post is telling. A user who passed it on gets the same weights.
OWN = 0  # the author made it
OWN_RECENT = 1  # the same, fading with each later post of theirs
SIMILAR = 2  # it shares users with this one
SIMILAR_RECENT = 3  # the same, fading with time
LATEST = 4  # this post's last few users met it
REGULARS = 5  # the author's regulars met it
SOURCES = 6  # this post's last reposters showed it
POST_WEIGHTS = 7
# Further evidence about a user.
LOOKED = 7  # liked or answered the author's posts
LOOKED_AT_SIMILAR = 8
RELAYED = 9  # the share of this post's reposters' showings that the user passed on
RELAYED_LATELY = 10  # the same, for reposters who have only just shown it
BUSY = 11  # among the latest events of all
CLOSEST = 12  # the similarity of the most similar post that they passed on
MET = 13  # how lately they passed on a post of the author's
DIRECT = 14  # how often they did so without a reposter between
ANSWERED = 15  # the author met their posts
IN_THREAD = 16  # they are in the thread above the post
FOLLOWS_AUTHOR = 17
FOLLOWS_SOURCE = 18
LOOKED_DIRECTLY = 19  # at the author's posts, without a reposter between
LOOKED_THROUGH = 20  # at what this post's reposters showed
EVIDENCE_COUNT = 21

# How far the walk goes.
MOST_USERS, MOST_POSTS = 20_000, 4_000
_AUTHORS_POSTS = 60
_USERS_OF_A_POST = 80
_USERS_OF_THE_AUTHOR = (
    8000  # over their latest posts, since regulars come early and a large post's last users are chance
)
_ENGAGED_USERS, _LATEST_USERS, _LATEST_SOURCES = 30, 3, 10
_ACTS_OF_A_USER, _ACTS_OF_A_LATEST_USER = 40, 20
_LATEST_EVENTS = 500
_THREAD_DEPTH = 5


class Moment(NamedTuple):
    """A post at one time."""

    post: int
    author: int  # MISSING if no event names them
    shown: int
    now: int
    until: int  # later events are not looked at
    events: Numbers  # what was done with it so far, oldest first


class Sheet(NamedTuple):
    """A row of weights for each user, or post, that the walk has met. It is blank between forecasts."""

    rows: Users  # by number, the row plus one
    members: Users
    size: Numbers  # one number: the rows in use
    weights: Weights


class Walk(NamedTuple):
    """The first rows of `users` are the post's author and those who have engaged with it."""

    users: Sheet
    posts: Sheet
    freshness: Weights  # for each of those first rows that is a source: near 1 if they have only just shown it
    showing_share: Weights  # for the same: what one of their showings is of all that were looked at


class Authorship(NamedTuple):
    """The author's earlier posts."""

    post_count: int
    pass_count: float
    recent_pass_count: float
    pause: int  # since the last of them


def new_sheet(size: int, most: int, width: int) -> Sheet:
    return Sheet(
        np.zeros(size, np.int32), np.zeros(most, np.int32), np.zeros(1, np.int64), np.zeros((most, width), "f4")
    )


@lean_kernel
def wipe(sheet: Sheet) -> None:
    for row in range(sheet.size[0]):
        sheet.rows[sheet.members[row]] = 0
        for column in range(sheet.weights.shape[1]):
            sheet.weights[row, column] = 0
    sheet.size[0] = 0


@lean_kernel
def enter_engaged(past: Past, moment: Moment, walk: Walk) -> int:
    """Returns how many rows they take."""
    if moment.author != MISSING:
        row_of(walk.users, moment.author)
    for place in range(len(moment.events) - 1, max(len(moment.events) - MOST_USERS // 2, 0) - 1, -1):
        row_of(walk.users, int64(entry(past, moment.events[place]).user))
    for row in range(walk.users.size[0]):
        walk.freshness[row] = 0
        walk.showing_share[row] = 0
    return walk.users.size[0]


@lean_kernel
def enter_users(walk: Walk, users: Users, column: int) -> None:
    for user in users:
        _add(walk.users, int64(user), column, 1.0)


@lean_kernel
def visit_author(past: Past, moment: Moment, walk: Walk, engaged_count: int, weights: Weights) -> Authorship:
    """Enter the users of the author's last posts, those whom the author met, and those in the thread above."""
    post_count = 0
    pass_count = 0.0
    recent_pass_count = 0.0
    pause = -1
    post = MISSING if moment.author == MISSING else earlier_post(past, moment.author, int64(MISSING))
    while post != MISSING and post_count < _AUTHORS_POSTS:
        showing = past.showings[post]
        if post != moment.post and showing.event < past.end and showing.time <= moment.until:
            weights[OWN] = 1
            weights[OWN_RECENT] = 0.8**post_count
            most = max(_USERS_OF_A_POST, (_USERS_OF_THE_AUTHOR - int(pass_count)) // 8)
            passes = _visit_post(past, moment, walk, engaged_count, post, weights, most)
            pass_count += passes
            recent_pass_count += passes * weights[OWN_RECENT]
            pause = pause if post_count else max(moment.now - showing.time, 0)
            post_count += 1
        post = earlier_post(past, moment.author, post)

    number = MISSING if moment.author == MISSING else last_act(past, moment.author)
    for _ in range(2 * _ACTS_OF_A_USER):
        if number == MISSING:
            break
        event = entry(past, number)
        if credit(past, number).is_in_graph and event.time <= moment.until:
            _add(walk.users, int64(event.source), int64(ANSWERED), 1.0)
        number = step_back(past, number, event.same_user)
    _visit_thread(past, moment, walk)
    return Authorship(post_count, pass_count, recent_pass_count, pause)


@helper
def _visit_thread(past: Past, moment: Moment, walk: Walk) -> None:
    """The authors of the posts above this one, and whoever else answered those. The nearer count for more."""
    post = moment.post
    weight = 1.0
    for _ in range(_THREAD_DEPTH):
        post = _answered_post(past, post)
        if post == MISSING:
            return
        if past.posts[post].is_shown:
            _add(walk.users, int64(past.showings[post].author), int64(IN_THREAD), 4 * weight)
        number = last_interaction(past, post)
        for _ in range(_USERS_OF_A_POST):
            if number == MISSING:
                break
            event = entry(past, number)
            if credit(past, number).is_in_graph and event.time <= moment.until:
                _add(walk.users, int64(event.user), int64(IN_THREAD), weight / 2)
            number = step_back(past, number, event.same_post)
        weight /= 3


@inline
def _answered_post(past: Past, post: int) -> int:
    """A reply is logged just after its post."""
    start = past.showings[post].event
    if not past.posts[post].is_shown or start < past.first:
        return MISSING
    for number in range(start, min(start + 16, past.end)):
        event = entry(past, number)
        if event.kind == REPLY and event.id == past.posts[post].key:
            return int64(event.post)
    return MISSING


@lean_kernel
def weigh_posts(past: Past, moment: Moment, walk: Walk, regulars: Users) -> None:
    """Enter the posts that the author, this post's latest users and the author's regulars have met."""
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
            walk.showing_share[row] = 1 / (showing_count + 5)
            walk.freshness[row] = fading(moment.now - entry(past, number).time, 30 * MINUTE)
    for regular in regulars:
        _weigh_posts_of(past, moment, walk, int64(regular), int64(REGULARS), int64(_ACTS_OF_A_USER))


@helper
def _weigh_posts_of(past: Past, moment: Moment, walk: Walk, user: int, column: int, most: int) -> int:
    count = 0
    number = last_act(past, user)
    for _ in range(2 * most):
        if number == MISSING or count == most:
            break
        event = entry(past, number)
        is_standing = event.kind == POST or credit(past, number).is_in_graph
        if is_standing and event.post not in (MISSING, moment.post) and time_of(past, event) <= moment.until:
            _add(walk.posts, int64(event.post), column, 1.0)
            count += 1
        number = step_back(past, number, event.same_user)
    return count


@lean_kernel
def rate_posts(past: Past, moment: Moment, walk: Walk, ratings: Weights) -> float:
    """How telling each post is. Similarity becomes a share of the highest, which is returned."""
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
def visit_posts(past: Past, moment: Moment, walk: Walk, engaged_count: int, rows: Numbers, weights: Weights) -> float:
    """Enter the users of these posts. Returns how often the similar ones were passed on, in the mean."""
    total_weight = 0.5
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
    past: Past, moment: Moment, walk: Walk, engaged_count: int, post: int, weights: Weights, most: int
) -> int:
    """Returns how many of its latest users passed it on."""
    evidence = walk.users.weights
    pass_count = 0
    number = last_interaction(past, post)
    for _ in range(most):
        if number == MISSING:
            break
        event, origin = entry(past, number), credit(past, number)
        is_standing = origin.is_in_graph and event.time <= moment.until
        row = row_of(walk.users, int64(event.user)) if is_standing else MISSING
        if row != MISSING and is_pass(past, number):
            pass_count += 1
            for column in range(POST_WEIGHTS):
                evidence[row, column] += weights[column]
            evidence[row, CLOSEST] = max(evidence[row, CLOSEST], weights[SIMILAR])
            if weights[OWN]:
                evidence[row, MET] = max(evidence[row, MET], fading(moment.now - event.time, DAY))
                evidence[row, DIRECT] += origin.parent == 0
            source = walk.users.rows[origin.tail] - 1 if weights[SOURCES] else MISSING
            if 0 <= source < engaged_count:
                evidence[row, RELAYED] += walk.showing_share[source]
                evidence[row, RELAYED_LATELY] += walk.showing_share[source] * walk.freshness[source]
        elif row != MISSING:
            evidence[row, LOOKED] += weights[OWN]
            evidence[row, LOOKED_AT_SIMILAR] += weights[SIMILAR]
            evidence[row, LOOKED_DIRECTLY] += weights[OWN] * (origin.parent == 0)
            source = walk.users.rows[origin.tail] - 1 if weights[SOURCES] else MISSING
            if 0 <= source < engaged_count:
                evidence[row, LOOKED_THROUGH] += walk.showing_share[source] * walk.freshness[source]
        number = step_back(past, number, event.same_post)
    return pass_count


@lean_kernel
def visit_latest(past: Past, moment: Moment, walk: Walk) -> int:
    """Enter the users of the latest events of all. Returns how long those took."""
    span = 0
    for number in range(past.end - 1, max(past.end - _LATEST_EVENTS, past.first) - 1, -1):
        event = entry(past, number)
        is_standing = event.user != MISSING and (event.kind == POST or credit(past, number).is_in_graph)
        if is_standing and time_of(past, event) <= moment.until:
            _add(walk.users, int64(event.user), int64(BUSY), 1.0)
            span = moment.now - time_of(past, event)
    return span


@inline
def fading(age: int, half_time: int) -> float:
    return half_time / (half_time + max(age, 0))


@inline
def row_of(sheet: Sheet, member: int) -> int:
    """A new member gets the next row, or MISSING if the sheet is full."""
    if not sheet.rows[member] and sheet.size[0] < len(sheet.members):
        sheet.members[sheet.size[0]] = member
        sheet.size[0] += 1
        sheet.rows[member] = sheet.size[0]
    return sheet.rows[member] - 1


@inline
def _add(sheet: Sheet, member: int, column: int, weight: float) -> None:
    row = row_of(sheet, member)
    if row != MISSING:
        sheet.weights[row, column] += weight
