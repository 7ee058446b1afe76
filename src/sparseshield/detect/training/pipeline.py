"""The steps that training shares among all models: check, hold out, fit, measure and save."""

import hashlib
import inspect
import logging
import os
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from sparseshield.detect.detector import DEFAULT_THRESHOLD, Texts, as_series
from sparseshield.detect.folder import MANIFEST, check_folder, save_detector
from sparseshield.detect.labels import as_labels, check_seed
from sparseshield.detect.loading import load_folder
from sparseshield.detect.metrics import measure
from sparseshield.detect.scores import Floats, Mask
from sparseshield.detect.training.job import Job, Trained
from sparseshield.errors import InputError
from sparseshield.parallel import thread_count

# A model's name, and the module whose `train(job, **options)` fits it.
MODELS = {
    "compact": "compact",
    "bilstm-glove": "bilstm",
    "bilstm-fasttext": "bilstm",
    "bert": "transformer",
    "roberta": "transformer",
    "xlm-roberta": "transformer",
    "voting": "ensemble",
    "stacking": "ensemble",
}
_MIN_OF_A_CLASS = 4
_MIN_DIFFERENT_POSTS = 51  # of a class, for copies to be held out together
_CHECKPOINTS = "checkpoint-*.pt"


@dataclass(frozen=True)
class TrainingResult:
    """Describes a trained detector. Its figures flatter a little, since the validation split also steered training."""

    model: str
    out: str
    threshold: float
    post_count: int
    harmful_count: int
    validation_count: int
    accuracy: float
    majority_accuracy: float
    auc: float | None
    seed: int
    seconds: float
    notes: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def summary(self) -> str:
        auc = "n/a" if self.auc is None else f"{self.auc:.3f}"
        return (
            f"Trained {self.model} on {self.post_count:,} posts ({self.harmful_count:,} harmful) "
            f"in {self.seconds:.1f} s.\n"
            f"On the {self.validation_count:,} held out: accuracy {self.accuracy:.1%} "
            f"at threshold {self.threshold:.3g} (majority class {self.majority_accuracy:.1%}), AUC {auc}.\n"
            f"Use it with --detector {self.out}"
        )


def train_detector(
    texts: Texts,
    labels: Iterable[bool | int],
    out: str | os.PathLike[str],
    *,
    model: str = "compact",
    validation_share: float = 0.1,
    false_flag_rate: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    **options: Any,
) -> TrainingResult:
    """Train a new detector on labelled posts, and write it to a folder.

    `compact` takes seconds. The other models need the `train` extra, and a transformer wants a GPU. A neural model
    that is interrupted resumes when the same call is made again.

    Args:
        texts: The posts. At least 4 must be harmful and 4 harmless.
        labels: For each post, true or 1 if it is harmful.
        out: The folder to write the detector to.
        model: `compact`, `bilstm-glove`, `bilstm-fasttext`, `bert`, `roberta`, `xlm-roberta`, `voting` or `stacking`.
        validation_share: The share of each class that is held out, 0.5 at most.
        false_flag_rate: With it, the threshold is the lowest that flags at most this share of the harmless posts that
            are held out. Without it, the threshold is 0.5.
        seed: The random seed.
        threads: The number of threads, by default one for each core.
        **options: The model's own: `epochs`, `batch_size`, `learning_rate`, `vectors`, `reduce`, `dimensions`, `base`
            or `weights`.

    Returns:
        The threshold, and the accuracy and AUC on the posts that were held out.

    Examples:
        >>> result = train_detector(texts, labels, "my-detector", model="stacking")  # doctest: +SKIP
        >>> result.accuracy, result.majority_accuracy  # doctest: +SKIP
    """
    started = time.perf_counter()
    folder = Path(out)
    model = model.lower()
    options = {name: value for name, value in options.items() if value is not None}
    if model not in MODELS:
        raise InputError(f"no model is called {model!r}; choose from {', '.join(MODELS)}")
    _check_numbers(options, validation_share, false_flag_rate, seed)
    check_folder(folder, ignored=_CHECKPOINTS)
    posts, harmful = _usable(as_series(texts), labels)
    train = import_module(f"{__package__}.{MODELS[model]}").train
    unknown = sorted(set(options) - set(inspect.signature(train).parameters))
    if unknown:
        raise InputError(f"--{unknown[0].replace('_', '-')} does not apply to {model}; leave it out, or change --model")
    held_out = _hold_out(posts, harmful, validation_share, seed)
    checkpoint = folder / _checkpoint_name((model, seed, sorted(options.items())), posts, harmful, held_out)
    job = Job(model, posts, harmful, held_out, checkpoint, seed, thread_count(threads))
    trained: Trained = train(job, **options)

    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".draft-") as name:  # the old detector stays until the new one works
        draft = Path(name)
        if trained.write_files:
            trained.write_files(draft)
        files = tuple(sorted(path.name for path in draft.iterdir()))
        save = partial(
            save_detector, draft, trained.kind, arrays=trained.arrays, files=files, settings=trained.settings
        )
        save(threshold=DEFAULT_THRESHOLD)
        scores = np.nan_to_num(load_folder(draft, model).score(posts.filter(held_out), threads=threads).hate)
        answers = harmful[held_out]
        threshold = DEFAULT_THRESHOLD if false_flag_rate is None else threshold_for(scores[~answers], false_flag_rate)
        figures = measure(answers, scores, threshold)
        result = TrainingResult(
            model=model,
            out=str(out),
            threshold=threshold,
            post_count=len(posts),
            harmful_count=int(harmful.sum()),
            validation_count=len(answers),
            accuracy=figures["accuracy"].value or 0,
            majority_accuracy=float(max(answers.mean(), 1 - answers.mean())),
            auc=figures["auc"].value,
            seed=seed,
            seconds=time.perf_counter() - started,
            notes={**trained.notes},
        )
        record = {key: value for key, value in result.to_dict().items() if key not in ("out", "seconds")}
        save(threshold=threshold, training=record)
        _install(draft, folder)
    for path in folder.glob(_CHECKPOINTS):
        path.unlink()
    return result


