"""Measuring a detector against labelled posts."""

import logging
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from sparseshield import pseudonyms
from sparseshield.detect.detector import DEFAULT_THRESHOLD
from sparseshield.detect.evaluation_result import Evaluation, Group
from sparseshield.detect.labels import labelled_batches
from sparseshield.detect.loading import DetectorSource, load_detector
from sparseshield.detect.metrics import Measurement, calibration_curve, measure, threshold_curve
from sparseshield.detect.scores import Floats, Mask
from sparseshield.errors import InputError
from sparseshield.inputs import Location, find_input
from sparseshield.outputs import replacing
from sparseshield.posts.pseudonymous import pseudonymous_column
from sparseshield.tables.cells import caseless

_MAX_GROUPS = 200
_UNSCORED = -1  # ranks below every score


def evaluate_detector(
    location: Location,
    *,
    detector: DetectorSource = None,
    text_column: str | None = None,
    label_column: str | None = None,
    harmful: Sequence[str] | None = None,
    by: Sequence[str] = (),
    score: str = "hate",
    threshold: float | None = None,
    page: str | os.PathLike[str] | None = None,
    threads: int | None = None,
) -> Evaluation:
    """Measure a detector against a table of labelled posts.

    Each post is scored once, a batch at a time, and only its label, score and groups stay in memory.

    Args:
        location: The table.
        detector: Anything that `load_detector` takes.
        text_column: The column of posts, if it has none of the usual names.
        label_column: The column of labels, if it has none of the usual names.
        harmful: The labels that mean harmful. Plain yeses and noes are understood without it.
        by: Columns for whose values the figures are repeated. Each may have 200 values at most.
        score: `"hate"` or `"offensive"`.
        threshold: The lowest score that flags a post. By default it is the detector's own, or 0.5 for `"offensive"`.
        page: An HTML file to write the figures and curves to.
        threads: The number of threads, by default one for each core.

    Returns:
        The figures with their 95% intervals, and the threshold and calibration curves.

    Examples:
        >>> evaluation = evaluate_detector("labelled.csv", by=["community"])  # doctest: +SKIP
        >>> evaluation.figures["precision"]  # doctest: +SKIP
    """
    score = score.lower()
    if isinstance(by, str):
        by = [by]
    if score not in ("hate", "offensive"):
        raise InputError(f"--score takes hate or offensive, not {score!r}")
    if page is not None and Path(page).suffix.lower() not in (".html", ".htm"):
        raise InputError("the page's name must end in .html; for the figures as data, use --json", file=page)
    source = find_input(location)
    if threshold is None and score == "offensive":
        threshold = DEFAULT_THRESHOLD
    model = load_detector(detector, threshold=threshold)
    groupings = [_Grouping(name, source.name) for name in by]
    parts = []
    for batch in labelled_batches(
        source,
        text_column=text_column,
        label_column=label_column,
        harmful=harmful,
        groups=by,
        with_language=model.reads_languages,
    ):
        groups = [grouping.keys(batch[f"group {index}"]) for index, grouping in enumerate(groupings)]
        answers = model.score(batch["text"], languages=batch.get_column("language", default=None), threads=threads)
        found = pl.Series("score", getattr(answers, score), nan_to_null=True)
        flagged = pl.Series("flagged", answers.flagged if score == "hate" else answers.offensive >= model.threshold)
        parts.append(pl.DataFrame([batch["label"], found, flagged, *groups]))
    posts = pl.concat(parts)
    labels, scores = _labels_and_scores(posts)
    harmful_count = int(labels.sum())
    if harmful_count in (0, len(labels)):
        only = "harmful" if harmful_count else "harmless"
        logging.getLogger(__name__).warning(
            "%s: one class only (all %s), so AUC and some other figures are undefined; add the other class for them",
            source,
            only,
        )
    majority_label = 2 * harmful_count > len(labels)
    evaluation = Evaluation(
        file=Path(source.name).name,
        detector=model.name,
        score=score,
        threshold=model.threshold,
        post_count=len(posts),
        harmful_count=harmful_count,
        unscored_count=posts["score"].null_count(),
        figures=_figures(posts, model.threshold),
        majority=measure(labels, np.full(len(labels), float(majority_label)), DEFAULT_THRESHOLD),
        groups={
            grouping.column: _groups(posts, f"group {index}", grouping, model.threshold)
            for index, grouping in enumerate(groupings)
        },
        thresholds=threshold_curve(labels, scores),
        calibration=calibration_curve(*_labels_and_scores(posts.drop_nulls("score"))),
    )
    if page is not None:
        from sparseshield.detect.evaluation_page import render

        with replacing(page) as file:
            file.write(render(evaluation).encode())
    return evaluation


class _Grouping:
    """Values that differ only in letter case, Unicode form or spacing are one group, under its commonest spelling."""

    def __init__(self, column: str, file: str) -> None:
        self.column = column
        self._file = file
        self._spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def keys(self, cells: pl.Series) -> pl.Series:
        cells = cells.fill_null("")
        keys = {}
        for spelling, count in cells.value_counts().iter_rows():
            keys[spelling] = caseless(spelling)
            self._spellings[keys[spelling]][unicodedata.normalize("NFC", spelling)] += count
            if len(self._spellings) > _MAX_GROUPS:
                cause = f"column {self.column!r} has over {_MAX_GROUPS} values; give --by a coarser one"
                raise InputError(cause, file=self._file)
        return cells.replace(keys).cast(pl.Categorical)

    def title(self, key: str) -> str:
        counts = self._spellings[key]
        title = max(sorted(counts), key=counts.__getitem__)
        names = pseudonyms.in_use()
        if title and names:
            hidden = pseudonymous_column(pl.Series(self.column, [title]), names)
            return names.text(title) if hidden is None else hidden.item()
        return title


def _labels_and_scores(posts: pl.DataFrame) -> tuple[Mask, Floats]:
    return posts["label"].to_numpy(), posts["score"].fill_null(_UNSCORED).to_numpy()


def _figures(posts: pl.DataFrame, threshold: float) -> dict[str, Measurement]:
    return measure(*_labels_and_scores(posts), threshold, posts["flagged"].to_numpy())


def _groups(posts: pl.DataFrame, column: str, grouping: _Grouping, threshold: float) -> list[Group]:
    found = [
        Group(grouping.title(str(key)), len(rows), int(rows["label"].sum()), _figures(rows, threshold))
        for (key,), rows in posts.select("label", "score", "flagged", column).group_by(column)
    ]
    return sorted(found, key=lambda group: caseless(group.value))
