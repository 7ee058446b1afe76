"""The user models beside PyTorch Geometric, and at the paper's size: python benchmarks/users_speed.py [peer|paper_size]

`peer` gives CPU seconds on one thread, on Tolokers. The peer has our GraphSAGE's layers, inputs and loss, and trains on
the whole graph at once, since its neighbour sampler needs a further compiled package. It runs on a sparse matrix, its
quickest form here, and on the `edge_index` that its introduction teaches.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import polars as pl
import user_sets
from harness import WORK, finish, report, run_command
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import sparseshield as ss
from sparseshield.users.risk.dataset import Labelled, join
from sparseshield.users.risk.kinds import graphsage

SAME_AUC = 0.82
PATIENCE, MOST_CHECKS = 6, 60  # in checks of the validation users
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
    layers = GraphSAGE(inputs.shape[1], graphsage.HIDDEN, 2)
    head = torch.nn.Sequential(
        torch.nn.ReLU(), torch.nn.Dropout(graphsage.DROPOUT), torch.nn.Linear(graphsage.HIDDEN, 1)
    )
    optimiser = torch.optim.AdamW(
        [*layers.parameters(), *head.parameters()], graphsage.RATE, weight_decay=graphsage.DECAY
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
    for score in islice(scores, MOST_CHECKS):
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


def paper_size() -> None:
    """A generated network with the paper's counts: hubs, harmful users who keep together, and correlated features."""
    size, edge_count, width, label_count = 100_386, 2_286_592, 320, 4972
    files = {"edges": WORK / "users-edges.csv", "features": WORK / "users.parquet", "labels": WORK / "users-labels.csv"}
    if not files["labels"].exists():
        WORK.mkdir(parents=True, exist_ok=True)
        random, users = np.random.default_rng(0), pl.int_range(size, eager=True).alias("user")
        harmful, targets = users.to_numpy() % 9 == 0, random.integers(size, size=edge_count)
        sources = (size * random.random(edge_count) ** 2.5).astype(int)
        sources = np.where(harmful[targets] & (random.random(edge_count) < 0.1), sources // 9 * 9, sources)
        hidden = random.standard_normal((size, 20), np.float32) + np.float32(0.3) * harmful[:, None]
        values = hidden @ random.standard_normal((20, width), np.float32)
        values += 2 * random.standard_normal(values.shape, np.float32)
        pl.DataFrame({"source": sources, "target": targets}).write_csv(files["edges"])
        pl.DataFrame(values).insert_column(0, users).write_parquet(files["features"])
        pl.DataFrame({"user": users, "label": harmful}).sample(label_count, seed=0).write_csv(files["labels"])
    arguments = [part for name, path in files.items() for part in (f"--{name}", path)]
    for model in options.model or ("neighbourhood", "graphsage"):
        seconds, megabytes = run_command("users", "evaluate", *arguments, "--model", model)
        report(f"the paper's size, five folds, {model}", f"{seconds:.0f} s, {megabytes:,.0f} MB", met=megabytes < 4000)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, paper_size)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--model", action="append", help="for paper_size")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name]()
    finish()
