"""Adapts the default detector to a community's labels, and saves the result if it proves better."""

import math
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from sparseshield.detect.adapting.regression import Weights, fit, unchanged
from sparseshield.detect.adapting.result import Adaptation, DetectorQuality
from sparseshield.detect.adapting.sample import Sample, read_sample
from sparseshield.detect.detector import DEFAULT_THRESHOLD, RightFlags, Texts, as_series, readable_rows
from sparseshield.detect.folder import MANIFEST, check_folder, read_manifest, save_detector
from sparseshield.detect.kinds.adapted import BASE, Settings
from sparseshield.detect.kinds.screened import ScreenedDetector
from sparseshield.detect.labels import as_labels, check_seed
from sparseshield.detect.loading import load_detector
from sparseshield.detect.metrics import average_precision, count_from, measure
from sparseshield.detect.scores import Floats, Mask, Rows
from sparseshield.detect.text.features import quantised
from sparseshield.errors import InputError
from sparseshield.parallel import thread_count

MIN_OF_A_CLASS = 10
_FOLD_COUNT = 5
_ERRORS_ABOVE_CHANCE = 3  # standard errors: two candidates are tried, folds share labels, and people try again
_MIN_FLAGS = 5  # on which a threshold may rest
# Labels are taken for a sample of all posts if this share of them is on harmless posts that the default passes.
_PASSED_IN_A_RANDOM_SAMPLE = 0.35
_MAX_KEPT_FOR_REVIEW = 0.95  # of the harmful posts, so that one odd label cannot send everything to review


@dataclass(frozen=True)
class _Candidate:
    """A detector that might be installed. Its `scores` and `figures` are held out."""

    learns: bool  # otherwise it keeps the default's scores, and only the threshold moves
    scores: Floats
    threshold: float | None
    figures: DetectorQuality


