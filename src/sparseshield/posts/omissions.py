"""What a job that judges posts had to leave out of an archive."""

from sparseshield.posts.formats.discourse import MAY_BE_PRIVATE, NOT_BY_USERS
from sparseshield.posts.formats.reddit import BY_NOBODY
from sparseshield.posts.formats.twitter_v2 import WITHOUT_AUTHOR
from sparseshield.posts.log import NO_ARCHIVES, SHARED_IDS, ReadLog
from sparseshield.posts.rows import NOT_PUBLIC

_MAY_HOLD_TEXT = (BY_NOBODY, WITHOUT_AUTHOR, NOT_BY_USERS, NOT_PUBLIC, MAY_BE_PRIVATE, NO_ARCHIVES, SHARED_IDS)


def unjudged(log: ReadLog, unscored_count: int) -> dict[str, int]:
    """Count, by plain descriptions, all that may hold harm and was not scored."""
    tallies = log.ignored + log.unresolved
    counts = {
        "posts with no text, or in a language that the detector does not read": unscored_count,
        **{what: tallies[what] for what in _MAY_HOLD_TEXT},
        "damaged lines": log.skipped_count,
    }
    return {what: count for what, count in counts.items() if count}
