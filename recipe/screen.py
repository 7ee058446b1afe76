"""The screen's network: two convolutions over fixed vectors of word pieces, so it can judge words that it never met."""

import numpy as np
import polars as pl
import torch
from fine_tune import TARGETS
from network import quick_arithmetic
from offence import load_offence_teacher
from spelling import VOCABULARY
from torch import Tensor, nn
from transformers import AutoModel

SUMMARY_SIZE = 64
_VECTOR_SIZE = 80
_CHANNELS = 112
_BATCH_SIZE = 64
_LEARNING_RATE = 2e-3
_WARM_UP_STEPS = 50
_MAX_TOKENS = 128
_WORD_DROPOUT = 0.05
_DROPOUT = 0.1
# Ids in BERT's vocabulary.
_START = 101
_END = 102
_FIRST_WORD = 1996


class Screen(nn.Module):
    """Logits of `TARGETS` and a summary, for the token ids of one passage or, in training, of equally long ones."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding.from_pretrained(vectors), nn.Linear(vectors.shape[1], _VECTOR_SIZE))
        self.near = nn.Conv1d(_VECTOR_SIZE, _CHANNELS, 3, padding=1)
        self.far = nn.Conv1d(_CHANNELS, _CHANNELS, 3, padding=2, dilation=2)
        self.summary = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(2 * _CHANNELS, SUMMARY_SIZE), nn.ReLU())
        self.output = nn.Linear(SUMMARY_SIZE, len(TARGETS))

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        words = self.embed(tokens if self.training else tokens[None])
        if self.training:
            words = words * (torch.rand(*tokens.shape, 1) > _WORD_DROPOUT)
        near = self.near(words.transpose(1, 2)).relu()
        states = near + self.far(near).relu()
        summaries = self.summary(torch.cat([states.amax(2), states.mean(2)], 1))
        return self.output(summaries), summaries

    def fold(self) -> None:
        """Make the vectors and their projection one narrow table."""
        self.embed = nn.Embedding.from_pretrained(self.embed[1](self.embed[0].weight).detach())


@torch.no_grad()
def piece_vectors() -> Tensor:
    """For each word piece: MiniLM's own vector, and what MiniLM and the teacher of offence make of the piece alone."""
    base = AutoModel.from_pretrained(VOCABULARY).eval()
    teacher = load_offence_teacher()
    table = base.embeddings.word_embeddings.weight
    alone = torch.tensor([[_START, piece, _END] for piece in range(len(table))]).split(256)
    meanings = torch.cat([base(pieces).last_hidden_state.mean(1) for pieces in alone])
    with quick_arithmetic():
        layers = (teacher(pieces, output_hidden_states=True).hidden_states for pieces in alone)
        early, middle, last = torch.cat([torch.stack(states[4::4]).float().mean(2) for states in layers], 1)
    parts = ((table, 128), (meanings, 128), (early, 64), (middle, 32), (last, 16))
    return torch.cat([_principal(*part) for part in parts], 1)


def _principal(vectors: Tensor, count: int) -> Tensor:
    """Project vectors on their first principal components, half whitened."""
    vectors = nn.functional.layer_norm(vectors, vectors.shape[1:])
    vectors = vectors - vectors[_FIRST_WORD:].mean(0)
    strengths, axes = torch.linalg.eigh(vectors[_FIRST_WORD:].T @ vectors[_FIRST_WORD:])
    components = vectors @ (axes[:, -count:] / strengths[-count:] ** 0.25)
    return components / components[_FIRST_WORD:].std()


def with_best_offence(examples: pl.DataFrame, taught: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The labels for offence that were `taught` are the best, so they come once more, and most others are left out."""
    is_kept = pl.col("is_taught").fill_null(False) | (pl.int_range(pl.len()) % 3 == seed % 3)
    return pl.concat([examples.with_columns(offensive=pl.when(is_kept).then("offensive")), taught], how="diagonal")


def trained_screen(passes: list[pl.DataFrame], vectors: Tensor) -> Screen:
    torch.manual_seed(0)
    screen = Screen(vectors)
    optimizer = torch.optim.AdamW(screen.parameters(), weight_decay=0.05, fused=True)
    batches = [batch for seed, examples in enumerate(passes) for batch in _batches(examples, seed)]
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / len(batches))
        targets = batch.select(TARGETS).to_torch(dtype=pl.Float32)
        logits, _ = screen(torch.tensor(batch["tokens"].to_list()))
        weights = (~targets.isnan()).float()
        loss = nn.functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), weights, reduction="sum")
        optimizer.zero_grad()
        (loss / _BATCH_SIZE).backward()
        optimizer.step()
    screen.fold()
    return screen.eval()


def _batches(examples: pl.DataFrame, seed: int) -> list[pl.DataFrame]:
    examples = examples.select("tokens", *TARGETS, length=pl.col("tokens").list.len())
    examples = examples.filter(pl.col("length") <= _MAX_TOKENS).sample(fraction=1, shuffle=True, seed=seed)
    batches = [batch for group in examples.partition_by("length") for batch in group.iter_slices(_BATCH_SIZE)]
    return [batches[index] for index in np.random.default_rng(seed).permutation(len(batches))]