def adapt_detector(
    texts: Texts,
    labels: Iterable[bool | int],
    out: str | os.PathLike[str],
    *,
    precision: float = 0.8,
    sample: str | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Adaptation:
    """Adapt the default detector to a community's labelled posts.

    The result is written only if cross-validation shows it to be better than the default. This needs no PyTorch, and
    takes under a minute on one core, because the oldest posts are left out beyond 1.5 MB of text.

    Args:
        texts: The posts, oldest first. At least 10 must be harmful and 10 harmless.
        labels: For each post, true or 1 if it is harmful.
        out: The folder to write the detector to.
        precision: The share of flags that should be right, by which the threshold is set.
        sample: `"reviewed"` if the labels are verdicts on flagged and suspected posts, in which case only such posts
            can be flagged afterwards. `"random"` if they are a sample of all posts. By default their scores decide.
        seed: The random seed of the folds.
        threads: The number of threads, by default one for each core.

    Returns:
        Whether the detector was installed and why, with held-out figures before and after.

    Examples:
        >>> result = adapt_detector(texts, labels, "ours", precision=0.8)  # doctest: +SKIP
        >>> print(result.summary())  # doctest: +SKIP
    """
    started = time.perf_counter()
    folder = Path(out)
    _check_options(folder, precision, sample, seed)
    series = as_series(texts)
    posts, harmful = _latest_first(series, as_labels(labels, len(series)))
    default = load_detector()
    assert isinstance(default, ScreenedDetector)
    labelled = read_sample(default, posts, harmful, thread_count(threads))
    if labelled is None:
        raise InputError("the default detector can read none of these posts; for other languages, use `detector train`")

    is_passed = labelled.default_scores < (default.review_threshold or default.threshold)
    if sample is None:
        sample = "random" if np.mean(is_passed & ~labelled.labels) >= _PASSED_IN_A_RANDOM_SAMPLE else "reviewed"
    if sample == "reviewed":
        labelled = labelled.only(~is_passed)
    _check_classes(labelled.labels, sample)

    before = _figures(labelled.labels, labelled.default_scores, labelled.default_scores >= default.threshold)
    with threadpool_limits(1):
        candidates = _candidates(labelled, default, precision, seed)
        best, reason = _chosen(candidates, before, precision, _lucky_auc(labelled.labels))
        is_installed = reason is None
        review_threshold = None
        if is_installed:
            everything = np.ones(len(labelled.labels), np.bool_)
            weights = fit(labelled, everything, default.summary_sizes) if best.learns else unchanged(labelled)
            review_threshold = _review_threshold(labelled, best, default)
            least_base_score = float(labelled.default_scores.min()) if sample == "reviewed" else 0.0
            _save(folder, weights, best, review_threshold, least_base_score)
    return Adaptation(
        installed=is_installed,
        reason=f"Not installed: {reason}." if reason else _success(best),
        out=str(out),
        sample=sample,
        post_count=len(labelled.labels),
        harmful_count=int(labelled.labels.sum()),
        left_out_count=len(series) - len(labelled.labels),
        wanted_precision=precision,
        threshold=best.threshold,
        review_threshold=review_threshold,
        before=before,
        after=best.figures,
        seed=seed,
        seconds=time.perf_counter() - started,
    )


def _check_options(folder: Path, precision: float, sample: str | None, seed: int) -> None:
    if not 0 < precision < 1:
        raise InputError(f"--precision must be between 0 and 1, such as 0.8, not {precision}")
    if sample not in (None, "reviewed", "random"):
        raise InputError(f"--sample takes reviewed or random, not {sample!r}")
    check_seed(seed)
    check_folder(folder)
    if (folder / MANIFEST).exists() and read_manifest(folder).kind != "adapted":
        raise InputError("this folder holds a detector of another kind; name a new one", file=folder)


def _latest_first(texts: pl.Series, labels: Mask) -> tuple[pl.Series, Mask]:
    """Keep each post once, with its latest label. A copy that is held out would flatter the figures."""
    posts = pl.DataFrame({"text": texts, "label": labels})[readable_rows(texts)].reverse()
    letters = pl.col("text").str.to_lowercase().str.replace_all(r"https?://\S+|@\w+|^rt |[\s[:punct:]]", "")
    posts = posts.filter(letters.is_first_distinct())
    return posts["text"], posts["label"].to_numpy()


def _check_classes(labels: Mask, sample: str) -> None:
    harmful_count = int(labels.sum())
    harmless_count = len(labels) - harmful_count
    if min(harmful_count, harmless_count) < MIN_OF_A_CLASS:
        which = " that the default flags or suspects" if sample == "reviewed" else ""
        raise InputError(
            f"adapting needs at least {MIN_OF_A_CLASS} harmful and {MIN_OF_A_CLASS} harmless posts{which}, "
            f"but there are {harmful_count:,} and {harmless_count:,} different ones; label more posts"
        )


def _candidates(sample: Sample, default: ScreenedDetector, precision: float, seed: int) -> list[_Candidate]:
    """Cross-validate a learnt correction, and then the default's own scores with a new threshold."""
    folds = _stratified_folds(sample.labels, seed)
    learnt_scores = np.empty(len(folds))
    for fold in range(_FOLD_COUNT):
        weights = fit(sample, folds != fold, default.summary_sizes)
        learnt_scores[folds == fold] = weights.scores(sample)[folds == fold]

    def candidate(learns: bool, scores: Floats) -> _Candidate:
        flagged = np.zeros(len(folds), np.bool_)
        for fold in range(_FOLD_COUNT):
            threshold = threshold_for_precision(sample.labels[folds != fold], scores[folds != fold], precision)
            if threshold is not None:
                flagged[folds == fold] = scores[folds == fold] >= threshold
        threshold = threshold_for_precision(sample.labels, scores, precision)
        return _Candidate(learns, scores, threshold, _figures(sample.labels, scores, flagged))

    return [candidate(learns=True, scores=learnt_scores), candidate(learns=False, scores=sample.default_scores)]


def _stratified_folds(labels: Mask, seed: int) -> Rows:
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    folds = np.empty(len(labels), np.intp)
    folds[by_class] = np.arange(len(labels)) % _FOLD_COUNT
    return folds


def threshold_for_precision(labels: Mask, scores: Floats, precision: float) -> float | None:
    """Find the lowest threshold at which at least this share of flags is right, or None if there is none.

    It lies just under a harmful post, and one more wrong flag is allowed for, since the lowest is the luckiest.

    >>> threshold_for_precision(np.array([False] * 3 + [True] * 7), np.arange(10) / 10, 0.8)
    0.25
    """
    everything = np.sort(scores)
    harmful = np.sort(scores[labels])
    right_counts = count_from(harmful, harmful)
    flag_counts = count_from(everything, harmful)
    is_enough = (right_counts >= precision * (flag_counts + 1)) & (flag_counts >= _MIN_FLAGS)
    if not is_enough.any():
        return None
    lowest = harmful[is_enough.argmax()]
    below = everything[everything < lowest]
    return float((lowest + below[-1]) / 2 if len(below) else lowest)


def _figures(labels: Mask, scores: Floats, flagged: Mask) -> DetectorQuality:
    figures = measure(labels, scores, DEFAULT_THRESHOLD, flagged)
    return DetectorQuality(
        flag_count=int(flagged.sum()),
        precision=figures["precision"],
        recall=figures["recall"],
        average_precision=average_precision(labels, scores),
        auc=figures["auc"],
    )


def _lucky_auc(labels: Mask) -> float:
    """Return an AUC that scores unrelated to the labels very seldom pass, by the variance of Mann and Whitney's U."""
    pair_count = int(labels.sum()) * int((~labels).sum())
    standard_error = math.sqrt((len(labels) + 1) / (12 * pair_count))
    return 0.5 + _ERRORS_ABOVE_CHANCE * standard_error


def _chosen(
    candidates: list[_Candidate], before: DetectorQuality, precision: float, lucky_auc: float
) -> tuple[_Candidate, str | None]:
    """Return the first candidate that meets no objection. Failing that, return the first and the objection to it."""
    for candidate in candidates:
        if _objection(candidate, before, precision, lucky_auc) is None:
            return candidate, None
    return candidates[0], _objection(candidates[0], before, precision, lucky_auc)


def _objection(candidate: _Candidate, before: DetectorQuality, precision: float, lucky_auc: float) -> str | None:
    after = candidate.figures
    if (after.auc.value or 0) <= lucky_auc:
        return "it tells the harmful posts from the others no better than chance; check the labels, or add more"
    if candidate.threshold is None or after.precision.value is None:
        return f"no threshold makes {precision:.0%} of the flags right; ask for less, or add labels"
    if after.average_precision < before.average_precision:
        return "it ranks the posts worse than the default does; add labels"
    old_precision = before.precision.value or 0
    finds_more = (after.recall.value or 0) > (before.recall.value or 0)
    is_right_more_often = after.precision.value > old_precision
    is_near_the_wanted = (after.precision.high or 0) >= precision
    gains_precision = is_right_more_often and old_precision < precision
    gains_recall = finds_more and is_near_the_wanted
    if not (gains_precision or gains_recall):
        return f"it comes no nearer than the default to finding the most with {precision:.0%} of the flags right"
    return None


def _success(candidate: _Candidate) -> str:
    if candidate.learns:
        return f"Installed, with a threshold of {candidate.threshold:.3g}."
    return f"Installed the default's scores with a threshold of {candidate.threshold:.3g}: learning added nothing."


def _review_threshold(sample: Sample, candidate: _Candidate, default: ScreenedDetector) -> float:
    """Set it so that as many of the harmful posts are flagged or suspected as with the default."""
    assert candidate.threshold is not None and default.review_threshold is not None
    if not candidate.learns:
        return min(default.review_threshold, candidate.threshold)
    found = np.mean(sample.default_scores[sample.labels] >= default.review_threshold)
    review_threshold = np.quantile(candidate.scores[sample.labels], 1 - min(float(found), _MAX_KEPT_FOR_REVIEW))
    return min(float(review_threshold), candidate.threshold / 2)


def _save(
    folder: Path, weights: Weights, candidate: _Candidate, review_threshold: float, least_base_score: float
) -> None:
    assert candidate.threshold is not None
    figures = candidate.figures
    right_count = round((figures.precision.value or 0) * figures.flag_count)
    ngrams, scale = quantised(weights.ngrams)
    save_detector(
        folder,
        "adapted",
        threshold=candidate.threshold,
        review_threshold=review_threshold,
        right_flags=RightFlags(right_count, figures.flag_count, "your own labels, held out"),
        arrays={"dense": weights.dense, "ngrams": ngrams, "scale": np.asarray(scale)},
        settings=msgspec.to_builtins(Settings(read_manifest(BASE).checksums, least_base_score)),
        training={"post_count": len(candidate.scores)},
    )
