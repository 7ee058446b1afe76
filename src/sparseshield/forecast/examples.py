"""Examples to learn from: earlier posts as they stood at earlier moments, and who really went on to pass them on."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sparseshield.forecast.candidates import Float32s, Moment
from sparseshield.forecast.features import FeatureBuilder, Search, Ties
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
from sparseshield.forecast.past import Numbers, Past, engagement_with, is_inferred, passes_of, rewound
from sparseshield.forecast.schedule import PROMPT_PASSES, REVIEW_AGES
from sparseshield.graph.live.state import LOOK
from sparseshield.graph.network import Floats, Mask
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING
from sparseshield.jit import lean_kernel
from sparseshield.scratch import IN_MEMORY, Pages
from sparseshield.times import FOREVER, MINUTE

_POSTS_LOOKED_AT = 100_000
_IDLE_POST_SHARE = 0.2  # a moment after which nothing happened is drawn this much less often
_IDLE_USER_SHARE = 0.04  # of the candidates who did nothing, the least share that is kept
_IDLE_USER_ODDS = 10  # the likelier ones are kept with this many times their chance
_ALWAYS_DESCRIBED = 30  # idle candidates; past this rank, the share that is described falls as the rank rises
_FIRST_GUESS = 0.005  # of that chance, while there is no model
_CLOCK_TICKS = 100_000  # the most events that are looked at, to find where in the log a time falls
_RELEASES = 8  # of a mapped log's pages, on the way through it
_DEEPEST = 64  # a pass counts as onward for at most so many users above it
_MATURING_SPANS = 3  # what comes through a pass has nearly all come by the end of so many spans
_DESCENDANTS, _IS_FIRST_HAND = range(2)  # the columns of `onward`, in the order of the model's outputs

TiesAt = Callable[[Past, Moment], Ties]


class MomentSample(NamedTuple):
    """Moments of posts, latest first. Each stands for as many moments as its weight says."""

    posts: Numbers
    times: Numbers
    weights: Floats


class _Engagement(NamedTuple):
    """All interactions with one post, oldest first."""

    events: Numbers
    parents: Numbers  # the place of the event through which each came, or MISSING
    users: Users
    times: Numbers
    is_pass: Mask
    is_inferred: Mask  # whether its parent is only a guess


def draw_moments(
    past: Past, count: int, since: int, end_time: int, random: np.random.Generator, pages: Pages = IN_MEMORY
) -> MomentSample:
    """Draw about `count` moments like those at which posts are planned for: at set ages, and after passes.

    Posts from event `since` on are preferred, and the later the more.
    """
    posts, preference = _preferred_posts(past, since, random)

    passes = passes_of(past, preference > 0, pages)
    passes = passes.take(np.argsort(passes["post"], kind="stable"))
    passed = passes["post"]
    passed_at = passes["time"]
    ranks = 1 + np.arange(len(passes)) - passed.searchsorted(passed)  # among the passes of the same post
    last_passes = np.full(len(past.posts), -FOREVER)
    np.maximum.at(last_passes, passed, passed_at)

    ages = np.array([MINUTE, *REVIEW_AGES])
    subjects = np.concatenate([np.repeat(posts, len(ages)), passed])
    times = np.concatenate([(past.showings["time"][posts, None] + ages).ravel(), passed_at + MINUTE])
    round_chances = np.minimum(PROMPT_PASSES / 2 / ranks, 1)  # later passes seldom bring a round
    shares = np.concatenate([np.ones(len(posts) * len(ages)), round_chances])
    shares *= preference[subjects] * (times < end_time)
    interest = shares * np.where(last_passes[subjects] > times, 1, _IDLE_POST_SHARE)
    chances = np.minimum(interest * count / max(interest.sum(), 1e-9), 1)
    drawn = np.flatnonzero(random.random(len(chances)) < chances)
    drawn = drawn[np.argsort(-times[drawn], kind="stable")]
    return MomentSample(subjects[drawn], times[drawn], shares[drawn] / chances[drawn])


def _preferred_posts(past: Past, since: int, random: np.random.Generator) -> tuple[Numbers, Floats]:
    """Return the posts to draw from, and a weight for every post, with a spare last 0 for MISSING."""
    shown_by = past.showings["event"][: len(past.posts)]
    posts = np.flatnonzero(past.posts["is_shown"] & (shown_by >= past.first))
    recency = 0.5 ** ((past.end - shown_by[posts]) / max(past.end - since, 1))
    if len(posts) > _POSTS_LOOKED_AT:
        chances = np.minimum(recency * _POSTS_LOOKED_AT / recency.sum(), 1)
        is_kept = random.random(len(posts)) < chances
        posts = posts[is_kept]
        recency = (recency / chances)[is_kept]
    preference = np.zeros(len(past.posts) + 1)
    preference[posts] = recency
    return posts, preference


def examples_of(
    past: Past,
    draw: MomentSample,
    end_time: int,
    ties_at: TiesAt,
    model: Model | None,
    random: np.random.Generator,
    pages: Pages = IN_MEMORY,
) -> Examples:
    """Describe each drawn moment as it was, and look up what followed until `end_time`. This rewinds `past`.

    Most candidates did nothing, so only a weighted sample of those is kept.
    """
    turns = _in_turns(np.unique(draw.posts), pages)
    engagements = {post: _engagement(past, post) for posts in turns for post in posts.tolist()}
    builder = FeatureBuilder()
    places = np.zeros(len(past.users), np.int32)
    parts = []
    stride = 1 + (past.end - past.first) // _RELEASES
    ends = _first_events_after(past, draw.times, pages).tolist()
    for post, time, weight, end in zip(
        draw.posts.tolist(), draw.times.tolist(), draw.weights.tolist(), ends, strict=True
    ):
        if end // stride != past.end // stride:
            pages.release()
        past = rewound(past, end)
        engagement = engagements[post]
        showing = past.showings[post]
        known = engagement.events[(engagement.times <= time) & (engagement.events < end)]
        moment = Moment(post, int(showing["author"]), int(showing["time"]), now=time, until=time, events=known)
        with builder.search(past, moment, ties_at(past, moment)) as search:
            waits = np.full(len(search.users) + 1, FOREVER)
            onward = np.zeros((len(waits), 2))
            others = np.zeros(SPANS, np.float32)
            _count_later_passes(engagement, time, search.users, places, waits, onward, others)
            kept, features, shares = _sampled_rows(search, waits < FOREVER, model, random)
        parts.append(_MomentRows(features, waits[kept], onward[kept], shares, others, end_time - time, weight))
    return _joined(parts)


def _sampled_rows(
    search: Search, has_passed: Mask, model: Model | None, random: np.random.Generator
) -> tuple[Numbers, Float32s, Floats]:
    """Return the rows that are kept, their features, and the chance that each had of being kept.

    Idle candidates are thinned twice: by their rough rank, which spares describing them, and then by the model.
    """
    is_needed = has_passed.copy()
    is_needed[-1] = True  # the row for everyone else
    ranks = np.ones(len(is_needed))
    ranks[np.argsort(-search.rough_scores, kind="stable")] = np.arange(1, len(ranks))
    rough_shares = np.where(is_needed, 1, np.minimum(_ALWAYS_DESCRIBED / ranks, 1))
    lots = random.random(len(is_needed))
    described = np.flatnonzero(lots < rough_shares)

    features = search.features(described[:-1])
    rates = model.rates(features)[:, :SPANS].sum(axis=1) if model else _FIRST_GUESS
    shares = np.minimum(_IDLE_USER_SHARE + _IDLE_USER_ODDS * rates, rough_shares[described])
    shares[is_needed[described]] = 1
    is_kept = lots[described] < shares
    return described[is_kept], features[is_kept], shares[is_kept]


class _MomentRows(NamedTuple):
    """One moment's rows, the last of which is for everyone else."""

    features: Float32s
    waits: Numbers  # until each passed the post on
    onward: Floats  # what was seen to come through each, and whether the pass itself was first-hand
    shares: Floats  # the chance that each had of being kept
    others: Float32s  # the passes of everyone else, in each span
    seen_for: int  # the time from the moment to the end of what is known
    weight: float


