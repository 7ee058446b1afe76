"""When a post is looked at again: as it is passed on, and as it ages."""

from sparseshield.times import MINUTE

PROMPT_PASSES = 8  # each of so many first passes brings a round
_GROWTH = 1.25  # after those, the passes must grow by this factor
REVIEW_AGES = (15 * MINUTE, 90 * MINUTE, 540 * MINUTE)


def has_grown(pass_count: int, at_last_round: int) -> bool:
    """Whether enough passes have come for another round. A viral post costs a few dozen rounds at most.

    >>> has_grown(3, 2), has_grown(101, 100), has_grown(125, 100)
    (True, False, True)
    """
    return at_last_round < pass_count and (at_last_round < PROMPT_PASSES or pass_count >= _GROWTH * at_last_round)


def next_review_age(age: int) -> int | None:
    """Return the age at which to look again, since who is active changes. One soon after this round is skipped."""
    return next((later for later in REVIEW_AGES if later > 2 * age), None)