def _checkpoint_name(settings: object, posts: pl.Series, labels: Mask, held_out: Mask) -> str:
    """Name a checkpoint by all that went into it, so that only the same job resumes from it."""
    digest = hashlib.sha256(repr(settings).encode())
    for array in (labels, held_out, posts.hash().to_numpy()):
        digest.update(array.tobytes())
    return _CHECKPOINTS.replace("*", digest.hexdigest()[:16])


def _install(draft: Path, folder: Path) -> None:
    """Move the files into place. The manifest vouches for the others, so it goes last."""
    mode = (draft / MANIFEST).stat().st_mode
    for path in sorted(draft.iterdir(), key=lambda path: path.name == MANIFEST):
        path.chmod(mode)  # safetensors ignores the umask
        path.replace(folder / path.name)


def threshold_for(harmless_scores: Floats, false_flag_rate: float) -> float:
    """Find the lowest threshold that flags at most this share of the scores.

    >>> 0.3 < threshold_for(np.array([0.1, 0.2, 0.3, 0.9]), 0.25) < 0.31
    True
    """
    allowed = int(false_flag_rate * len(harmless_scores))
    if not allowed:
        logging.getLogger(__name__).warning(
            "%d harmless posts are too few to set a false-flag rate of %g", len(harmless_scores), false_flag_rate
        )
    return min(1.0, float(np.sort(harmless_scores)[-1 - allowed]) + 1e-6)


def _check_numbers(options: dict[str, Any], validation_share: float, false_flag_rate: float | None, seed: int) -> None:
    if not 0 < validation_share <= 0.5:
        raise InputError(f"--validation-share must be above 0 and at most 0.5, not {validation_share}")
    if false_flag_rate is not None and not 0 < false_flag_rate < 1:
        raise InputError(f"--false-flag-rate must be between 0 and 1, such as 0.005, not {false_flag_rate}")
    check_seed(seed)
    for name in ("epochs", "batch_size", "learning_rate", "dimensions"):
        if not 0 < options.get(name, 1) < np.inf:
            raise InputError(f"--{name.replace('_', '-')} must be above 0, not {options[name]}")


def _usable(texts: pl.Series, labels: Iterable[bool | int]) -> tuple[pl.Series, Mask]:
    values = as_labels(labels, len(texts))
    has_text = texts.str.contains(r"\S").fill_null(False)
    if not has_text.all():
        logging.getLogger(__name__).warning("rows left out for having no text: %d", (~has_text).sum())
    harmful = values[has_text.to_numpy()]
    if min(harmful.sum(), (~harmful).sum()) < _MIN_OF_A_CLASS:
        raise InputError(
            f"training needs both classes, at least {_MIN_OF_A_CLASS} posts of each, but there are "
            f"{harmful.sum():,} harmful and {(~harmful).sum():,} harmless; "
            "add labelled posts, or check --label-column and --harmful"
        )
    return texts.filter(has_text), harmful


def _hold_out(texts: pl.Series, labels: Mask, share: float, seed: int) -> Mask:
    """Hold out the same share of each class. Copies of a post stay together, where there are enough different posts."""
    held_out = np.zeros(len(texts), bool)
    random = np.random.default_rng(seed)
    for rows in (np.flatnonzero(labels), np.flatnonzero(~labels)):
        groups = texts.gather(rows).rank("dense").to_numpy().astype(np.int64) - 1
        if groups.max() + 1 < _MIN_DIFFERENT_POSTS:
            groups = np.arange(len(rows))
        count = groups.max() + 1
        is_group_held_out = random.permutation(count) < max(1, round(share * count))
        held_out[rows] = is_group_held_out[groups]
    return held_out