def _joined(parts: list[_MomentRows]) -> Examples:
    """Turn the moments' rows into a count and an exposure for each of the model's outputs."""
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
    maturity = exposures_for(seen_for[passers] - waits[passers])[:, :_MATURING_SPANS].mean(axis=1)
    exposures[passers, ONWARD] = maturity
    weights = np.repeat([part.weight for part in parts], sizes)
    features = np.concatenate([part.features for part in parts])
    return Examples(features, counts, exposures, (weights / weights.mean()).astype(np.float32), is_user)


def _engagement(past: Past, post: int) -> _Engagement:
    events, parents = engagement_with(past, post)
    log = past.log.take(events - past.base)
    places = events.searchsorted(parents)
    places[events[np.minimum(places, len(events) - 1)] != parents] = MISSING
    is_pass = past.credits["role"][events - past.base] != LOOK
    return _Engagement(events, places, log["user"].copy(), log["time"].copy(), is_pass, is_inferred(past, events))


def _first_events_after(past: Past, times: Numbers, pages: Pages) -> Numbers:
    """Return about the first event after each time. The dates are sorted first, so that a wrong one moves nothing."""
    ticks = np.arange(past.first, past.end, 1 + (past.end - past.first) // _CLOCK_TICKS)
    numbers = []
    dates = []
    for some in _in_turns(ticks, pages):
        numbers.append(some[past.credits["is_in_graph"][some - past.base]])
        dates.append(past.log["time"][numbers[-1] - past.base])
    clock = np.sort(np.concatenate(dates))
    return np.concatenate([*numbers, [past.end]])[clock.searchsorted(times, "right")]


def _in_turns(ascending: Numbers, pages: Pages) -> Iterator[Numbers]:
    """Yield numbers that lead all over the log some at a time, so that one on disk does not pile up in memory."""
    for some in np.array_split(ascending, _RELEASES):
        yield some
        pages.release()


@lean_kernel
def _count_later_passes(
    engagement: _Engagement, time: int, users: Users, places: Users, waits: Numbers, onward: Floats, others: Float32s
) -> None:
    """Fill `waits`, `onward` and `others`, as in `_MomentRows`, from the passes after `time`.

    A pass counts as onward for each candidate above it, and for its own user if it is not their first.
    `places` is scratch space.
    """
    for place, user in enumerate(users):
        places[user] = place + 1
    for event in range(len(engagement.events)):
        wait = engagement.times[event] - time
        if wait <= 0 or not engagement.is_pass[event]:
            continue
        place = places[engagement.users[event]] - 1
        if place != MISSING and waits[place] == FOREVER:
            waits[place] = wait
            parent = engagement.parents[event]
            is_first_hand = parent == MISSING or engagement.times[parent] <= time or engagement.is_inferred[event]
            onward[place, _IS_FIRST_HAND] = is_first_hand
        else:
            if place != MISSING:
                onward[place, _DESCENDANTS] += 1
            for span in range(SPANS):
                if wait <= SPAN_ENDS[span]:
                    others[span] += 1
                    break
        above = engagement.parents[event]
        for _ in range(_DEEPEST):
            if above == MISSING or engagement.times[above] <= time:
                break
            ancestor = places[engagement.users[above]] - 1
            if ancestor not in (MISSING, place) and not engagement.is_inferred[event]:
                onward[ancestor, _DESCENDANTS] += 1
            above = engagement.parents[above]
    for user in users:
        places[user] = 0
