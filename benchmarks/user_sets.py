"""The real labelled networks in ../shared, as the user benchmarks take them."""

import json
from typing import NamedTuple

import numpy as np
import polars as pl
from harness import SHARED

import sparseshield as ss

FOLDER = SHARED / "data" / "users"
REDDIT_USERS = 10_000  # the other nodes are forums


class UserSet(NamedTuple):
    graph: ss.Graph
    features: pl.DataFrame
    labels: pl.DataFrame


def user_set(edges: np.ndarray, values: np.ndarray, labels: np.ndarray, *, directed: bool = False) -> UserSet:
    edges = edges if directed else np.vstack([edges, edges[:, ::-1]])
    users = pl.int_range(len(values), eager=True).alias("user")
    graph = ss.Graph.from_edges(pl.DataFrame(edges, ["source", "target"]), users=users)
    labelled = pl.DataFrame({"user": users[: len(labels)], "label": labels > 0})
    return UserSet(graph, pl.DataFrame(values).insert_column(0, users), labelled)


def tolokers() -> UserSet:
    arrays = np.load(FOLDER / "tolokers.npz")
    return user_set(arrays["edges"], arrays["node_features"], arrays["node_labels"])


def tolokers_splits(part: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """The ten training sets, each with its `val` or `test` users."""
    arrays = np.load(FOLDER / "tolokers.npz")
    pairs = zip(arrays["train_masks"], arrays[f"{part}_masks"], strict=True)
    return [(np.flatnonzero(train), np.flatnonzero(other)) for train, other in pairs]


def reddit() -> UserSet:
    arrays = np.load(FOLDER / "reddit_banned.derived.npz")
    return user_set(arrays["edges"], arrays["node_features"], arrays["node_labels"][:REDDIT_USERS])


def twitch() -> UserSet:
    """Age, views, partnership, and those of the set's flags that at least one user in a hundred has."""
    users = pl.read_csv(FOLDER / "twitch" / "ENGB_target.csv").sort("new_id")
    lists = json.loads((FOLDER / "twitch" / "ENGB.json").read_text())
    flags = np.zeros((len(users), 1 + max(max(places, default=0) for places in lists.values())), np.float32)
    for user, places in lists.items():
        flags[int(user), places] = 1
    values = np.hstack([users["days", "views", "partner"].to_numpy(), flags[:, flags.mean(axis=0) >= 0.01]])
    return user_set(pl.read_csv(FOLDER / "twitch" / "ENGB_edges.csv").to_numpy(), values, users["mature"].to_numpy())
