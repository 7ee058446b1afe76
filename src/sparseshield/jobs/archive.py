"""What `run` and `backtest` do before any decision: check the request, then read and score the archive."""

import logging
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path

import polars as pl

from sparseshield.detect import Detector
from sparseshield.detect.travelling import Travelling
from sparseshield.engine.screen import Screen
from sparseshield.errors import InputError
from sparseshield.execution import Checkpoints, Executor
from sparseshield.graph.files.user_lists import read_users
from sparseshield.graph.from_posts import why_no_edges
from sparseshield.graph.history import History, Scope
from sparseshield.graph.probability.models import GIVEN, LEARNED, model_name
from sparseshield.graph.user_ids import as_ids
from sparseshield.inputs import Location, find_input
from sparseshield.posts import PostBatch, ReadLog, merge, read_batches


def checkpoint_folder(out: str | PathLike[str] | None, job: str) -> Path | None:
    return None if out is None else Path(out, f".{job}.checkpoints")


def replay_model(probability: str | float | None) -> str:
    model = model_name(LEARNED if probability is None else probability)
    if model == GIVEN:
        raise InputError("archives give no probabilities; choose another probability model")
    return model


class Exclusions:
    """Ids, or a file of them. A faulty file fails at once, but only the archive shows whether it has a header."""

    def __init__(self, users: Iterable[str] | PathLike[str]) -> None:
        self._file = find_input(users) if isinstance(users, PathLike) else None
        self._ids = read_users(self._file) if self._file else as_ids(users)

    def among(self, users: pl.Series) -> frozenset[str]:
        ids = read_users(self._file, known=users.__contains__) if self._file else self._ids
        listed = pl.Series(ids, dtype=pl.String)
        if len(strangers := listed.filter(~listed.is_in(users.implode()))):
            logging.getLogger(__name__).warning(
                "excluded users who are not in the graph: %d of %d, such as %r", len(strangers), len(ids), strangers[0]
            )
        return frozenset(ids)


class _Screening:
    def __init__(self, detector: Detector) -> None:
        self._detector = Travelling(detector)
        self.is_light = self._detector.is_built_in

    @property
    def identity(self) -> object:
        return self._detector.identity and ["screen", self._detector.identity]

    def __call__(self, threads: int) -> Callable[[PostBatch], PostBatch]:
        return Screen(self._detector.detector, threads)


def read_screened(
    archives: Location | Iterable[Location],
    detector: Detector | None,
    scope: Scope,
    log: ReadLog,
    columns: Mapping[str, str] | None,
    executor: Executor,
    checkpoints: Checkpoints | None,
) -> PostBatch:
    """The merged archive, with what was deleted marked as such. Without a detector, no text is read."""
    scope.select(PostBatch().posts)  # a mistyped date should not wait for a long read
    batches = read_batches(
        archives,
        log=log,
        columns=columns,
        text=detector is not None,
        treatment=None if detector is None else _Screening(detector),
        executor=executor,
        checkpoints=checkpoints,
    )
    return merge(batches, log=log, keep_removed=True)


def history_of(archive: PostBatch, model: str, scope: Scope) -> History:
    history = History.of(scope.of(archive), via_edges=model == LEARNED)
    if not len(history.heads):
        cause = why_no_edges(archive, scope)
        logging.getLogger(__name__).warning("the graph has no edges, so nobody is shielded: %s", cause)
    return history
