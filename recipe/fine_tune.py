"""Fine-tune the second stage."""

from pathlib import Path

import numpy as np
import polars as pl
import torch
from corpus import TARGETS, WRITTEN_BY_EXPERTS
from network import BASE, Reader
from tokenizers import Tokenizer

from sparseshield.detect.training.steps import Trainer

LEARNING_RATE = 1.2e-4
BATCH_SIZE = 32
_WARM_UP_STEPS = 100
_TARGET_WEIGHTS = (1, 0.4, 0.5)
# One core cannot read everything, so a broad pass takes the shorter posts, and at most this many from each source.
_MOST_TOKENS = 72
_QUOTAS = {"goemotions": 7000, "davidson": 5000, "hatexplain": 7000, "mhs": 9000, "edos": 6000}
_FROZEN_LAYERS = 2  # after the first pass, which saves a quarter of the work


def start(checkpoint: Path) -> Trainer:
    torch.manual_seed(0)
    reader = Reader()
    learning = [weights for weights in reader.parameters() if weights.requires_grad]
    return Trainer(reader, torch.optim.AdamW(learning, betas=(0.9, 0.98), weight_decay=0.01, fused=True), checkpoint)


def with_tokens(posts: pl.DataFrame) -> pl.DataFrame:
    tokenizer = Tokenizer.from_pretrained(BASE)
    tokenizer.no_padding()
    return posts.with_columns(tokens=pl.Series([tokenizer.encode(words).ids for words in posts["words"]]))


def with_varied_endings(posts: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Hateful examples lack a full stop more often than others do, which a network must not learn."""
    stops = pl.Series(np.random.default_rng(seed).choice(["", " ."], len(posts)))
    bare = pl.col("words").str.strip_chars_end(" .")
    return posts.with_columns(words=pl.when(bare.str.contains("[a-z]$")).then(bare + stops).otherwise("words"))


def broad_pass(posts: pl.DataFrame, count: int, seed: int) -> pl.DataFrame:
    """Posts of every source, and first those that the teacher has labelled."""
    posts = posts.filter(~pl.col("validation"), pl.col("tokens").list.len() <= _MOST_TOKENS)
    rank = pl.int_range(pl.len()).over("source")
    quota = pl.col("source").replace_strict(_QUOTAS, default=len(posts))
    taught_first = shuffled(posts, seed).sort("taught", descending=True, maintain_order=True)
    return shuffled(taught_first.filter(rank < quota), seed).head(count)


def hard_pass(posts: pl.DataFrame, errors: pl.DataFrame, suspicion: pl.Series, count: int, seed: int) -> pl.DataFrame:
    """Posts that the network got wrong or has not seen, the latter by how hard the compact model finds them.

    `errors` has the latest `error` for each `text` seen. `suspicion` is the compact model's hate score for each post.
    """
    random, error = np.random.default_rng(seed), pl.col("error")
    posts = posts.with_columns(doubt=(pl.col("hate") - suspicion.fill_nan(0)).abs().fill_null(0.1))
    posts = posts.filter(~pl.col("validation"), pl.col("tokens").list.len() <= _MOST_TOKENS)
    posts = posts.join(errors, on="text", how="left", maintain_order="left")
    # In sets labelled by crowds, the posts that are missed by the most are often the mislabelled ones.
    by_experts = pl.when(error.is_null()).then(0.8).otherwise(0.02 + error)
    by_crowds = (
        pl.when(error.is_null()).then(0.03 + 0.7 * pl.col("doubt")).otherwise(0.01 + 0.2 * error * (error < 0.8))
    )
    weight = pl.when(WRITTEN_BY_EXPERTS).then(by_experts).otherwise(by_crowds)
    weights = posts.select(weight).to_series().cast(pl.Float64).to_numpy()
    chosen = random.choice(len(posts), count, replace=False, p=weights / weights.sum())
    return posts[chosen].drop("doubt", "error")


def shuffled(posts: pl.DataFrame, seed: int) -> pl.DataFrame:
    return posts[np.random.default_rng(seed).permutation(len(posts))]


def train(trainer: Trainer, posts: pl.DataFrame, rates: tuple[float, float], *, warm_up: bool) -> None:
    """One pass, with the learning rate moving between two shares of its peak. Notes each post's hate error."""
    trainer.network.layers[:_FROZEN_LAYERS].requires_grad_(trainer.epoch == 0)
    targets = posts.select(TARGETS).to_torch(dtype=pl.Float32)
    errors = trainer.notes.setdefault(f"errors {trainer.epoch}", torch.zeros(len(posts)))
    batches = [slice(first, first + BATCH_SIZE) for first in range(0, len(posts), BATCH_SIZE)]

    def loss(rows: slice) -> torch.Tensor:
        logits = trainer.network(*map(torch.tensor, posts["tokens"][rows].to_list()))
        errors[rows] = (logits[:, 0].detach().sigmoid() - targets[rows, 0]).abs().nan_to_num()
        weights = ~targets[rows].isnan() * torch.tensor(_TARGET_WEIGHTS)
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, targets[rows].nan_to_num(), weights)

    def learning_rate(step: int) -> float:
        warmth = min(1, (step + 1) / _WARM_UP_STEPS) if warm_up else 1
        return LEARNING_RATE * warmth * float(np.interp(step, (0, len(batches)), rates))

    trainer.run_epoch(batches, loss, learning_rate, seed=0)
    trainer.save()
