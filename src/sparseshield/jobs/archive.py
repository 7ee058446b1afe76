"""What `run` and `backtest` do before any decision: check the request, then read and score the archive."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from sparseshield.detect import Detector
from sparseshield.detect.travelling import Travelling
from sparseshield.engine.detectors import detector_for
from sparseshield.engine.policy import Policy
from sparseshield.engine.policy_file import SERVICE_SETTINGS, PolicySource, read_policy
from sparseshield.engine.screen import Screen
from sparseshield.execution import Checkpoints, Executor, Scheduler
from sparseshield.graph.files.user_lists import read_users
from sparseshield.graph.user_ids import as_ids
from sparseshield.inputs import Location, find_input
from sparseshield.posts import PostBatch, ReadLog, read_batches
from sparseshield.posts.archive import Archive
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.history import History
from sparseshield.posts.read.archives import read_follows
from sparseshield.posts.scope import Moment, Scope
from sparseshield.posts.settled import Settled

_DELAY_SECONDS = 60  # unless a service's policy is given
_SETTINGS = {"delay": "delay_seconds", "window": "window_days"} | {
    name: name
    for name in (
        "feeds_per_post",
        "budget",
        "min_saving",
        "min_gain",
        "expiry_hours",
        "daily_cap",
        "probability",
        "replies_pass_on",
        "seed",
    )
}


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options that `run` and `backtest` share. One that is None comes from the `policy`, or has its default."""

    policy: PolicySource | None = None
    feeds_per_post: float | None = None
    budget: int | None = None
    delay: float | None = None
    window: float | None = None
    min_saving: float | None = None
    min_gain: float | None = None
    expiry_hours: float | None = None
    daily_cap: int | None = None
    exclude: Iterable[str] | PathLike[str] = ()
    follows: Location | Iterable[Location] | None = None
    detector: Any = None
    threshold: float | None = None
    probability: str | float | None = None
    replies_pass_on: bool | None = None
    since: Moment | None = None
    until: Moment | None = None
    language: str | None = None
    columns: Mapping[str, str] | None = None
    seed: int | None = None
    threads: int | None = None
    scheduler: Scheduler = None

    @property
    def scope(self) -> Scope:
        return Scope(self.since, self.until, self.language)

    def checked_policy(self, method: str | None = None) -> Policy:
        """A mistake should not wait for a long read."""
        self.scope.select(PostBatch().posts)
        policy = Policy(delay_seconds=_DELAY_SECONDS)
        if self.policy is not None:
            policy = read_policy(self.policy, Policy, ignored=SERVICE_SETTINGS)
        policy = changed(policy, exempt=as_ids(policy.exempt))
        given = {setting: getattr(self, option) for option, setting in _SETTINGS.items()} | {"method": method}
        return changed(policy, **{setting: value for setting, value in given.items() if value is not None})

    def listed_follows(self, policy: Policy, log: ReadLog) -> Iterable[PostBatch]:
        files = self.follows or policy.follows
        return read_follows(files, log) if files else ()

    def load_detector(self, policy: Policy) -> Detector:
        return detector_for(policy, self.detector, self.threshold)


def changed(policy: Policy, **settings: Any) -> Policy:
    return Policy(**msgspec.structs.asdict(policy) | settings)


def checkpoint_folder(out: str | PathLike[str] | None, job: str) -> Path | None:
    return None if out is None else Path(out, f".{job}.checkpoints")


class Exclusions:
    """Ids, or a file of them. A faulty file fails at once, but only the archive shows whether it has a header."""

    def __init__(self, users: Iterable[str] | PathLike[str]) -> None:
        self._file = find_input(users) if isinstance(users, PathLike) else None
        self._ids = read_users(self._file) if self._file else as_ids(users)

    def among(self, archive: Archive) -> list[str]:
        if not self._ids and not self._file:
            return []
        followers = [follows["target"].unique() for follows in archive.frames("follows", "target")]
        users = pl.concat([archive.users(), *followers]).unique()
        ids = read_users(self._file, known=users.__contains__) if self._file else self._ids
        listed = pl.Series(ids, dtype=pl.String)
        if len(strangers := listed.filter(~listed.is_in(users.implode()))):
            logging.getLogger(__name__).warning(
                "excluded users who are not in the graph: %d of %d, such as %r", len(strangers), len(ids), strangers[0]
            )
        return ids


class _Screening:
    def __init__(self, detector: Detector, scope: Scope) -> None:
        self._detector = Travelling(detector)
        self._scope = scope
        self.is_light = self._detector.is_built_in

    @property
    def identity(self) -> object:
        return self._detector.identity and ["screen", self._detector.identity, repr(self._scope)]

    def __call__(self, threads: int) -> Callable[[PostBatch], PostBatch]:
        screen = Screen(self._detector.detector, threads)
        return lambda batch: screen(replace(batch, posts=self._scope.without_outside_text(batch.posts)))


def read_screened(
    archives: Location | Iterable[Location],
    detector: Detector | None,
    log: ReadLog,
    request: Request,
    executor: Executor,
    checkpoints: Checkpoints | None,
) -> Iterator[PostBatch]:
    """Every row, repeats and deletions included. Without a detector, no text is read."""
    return read_batches(
        archives,
        log=log,
        columns=request.columns,
        text=detector is not None,
        treatment=None if detector is None else _Screening(detector, request.scope),
        executor=executor,
        checkpoints=checkpoints,
        keep_post_ids=True,  # they order events of the same second, so pseudonyms in their place would change plans
    )


def settle(history: History, log: ReadLog, registry: Registry, cause: str, follow: Any = None) -> Settled:
    """How the archive ends. If it has nothing to plan on, a warning gives the `cause`."""
    settled = Settled(history, log, registry, follow)
    if not settled.has_ties and not history.has_follows:
        logging.getLogger(__name__).warning("the graph has no edges, so nobody is shielded: %s", cause)
    return settled
