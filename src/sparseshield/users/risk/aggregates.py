"""Columns that describe a user by their neighbourhood, and mean the same in any graph."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparseshield.users.risk.dataset import Dataset
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import WORD_USE, Topic

_DIRECTION_TITLES = {"both": "neighbours", "influencers": "influencers", "audience": "audience members"}
_MIX = Topic("mix of features", has_level=False)
_MIX_NEARBY = Topic("mix of features among users nearby", has_level=False)  # its minimum, say, would tell no more


class Block(NamedTuple):
    """Some columns, with a topic for each."""

    topics: list[Topic]
    values: Matrix


def directions(*, directed: bool) -> list[str]:
    """Name the kinds of neighbour that `Dataset.neighbours` can tell apart. `both` comes first."""
    return list(_DIRECTION_TITLES) if directed else ["both"]


def degree_columns(data: Dataset, *, directed: bool) -> Block:
    names = directions(directed=directed)
    degrees = np.hstack([data.neighbours(name).degrees for name in names])
    return Block([Topic(f"number of {_DIRECTION_TITLES[name]}") for name in names], np.log1p(degrees))


def neighbourhood_columns(data: Dataset, own: Block, axes: Matrix, *, directed: bool) -> Iterator[Block]:
    """Yield a user's own features, then their summaries over the neighbourhood.

    With principal `axes`, every feature gets its neighbours' mean, and only the axes get the other summaries.
    """
    neighbours = data.neighbours("both")
    yield own
    if axes.shape[1]:
        yield Block([topic.within("{} among neighbours") for topic in own.topics], neighbours.mean(own.values))
        is_mostly_words = 2 * own.topics.count(WORD_USE) > len(own.topics)
        own = Block([WORD_USE if is_mostly_words else _MIX] * axes.shape[1], own.values @ axes)
        yield own
    degrees = degree_columns(data, directed=directed)
    yield degrees
    topics = own.topics + degrees.topics
    values = np.hstack([own.values, degrees.values])

    def summary(pattern: str, columns: Matrix) -> Block:
        return Block([_MIX_NEARBY if topic == _MIX else topic.within(pattern) for topic in topics], columns)

    means, mean_squares = np.hsplit(neighbours.mean(np.hstack([values, values**2])), 2)
    least, greatest = neighbours.extremes(values)
    yield summary("{} among neighbours", means)
    yield summary("spread of {} among neighbours", np.sqrt(np.maximum(mean_squares - means**2, 0)))
    yield summary("minimum of {} among neighbours", least)
    yield summary("maximum of {} among neighbours", greatest)
    yield summary("{} beside neighbours'", values - means)
    yield summary("{} two steps away", neighbours.mean(means))
    for name in directions(directed=directed)[1:]:
        yield summary("{} among " + _DIRECTION_TITLES[name], data.neighbours(name).mean(values))
    yield _structure_columns(data)


def _structure_columns(data: Dataset) -> Block:
    neighbours = data.neighbours("both")
    clustering = neighbours.clustering()
    share_of_ties = neighbours.mean(1 / np.maximum(neighbours.degrees, 1))
    columns = {
        "clustering": clustering,
        "clustering among neighbours": neighbours.mean(clustering),
        "share of a neighbour's ties": share_of_ties,
        "centrality": np.log1p(share_of_ties * neighbours.degrees),
    }
    return Block([Topic(name) for name in columns], np.hstack(list(columns.values())))
