"""What `unitary/toxic-bert` knows about offence, since our sets say little about it. Its labels are a model's."""

import polars as pl
import torch
from network import quick_arithmetic
from sampling import shuffled
from transformers import AutoModelForSequenceClassification

OFFENCE_TEACHER = "unitary/toxic-bert"
# It is slow, so it labels so many of the shorter ones of each source.
_QUOTAS = {"goemotions": 5000, "ghc": 4500, "cad": 1500, "edos": 1500, "mhs": 1500, "dynahate": 800, "davidson": 500}
_QUOTAS |= {"communities": 800, "fox": 500, "surge": 400}
_MAX_TOKENS = 44
_TRUST = 0.7  # its share in the label, beside the set's own


def load_offence_teacher() -> torch.nn.Module:
    return AutoModelForSequenceClassification.from_pretrained(OFFENCE_TEACHER).eval()


@torch.no_grad()
@quick_arithmetic()
def offence_opinions(examples: pl.DataFrame, share: float) -> pl.DataFrame:
    """The teacher's `toxic` logit for a sample, by `hash`."""
    examples = examples.with_columns(length=pl.col("tokens").list.len()).filter(pl.col("length") <= _MAX_TOKENS)
    is_taken = pl.int_range(pl.len()).over("source") < share * pl.col("source").replace_strict(_QUOTAS, default=0)
    teacher = load_offence_teacher()
    return pl.concat(
        batch.select("hash", toxic=teacher(torch.tensor(batch["tokens"].to_list())).logits[:, 0].float().numpy())
        for equally_long in shuffled(examples, seed=0).filter(is_taken).partition_by("length")
        for batch in equally_long.iter_slices(24)
    )


def with_taught_offence(examples: pl.DataFrame, opinions: pl.DataFrame) -> pl.DataFrame:
    """Mix the teacher's opinion into `offensive`. It is softened, or a jibe and a greeting would both be near 0."""
    opinion = 1 / (1 + (-(pl.col("toxic") + 1) / 1.6).exp())
    mixed = _TRUST * opinion + (1 - _TRUST) * pl.col("offensive").fill_null(opinion)
    examples = examples.join(opinions, on="hash", how="left", maintain_order="left")
    offensive = mixed.fill_null(pl.col("offensive")).cast(pl.Float32)
    return examples.with_columns(offensive=offensive, is_taught=opinion.is_not_null()).drop("toxic")
