"""Trains a compact detector on a user's labels."""

import numpy as np

from sparseshield.detect.text.cleaning import clean
from sparseshield.detect.training.job import Job, Trained
from sparseshield.detect.training.linear import fit_linear

_STEPS = 200_000  # a small table gets more epochs
_MIN_EPOCHS = 3
_MAX_EPOCHS = 100
_MAX_FOREIGN_SHARE = 0.02  # if more posts than this are mostly in other scripts, the model learns those too


def train(job: Job, *, epochs: int | None = None, learning_rate: float = 0.3) -> Trained:
    text = clean(job.texts)
    is_mostly_foreign = text.foreign_letters > np.diff(text.starts)
    any_script = bool(is_mostly_foreign.mean() > _MAX_FOREIGN_SHARE)
    if any_script:
        text = clean(job.texts, any_script=True)
    epochs = epochs or int(np.clip(_STEPS // len(job.texts), _MIN_EPOCHS, _MAX_EPOCHS))
    targets = np.column_stack((job.labels, job.labels)).astype(np.float64)
    arrays = fit_linear(text, targets, job.held_out, epochs=epochs, learning_rate=learning_rate, seed=job.seed)
    return Trained("compact", arrays, settings={"any_script": any_script}, notes={"epochs": epochs})
