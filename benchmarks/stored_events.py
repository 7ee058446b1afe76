"""Fills a ledger with generated events directly, which is many times faster than sending them."""

from contextlib import closing
from pathlib import Path

import numpy as np

from sparseshield.ledger import chunks
from sparseshield.ledger.database import Database
from sparseshield.ledger.sql import fact
from sparseshield.posts.events import record
from sparseshield.posts.events.keys import LastingKeys
from sparseshield.times import DAY, NO_DATE, machine_time

_KINDS, _SHARES = (record.POST, record.REPOST, record.LIKE), (0.11, 0.10, 0.79)  # as in the real sample of Bluesky
_EVENTS_A_USER = 50
_AUTHORS_SEEN = 100  # by each user; the first few most often, so that three events make about one edge


def user_name(number: int) -> str:
    return f"did:plc:{number:024}"


def fill_events(state: Path, count: int) -> None:
    """Over the last 13 days. A like or repost is of the latest post by one of the authors whom its user sees."""
    random, user_count = np.random.default_rng(0), count // _EVENTS_A_USER
    with closing(Database(state, create=True)) as database:
        names = list(map(user_name, range(user_count)))
        keys = LastingKeys(fact(database.reader, "salt"))(names, "account")
        latest_posts = random.integers(1, 1 << 63, user_count, np.uint64)
        popular = (user_count * random.random(1 << 20) ** 3).astype(np.int64)
        start = machine_time() - 13 * DAY
        for first in range(0, count, chunks.FULL_ROWS):
            size = min(chunks.FULL_ROWS, count - first)
            users = random.integers(user_count, size=size)
            ranks = (_AUTHORS_SEEN * random.random(size) ** 8).astype(np.int64)
            authors = popular[(users * _AUTHORS_SEEN + ranks) * 2654435761 % len(popular)]
            events = np.zeros(size, record.EVENT)
            events["kind"] = random.choice(_KINDS, size, p=_SHARES)
            events["id"] = random.integers(1, 1 << 63, size, np.uint64)
            events["user"] = keys[users]
            events["time"] = events["arrived"] = start + (first + np.arange(size)) * (13 * DAY // count)
            events["version"] = NO_DATE
            is_post = events["kind"] == record.POST
            events["source"] = np.where(is_post, 0, keys[authors])
            events["post"] = np.where(is_post, 0, latest_posts[authors])
            events["digest"] = is_post * random.integers(1, 1 << 32, size)
            events["length"] = is_post * 100
            events["flags"] = record.SEEN | record.PASSES_ON * (events["kind"] == record.REPOST)
            latest_posts[users[is_post]] = events["id"][is_post]
            actors = np.unique(users)
            named = dict(zip(keys[actors].tolist(), map(names.__getitem__, actors.tolist()), strict=True))
            with database.writing() as db:
                chunks.append(db, chunks.Content(events, named))
