"""The daily cap: nobody's feed is changed too often, and no author can use that to get past the shields.

A user at the cap gives up a shield against an author who holds more than a tenth of theirs, for a post that nobody has
reposted or confirmed. Its place goes to a post by an author who holds fewer, or to one that is spreading or confirmed.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sparseshield.engine.store import Store
from sparseshield.times import DAY

_FAIR_SHARE = 0.1


class Room(NamedTuple):
    full: set[str]  # the users who cannot be shielded from this post
    given_up: dict[str, int]  # those who can, in place of their shield in another case


def room_for(store: Store, users: Sequence[str], author: str, cap: int, now: int, *, is_pressing: bool) -> Room:
    room, since = Room(set(), {}), now - DAY
    if not (at_cap := store.at_cap(users, cap, since) if users else []):
        return room
    holders: dict[str, Counter[str]] = defaultdict(Counter)
    for user, holder, count in store.shields_by_author(at_cap, since):
        holders[user][holder] = count
    for user in at_cap:
        ((holder, most),) = holders[user].most_common(1)
        may_displace = most > max(_FAIR_SHARE * cap, 1) and (is_pressing or holders[user][author] + 1 < most)
        if may_displace and holders[user].total() == cap and (case := store.oldest_quiet(user, holder, since)):
            room.given_up[user] = case
        else:
            room.full.add(user)
    return room
