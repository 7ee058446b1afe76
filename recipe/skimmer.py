"""The middle stage: a small BiLSTM on fixed vectors of word pieces, which lets it judge words that it never met."""

import numpy as np
import polars as pl
import torch
from corpus import TARGETS
from network import BASE
from teacher import load_teacher
from torch import Tensor, nn
from transformers import AutoModel

EPOCHS = 2
_WIDTH, _HIDDEN = 96, 64
_BATCH_SIZE, _LEARNING_RATE, _WARM_UP_STEPS, _MOST_TOKENS = 64, 3e-3, 50, 80
_WORD_DROPOUT, _DROPOUT = 0.08, 0.15
_TAUGHT_WEIGHT, _GUESSED_WEIGHT = 2, 0.3  # of a label for offence
_START, _END, _FIRST_WORD = 101, 102, 1996  # in BERT's vocabulary


class Skimmer(nn.Module):
    """Logits of `corpus.TARGETS`, for the token ids of one post or of several equally long ones."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding.from_pretrained(vectors), nn.Linear(vectors.shape[1], _WIDTH))
        self.lstm = nn.LSTM(_WIDTH, _HIDDEN, bidirectional=True, batch_first=True)
        self.output = nn.Sequential(
            nn.Dropout(_DROPOUT), nn.Linear(4 * _HIDDEN, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, len(TARGETS))
        )

    def forward(self, tokens: Tensor) -> Tensor:
        words = self.embed(tokens if self.training else tokens[None])
        if self.training:
            words = words * (torch.rand(*tokens.shape, 1) > _WORD_DROPOUT)
        states = self.lstm(words)[0]
        return self.output(torch.cat([states.amax(1), states.mean(1)], 1))

    def fold(self) -> None:
        """Make the vectors and their projection one narrow table."""
        self.embed = nn.Embedding.from_pretrained(self.embed[1](self.embed[0].weight).detach())


@torch.no_grad()
def piece_vectors() -> Tensor:
    """For each word piece: MiniLM's own vector, and what MiniLM and the teacher make of the piece alone."""
    base, teacher = AutoModel.from_pretrained(BASE).eval(), load_teacher()
    table = base.embeddings.word_embeddings.weight
    alone = torch.tensor([[_START, piece, _END] for piece in range(len(table))]).split(256)
    meanings = torch.cat([base(pieces).last_hidden_state.mean(1) for pieces in alone])
    layers = (teacher(pieces, output_hidden_states=True).hidden_states for pieces in alone)
    early, middle, last = torch.cat([torch.stack(states[4::4]).mean(2) for states in layers], 1)
    parts = ((table, 128), (meanings, 128), (early, 64), (middle, 32), (last, 16))
    return torch.cat([_principal(*part) for part in parts], 1)


def _principal(vectors: Tensor, count: int) -> Tensor:
    """The main components, half whitened."""
    vectors = nn.functional.layer_norm(vectors, vectors.shape[1:])
    vectors = vectors - vectors[_FIRST_WORD:].mean(0)
    strengths, axes = torch.linalg.eigh(vectors[_FIRST_WORD:].T @ vectors[_FIRST_WORD:])
    components = vectors @ (axes[:, -count:] / strengths[-count:] ** 0.25)
    return components / components[_FIRST_WORD:].std()


def train_skimmer(posts: pl.DataFrame, vectors: Tensor) -> Skimmer:
    torch.manual_seed(0)
    skimmer = Skimmer(vectors)
    optimizer = torch.optim.AdamW(skimmer.parameters(), weight_decay=0.05, fused=True)
    posts = posts.with_columns(length=pl.col("tokens").list.len())
    posts = posts.filter(~pl.col("validation"), pl.col("length") <= _MOST_TOKENS)
    batches = [batch for epoch in range(EPOCHS) for batch in _batches(posts, seed=epoch)]
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / len(batches))
        targets = batch.select(TARGETS).to_torch(dtype=pl.Float32)
        weights = (~targets.isnan()).float()
        weights[:, 1] *= torch.where(batch["taught"].fill_null(False).to_torch(), _TAUGHT_WEIGHT, _GUESSED_WEIGHT)
        logits = skimmer(torch.tensor(batch["tokens"].to_list()))
        loss = nn.functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), weights, reduction="sum")
        optimizer.zero_grad()
        (loss / _BATCH_SIZE).backward()
        optimizer.step()
    skimmer.fold()
    return skimmer.eval()


def _batches(posts: pl.DataFrame, seed: int) -> list[pl.DataFrame]:
    groups = posts.sample(fraction=1, shuffle=True, seed=seed).partition_by("length")
    batches = [batch for group in groups for batch in group.iter_slices(_BATCH_SIZE)]
    return [batches[index] for index in np.random.default_rng(seed).permutation(len(batches))]
