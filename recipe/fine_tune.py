"""Train an encoder for one pass, and ask it about passages."""

from pathlib import Path

import numpy as np
import polars as pl
import torch
from network import Encoder, quick_arithmetic
from torch import Tensor

from sparseshield.detect.training.trainer import Trainer

TARGETS = ("hate", "offensive", "forum")  # in the order of a network's logits
_TARGET_WEIGHTS = (1, 0.3, 1)
_BATCH_SIZE = 32
_WARM_UP_STEPS = 60
_MAX_TOKENS = 128  # a stretch seldom has more


def trainer_for(encoder: Encoder, checkpoint: Path) -> Trainer:
    learning = [weights for weights in encoder.parameters() if weights.requires_grad]
    return Trainer(encoder, torch.optim.AdamW(learning, betas=(0.9, 0.98), weight_decay=0.01, fused=True), checkpoint)


def train_pass(trainer: Trainer, examples: pl.DataFrame, rates: tuple[float, float]) -> None:
    """Read the examples once, in order, while the learning rate moves from the first to the second."""
    targets = examples.select(TARGETS).to_torch(dtype=pl.Float32)
    offsets = examples["offset"].fill_null(0).to_torch()[:, None] * torch.tensor([1, 0, 1])
    batches = [slice(first, first + _BATCH_SIZE) for first in range(0, len(examples), _BATCH_SIZE)]

    def loss(rows: slice) -> Tensor:
        logits = _logits(trainer.network, examples["tokens"][rows]) + offsets[rows]
        weights = ~targets[rows].isnan() * torch.tensor(_TARGET_WEIGHTS)
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, targets[rows].nan_to_num(), weights)

    def learning_rate(step: int) -> float:
        warmth = min(1, (step + 1) / _WARM_UP_STEPS)
        return warmth * float(np.interp(step, (0, len(batches)), rates))

    trainer.run_epoch(batches, loss, learning_rate, seed=0)


@torch.no_grad()
@quick_arithmetic()  # around all batches, so that the weights are converted once
def predicted(encoder: Encoder, tokens: pl.Series) -> np.ndarray:
    """A row of logits for each passage."""
    batches = (tokens[first : first + _BATCH_SIZE] for first in range(0, len(tokens), _BATCH_SIZE))
    return torch.cat([_logits(encoder, batch) for batch in batches]).numpy()


@quick_arithmetic()
def _logits(encoder: torch.nn.Module, tokens: pl.Series) -> Tensor:
    cut = [ids if len(ids) <= _MAX_TOKENS else [*ids[: _MAX_TOKENS - 1], ids[-1]] for ids in tokens.to_list()]
    logits, _ = encoder(*map(torch.tensor, cut))
    return logits.float()
