"""Optimiser steps that survive an interruption."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch

from sparseshield.errors import InputError
from sparseshield.outputs import replacing
from sparseshield.progress import task

_Batch = TypeVar("_Batch")
_SAVE_EVERY_SECONDS = 60.0
_MIN_INTERVAL_IN_SAVES = 20  # so that saving a checkpoint of gigabytes takes a twentieth of the time at most


class Trainer:
    """A network and its optimiser, restored from `checkpoint` if there is one.

    `notes` is saved with them, for what a caller needs in order to resume: numbers, text and tensors.
    """

    def __init__(self, network: torch.nn.Module, optimizer: torch.optim.Optimizer, checkpoint: Path) -> None:
        self.network = network
        self.optimizer = optimizer
        self.checkpoint = checkpoint
        self.epoch = self.step = 0
        self.notes: dict[str, Any] = {}
        self._save_at = time.monotonic() + _SAVE_EVERY_SECONDS
        if checkpoint.exists():
            try:
                state = torch.load(checkpoint, map_location="cpu", weights_only=True)
            except Exception as error:
                raise InputError("this checkpoint is damaged; delete it to start again", file=checkpoint) from error
            network.load_state_dict(state["network"])
            optimizer.load_state_dict(state["optimizer"])
            self.epoch = state["epoch"]
            self.step = state["step"]
            self.notes = state["notes"]

    def run_epoch(
        self,
        batches: Sequence[_Batch],
        loss: Callable[[_Batch], torch.Tensor],
        learning_rate: Callable[[int], float],
        *,
        seed: int,
    ) -> None:
        """Take the steps that this epoch still lacks. `learning_rate` is given the step's number within the epoch."""
        self.network.train()
        with task(f"Training, epoch {self.epoch + 1}", len(batches)) as advance:
            advance(self.step)
            while self.step < len(batches):
                torch.manual_seed(hash((seed, self.epoch, self.step)))  # so that a resumed run drops the same units
                for group in self.optimizer.param_groups:
                    group["lr"] = learning_rate(self.step)
                self.optimizer.zero_grad()
                torch.autograd.backward(loss(batches[self.step]))
                torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
                self.optimizer.step()
                self.step += 1
                if time.monotonic() > self._save_at:
                    self.save()
                advance(1)
        self.network.eval()
        self.epoch += 1
        self.step = 0

    def save(self) -> None:
        started = time.monotonic()
        state = {"network": self.network.state_dict(), "optimizer": self.optimizer.state_dict()}
        with replacing(self.checkpoint) as file:
            torch.save(state | {"epoch": self.epoch, "step": self.step, "notes": self.notes}, file)
        self._save_at = started + max(_SAVE_EVERY_SECONDS, _MIN_INTERVAL_IN_SAVES * (time.monotonic() - started))
