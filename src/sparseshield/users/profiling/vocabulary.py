"""Empath's categories and word vectors. Both are sparse products: users by posts, posts by words, words by traits."""

import os
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sparseshield.detect.training.vector_files import read_vectors
from sparseshield.errors import missing_extra
from sparseshield.users.timelines import Timelines
from sparseshield.users.words import words

Matrix = NDArray[np.float32]
Categories = dict[str, list[str]]

MOST_WORDS = 200_000  # get vectors: the archive's commonest


def empath_categories() -> Categories:
    """Only the package's word lists are read. Its code, which can call a server, is never run."""
    try:
        file = Path(str(distribution("empath").locate_file("empath/data/categories.tsv")))
    except PackageNotFoundError:
        raise missing_extra("without --no-empath, features need the package empath", "users") from None
    rows = (line.strip().split("\t") for line in file.read_text(encoding="utf-8").splitlines())
    return {name: sorted(set(terms)) for name, *terms in sorted(rows)}


def empath_features(timelines: Timelines, categories: Categories) -> pl.DataFrame:
    """The share of a user's words that fall in each category."""
    terms = pl.Enum(sorted({term for terms in categories.values() for term in terms}))
    members = _counts(pl.Series(list(categories.values())), terms).T.tocsr()
    sums, totals = _zeros(timelines, len(categories))
    for users, posts, lists in _batches(timelines, "Empath"):
        sums[users] += (posts @ (_counts(lists, terms) @ members)).toarray()
        totals[users] += posts @ lists.list.len().to_numpy()
    return _means(sums, totals, [f"{name}_empath" for name in categories])


def vector_features(timelines: Timelines, file: str | os.PathLike[str]) -> pl.DataFrame:
    """The mean over a post's known words, and then over the user's posts that have any."""
    common = _commonest_words(timelines)
    vectors = read_vectors(file, common.to_list())
    found = np.flatnonzero(vectors.any(axis=1))
    known, vectors = pl.Enum(common.gather(found)), vectors[found]
    sums, totals = _zeros(timelines, vectors.shape[1])
    for users, posts, lists in _batches(timelines, "Word vectors"):
        counts = _counts(lists, known)
        lengths = counts.sum(axis=1)
        sums[users] += posts @ (counts @ vectors / np.maximum(lengths, 1)[:, None])
        totals[users] += posts @ (lengths > 0)
    return _means(sums, totals, [f"{place}_glove" for place in range(vectors.shape[1])])


def _batches(timelines: Timelines, description: str) -> Iterator[tuple[NDArray[np.int32], csr_array, pl.Series]]:
    """Some users, how often each has posted each text of a batch, and the words of those texts."""
    texts, users = (column.to_numpy() for column in timelines.entries.select("text", "user").drop_nulls())
    posters = csr_array((np.ones(len(texts), np.float32), (texts, users)), (timelines.text_count, len(timelines.users)))
    for numbers, batch in timelines.texts(description):
        rows = posters[numbers]
        present, places = np.unique(rows.indices, return_inverse=True)
        yield present, csr_array((rows.data, places, rows.indptr), (len(numbers), len(present))).T, words(batch)


def _counts(lists: pl.Series, vocabulary: pl.Enum) -> csr_array:
    """A row for each list, and a column for each word of the vocabulary."""
    cells = lists.to_frame("word").with_row_index("row").explode("word")
    cells = cells.with_columns(pl.col.word.cast(vocabulary, strict=False).to_physical()).drop_nulls()
    starts = np.searchsorted(cells["row"].to_numpy(), np.arange(len(lists) + 1))
    ones = np.ones(cells.height, np.float32)
    return csr_array((ones, cells["word"].cast(pl.Int32).to_numpy(), starts), (len(lists), len(vocabulary.categories)))


def _commonest_words(timelines: Timelines) -> pl.Series:
    tallies = [pl.DataFrame(schema={"word": pl.String, "count": pl.UInt32})]
    for _, texts in timelines.texts("Counting words"):
        tallies.append(words(texts).explode().drop_nulls().alias("word").value_counts())
        if sum(map(len, tallies)) > 2 * len(tallies[0]):
            tallies = [pl.concat(tallies).group_by("word").sum()]
    tally = pl.concat(tallies).group_by("word").sum()
    return tally.sort("count", "word", descending=True)["word"].head(MOST_WORDS)


def _zeros(timelines: Timelines, width: int) -> tuple[Matrix, NDArray[np.float64]]:
    """Column by column, so that the frame can use the memory as it is."""
    return np.zeros((len(timelines.users), width), np.float32, order="F"), np.zeros(len(timelines.users))


def _means(sums: Matrix, totals: NDArray[np.float64], names: list[str]) -> pl.DataFrame:
    sums /= np.where(totals > 0, totals, np.nan).astype(np.float32)[:, None]
    return pl.DataFrame(pl.Series(name, column, nan_to_null=True) for name, column in zip(names, sums.T, strict=True))
