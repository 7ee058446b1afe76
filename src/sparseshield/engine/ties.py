"""The follows and blocks around a post: for a round now, and for the moments that the forecast learns from."""

from collections.abc import Callable
from functools import cache

import numpy as np

from sparseshield.engine.community import Community
from sparseshield.engine.store import Followers, FollowStore
from sparseshield.forecast.candidates import Moment
from sparseshield.forecast.examples import TiesAt
from sparseshield.forecast.features import Ties
from sparseshield.forecast.past import Past
from sparseshield.graph.network import NO_USERS
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING, found_in
from sparseshield.posts.events.keys import signed
from sparseshield.posts.events.record import REPOST

# Only the latest so many are looked at. Followers who engage are found through their events, however many there are.
AUTHORS_FOLLOWERS = 2000
_REPOSTERS_FOLLOWERS = 300
_REPOSTERS = 5


def ties_now(community: Community, follows: FollowStore, author: Users, reposters: Users) -> Ties:
    """Look up a post's ties. A block removes its two users' edge, and one with the author hides every repost too."""
    if not follows:
        return Ties()

    def keys_of(users: Users) -> list[int]:
        return list(map(signed, community.registry.book.users["key"][users].tolist()))

    def followers_of(key: int, most: int) -> Users:
        followers = follows.followers(key, most)
        is_free = ~np.isin(followers.keys, follows.blocks_with(key))
        return community.add_users(followers.keys, followers.names)[is_free]

    own = [followers_of(key, AUTHORS_FOLLOWERS) for key in keys_of(author)]
    others = [followers_of(key, _REPOSTERS_FOLLOWERS) for key in keys_of(reposters[-_REPOSTERS:])]
    blocked = [community.registry.user_numbers(follows.blocks_with(key)) for key in keys_of(author)]
    blocked_users = np.concatenate([NO_USERS, *blocked], dtype=np.int32, casting="unsafe")
    return Ties(
        followers=np.concatenate([NO_USERS, *own]),
        sources_followers=np.concatenate([NO_USERS, *others]),
        blocked=blocked_users[blocked_users != MISSING],
    )


def ties_then(community: Community, open_follows: Callable[[], FollowStore]) -> TiesAt:
    """Return a lookup of the ties at earlier moments. It does not know follows that were undone since.

    The past that it is given must have been set apart with `AUTHORS_FOLLOWERS` spare users.
    """
    user_numbers = community.registry.book.user_numbers.copy()

    @cache
    def has_follows() -> bool:
        return bool(open_follows())

    @cache
    def listed(key: int, most: int) -> Followers:
        return open_follows().followers(signed(key), most)._replace(names=())

    def followers_at(past: Past, user: int, most: int, time: int) -> Users:
        followers = listed(int(past.users[user]["key"]), most)
        return found_in(user_numbers, followers.keys[followers.since <= time]).astype(np.int32)

    def ties_at(past: Past, moment: Moment) -> Ties:
        if not has_follows():
            return Ties()
        events = past.log.take(moment.events - past.base)
        reposters = events["user"][events["kind"] == REPOST][-_REPOSTERS:].tolist()
        own = followers_at(past, moment.author, AUTHORS_FOLLOWERS, moment.now)
        others = np.concatenate(
            [NO_USERS, *(followers_at(past, user, _REPOSTERS_FOLLOWERS, moment.now) for user in reposters)]
        )
        spares = np.arange(len(past.users) - AUTHORS_FOLLOWERS, len(past.users), dtype=np.int32)
        return Ties(
            followers=np.where(own == MISSING, spares[: len(own)], own),
            sources_followers=np.where(others == MISSING, spares[::-1][: len(others)], others),
        )

    return ties_at
