"""Training a network until it stops improving on the validation split."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from sparseshield.detect.devices import torch_threads
from sparseshield.detect.scores import Rows
from sparseshield.detect.training.job import Job
from sparseshield.detect.training.trainer import Trainer
from sparseshield.errors import InputError

_PATIENCE = 3  # epochs


def fit_network(
    job: Job,
    network: torch.nn.Module,
    logits: Callable[[Rows], torch.Tensor],
    *,
    epochs: int,
    batch_size: int,
    learning_rate: Callable[[float], float],
    least_gain: float,
) -> dict[str, Any]:
    """Leave the network as it was after its best epoch, and return notes on the run.

    `logits` gives one for each of these rows of the job. `learning_rate` is given the share of all steps taken.
    Training stops after three epochs in which the validation loss has not fallen by `least_gain`.
    """
    trainer = Trainer(network, torch.optim.AdamW(network.parameters(), weight_decay=0, fused=True), job.checkpoint)
    if trainer.epoch or trainer.step:
        logging.getLogger(__name__).warning("resuming in epoch %d, after step %d", trainer.epoch + 1, trainer.step)
    losses = trainer.notes.setdefault("losses", [])

    def loss(rows: Rows) -> torch.Tensor:
        found = logits(rows)
        return torch.nn.functional.binary_cross_entropy_with_logits(found, found.new_tensor(job.labels[rows]))

    def batches(rows: Rows) -> list[Rows]:
        return np.split(rows, range(batch_size, len(rows), batch_size))

    training = np.flatnonzero(~job.held_out)
    validation = np.flatnonzero(job.held_out)
    step_count = len(batches(training))

    def rate_at(step: int) -> float:
        epochs_done = trainer.epoch + (step + 0.5) / step_count
        return learning_rate(epochs_done / epochs)

    with torch_threads(job.threads):
        while trainer.epoch < epochs and not has_stalled(losses, least_gain):
            shuffled = np.random.default_rng((job.seed, trainer.epoch)).permutation(training)
            trainer.run_epoch(batches(shuffled), loss, rate_at, seed=job.seed)
            with torch.inference_mode():
                losses.append(sum(float(loss(rows)) * len(rows) for rows in batches(validation)) / len(validation))
            if not np.isfinite(losses[-1]):
                raise InputError("training diverged; lower --learning-rate")
            if losses[-1] == min(losses):
                trainer.notes["best"] = {name: value.cpu().clone() for name, value in network.state_dict().items()}
            if trainer.epoch < epochs:
                trainer.save()
    network.load_state_dict(trainer.notes["best"])
    return {"epochs": len(losses), "best_epoch": int(np.argmin(losses)) + 1, "validation_losses": losses}


def has_stalled(losses: list[float], least_gain: float) -> bool:
    return len(losses) > _PATIENCE and min(losses[-_PATIENCE:]) >= min(losses[:-_PATIENCE]) - least_gain
