"""A generated community without a network: users come by in visits, and join whatever is fresh and to their taste."""

import os

import msgspec
import numpy as np

from sparseshield.outputs import replacing
from sparseshield.posts.log import generated_notice

_START = 1_772_409_600  # 2 March 2026
_HOUR_SECONDS = 3600
_DAY_SECONDS = 24 * _HOUR_SECONDS
_TOPICS = 20
_POST_SHARE = 0.25
_ACTS_IN_A_VISIT = 2.5
_FRONT_PAGE = 300  # the latest posts, among which a visitor chooses


def generate_forum(
    path: str | os.PathLike[str], *, events: int, users: int, days: float, seed: int = 0, has_threads: bool = True
) -> None:
    """Write plain events: posts, and replies to them and to each other or, without `has_threads`, reposts."""
    random = np.random.default_rng(seed)
    actors, times = _visits(events, users, days, random)
    tastes = random.dirichlet(np.full(_TOPICS, 0.15), users) + 0.003
    freshness = random.uniform(1, 10) * _HOUR_SECONDS
    topics = np.zeros(events, np.int64)
    appeals = np.zeros(events)
    sizes = np.ones(events)
    fames = random.lognormal(0, 0.7, users)
    threads: dict[int, list[int]] = {}  # the events in each, from its post on
    posts = np.zeros(events, np.int64)
    with replacing(path) as file:
        file.write(generated_notice(seed))
        for event, (user, time) in enumerate(zip(actors.tolist(), times.tolist(), strict=True)):
            line: dict[str, object] = {"id": event, "author": f"user-{user}", "time": _START + time}
            if not threads or random.random() < _POST_SHARE:
                posts[len(threads)] = event
                threads[event] = [event]
                topics[event] = random.choice(_TOPICS, p=tastes[user] / tastes[user].sum())
                appeals[event] = fames[user] * random.lognormal(0, 0.8)
                line["text"] = "An invented post."
            else:
                shown = posts[max(len(threads) - _FRONT_PAGE, 0) : len(threads)]
                pulls = tastes[user, topics[shown]] * appeals[shown] * sizes[shown] ** 0.7
                pulls /= (1 + (time - times[shown]) / freshness) ** 2
                post = int(random.choice(shown, p=pulls / pulls.sum()))
                sizes[post] += 1
                if has_threads:
                    answered = threads[post][int(len(threads[post]) * random.random() ** 1.5)]
                    line |= {"text": "An invented reply.", "reply_to": answered}
                    threads[post].append(event)
                else:
                    line["repost_of"] = post
            file.write(msgspec.json.encode(line) + b"\n")


def _visits(events: int, users: int, days: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw who acts when, in order. Each user has a usual hour, and a spell of weeks in which they are keen."""
    activity = random.lognormal(0, 1.5, users)
    visit_count = max(int(events / _ACTS_IN_A_VISIT), 1)
    visitors = random.choice(users, visit_count, p=activity / activity.sum())
    keen_days = random.uniform(0, days, users)[visitors] + random.normal(0, 10, visit_count)
    hours = random.normal(18, 4, users)[visitors] + random.normal(0, 3, visit_count)
    starts = (np.floor(keen_days) * _DAY_SECONDS + hours * _HOUR_SECONDS) % (days * _DAY_SECONDS)
    visits = random.integers(visit_count, size=events)
    times = starts[visits] + random.exponential(_HOUR_SECONDS / 4, events)
    order = np.argsort(times)
    return visitors[visits][order], times[order].round()
