"""Features from users' words: Empath's categories, and word vectors.

Both are products of three matrices: users by texts, texts by words, and words by categories or dimensions.
"""

import os
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sparseshield.detect.training.vector_files import read_vectors
from sparseshield.errors import missing_extra
from sparseshield.users.accumulator import Accumulator
from sparseshield.users.timelines import Timelines
from sparseshield.users.words import words

Matrix = NDArray[np.float32]
Categories = dict[str, list[str]]

MAX_WORDS = 200_000  # only so many of the archive's commonest words are looked up among the vectors


class _Batch(NamedTuple):
    """Some texts, and who posted them."""

    users: NDArray[np.int32]
    posts: csr_array  # how often each of those users has posted each text
    words: pl.Series  # a list for each text


def empath_categories() -> Categories:
    """Read the words of each category from the package's data. Its code, which can call a server, is never run."""
    try:
        file = Path(str(distribution("empath").locate_file("empath/data/categories.tsv")))
    except PackageNotFoundError:
        raise missing_extra("without --no-empath, features need the package empath", "users") from None
    rows = (line.strip().split("\t") for line in file.read_text(encoding="utf-8").splitlines())
    return {name: sorted(set(terms)) for name, *terms in sorted(rows)}


def empath_features(timelines: Timelines, categories: Categories) -> pl.DataFrame:
    """Return the share of each user's words that fall in each category."""
    terms = pl.Enum(sorted({term for terms in categories.values() for term in terms}))
    members = _counts(pl.Series(list(categories.values())), terms).T.tocsr()
    sums, totals = _zeros(timelines, len(categories))
    for batch in _batches(timelines, "Empath"):
        sums[batch.users] += (batch.posts @ (_counts(batch.words, terms) @ members)).toarray()
        totals[batch.users] += batch.posts @ batch.words.list.len().to_numpy()
    return _means(sums, totals, [f"{name}_empath" for name in categories])


def vector_features(timelines: Timelines, file: str | os.PathLike[str]) -> pl.DataFrame:
    """Average the vectors over a post's known words, and then over the user's posts that have any."""
    common = _commonest_words(timelines)
    vectors = read_vectors(file, common.to_list())
    found = np.flatnonzero(vectors.any(axis=1))
    known = pl.Enum(common.gather(found))
    vectors = vectors[found]
    sums, totals = _zeros(timelines, vectors.shape[1])
    for batch in _batches(timelines, "Word vectors"):
        counts = _counts(batch.words, known)
        lengths = counts.sum(axis=1)
        sums[batch.users] += batch.posts @ (counts @ vectors / np.maximum(lengths, 1)[:, None])
        totals[batch.users] += batch.posts @ (lengths > 0)
    return _means(sums, totals, [f"{dimension}_glove" for dimension in range(vectors.shape[1])])


def _batches(timelines: Timelines, description: str) -> Iterator[_Batch]:
    texts, users = (column.to_numpy() for column in timelines.entries.select("text", "user").drop_nulls())
    posters = csr_array((np.ones(len(texts), np.float32), (texts, users)), (timelines.text_count, len(timelines.users)))
    for numbers, batch in timelines.texts(description):
        rows = posters[numbers]
        present, columns = np.unique(rows.indices, return_inverse=True)
        posts = csr_array((rows.data, columns, rows.indptr), (len(numbers), len(present))).T
        yield _Batch(present, posts, words(batch))


def _counts(lists: pl.Series, vocabulary: pl.Enum) -> csr_array:
    """Count the words, with a row for each list and a column for each word of the vocabulary."""
    cells = lists.to_frame("word").with_row_index("row").explode("word")
    cells = cells.with_columns(pl.col.word.cast(vocabulary, strict=False).to_physical()).drop_nulls()
    starts = np.searchsorted(cells["row"].to_numpy(), np.arange(len(lists) + 1))
    ones = np.ones(cells.height, np.float32)
    return csr_array((ones, cells["word"].cast(pl.Int32).to_numpy(), starts), (len(lists), len(vocabulary.categories)))


def _commonest_words(timelines: Timelines) -> pl.Series:
    empty = pl.DataFrame(schema={"word": pl.String, "count": pl.UInt32})
    tally = Accumulator(empty, lambda counts: counts.group_by("word").sum())
    for _, texts in timelines.texts("Counting words"):
        tally.add(words(texts).explode().drop_nulls().alias("word").value_counts())
    return tally.result().sort("count", "word", descending=True)["word"].head(MAX_WORDS)


def _zeros(timelines: Timelines, width: int) -> tuple[Matrix, NDArray[np.float64]]:
    """Return sums and totals for every user. The sums lie column by column, so that a frame can use their memory."""
    return np.zeros((len(timelines.users), width), np.float32, order="F"), np.zeros(len(timelines.users))


def _means(sums: Matrix, totals: NDArray[np.float64], names: list[str]) -> pl.DataFrame:
    sums /= np.where(totals > 0, totals, np.nan).astype(np.float32)[:, None]
    return pl.DataFrame(pl.Series(name, column, nan_to_null=True) for name, column in zip(names, sums.T, strict=True))
