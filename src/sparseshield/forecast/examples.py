"""Examples to learn from: earlier posts as they stood at earlier moments, and who really went on to pass them on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparseshield.forecast.candidates import Moment, Weights
from sparseshield.forecast.features import Describer, Ties
from sparseshield.forecast.model import (
    FIRST_HAND,
    ONWARD,
    OUTPUTS,
    SPAN_ENDS,
    SPAN_SHARES,
    SPANS,
    Examples,
    Model,
    exposures_for,
)
from sparseshield.forecast.past import Numbers, Past, engagement_with, is_inferred, rewound
from sparseshield.forecast.schedule import PROMPT_PASSES, REVIEW_AGES
from sparseshield.graph.live.updates import LOOK
from sparseshield.graph.network import Floats, Mask
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING
from sparseshield.jit import lean_kernel
from sparseshield.times import FOREVER, MINUTE

_POSTS_LOOKED_AT = 100_000
_IDLE_POST_SHARE = 0.2  # a moment after which nothing happened is drawn this much less often
_IDLE_USER_SHARE = 0.04  # of the candidates who did nothing, the least share that is kept
_IDLE_USER_ODDS = 10  # the likelier ones are kept with this many times their chance
_CLOCK_TICKS = 100_000
_DEEPEST = 64

TiesAt = Callable[[Past, Moment], Ties]


class Draw(NamedTuple):
    """Moments, latest first. Each stands for `weight` of all."""

    posts: Numbers
    times: Numbers
    weights: Floats


class _Outcome(NamedTuple):
    """All that was done with one post."""

    events: Numbers
    parents: Numbers  # the place of the event that each came of
    users: Users
    times: Numbers
    is_pass: Mask
    is_inferred: Mask  # its parent is


def draw_moments(past: Past, count: int, since: int, end_time: int, random: np.random.Generator) -> Draw:
    """Like those at which posts are planned for. Posts from event `since` on are preferred, and the later the more."""
    events = slice(past.first - past.base, past.end - past.base)
    log, credits = past.log[events], past.credits[events]
    shown_by = past.showings["event"][: len(past.posts)]
    posts = np.flatnonzero(past.posts["is_shown"] & (shown_by >= past.first))
    lateness = 0.5 ** ((past.end - shown_by[posts]) / max(past.end - since, 1))
    if len(posts) > _POSTS_LOOKED_AT:
        chances = np.minimum(lateness * _POSTS_LOOKED_AT / lateness.sum(), 1)
        is_kept = random.random(len(posts)) < chances
        posts, lateness = posts[is_kept], (lateness / chances)[is_kept]
    preference = np.zeros(len(past.posts) + 1)
    preference[posts] = lateness

    passes = np.flatnonzero(credits["is_in_graph"] & (credits["role"] != LOOK) & (preference > 0)[log["post"]])
    passes = passes[np.argsort(log["post"][passes], kind="stable")]
    passed, passed_at = log["post"][passes], log["time"][passes]
    ranks = 1 + np.arange(len(passes)) - passed.searchsorted(passed)
    last_passes = np.full(len(past.posts), -FOREVER)
    np.maximum.at(last_passes, passed, passed_at)

    ages = np.array([MINUTE, *REVIEW_AGES])
    subjects = np.concatenate([np.repeat(posts, len(ages)), passed])
    times = np.concatenate([(past.showings["time"][posts, None] + ages).ravel(), passed_at + MINUTE])
    shares = np.concatenate([np.ones(len(posts) * len(ages)), np.minimum(PROMPT_PASSES / 2 / ranks, 1)])
    shares *= preference[subjects] * (times < end_time)
    interest = shares * np.where(last_passes[subjects] > times, 1, _IDLE_POST_SHARE)
    chances = np.minimum(interest * count / max(interest.sum(), 1e-9), 1)
    drawn = np.flatnonzero(random.random(len(chances)) < chances)
    drawn = drawn[np.argsort(-times[drawn], kind="stable")]
    return Draw(subjects[drawn], times[drawn], shares[drawn] / chances[drawn])


def examples_of(
    past: Past, draw: Draw, end_time: int, ties_at: TiesAt, model: Model | None, random: np.random.Generator
) -> Examples:
    """It rewinds `past`. Nothing after `end_time` has been seen."""
    outcomes = {post: _outcome(past, post) for post in np.unique(draw.posts).tolist()}
    describer = Describer()
    places = np.zeros(len(past.users), np.int32)
    parts = []
    for post, time, weight, end in zip(*(column.tolist() for column in (*draw, _ends(past, draw.times))), strict=True):
        past = rewound(past, end)
        outcome, showing = outcomes[post], past.showings[post]
        known = outcome.events[(outcome.times <= time) & (outcome.events < end)]
        moment = Moment(post, int(showing["author"]), int(showing["time"]), time, time, known)
        users, features = describer.describe(past, moment, ties_at(past, moment))

        waits = np.full(len(features), FOREVER)
        onward = np.zeros((len(features), 2))
        others = np.zeros(SPANS, np.float32)
        _count_later_passes(outcome, time, users, places, waits, onward, others)
        rates = model.rates(features)[:, :SPANS].sum(axis=1) if model else np.full(len(features), 0.005)
        shares = np.where(waits < FOREVER, 1, np.minimum(_IDLE_USER_SHARE + _IDLE_USER_ODDS * rates, 1))
        shares[-1] = 1
        kept = np.flatnonzero(random.random(len(shares)) < shares)
        parts.append(_Part(features[kept], waits[kept], onward[kept], shares[kept], others, end_time - time, weight))
    return _joined(parts)


class _Part(NamedTuple):
    """One moment's rows, the last of which is for everyone else."""

    features: Weights
    waits: Numbers  # until each passed the post on
    onward: Floats  # what was seen to come through each, and whether the pass itself was first-hand
    shares: Floats  # the chance that each had of being kept
    others: Weights  # the passes of everyone else, in each span
    seen_for: int
    weight: float


