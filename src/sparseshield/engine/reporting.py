"""Flags that people raise: a reader's report, and a moderator's own."""

from dataclasses import replace
from typing import Any

import polars as pl

from sparseshield.engine.case import Appeal, Case, Origin, Status, Suspicion, Verdict, Version
from sparseshield.engine.community import Community
from sparseshield.engine.history import GonePostError, Report, RepostError
from sparseshield.engine.policy import Policy
from sparseshield.growing import MISSING, Records
from sparseshield.posts.events import rules
from sparseshield.posts.events.timeline import PRIVATE_DIGEST, text_digests
from sparseshield.times import NO_DATE


def reported_post(report: Report, community: Community) -> int:
    """Return the post's number. One that no event has shown gets a number too, so that its events find its case."""
    registry = community.registry
    keys = community.keys([report.post], "post")
    if registry.post_numbers(keys)[0] == MISSING and registry.is_repost(int(keys[0])):
        raise RepostError
    (number,) = registry.add_posts(keys).tolist()
    post = registry.book.posts[number]
    is_gone = post["state"] >= rules.GONE or post["digest"] == PRIVATE_DIGEST
    if post["state"] == rules.UNSEEN and report.author:
        is_gone = registry.erased_until(community.keys([report.author], "account"))[0] != MISSING
    if is_gone:
        raise GonePostError
    return number


def author_in(post_id: str) -> str | None:
    """Return the author whom a Bluesky address names, so that their erasure can reach it. Other ids name nobody."""
    return post_id.split("/")[2] if post_id.startswith("at://") else None


def current_text(reported: str | None, post: Records, community: Community) -> str | None:
    """Return the reported text, unless the author has since changed or withdrawn it.

    A post that has had only one text may be reported in another form, such as without its markup.
    """
    if not reported:
        return None
    reported_digest, empty_digest = text_digests(pl.Series([reported, ""]), community.keys)[0]
    if not post["digest"] or post["digest"] == reported_digest:
        return reported
    has_changed = post["is_edited"] or post["version"] > post["date"] or post["digest"] == empty_digest
    return None if has_changed else reported


def begins_anew(case: Case, report: Report, now: int) -> bool:
    """Whether the report restarts the case. No number of readers can reopen what a moderator has judged."""
    if case.ending in (Status.CLEARED, Status.LAPSED):
        return True
    is_waiting = case.ending == Status.SUSPECTED or case.appeal == Appeal.OPEN
    return bool(report.moderator) and not is_waiting and case.expires_at <= now


def raised(earlier: Case | None, report: Report, post: Records, community: Community, policy: Policy, now: int) -> Case:
    """Start a case from a report. What the events say of the post outranks what the report says."""
    origin = Origin.MODERATOR if report.moderator else Origin.REPORT
    version = Version(
        version=int(post["version"]),
        digest=int(post["digest"]),
        text=(earlier.text if earlier else None) or report.text,
        language=earlier.language if earlier else None,
        suspicion=None if report.moderator else Suspicion.REPORT.value,
        origin=origin.value,
        hate=earlier.hate if earlier else None,
        offensive=earlier.offensive if earlier else None,
        detector=policy.detector,
        threshold=policy.threshold or 0.0,
    )
    date = None if post["date"] == NO_DATE else int(post["date"])
    if earlier:
        case = earlier.edited(version)
    else:
        author = "".join(community.names(community.user_with_key(post["author"]))) or report.author or ""
        case = Case(post_id=report.post, author=author, posted=date, **vars(version))
    shown = None if date is None else min(date, community.registry.now(now))
    return case.flagged(now, shown, policy)


def suspected_again(case: Case, version: Version) -> Version:
    """Mark the edit of a reported post as suspected: the detector missed the old text, so it cannot clear this one."""
    raiser = Origin.REPORT if case.report_count else Origin.MODERATOR
    origin = case.origin if case.is_raised_by_person else raiser.value
    return replace(version, suspicion=Suspicion.REPORT.value, origin=origin)


def is_the_reported_text(case: Case, cells: dict[str, Any], needs_case: bool) -> bool:
    """Whether a post that comes after its report is the one that was meant. A verdict holds only for what was read."""
    if not case.is_raised_by_person or case.digest or cells["edited"] is not None:
        return False
    if case.verdict and case.text:
        return bool(cells["text"] == case.text)
    return not (needs_case and case.verdict == Verdict.REVERSED)
