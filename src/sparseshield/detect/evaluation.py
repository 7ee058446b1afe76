"""Measuring a detector against labelled posts."""

import logging
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sparseshield import pseudonyms
from sparseshield.detect.evaluation_result import Evaluation, Group
from sparseshield.detect.labels import labelled_batches
from sparseshield.detect.loading import DetectorSource, load_detector
from sparseshield.detect.metrics import Estimate, calibration_curve, measure, threshold_curve
from sparseshield.errors import InputError
from sparseshield.inputs import Location, find_input
from sparseshield.outputs import replacing
from sparseshield.posts.pseudonymous import pseudonymous_column
from sparseshield.tables.cells import caseless

_MOST_GROUPS = 200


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
    """Score a labelled table a batch at a time, and measure the result overall and for each value of the `by` columns.

    The `offensive` score has no threshold of its own, and uses 0.5 by default. `page` names an HTML file to write.
    """
    score, by = score.lower(), [by] if isinstance(by, str) else by
    if score not in ("hate", "offensive"):
        raise InputError(f"--score takes hate or offensive, not {score!r}")
    if page is not None and Path(page).suffix.lower() not in (".html", ".htm"):
        raise InputError("the page's name must end in .html; for the figures as data, use --json", file=page)
    source = find_input(location)
    model = load_detector(detector, threshold=0.5 if threshold is None and score == "offensive" else threshold)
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
    labels, scores = _arrays(posts)
    harmful_count = int(labels.sum())
    if harmful_count in (0, len(labels)):
        only = "harmful" if harmful_count else "harmless"
        logging.getLogger(__name__).warning(
            "%s: one class only (all %s), so AUC and some other figures are undefined; add the other class for them",
            source,
            only,
        )
    evaluation = Evaluation(
        file=Path(source.name).name,
        detector=model.name,
        score=score,
        threshold=model.threshold,
        post_count=len(posts),
        harmful_count=harmful_count,
        unscored_count=posts["score"].null_count(),
        figures=_figures(posts, model.threshold),
        majority=measure(labels, np.full(len(labels), float(2 * harmful_count > len(labels))), 0.5),
        groups={
            grouping.column: _groups(posts, f"group {index}", grouping, model.threshold)
            for index, grouping in enumerate(groupings)
        },
        thresholds=threshold_curve(labels, scores),
        calibration=calibration_curve(*_arrays(posts.drop_nulls("score"))),
    )
    if page is not None:
        from sparseshield.detect.page import render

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
            if len(self._spellings) > _MOST_GROUPS:
                cause = f"column {self.column!r} has over {_MOST_GROUPS} values; give --by a coarser one"
                raise InputError(cause, file=self._file)
        return cells.replace(keys).cast(pl.Categorical)

    def title(self, key: str) -> str:
        counts = self._spellings[key]
        title = max(sorted(counts), key=counts.__getitem__)
        if title and (names := pseudonyms.in_use()):
            hidden = pseudonymous_column(pl.Series(self.column, [title]), names)
            return names.text(title) if hidden is None else hidden.item()
        return title


def _arrays(posts: pl.DataFrame) -> tuple[Any, Any]:
    return posts["label"].to_numpy(), posts["score"].fill_null(-1).to_numpy()


def _figures(posts: pl.DataFrame, threshold: float) -> dict[str, Estimate]:
    return measure(*_arrays(posts), threshold, posts["flagged"].to_numpy())


def _groups(posts: pl.DataFrame, column: str, grouping: _Grouping, threshold: float) -> list[Group]:
    found = [
        Group(grouping.title(str(key)), len(rows), int(rows["label"].sum()), _figures(rows, threshold))
        for (key,), rows in posts.select("label", "score", "flagged", column).group_by(column)
    ]
    return sorted(found, key=lambda group: caseless(group.value))
