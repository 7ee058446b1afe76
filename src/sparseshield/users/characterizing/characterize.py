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
from sparseshield.outputs import check_folder, replacing
from sparseshield.tables import write_table
from sparseshield.users.characterizing.contrast import Contrast, Samples
from sparseshield.users.characterizing.groups import NEIGHBOURS, Pair, find_pairs
from sparseshield.users.characterizing.measures import Measure, measured
from sparseshield.users.characterizing.page import render_characterization
from sparseshield.users.characterizing.result import Characterization, Flow
from sparseshield.users.characterizing.statistics import clustered_share, effect, holm, summary
from sparseshield.users.profiling.features import Features
from sparseshield.users.reposts import GraphSource, Reposts, as_graph, indices_in
from sparseshield.users.user_tables import UserTable, name_of, read_features

PAGE_FILE = "characterization.html"
TABLE_FILE = "characterization.csv"
JSON_FILE = "characterization.json"
_MIN_USERS = 2


def characterize(
    features: UserTable,
    labels: UserTable = None,
    *,
    edges: GraphSource | None = None,
    suspended: Any = None,
    out: str | os.PathLike[str] | None = None,
) -> Characterization:
    """Report how hateful and suspended users differ from the others, as in Figure 1 and Table 1 of Ribeiro et al.

    It compares three pairs of groups: hateful and normal users, the users whom each of those repost, and suspended and
    active users. Each comparison sorts its users once, and drawing the figures takes a few seconds.

    Args:
        features: A table of features. The result of `features` brings its own edges. The paper's feature file brings
            its own labels, neighbourhoods and suspensions.
        labels: A file, data frame or result with the user id and a label, or a dictionary of labels.
        edges: The graph, for the neighbourhoods and Table 1. An edge runs from the author to the reposter.
        suspended: Ids, a file that lists them, a table of labels, or a Bluesky archive with account events.
        out: A folder for `characterization.html`, `characterization.csv` and `characterization.json`.

    Returns:
        Each comparison with its effect size and tests, who reposts whom, and the report as `html`.

    Examples:
        >>> import sparseshield as ss
        >>> features = pl.DataFrame({"user": range(20), "anger": range(20)})
        >>> labels = {user: user >= 10 for user in range(20)}
        >>> ss.users.characterize(features, labels).to_polars().select("first", "measure", "finding").rows()
        [('hateful', 'anger', 'higher')]
    """
    check_folder(out)
    if edges is None and isinstance(features, Features) and features.edge_count:
        edges = features.edges
    frame, measures, left_out_count = measured(read_features(features))
    reposts = None
    graph_facts = None
    if edges is not None:
        graph = as_graph(edges)
        reposts = _among(Reposts.of_graph(graph), frame["user"], name_of(edges, "edges"))
        graph_facts = {"edge_count": reposts.edge_count, "fingerprint": graph.fingerprint}
    pairs = find_pairs(frame["user"], features, labels, suspended, reposts)

    samples, compared_count = _samples(frame, measures, pairs)
    contrasts = [
        Contrast(key, measure, summary(first), summary(second), effect(first, second))
        for (measure, key), (first, second) in samples.items()
    ]
    flows = []
    if reposts:
        flows = [flow for pair in pairs if pair.key != NEIGHBOURS for flow in _flows(pair, reposts)]
    sizes = {name: int(members.sum()) for pair in pairs for name, members in pair.groups.items()}
    if not contrasts and not flows:
        found = ", ".join(f"{size:,} {name.lower()}" for name, size in sizes.items())
        raise InputError(f"both groups of a pair need {_MIN_USERS} users with the same feature; found {found}")
    contrasts, flows = _corrected(contrasts, flows)
    result = Characterization(
        user_count=frame.height,
        compared_user_count=compared_count,
        group_sizes=sizes,
        contrasts=contrasts,
        flows=flows,
        shared_neighbour_count=sum(int((pair.first & pair.second).sum()) for pair in pairs),
        graph=graph_facts,
        samples=samples,
        uncompared_feature_count=left_out_count,
    )
    result = replace(result, html=render_characterization(result))
    if out is not None:
        write_table(result.to_polars(), Path(out, TABLE_FILE))
        for name, text in (JSON_FILE, json.dumps(result.to_dict()) + "\n"), (PAGE_FILE, result.html):
            with replacing(Path(out, name)) as file:
                file.write(text.encode())
    return result


def _samples(frame: pl.DataFrame, measures: list[Measure], pairs: list[Pair]) -> tuple[Samples, int]:
    """Return the values of every comparison that has enough of them, and how many users take part in any."""
    samples: Samples = {}
    is_compared = np.zeros(frame.height, np.bool_)
    for measure, pair in product(measures, pairs):
        values = frame[measure.column].to_numpy()
        is_known = np.isfinite(values)
        first = values[pair.first & is_known]
        second = values[pair.second & is_known]
        if min(len(first), len(second)) >= _MIN_USERS:
            samples[measure, pair.key] = first, second
            is_compared |= (pair.first | pair.second) & is_known
    return samples, int(is_compared.sum())


def _among(reposts: Reposts, users: pl.Series, name: str) -> Reposts:
    """Keep the edges among these users, who are those with features, and number the users as they are given."""
    indices = indices_in(users, reposts.users).cast(pl.Int64).fill_null(-1).to_numpy()
    reposters, authors = (indices[ends] for ends in reposts.matrix.tocoo().coords)
    inside = (reposters >= 0) & (authors >= 0)
    if not inside.any():
        raise InputError("no repost joins two users who have features; were both made from one archive?", file=name)
    return Reposts.of_edges(users, reposters[inside], authors[inside])


def _flows(pair: Pair, reposts: Reposts) -> Iterator[Flow]:
    """Yield the cells of Table 1 for one pair of groups."""
    degrees = np.diff(reposts.matrix.indptr).astype(np.float64)
    for (reposters_name, is_reposter), (authors_name, is_author) in product(pair.groups.items(), repeat=2):
        is_active = is_reposter & (degrees > 0)
        expected = float(is_author.mean())
        if not is_active.any() or not expected:
            continue
        hits = (reposts.matrix @ is_author)[is_active]
        share, (low, high), p = clustered_share(hits, degrees[is_active], expected)
        yield Flow(
            reposters=reposters_name.lower(),
            authors=authors_name.lower(),
            edge_count=int(degrees[is_active].sum()),
            share=share,
            interval=(low, high),
            expected=expected,
            times_more_likely=share / expected,
            times_interval=(low / expected, high / expected),
            p=p,
        )


def _corrected(contrasts: list[Contrast], flows: list[Flow]) -> tuple[list[Contrast], list[Flow]]:
    """The findings of a report are one family of tests. Welch's tests, which decide nothing here, are another."""
    corrected = holm([contrast.effect.p for contrast in contrasts] + [flow.p for flow in flows])
    welch = holm([contrast.effect.welch_p for contrast in contrasts])
    of_contrasts = zip(contrasts, corrected[: len(contrasts)], welch, strict=True)
    of_flows = zip(flows, corrected[len(contrasts) :], strict=True)
    return (
        [replace(contrast, p=p or 0.0, welch_p=welch_p) for contrast, p, welch_p in of_contrasts],
        [replace(flow, corrected_p=p or 0.0) for flow, p in of_flows],
    )
