"""The speed of the user models: python benchmarks/users_speed.py [peer] [paper_size] [trees]

`peer` gives CPU seconds on one thread, on Tolokers. The peer has our GraphSAGE's layers, inputs and loss, and trains on
the whole graph at once, since its neighbour sampler needs a further compiled package. It runs on a sparse matrix, its
quickest form here, and on the `edge_index` that its introduction teaches.

`paper_size` times the whole `users evaluate` command on a generated network with the paper's counts.

`trees` times `users.rank` with our kernel that applies and explains the trees, and again with LightGBM in its place.
Ours has to save a fifth of the time to be worth keeping.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
import user_sets
from harness import WORK, finish, report, run_command
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import sparseshield as ss
from sparseshield.users.risk.dataset import Labelled, join
from sparseshield.users.risk.kinds import graphsage, neighbourhood

SAME_AUC = 0.82
PATIENCE = 6  # in checks of the validation users
MAX_CHECKS = 60
EPOCHS_FOR_A_CHECK = 5


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def peer_training(model: graphsage.Model, train: Labelled, *, sparse: bool) -> Iterator[np.ndarray]:
    """Every user's score, after each few epochs."""
    import torch
    from torch_geometric.nn import GraphSAGE

    warnings.filterwarnings("ignore", "Sparse")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    inputs = torch.tensor(model.matrix[:, : model.matrix.shape[1] // 2])
    offsets, members = (torch.tensor(array).long() for array in model.neighbours)
    edges = torch.sparse_csr_tensor(offsets, members, torch.ones(len(members)))
    edges = edges if sparse else edges.to_sparse_coo().indices()
    layers = GraphSAGE(inputs.shape[1], graphsage.HIDDEN_UNITS, 2)
    head = torch.nn.Sequential(
        torch.nn.ReLU(), torch.nn.Dropout(graphsage.DROPOUT), torch.nn.Linear(graphsage.HIDDEN_UNITS, 1)
    )
    optimiser = torch.optim.AdamW(
        [*layers.parameters(), *head.parameters()], graphsage.LEARNING_RATE, weight_decay=graphsage.WEIGHT_DECAY
    )
    loss = torch.nn.BCEWithLogitsLoss(pos_weight=torch.tensor(np.exp(-train.log_odds)))
    while True:
        head.train()
        for _ in range(EPOCHS_FOR_A_CHECK):
            optimiser.zero_grad()
            loss(head(layers(inputs, edges))[train.rows, 0], torch.tensor(train.harmful).float()).backward()
            optimiser.step()
        with torch.no_grad():
            scores = head.eval()(layers(inputs, edges))[:, 0].numpy()
        yield scores


def our_training(model: graphsage.Model, train: Labelled) -> Iterator[np.ndarray]:
    for weights in model.training(train, np.random.default_rng(0)):
        yield model.margins(weights._asdict() | {"offset": 0}, np.arange(len(model.matrix)))


def curve(scores: Iterator[np.ndarray], held: Labelled) -> tuple[np.ndarray, np.ndarray]:
    """Seconds and validation AUC at each check, until the AUC stops rising."""
    started, seconds, aucs = time.process_time(), [], []
    for score in islice(scores, MAX_CHECKS):
        seconds.append(time.process_time() - started)
        aucs.append(roc_auc_score(held.harmful, score[held.rows]))
        if len(aucs) - np.argmax(aucs) > PATIENCE:
            break
    return np.array(seconds), np.array(aucs)


def peer() -> None:
    graph, features, labels = user_sets.tolokers()
    data, labelled = join(graph, features, labels)
    train, held = (labelled[np.isin(labelled.rows, rows)] for rows in user_sets.tolokers_splits("val")[0])
    model = graphsage.Model(data, 0)

    def default() -> None:
        ss.users.rank(graph, features, labels[train.rows], threads=1)

    default()  # these three load libraries and kernels
    next(our_training(model, train))
    next(peer_training(model, train, sparse=True))
    with threadpool_limits(1):
        ours = min(cpu_seconds(default) for _ in range(2))
        curves = [curve(run, held) for run in (our_training(model, train), peer_training(model, train, sparse=True))]
        listed = cpu_seconds(lambda: next(peer_training(model, train, sparse=False))) * len(curves[1][0])
    sage, theirs = (min(seconds[aucs >= SAME_AUC], default=np.inf) for seconds, aucs in curves)
    figures = f"{sage:.2f} s; PyTorch Geometric {theirs:.1f} s ({theirs / sage:.1f}x)"
    report(f"GraphSAGE to a validation AUC of {SAME_AUC}", figures, met=sage <= theirs / 2 < np.inf)
    report("their best validation AUC", "ours {:.2%}, PyTorch Geometric {:.2%}".format(*(a.max() for _, a in curves)))
    whole, epochs = curves[1][0][-1], EPOCHS_FOR_A_CHECK * len(curves[1][0])
    figures = f"{ours:.2f} s; PyTorch Geometric, stopped early at {epochs} epochs, {whole:.1f} s ({whole / ours:.1f}x)"
    report("the default, features to scores", figures, met=ours <= whole / 10)
    report("the same on edge_index, timed from one check", f"{listed:.0f} s ({listed / ours:.0f}x)")


def generated_network() -> dict[str, Path]:
    """Files with the paper's counts. There are hubs, harmful users who keep together, and correlated features."""
    size = 100_386
    edge_count = 2_286_592
    width = 320
    label_count = 4972
    files = {"edges": WORK / "users-edges.csv", "features": WORK / "users.parquet", "labels": WORK / "users-labels.csv"}
    if files["labels"].exists():
        return files
    WORK.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    users = pl.int_range(size, eager=True).alias("user")
    harmful = users.to_numpy() % 9 == 0
    targets = random.integers(size, size=edge_count)
    sources = (size * random.random(edge_count) ** 2.5).astype(int)
    sources = np.where(harmful[targets] & (random.random(edge_count) < 0.1), sources // 9 * 9, sources)
    hidden = random.standard_normal((size, 20), np.float32) + np.float32(0.3) * harmful[:, None]
    values = hidden @ random.standard_normal((20, width), np.float32)
    values += 2 * random.standard_normal(values.shape, np.float32)
    pl.DataFrame({"source": sources, "target": targets}).write_csv(files["edges"])
    pl.DataFrame(values).insert_column(0, users).write_parquet(files["features"])
    pl.DataFrame({"user": users, "label": harmful}).sample(label_count, seed=0).write_csv(files["labels"])
    return files


def paper_size() -> None:
    arguments = [part for name, path in generated_network().items() for part in (f"--{name}", path)]
    for model in options.model or ("neighbourhood", "graphsage"):
        seconds, megabytes = run_command("users", "evaluate", *arguments, "--model", model)
        met = seconds < 120 and megabytes < 4000
        report(f"the paper's size, five folds, {model}", f"{seconds:.0f} s, {megabytes:,.0f} MB", met=met)


class LightGBMTrees(NamedTuple):
    """Stands in for `Trees`, and leaves predicting and explaining to LightGBM."""

    booster: Any
    columns: np.ndarray
    weight: float = 1.0

    @classmethod
    def of(cls, booster: Any, columns: np.ndarray) -> "LightGBMTrees":
        return cls(booster, columns)

    def weighted(self, weight: float) -> "LightGBMTrees":
        return self._replace(weight=weight)

    def explain(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = self.weight * self.booster.predict(matrix[:, self.columns], pred_contrib=True, num_threads=1)
        contributions = np.zeros(matrix.shape, np.float32)
        contributions[:, self.columns] = shares[:, :-1]  # the last is the mean prediction
        return shares.sum(axis=1), contributions


def trees() -> None:
    """In CPU seconds on one thread."""
    tolokers = user_sets.tolokers()
    ss.users.rank(*tolokers, threads=1)  # loads libraries and kernels
    for name, inputs in {"Tolokers": tolokers, "the paper's size": generated_network().values()}.items():
        work = partial(ss.users.rank, *inputs, threads=1)
        ours = cpu_seconds(work)
        with patch.object(neighbourhood, "Trees", LightGBMTrees):
            theirs = cpu_seconds(work)
        figures = f"{ours:.2f} s; with LightGBM's own explanations {theirs:.2f} s ({theirs / ours:.1f}x)"
        report(f"rank, {name}", figures, met=ours <= 0.8 * theirs)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, paper_size, trees)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--model", action="append", help="for paper_size")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name]()
    finish()
