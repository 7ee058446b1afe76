"""What `unitary/toxic-bert` knows about offence, since our sets say little about it. Its labels are a model's."""

import polars as pl
import torch
from transformers import AutoModelForSequenceClassification

TEACHER = "unitary/toxic-bert"
# It reads 30 posts a second, so it labels a sample of the shorter ones, drawn from a pool of these sizes.
_POOL = {"goemotions": 16_000, "edos": 7000, "mhs": 6000, "dynahate": 3000, "hatexplain": 1500, "davidson": 1500}
_POOL |= {"surge": 1000, "convabuse": 1000}
_LABELLED, _MOST_TOKENS = 16_000, 48
_TRUST = 0.7  # its share in the label, beside the set's own


def load_teacher() -> torch.nn.Module:
    teacher = AutoModelForSequenceClassification.from_pretrained(TEACHER).eval()
    layers = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
    teacher.bert.encoder = torch.ao.quantization.quantize_dynamic(teacher.bert.encoder, layers)
    return teacher


@torch.no_grad()
def opinions(posts: pl.DataFrame) -> pl.DataFrame:
    """The teacher's `toxic` logit for a sample of `text`. It shares MiniLM's vocabulary, and so its `tokens`."""
    posts = posts.with_columns(length=pl.col("tokens").list.len()).filter(pl.col("length") <= _MOST_TOKENS)
    in_pool = pl.int_range(pl.len()).over("source") < pl.col("source").replace_strict(_POOL, default=0)
    sample = posts.sample(fraction=1, shuffle=True, seed=0).filter(in_pool).sample(fraction=1, shuffle=True, seed=1)
    teacher = load_teacher()
    return pl.concat(
        batch.select("text", toxic=teacher(torch.tensor(batch["tokens"].to_list())).logits[:, 0].numpy())
        for equally_long in sample.head(_LABELLED).partition_by("length")
        for batch in equally_long.iter_slices(24)
    )


def taught(posts: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Mix the teacher's opinion into `offensive`. It is softened, or a jibe and a greeting would both be near 0."""
    opinion = 1 / (1 + (-(pl.col("toxic") + 1) / 1.6).exp())
    mixed = _TRUST * opinion + (1 - _TRUST) * pl.col("offensive").fill_null(opinion)
    posts = posts.join(labels, on="text", how="left", maintain_order="left")
    return posts.with_columns(offensive=mixed.fill_null(pl.col("offensive")), taught=opinion.is_not_null()).drop(
        "toxic"
    )
