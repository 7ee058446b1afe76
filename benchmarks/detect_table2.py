"""Table 2 of the Sparse Shield paper, on Davidson et al. 2017: `python benchmarks/detect_table2.py [MODEL...]`.

Rows whose number is divisible by 5 are the test fifth. Finished rows are kept under build/, and not run again.
"""

import argparse
import html
import json
import re
import sys

import numpy as np
import polars as pl
from harness import ROOT, SHARED, WORK, finish, report

from sparseshield import load_detector, train_detector
from sparseshield.detect.metrics import measure

sys.path.append(str(ROOT / "recipe"))
from corpus import davidson

PAPER = {
    "bilstm-fasttext": 93.40,
    "bilstm-glove": 93.28,
    "bert": 84.40,
    "roberta": 85.70,
    "xlm-roberta": 84.30,
    "voting": 92.97,
    "stacking": 92.93,
}
# What one core can do in minutes: one short epoch, with smaller batches and larger steps to make up for it.
# The sizes are the posts to train on and to test on, drawn at random.
REDUCED_SIZES = {"bert": (1600, 2000), "roberta": (3200, 2000), "xlm-roberta": (3200, 2000)}
REDUCED = {"epochs": 1, "batch_size": 16, "learning_rate": 4e-5, "validation_share": 0.05}


def plain(tweet: str) -> str:
    """Handles and links make up a third of a transformer's tokens."""
    return " ".join(re.sub(r"https?://\S+|@\w+:?|\bRT\b", " ", html.unescape(tweet)).split()) or tweet


def run(model: str, train: pl.DataFrame, test: pl.DataFrame, *, full: bool) -> dict:
    options = REDUCED if model in REDUCED_SIZES and not full else {}
    if options:
        train, test = (
            posts[np.random.default_rng(0).permutation(len(posts))[:size]]
            for posts, size in zip((train, test), REDUCED_SIZES[model], strict=True)
        )
    folder = WORK / "table2" / (f"{model}-reduced" if options else model)
    kept = folder.with_suffix(".json")
    if not kept.exists():
        result = train_detector(train["text"], train["label"], folder, model=model, threads=1, **options)
        scores = load_detector(folder).score(test["text"], threads=1).hate
        kept.write_text(
            json.dumps(
                measure(test["label"].to_numpy(), scores, 0.5)
                | {"training": result.to_dict(), "tested": len(test), "majority": test["label"].mean()}
            )
        )
    return json.loads(kept.read_text())


def formatted(figures: dict) -> str:
    accuracy, low, high = figures["accuracy"]
    others = (f"{name} {figures[name][0]:.4f}" for name in ("precision", "recall", "f1", "f1_macro", "auc"))
    return f"accuracy {accuracy:.2%} ({low:.1%} to {high:.1%}), {', '.join(others)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(PAPER))
    parser.add_argument("--full", action="store_true", help="train transformers as the paper does; wants a GPU")
    arguments = parser.parse_args()
    posts = davidson(SHARED / "data/text").with_columns(
        text=pl.col("tweet").map_elements(plain, pl.String),
        label=pl.col("hate_speech") + pl.col("offensive_language") > 0,  # the paper's rule
    )
    train = posts.filter(~pl.col("test"))
    test = posts.filter("test")
    report("majority class", formatted(measure(test["label"].to_numpy(), np.ones(len(test)), 0.5)))
    accuracies = []
    for model in arguments.models:
        figures = run(model, train, test, full=arguments.full)
        accuracies.append(figures["accuracy"][0])
        training = f"{figures['training']['post_count']:,} posts, {figures['training']['notes']}"
        tested = f"{figures['tested']:,} tested, {figures['majority']:.1%} harmful"
        report(model, f"{formatted(figures)}; {tested}; the paper has {PAPER.get(model)}%; {training}")
    report("best accuracy", f"{max(accuracies):.2%}; target 93.4%, aim 95%", met=max(accuracies) >= 0.934)
    finish()
