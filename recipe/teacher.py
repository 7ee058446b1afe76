"""A larger model, too slow to ship, whose opinions the shipped ones learn from. Its labels are a model's."""

import polars as pl
from examples import ORDINARY
from fine_tune import TARGETS, predicted
from network import Encoder
from sampling import earliest_drawn
from spelling import with_tokens
from trial import scaled

from sparseshield.detect.scores import sigmoid

TEACHER = "FacebookAI/roberta-base"
FIXED_LAYER_COUNT = 4  # the lowest are not trained, which saves a fifth of the time
# It labels so many passages of each source, the suspected first.
_QUOTAS = {"ghc": 13_000, "cad": 9500, "mhs": 17_000, "hatexplain": 10_000, "edos": 12_000, "dynahate": 8000}
_QUOTAS |= {"davidson": 3000, "civil": 2000, "fox": 1200, "surge": 400}
_QUOTAS |= {"sentences": 10_000, "communities": 5500, "goemotions": 11_000, "wikipedia": 1500}
_LEAST_WEIGHT = 0.02
_PART_SIZE = 8000
# Its share in a label, beside the passage's own.
_TRUST = 0.7
_TRUST_IF_READ = 0.4


def parts_to_label(examples: pl.DataFrame, share: float) -> list[pl.DataFrame]:
    """The passages that the teacher labels, in parts of a few minutes each."""
    weight = pl.when("is_read").then(1).otherwise(pl.col("suspicion") ** 2 + _LEAST_WEIGHT**2)
    quotas = {source: scaled(count, share) for source, count in _QUOTAS.items()}
    chosen = earliest_drawn(examples.filter(~pl.col("held_out")), weight, pl.col("source"), quotas, seed=0)
    return list(chosen.iter_slices(_PART_SIZE))


def hate_opinions(teacher: Encoder, passages: pl.DataFrame, words: dict[str, int]) -> pl.DataFrame:
    """Each `hash` with the teacher's chances, `taught_hate` and `taught_forum`."""
    chances = sigmoid(predicted(teacher, with_tokens(passages, words, TEACHER)["tokens"]))
    return passages.select(
        "hash", taught_hate=chances[:, TARGETS.index("hate")], taught_forum=chances[:, TARGETS.index("forum")]
    )


def with_taught_hate(examples: pl.DataFrame, opinions: pl.DataFrame) -> pl.DataFrame:
    """Mix the teacher's opinions into `hate` and `forum`, and let its higher one be the `suspicion`.

    Only two sets have a label for `forum`, and many passages have none for `hate`. Those get the opinion alone.
    A mined passage keeps its label, since it was chosen for misleading a model.
    """

    def mixed(label: str, trust: pl.Expr | float) -> pl.Expr:
        opinion = pl.col(f"taught_{label}")
        mean = trust * opinion + (1 - trust) * pl.col(label).fill_null(opinion)
        return mean.fill_null(pl.col(label)).cast(pl.Float32)

    examples = examples.join(opinions, on="hash", how="left", maintain_order="left")
    unless_mined = pl.when(pl.col("is_read"), pl.col("source").is_in(ORDINARY)).then(0)
    return examples.with_columns(
        hate=mixed("hate", unless_mined.when("is_read").then(_TRUST_IF_READ).otherwise(_TRUST)),
        forum=mixed("forum", unless_mined.otherwise(_TRUST)),
        suspicion=pl.coalesce(pl.max_horizontal("taught_hate", "taught_forum"), "suspicion"),
        is_distilled=pl.col("taught_hate").is_not_null(),
    ).drop("taught_hate", "taught_forum")