def _joined(parts: list[_Part]) -> Examples:
    sizes = [len(part.waits) for part in parts]
    waits = np.concatenate([part.waits for part in parts])
    seen_for = np.repeat([part.seen_for for part in parts], sizes)
    is_user = np.ones(len(waits), np.bool_)
    is_user[np.cumsum(sizes) - 1] = False
    passers = np.flatnonzero(waits < SPAN_ENDS[-1])

    counts = np.zeros((len(waits), OUTPUTS), np.float32)
    counts[passers, SPAN_ENDS.searchsorted(waits[passers])] = 1
    counts[passers, ONWARD : FIRST_HAND + 1] = np.concatenate([part.onward for part in parts])[passers]
    counts[~is_user, :SPANS] = [part.others for part in parts]
    exposures = np.zeros_like(counts)
    exposures[:, :SPANS] = exposures_for(np.minimum(waits, seen_for))
    exposures /= np.concatenate([part.shares for part in parts])[:, None]
    exposures[is_user, FIRST_HAND] = exposures[is_user, :SPANS] @ SPAN_SHARES
    # What comes through a recent pass has not all come yet.
    maturity = exposures_for(seen_for[passers] - waits[passers])[:, :3].mean(axis=1)
    exposures[passers, ONWARD] = maturity
    weights = np.repeat([part.weight for part in parts], sizes)
    features = np.concatenate([part.features for part in parts])
    return Examples(features, counts, exposures, (weights / weights.mean()).astype(np.float32), is_user)


def _outcome(past: Past, post: int) -> _Outcome:
    events, parents = engagement_with(past, post)
    log = past.log[events - past.base]
    places = events.searchsorted(parents)
    places[events[np.minimum(places, len(events) - 1)] != parents] = MISSING
    is_pass = past.credits["role"][events - past.base] != LOOK
    return _Outcome(events, places, log["user"].copy(), log["time"].copy(), is_pass, is_inferred(past, events))


def _ends(past: Past, times: Numbers) -> Numbers:
    """For each time, about the first event after it. The dates are sorted first, so that a wrong one moves nothing."""
    numbers = np.arange(past.first, past.end, 1 + (past.end - past.first) // _CLOCK_TICKS)
    numbers = numbers[past.credits["is_in_graph"][numbers - past.base]]
    clock = np.sort(past.log["time"][numbers - past.base])
    return np.append(numbers, past.end)[clock.searchsorted(times, "right")]


@lean_kernel
def _count_later_passes(
    outcome: _Outcome, time: int, users: Users, places: Users, waits: Numbers, onward: Floats, others: Weights
) -> None:
    """A pass counts as onward for each candidate above it, and for its own user if it is not their first."""
    for place, user in enumerate(users):
        places[user] = place + 1
    for event in range(len(outcome.events)):
        wait = outcome.times[event] - time
        if wait <= 0 or not outcome.is_pass[event]:
            continue
        place = places[outcome.users[event]] - 1
        if place != MISSING and waits[place] == FOREVER:
            waits[place] = wait
            parent = outcome.parents[event]
            onward[place, 1] = parent == MISSING or outcome.times[parent] <= time or outcome.is_inferred[event]
        else:
            if place != MISSING:
                onward[place, 0] += 1
            for span in range(SPANS):
                if wait <= SPAN_ENDS[span]:
                    others[span] += 1
                    break
        above = outcome.parents[event]
        for _ in range(_DEEPEST):
            if above == MISSING or outcome.times[above] <= time:
                break
            ancestor = places[outcome.users[above]] - 1
            if ancestor not in (MISSING, place):
                onward[ancestor, 0] += not outcome.is_inferred[event]
            above = outcome.parents[above]
    for user in users:
        places[user] = 0
