"""Columns that describe a user by their neighbourhood, and mean the same in any graph."""

from collections.abc import Iterator

import numpy as np

from sparseshield.users.risk.dataset import Dataset
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import Topic

SIDES = {"both": "neighbours", "influencers": "influencers", "audience": "audience members"}
Block = tuple[list[Topic], Matrix]
_MIX = Topic("mix of features", False)
_MIX_NEARBY = Topic("mix of features among users nearby", False)  # one reason, since its minimum would tell no more


def side_names(*, directed: bool) -> list[str]:
    return list(SIDES) if directed else ["both"]


def degree_columns(data: Dataset, *, directed: bool) -> Block:
    sides = side_names(directed=directed)
    counts = np.hstack([data.side(side).degrees for side in sides])
    return [Topic(f"number of {SIDES[side]}") for side in sides], np.log1p(counts)


def neighbourhood_columns(data: Dataset, own: Block, axes: Matrix, *, directed: bool) -> Iterator[Block]:
    """Where there are `axes`, every feature gets its neighbours' mean, and only the axes get the other summaries."""
    both = data.side("both")
    topics, values = own
    yield own
    if axes.shape[1]:
        yield [topic.within("{} among neighbours") for topic in topics], both.mean(values)
        is_words = 2 * topics.count(words := Topic("word use", False)) > len(topics)
        topics = [words if is_words else _MIX] * axes.shape[1]
        values = values @ axes
        yield topics, values
    degree_topics, degrees = degree_columns(data, directed=directed)
    yield degree_topics, degrees
    topics, values = topics + degree_topics, np.hstack([values, degrees])

    def about(pattern: str) -> list[Topic]:
        return [_MIX_NEARBY if topic == _MIX else topic.within(pattern) for topic in topics]

    means, squares = np.hsplit(both.mean(np.hstack([values, values**2])), 2)
    yield about("{} among neighbours"), means
    yield about("spread of {} among neighbours"), np.sqrt(np.maximum(squares - means**2, 0))
    least, greatest = both.extremes(values)
    yield about("minimum of {} among neighbours"), least
    yield about("maximum of {} among neighbours"), greatest
    yield about("{} beside neighbours'"), values - means
    yield about("{} two steps away"), both.mean(means)
    for side in side_names(directed=directed)[1:]:
        yield about(f"{{}} among {SIDES[side]}"), data.side(side).mean(values)

    clustering, shares = both.clustering(), 1 / np.maximum(both.degrees, 1)
    around = both.mean(np.hstack([clustering, shares]))
    names = ("clustering", "clustering among neighbours", "share of a neighbour's ties", "centrality")
    yield list(map(Topic, names)), np.hstack([clustering, around, np.log1p(around[:, 1:] * both.degrees)])
