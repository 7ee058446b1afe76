"""The daily cap, which limits how often one user's feed is changed.

An author could use up their audience's cap on purpose. So a user at the cap gives up a shield against an author who
holds more than a tenth of their shields, if nobody has reposted or confirmed that post. The freed place goes to a post
by an author who holds fewer, or to one that is spreading or confirmed.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sparseshield.engine.store import Store
from sparseshield.times import DAY

_FAIR_SHARE = 0.1


class Room(NamedTuple):
    """What the daily cap means for some users who are to be shielded from a post."""

    full: set[str]  # the users who cannot be shielded from it
    given_up: dict[str, int]  # those who can only by giving up another shield, with the id of that shield's case


def room_for(store: Store, users: Sequence[str], author: str, cap: int, now: int, *, is_pressing: bool) -> Room:
    """Check the users against the cap. A post `is_pressing` if it is spreading or confirmed."""
    room = Room(set(), {})
    since = now - DAY
    at_cap = store.at_cap(users, cap, since) if users else []
    if not at_cap:
        return room
    shields_by_author: dict[str, Counter[str]] = defaultdict(Counter)
    for user, other_author, count in store.shields_by_author(at_cap, since):
        shields_by_author[user][other_author] = count
    for user in at_cap:
        counts = shields_by_author[user]
        ((top_author, top_count),) = counts.most_common(1)
        has_unfair_share = top_count > max(_FAIR_SHARE * cap, 1)
        has_better_claim = is_pressing or counts[author] + 1 < top_count
        may_displace = has_unfair_share and has_better_claim and counts.total() == cap
        case_id = store.oldest_quiet(user, top_author, since) if may_displace else None
        if case_id:
            room.given_up[user] = case_id
        else:
            room.full.add(user)
    return room
