"""What `run` and `backtest` do before any decision: check the options, then read and score the archive."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from sparseshield.detect import Detector
from sparseshield.detect.portable import PortableDetector
from sparseshield.engine.detectors import detector_for
from sparseshield.engine.policy import Policy
from sparseshield.engine.policy_file import SERVICE_SETTINGS, read_policy
from sparseshield.engine.screen import Screen
from sparseshield.execution import Checkpoints, Executor
from sparseshield.graph.from_posts import why_no_edges
from sparseshield.graph.user_ids import as_ids
from sparseshield.growing import Records
from sparseshield.inputs import Location
from sparseshield.jobs.exclusions import Exclusions
from sparseshield.jobs.options import DEFAULT_DELAY_SECONDS, JobOptions
from sparseshield.posts import PostBatch, ReadLog, read_batches
from sparseshield.posts.archive import Archive
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.history import History, in_scope
from sparseshield.posts.read.archives import read_follows
from sparseshield.posts.scope import Scope
from sparseshield.posts.settled import Settled


class ArchiveJob:
    """The steps that `run` and `backtest` share, in the order in which they take them.

    Making one checks the options, so that a mistake does not wait for a long read.
    """

    def __init__(self, options: JobOptions, method: str | None = None) -> None:
        self.options = options
        self.log = ReadLog()
        self._scope = Scope(options.since, options.until, options.language)
        check_scope(self._scope)
        self.policy = _policy(options, method)
        self._exclusions = Exclusions(() if options.exclude is None else options.exclude)
        self._why_no_edges = ""

    def load_detector(self) -> Detector:
        return detector_for(self.policy, self.options.detector, self.options.threshold)

    def read(
        self,
        archives: Location | Iterable[Location],
        detector: Detector | None,
        executor: Executor,
        checkpoints: Checkpoints | None,
    ) -> Iterator[PostBatch]:
        """Read and score every row, repeats and deletions included. Without a detector, no text is read."""
        return read_batches(
            archives,
            log=self.log,
            columns=self.options.columns,
            text=detector is not None,
            treatment=None if detector is None else _Screening(detector, self._scope),
            executor=executor,
            checkpoints=checkpoints,
            keep_post_ids=True,  # they order events of the same second, so pseudonyms in their place would change plans
        )

    def collect(self, batches: Iterable[PostBatch]) -> Archive:
        """Join the batches and the lists of follows into one archive, and add the excluded users to `policy`."""
        follow_files = self.options.follows or self.policy.follows
        follows = read_follows(follow_files, self.log) if follow_files else ()
        archive = Archive.of(chain(follows, batches))
        self.policy = with_settings(self.policy, exempt=[*self.policy.exempt, *self._exclusions.among(archive)])
        self._why_no_edges = why_no_edges(archive, self._scope)
        return in_scope(archive, self._scope, self.log)

    def settle(self, history: History, registry: Registry, follow: Callable[[Records], None] | None = None) -> Settled:
        """Find out how the archive ends, and warn if it has no edges to plan on."""
        settled = Settled(history, self.log, registry, follow)
        if not settled.has_ties and not history.has_follows:
            logging.getLogger(__name__).warning("the graph has no edges, so nobody is shielded: %s", self._why_no_edges)
        return settled


def check_scope(scope: Scope) -> None:
    """Raise `InputError` for a time that cannot be read, by applying the scope to no posts."""
    scope.select(PostBatch().posts)


def with_settings(policy: Policy, **settings: Any) -> Policy:
    """Return a copy of the policy with these settings, checked as a new policy is."""
    return Policy(**msgspec.structs.asdict(policy) | settings)


def checkpoint_folder(out: str | PathLike[str] | None, job: str) -> Path | None:
    return None if out is None else Path(out, f".{job}.checkpoints")


def _policy(options: JobOptions, method: str | None) -> Policy:
    if options.policy is None:
        policy = Policy(delay_seconds=DEFAULT_DELAY_SECONDS)
    else:
        policy = read_policy(options.policy, Policy, ignored=SERVICE_SETTINGS)
    settings = options.policy_settings()
    if method is not None:
        settings["method"] = method
    return with_settings(policy, exempt=as_ids(policy.exempt), **settings)


class _Screening:
    """A treatment that scores the posts within the scope, and keeps only the texts of flagged ones."""

    def __init__(self, detector: Detector, scope: Scope) -> None:
        self._detector = PortableDetector(detector)
        self._scope = scope
        self.is_light = self._detector.is_built_in

    @property
    def identity(self) -> object:
        return self._detector.identity and ["screen", self._detector.identity, repr(self._scope)]

    def __call__(self, threads: int) -> Callable[[PostBatch], PostBatch]:
        screen = Screen(self._detector.detector, threads)
        return lambda batch: screen(replace(batch, posts=self._scope.without_outside_text(batch.posts)))
