"""Figures of merit with 95% intervals. No figure needs more than one sort of the scores."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.detect.scores import Floats

Labels = NDArray[np.bool_]

RARE = 0.01  # the share of harmful posts for `precision_if_rare`
_Z = 1.959964  # standard deviations on each side of a 95% interval
_RESAMPLES = 2000
_CALIBRATION_BINS = 10


class Measurement(NamedTuple):
    """A figure and its 95% interval. All three are None where it is undefined, as precision is without any flag."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def measure(labels: Labels, scores: Floats, threshold: float, flagged: Labels | None = None) -> dict[str, Measurement]:
    """Measure scores against labels.

    Precision, recall and `f1` are those of the harmful class; `f1_macro` and `f1_weighted` average both classes.

    Shares have Wilson intervals, F1 a bootstrap interval, and AUC DeLong's. At 0 or 1, all are like Wilson's. `flagged`
    is for a detector whose flags do not follow from one threshold.

    >>> measure(np.array([True, True, False, False]), np.array([0.9, 0.3, 0.4, 0.1]), 0.5)["auc"].value
    0.75
    """
    if flagged is None:
        flagged = scores >= threshold
    cells = np.bincount(2 * labels + flagged, minlength=4)  # the confusion matrix, row by row
    passed, false_flags, missed, caught = cells.tolist()
    recall = share(caught, caught + missed)
    false_flag_rate = share(false_flags, false_flags + passed)
    figures = {
        "accuracy": share(caught + passed, len(labels)),
        "precision": share(caught, caught + false_flags),
        "recall": recall,
        "false_flag_rate": false_flag_rate,
        "flagged_share": share(caught + false_flags, len(labels)),
    }
    figures |= dict(zip(("f1", "f1_macro", "f1_weighted"), _f1_estimates(cells), strict=True))
    return figures | {"auc": _auc(labels, scores), "precision_if_rare": _precision_if_rare(recall, false_flag_rate)}


def share(count: float, total: float) -> Measurement:
    """Return `count / total` with Wilson's interval."""
    if not total:
        return Measurement()
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    margin = _Z * (count * (total - count) / total + _Z**2 / 4) ** 0.5 / (total + _Z**2)
    low = centre - margin if count else 0.0
    high = centre + margin if count < total else 1.0
    return Measurement(count / total, low, high)


def flattened(figures: Mapping[str, Measurement]) -> dict[str, Any]:
    """Arrange figures for JSON: each value under its name, and all intervals under `intervals`."""
    values = {name: figure.value for name, figure in figures.items()}
    intervals = {name: None if value is None else [low, high] for name, (value, low, high) in figures.items()}
    return values | {"intervals": intervals}


def count_from(sorted_scores: Floats, thresholds: Floats) -> NDArray[np.intp]:
    """Count the scores that reach each threshold."""
    return len(sorted_scores) - sorted_scores.searchsorted(thresholds)


def average_precision(labels: Labels, scores: Floats) -> float:
    """Return the mean, over the harmful posts, of the precision at a threshold that just flags each.

    >>> average_precision(np.array([True, False, False, True]), np.array([0.9, 0.8, 0.7, 0.6]))
    0.75
    """
    harmful = np.sort(scores[labels])
    return float(np.mean(count_from(harmful, harmful) / count_from(np.sort(scores), harmful)))


def _f1_estimates(cells: NDArray[np.int64]) -> Iterator[Measurement]:
    resampled = np.random.default_rng(0).multinomial(cells.sum(), cells / cells.sum(), _RESAMPLES).T
    # Resampling never fills an empty cell, so a sample without an error would look certain. As Wilson's interval
    # does, allow for z² more posts in any one cell.
    padded = cells[:, None] + _Z**2 * np.eye(len(cells))
    for value, others, extremes in zip(_f1_scores(cells), _f1_scores(resampled), _f1_scores(padded), strict=True):
        if np.isnan(value):
            yield Measurement()
        elif 0 < value < 1:
            low, high = np.nanquantile(others, (0.025, 0.975))
            yield Measurement(float(value), float(low), float(high))
        else:
            yield Measurement(float(value), float(extremes.min()), float(extremes.max()))


