"""A timed edge list as an archive: each row is one repost."""

from collections.abc import Mapping

import polars as pl

from sparseshield import pseudonyms
from sparseshield.errors import InputError
from sparseshield.graph.files.edge_lists import read_edge_lists
from sparseshield.inputs import Input
from sparseshield.posts import INTERACTIONS, PostBatch
from sparseshield.posts.log import ReadLog


def read_timed_edges(
    sources: list[Input], reverse: bool = False, log: ReadLog | None = None, columns: Mapping[str, str] | None = None
) -> PostBatch:
    """Read timed edge lists as an archive without posts. Each interaction has a `topic`, from its row's hashtags."""
    frames = []
    log = log or ReadLog()
    for source, edges in read_edge_lists(sources, log, weights="ignore", reverse=reverse, topics=True, columns=columns):
        if "time" not in edges or not edges["time"].count():
            cause = "an edge list without times has no history to learn from or replay; add a time column"
            raise InputError(cause, file=source.name)
        frames.append(edges.select("source", "target", "time", "topic"))
        log.files[-1].format = f"timed {log.files[-1].format}"
    log.hide_file_names()
    rows = pl.concat(frames)
    rows = rows.with_columns(pseudonyms.of_users(rows["source"]), pseudonyms.of_users(rows["target"]))
    rows = rows.sort("time", "source", "target", "topic").cast({"source": pl.String, "target": pl.String})
    rows = rows.with_columns(kind=pl.lit("repost", INTERACTIONS["kind"]), passes_on=True)
    return PostBatch(interactions=pl.concat([INTERACTIONS.to_frame(), rows], how="diagonal"))
