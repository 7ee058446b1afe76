"""From what each column added to a user's score, to a few words."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from sparseshield.users.risk.neighbours import Matrix

NO_REASON = "nothing stands out"
_MOST = 3
_LEAST_LOG_ODDS = 0.02
_LONGEST_TOPIC = 100


class Topic(NamedTuple):
    """What a column is about. Columns with the same topic make one reason."""

    text: str
    has_level: bool = True  # whether a value can be called high or low

    def within(self, pattern: str) -> "Topic":
        return Topic(pattern.format(self.text), self.has_level)


def reasons(topics: list[Topic], contributions: Matrix, levels: Matrix) -> pl.Series:
    """For each row, the topics that raised its score most. `levels` are above zero where a value is high.

    >>> topics = [Topic("age"), Topic("word use", False), Topic("word use", False), Topic("posts")]
    >>> reasons(topics, np.array([[0.3, 0.2, 0.2, -1]]), np.array([[-1, 1, 1, 1]])).item()
    'word use; low age'
    """
    numbers = {topic: number for number, topic in enumerate(dict.fromkeys(topics))}
    groups = np.array([numbers[topic] for topic in topics])
    totals = contributions @ csr_array((np.ones(len(groups), np.float32), (np.arange(len(groups)), groups)))
    first_columns, rows = np.unique(groups, return_index=True)[1], np.arange(len(totals))
    phrases = pl.Series(
        [level * topic.has_level + topic.text[:_LONGEST_TOPIC] for topic in numbers for level in ("low ", "high ")]
    )
    parts = {}
    for place in range(_MOST):
        best = totals.argmax(axis=1)
        said = phrases.gather(2 * best + (levels[rows, first_columns[best]] > 0))
        parts[str(place)] = said.set(pl.Series(totals[rows, best] < _LEAST_LOG_ODDS), None)
        totals[rows, best] = -np.inf
    joined = pl.DataFrame(parts).select(pl.concat_str(pl.all(), separator="; ", ignore_nulls=True))
    return joined.to_series().replace("", NO_REASON).alias("reasons")