def _f1_scores(cells: NDArray[np.int64] | Floats) -> tuple[Floats, Floats, Floats]:
    """Return the F1 of the harmful class, the macro average and the weighted average."""
    passed, false_flags, missed, caught = cells
    with np.errstate(invalid="ignore"):
        harmful, harmless = (2 * right / (2 * right + false_flags + missed) for right in (caught, passed))
    weighted = np.nan_to_num(harmful) * (caught + missed) + np.nan_to_num(harmless) * (passed + false_flags)
    return harmful, (harmful + harmless) / 2, weighted / cells.sum(axis=0)


def _auc(labels: Labels, scores: Floats) -> Measurement:
    harmful = np.sort(scores[labels])
    harmless = np.sort(scores[~labels])
    if not len(harmful) or not len(harmless):
        return Measurement()

    def placements(these: Floats, among: Floats) -> Floats:
        return (among.searchsorted(these, "left") + among.searchsorted(these, "right")) / (2 * len(among))

    value = float(placements(harmful, harmless).mean())
    pairs = min(len(harmful), len(harmless))
    if pairs < 2:
        return Measurement(value, 0.0, 1.0)
    if value in (0, 1):  # DeLong's variance is then 0, but only this many pairs are independent
        return share(value * pairs, pairs)
    variance = placements(harmful, harmless).var(ddof=1) / len(harmful)
    variance += placements(harmless, harmful).var(ddof=1) / len(harmless)
    margin = _Z * float(variance) ** 0.5
    return Measurement(value, max(0.0, value - margin), min(1.0, value + margin))


def _precision_if_rare(recall: Measurement, false_flag_rate: Measurement) -> Measurement:
    """The interval takes the worst and best ends of both rates, so it is on the wide side."""

    def precision(caught: float | None, false_flags: float | None) -> float | None:
        if caught is None or false_flags is None or not caught + false_flags:
            return None
        return RARE * caught / (RARE * caught + (1 - RARE) * false_flags)

    value = precision(recall.value, false_flag_rate.value)
    if value is None:
        return Measurement()
    return Measurement(value, precision(recall.low, false_flag_rate.high), precision(recall.high, false_flag_rate.low))


def threshold_curve(labels: Labels, scores: Floats) -> list[dict[str, float | None]]:
    """Measure what each threshold, in hundredths, would give."""
    thresholds = np.arange(1, 100) / 100
    harmful = np.sort(scores[labels])
    harmless = np.sort(scores[~labels])
    caught_counts = count_from(harmful, thresholds).tolist()
    false_flag_counts = count_from(harmless, thresholds).tolist()
    curve = []
    for threshold, caught, false_flags in zip(thresholds.tolist(), caught_counts, false_flag_counts, strict=True):
        recall = share(caught, len(harmful))
        false_flag_rate = share(false_flags, len(harmless))
        curve.append(
            {
                "threshold": threshold,
                "precision": share(caught, caught + false_flags).value,
                "recall": recall.value,
                "false_flag_rate": false_flag_rate.value,
                # With no false flag in the sample it would be 100%, which a few hundred posts cannot show.
                "precision_if_rare": _precision_if_rare(recall, false_flag_rate).value if false_flags else None,
            }
        )
    return curve


def calibration_curve(labels: Labels, scores: Floats) -> list[dict[str, float | None]]:
    """For each tenth of the scale that has posts, give their mean score and the share of them that is harmful."""
    bins = np.minimum(scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int8)
    counts = np.bincount(bins, minlength=_CALIBRATION_BINS)
    harmful = np.bincount(bins, labels, _CALIBRATION_BINS)
    totals = np.bincount(bins, scores, _CALIBRATION_BINS)
    return [
        {"post_count": int(count), "mean_score": float(total / count)}
        | dict(zip(("harmful_share", "low", "high"), share(int(hits), int(count)), strict=True))
        for count, hits, total in zip(counts, harmful, totals, strict=True)
        if count
    ]
