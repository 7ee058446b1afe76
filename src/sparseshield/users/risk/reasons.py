"""Putting into a few words what raised each user's score."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from sparseshield.users.risk.neighbours import Matrix

NO_REASON = "nothing stands out"
_MAX_REASONS = 3
_MIN_LOG_ODDS = 0.02
_LONGEST_TOPIC = 100


class Topic(NamedTuple):
    """What a column is about. Columns with the same topic make one reason."""

    text: str
    has_level: bool = True  # whether a value can be called high or low

    def within(self, pattern: str) -> "Topic":
        return Topic(pattern.format(self.text), self.has_level)

    def phrase(self, level: str) -> str:
        text = self.text[:_LONGEST_TOPIC]
        return f"{level} {text}" if self.has_level else text


WORD_USE = Topic("word use", has_level=False)  # the topic of every dimension of a word vector


def reasons(topics: list[Topic], contributions: Matrix, levels: Matrix) -> pl.Series:
    """Name, for each row, the topics that raised its score most. `levels` are above zero where a value is high.

    >>> topics = [Topic("age"), WORD_USE, WORD_USE, Topic("posts")]
    >>> reasons(topics, np.array([[0.3, 0.2, 0.2, -1]]), np.array([[-1, 1, 1, 1]])).item()
    'word use; low age'
    """
    numbers = {topic: number for number, topic in enumerate(dict.fromkeys(topics))}
    topic_of_column = np.array([numbers[topic] for topic in topics])
    membership = csr_array((np.ones(len(topics), np.float32), (np.arange(len(topics)), topic_of_column)))
    totals = contributions @ membership
    _, first_columns = np.unique(topic_of_column, return_index=True)
    low_phrases = pl.Series([topic.phrase("low") for topic in numbers])
    high_phrases = pl.Series([topic.phrase("high") for topic in numbers])
    rows = np.arange(len(totals))
    ranked = {}
    for rank in range(_MAX_REASONS):
        best = totals.argmax(axis=1)
        is_high = pl.Series(levels[rows, first_columns[best]] > 0)
        phrases = high_phrases.gather(best).zip_with(is_high, low_phrases.gather(best))
        ranked[str(rank)] = phrases.set(pl.Series(totals[rows, best] < _MIN_LOG_ODDS), None)
        totals[rows, best] = -np.inf
    joined = pl.DataFrame(ranked).select(pl.concat_str(pl.all(), separator="; ", ignore_nulls=True))
    return joined.to_series().replace("", NO_REASON).alias("reasons")
