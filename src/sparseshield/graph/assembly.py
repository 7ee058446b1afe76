"""From rows of edges, in any order and with loops and repeats, to a graph."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield import pseudonyms
from sparseshield.errors import InputError
from sparseshield.graph.arrays import GraphArrays
from sparseshield.graph.network import Floats, Mask, pair_keys, row_offsets
from sparseshield.graph.probability.models import GIVEN, WEIGHTED_CASCADE, model_name, modelled_probabilities
from sparseshield.graph.user_ids import UserIds, Users, number_ids
from sparseshield.sorting import starts_of_runs

KIND_COLUMNS = ("reposts", "quotes", "replies", "likes", "mentions")
COUNT_COLUMNS = ("count", *KIND_COLUMNS)


def graph_from_frame(
    edges: pl.DataFrame, probability: str | float | None = None, users: pl.Series | None = None
) -> GraphArrays:
    """Make a graph from the columns `source` and `target`, with any `probability` and counts.

    `users` may add users who have no edge.
    """
    has_probabilities = "probability" in edges.columns
    default_model = GIVEN if has_probabilities else WEIGHTED_CASCADE
    model = default_model if probability is None else model_name(probability)
    ids, numbers = number_ids(pl.concat([edges["source"], edges["target"], *([] if users is None else [users])]))
    tails = numbers[: len(edges)]
    heads = numbers[len(edges) : 2 * len(edges)]
    given = edges["probability"].to_numpy() if model == GIVEN and has_probabilities else None
    counts = {name: edges[name].to_numpy() for name in COUNT_COLUMNS if name in edges.columns}
    return assemble(ids, tails, heads, model, given, counts)


def assemble(
    ids: pl.Series,
    tails: Users,
    heads: Users,
    model: str,
    probabilities: Floats | None,
    counts: dict[str, NDArray[Any]],
) -> GraphArrays:
    """Put edges in canonical order, drop loops and join repeats. Without `probabilities`, the model gives them.

    It empties `counts`, so that each of those columns can be freed once it is copied.
    """
    if names := pseudonyms.in_use():
        ids, places = number_ids(names.users(ids))  # a user may come both by id and by pseudonym
        tails = places[tails]
        heads = places[heads]
    users, numbers = UserIds.sorting(ids)
    rows = np.flatnonzero(tails != heads)
    if not len(rows):
        raise InputError("the graph has no edges" + (": every row joins a user to themselves" if len(tails) else ""))
    keys = pair_keys(numbers[tails[rows]], numbers[heads[rows]])
    if probabilities is None and not counts:
        keys.sort()  # much quicker than finding the order, which no other column needs
    else:
        order = np.argsort(keys)
        keys = keys[order]
        rows = rows[order]
        del order
    is_first = starts_of_runs(keys)
    keys = keys[is_first]
    edge_tails = (keys >> 32).astype(np.int32)
    edge_heads = keys.astype(np.int32)
    del keys

    if probabilities is None:
        probabilities = modelled_probabilities(model, edge_tails, edge_heads, len(users))
    else:
        probabilities = probabilities[rows].astype(np.float64, copy=False)
        clashes = np.flatnonzero(~is_first[1:] & (probabilities[1:] != probabilities[:-1]))
        if len(clashes):
            clash = clashes[0]
            edge = f"{ids[int(tails[rows[clash]])]!r} → {ids[int(heads[rows[clash]])]!r}"
            low, high = sorted(probabilities[clash : clash + 2])
            raise InputError(f"the edge {edge} is listed with two probabilities, {low} and {high}; keep one")
        probabilities = probabilities[is_first]

    offsets = row_offsets(len(users), edge_tails)
    del edge_tails
    totals = _totals({name: _as_integers_if_whole(counts.pop(name)[rows]) for name in list(counts)}, is_first)
    return GraphArrays(users, offsets, edge_heads, probabilities, model, totals)


def _totals(counts: dict[str, NDArray[Any]], is_first: Mask) -> dict[str, NDArray[Any]]:
    """Sum the counts of each edge's rows. If there are repeated rows but no counts, count the rows themselves."""
    if is_first.all():
        return counts
    firsts = np.flatnonzero(is_first)
    if not counts:
        return {"count": np.diff(firsts, append=len(is_first))}
    return {name: np.add.reduceat(values, firsts) for name, values in counts.items()}


def oriented(edges: pl.DataFrame, *, reverse: bool, undirected: bool) -> pl.DataFrame:
    """Turn edges round, or add the opposite of each edge that lacks one."""
    opposite = edges.with_columns(source="target", target="source")
    if reverse:
        edges, opposite = opposite, edges
    if not undirected:
        return edges
    return pl.concat([edges, opposite.join(edges, on=["source", "target"], how="anti", maintain_order="left")])


def _as_integers_if_whole(values: NDArray[Any]) -> NDArray[Any]:
    is_whole = values.dtype.kind == "i" or (values == np.floor(values)).all()
    return values.astype(np.int64, copy=False) if is_whole else values
