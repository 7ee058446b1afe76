"""The users whom `run` and `backtest` must never shield."""

import logging
from collections.abc import Iterable
from os import PathLike

import polars as pl

from sparseshield.graph.files.user_lists import read_users
from sparseshield.graph.user_ids import as_ids
from sparseshield.inputs import find_input
from sparseshield.posts.archive import Archive


class Exclusions:
    """A list of user ids, or a file of them.

    A file is read twice: at once, so that a faulty one fails early, and again when the archive's users show whether
    its first line is a header.
    """

    def __init__(self, users: Iterable[str] | PathLike[str]) -> None:
        self._file = find_input(users) if isinstance(users, PathLike) else None
        self._ids = read_users(self._file) if self._file else as_ids(users)

    def among(self, archive: Archive) -> list[str]:
        """Return the ids, and warn of those that the archive does not have."""
        if not self._ids and not self._file:
            return []
        followers = [follows["target"].unique() for follows in archive.frames("follows", "target")]
        users = pl.concat([archive.users(), *followers]).unique()
        ids = read_users(self._file, known=users.__contains__) if self._file else self._ids
        listed = pl.Series(ids, dtype=pl.String)
        unknown = listed.filter(~listed.is_in(users.implode()))
        if len(unknown):
            logging.getLogger(__name__).warning(
                "excluded users who are not in the graph: %d of %d, such as %r", len(unknown), len(ids), unknown[0]
            )
        return ids
