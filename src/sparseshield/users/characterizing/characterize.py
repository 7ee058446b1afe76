"""`users characterize`: how hateful and suspended users differ from the others."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sparseshield.errors import InputError
from sparseshield.graph.network import Mask
from sparseshield.outputs import check_folder, replacing
from sparseshield.tables import write_table
from sparseshield.users.characterizing.contrast import Contrast, Samples
from sparseshield.users.characterizing.groups import NEIGHBOURS, Pair, find_pairs
from sparseshield.users.characterizing.measures import measured
from sparseshield.users.characterizing.page import render_characterization
from sparseshield.users.characterizing.result import Characterization, Flow
from sparseshield.users.characterizing.statistics import clustered_share, effect, holm, summary
from sparseshield.users.profiling.features import Features
from sparseshield.users.reposts import GraphSource, Reposts, as_graph, places_in
from sparseshield.users.user_tables import UserTable, name_of, read_features

PAGE_FILE, TABLE_FILE, JSON_FILE = "characterization.html", "characterization.csv", "characterization.json"
_FEWEST_USERS = 2


def characterize(
    features: UserTable,
    labels: UserTable = None,
    *,
    edges: GraphSource | None = None,
    suspended: Any = None,
    out: str | os.PathLike[str] | None = None,
) -> Characterization:
    """Compare hateful with normal users, the users whom each repost, and suspended with active users.

    features: a table, the result of `features`, which brings its own edges, or the paper's feature file, which brings
        its own labels, neighbourhoods and suspensions.
    edges: for the neighbourhoods and Table 1. As everywhere, an edge runs from the author to the reposter.
    suspended: ids, a file that lists them, a table of labels, or a Bluesky archive with account events.
    out: a folder for `characterization.html`, `.csv` and `.json`.
    """
    check_folder(out)
    if edges is None and isinstance(features, Features) and features.edge_count:
        edges = features.edges
    frame, measures, uncompared_count = measured(read_features(features))
    graph = None if edges is None else as_graph(edges)
    reposts = None if graph is None else _among(Reposts.of_graph(graph), frame["user"], name_of(edges, "edges"))
    pairs = find_pairs(frame["user"], features, labels, suspended, reposts)

    samples: Samples = {}
    is_compared = np.zeros(frame.height, np.bool_)
    for measure, pair in product(measures, pairs):
        values = frame[measure.column].to_numpy()
        first, second = (values[members & np.isfinite(values)] for members in (pair.first, pair.second))
        if min(len(first), len(second)) >= _FEWEST_USERS:
            samples[measure, pair.key] = first, second
            is_compared |= (pair.first | pair.second) & np.isfinite(values)
    contrasts = [
        Contrast(key, measure, summary(first), summary(second), effect(first, second))
        for (measure, key), (first, second) in samples.items()
    ]
    flows = [flow for pair in pairs if reposts and pair.key != NEIGHBOURS for flow in _flows(pair, reposts)]
    sizes = {
        name: int(side.sum())
        for pair in pairs
        for name, side in zip(pair.names, (pair.first, pair.second), strict=True)
    }
    if not contrasts and not flows:
        found = ", ".join(f"{size:,} {name.lower()}" for name, size in sizes.items())
        raise InputError(f"both groups of a pair need {_FEWEST_USERS} users with the same feature; found {found}")
    shared = sum(int((pair.first & pair.second).sum()) for pair in pairs)
    described = {"edge_count": reposts.edge_count, "fingerprint": graph.fingerprint} if graph and reposts else None
    result = Characterization(
        frame.height,
        int(is_compared.sum()),
        sizes,
        *_corrected(contrasts, flows),
        shared,
        described,
        samples,
        uncompared_count,
    )
    result = replace(result, html=render_characterization(result))
    if out is not None:
        write_table(result.to_polars(), Path(out, TABLE_FILE))
        for name, text in (JSON_FILE, json.dumps(result.to_dict()) + "\n"), (PAGE_FILE, result.html):
            with replacing(Path(out, name)) as file:
                file.write(text.encode())
    return result


def _among(reposts: Reposts, users: pl.Series, name: str) -> Reposts:
    """The users of the study are those with features."""
    places = places_in(users, reposts.users).cast(pl.Int64).fill_null(-1).to_numpy()
    reposters, authors = (places[ends] for ends in reposts.matrix.tocoo().coords)
    inside = (reposters >= 0) & (authors >= 0)
    if not inside.any():
        raise InputError("no repost joins two users who have features; were both made from one archive?", file=name)
    return Reposts.of_edges(users, reposters[inside], authors[inside])


def _flows(pair: Pair, reposts: Reposts) -> Iterator[Flow]:
    groups: list[tuple[str, Mask]] = list(zip(pair.names, (pair.first, pair.second), strict=True))
    degrees = np.diff(reposts.matrix.indptr).astype(np.float64)
    for (reposters, members), (authors, reposted) in product(groups, groups):
        active, expected = members & (degrees > 0), float(reposted.mean())
        if active.any() and expected:
            hits = (reposts.matrix @ reposted)[active]
            share, (low, high), p = clustered_share(hits, degrees[active], expected)
            times = share / expected, (low / expected, high / expected)
            yield Flow(
                reposters.lower(), authors.lower(), int(degrees[active].sum()), share, (low, high), expected, *times, p
            )


def _corrected(contrasts: list[Contrast], flows: list[Flow]) -> tuple[list[Contrast], list[Flow]]:
    """The findings of a report are one family of tests. Welch's tests, which decide nothing here, are another."""
    p = iter(holm([contrast.effect.p for contrast in contrasts] + [flow.p for flow in flows]))
    welch = holm([contrast.effect.welch_p for contrast in contrasts])
    return (
        [replace(contrast, p=next(p) or 0.0, welch_p=other) for contrast, other in zip(contrasts, welch, strict=True)],
        [replace(flow, corrected_p=next(p) or 0.0) for flow in flows],
    )
