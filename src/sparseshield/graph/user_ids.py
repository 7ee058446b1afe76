"""User ids, and the numbers that stand for them in arrays."""

import logging
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from sparseshield import pseudonyms
from sparseshield.errors import InputError
from sparseshield.graph.own_nodes import TEXT_NODES, OwnNodes
from sparseshield.hashing import home_slot
from sparseshield.jit import kernel

if TYPE_CHECKING:
    import polars as pl

Users = NDArray[np.int32]

_WHOLE_NUMBER = "^(0|[1-9][0-9]{0,18})$"  # without leading zeros, and short enough for 64 bits
_IDS_COMPARED_AT_ONCE = 1 << 20


class Risks(dict[str, float]):
    """Each user's risk. Unlike other weights, it may hold users who have no edge, and so are not in the graph."""


class UserIds(Sequence[str]):
    """A graph's ids. A user's number is the position of their id in this sequence.

    Ids are sorted by length and then by bytes, so that whole numbers are in numeric order. They lie in one buffer,
    each followed by a zero byte, which can be memory-mapped and searched as it is.
    """

    def __init__(self, text: NDArray[np.uint8], offsets: NDArray[np.int64], own_nodes: OwnNodes = TEXT_NODES) -> None:
        self.text = text
        self.offsets = offsets
        self.own_nodes = own_nodes

    @classmethod
    def sorting(cls, ids: "pl.Series") -> tuple["UserIds", Users]:
        """Sort and store distinct ids. Return them, and the number that each of the given ids got."""
        import polars as pl

        if ids.str.contains(_WHOLE_NUMBER).all():  # the same order, four times as fast
            order = np.argsort(ids.cast(pl.UInt64).to_numpy())
        else:
            order = ids.to_frame("id").select(pl.arg_sort_by(pl.col("id").str.len_bytes(), "id")).to_series().to_numpy()
        ordered = ids.gather(order).append(pl.Series([""]))
        text = np.frombuffer(ordered.str.join("\0").cast(pl.Binary).item(), np.uint8)
        offsets = np.concatenate([[0], np.flatnonzero(text == 0) + 1])
        if len(offsets) != len(ordered):
            raise InputError("a user id contains a zero byte")
        numbers = np.empty(len(ids), np.int32)
        numbers[order] = np.arange(len(ids), dtype=np.int32)
        return cls(text, offsets), numbers

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, number: int) -> str: ...
    @overload
    def __getitem__(self, number: slice) -> list[str]: ...
    def __getitem__(self, number: int | slice) -> str | list[str]:
        chosen = range(len(self))[number]
        return self.named(chosen) if isinstance(chosen, range) else self._encoded(chosen).decode()

    def __iter__(self) -> Iterator[str]:
        return iter(self.text.tobytes().decode().split("\0")[:-1])

    def __contains__(self, user: object) -> bool:
        return isinstance(user, str) and self.find(pseudonyms.of_user(user)) is not None

    def __repr__(self) -> str:
        return f"UserIds({len(self):,} ids, from {self[:3]})"

    def find(self, user: str) -> int | None:
        """Return a user's number, or None if the id is unknown."""
        wanted = user.encode(errors="surrogateescape")
        number = bisect_left(range(len(self)), (len(wanted), wanted), key=self._sort_key)
        return number if number < len(self) and self._encoded(number) == wanted else None

    def numbers(self, users: Iterable[Any], role: str = "user") -> Users:
        """Return users' numbers, in order and without repeats. An unknown id is an error, which calls it a `role`."""
        numbers, message = self._look_up(users, role)
        if message:
            raise InputError(message)
        return numbers

    def known(self, users: Iterable[Any], role: str = "user") -> Users:
        """Return users' numbers as `numbers` does, but leave out unknown ids with a warning."""
        numbers, message = self._look_up(users, role)
        if message:
            logging.getLogger(__name__).warning(message)
        return numbers

    def named(self, numbers: Iterable[Any]) -> list[str]:
        """Return the ids of the users with these numbers."""
        return [self._encoded(number).decode() for number in numbers]

    def with_own_nodes(self, own_nodes: OwnNodes) -> "UserIds":
        return UserIds(self.text, self.offsets, own_nodes)

    def nodes(self, numbers: Iterable[Any]) -> list[Any]:
        """Return the caller's own objects for these users, or their ids if the graph was not made from any."""
        return [self.own_nodes.node(user) for user in self.named(numbers)]

    def ids_of(self, users: Any) -> list[str]:
        """Convert users to ids as `as_ids` does, accepting the caller's own node objects too."""
        return as_ids(self.own_nodes.replaced_by_ids(users))

    def to_series(self) -> "pl.Series":
        import polars as pl

        return pl.Series("id", [self.text[:-1].tobytes().decode()]).str.split("\0").explode()

    def _look_up(self, users: Iterable[Any], role: str) -> tuple[Users, str | None]:
        wanted = list(dict.fromkeys(self.ids_of(users)))
        if len(wanted) > 100 + len(self) // 100:  # from here on, indexing every id is quicker than searching
            found = list(map({user: number for number, user in enumerate(self)}.get, wanted))
        else:
            found = list(map(self.find, wanted))
        numbers = np.array([number for number in found if number is not None], np.int32)
        unknown = [user for user, number in zip(wanted, found, strict=True) if number is None]
        return numbers, self._unknown_message(unknown, role) if unknown else None

    def _unknown_message(self, unknown: list[str], role: str) -> str:
        message = f"{role} {unknown[0]!r} is not in the graph"
        if len(unknown) > 1:
            message += f", nor are {len(unknown) - 1} more"
        if pseudonyms.is_pseudonym(unknown[0]) and not any(map(pseudonyms.is_pseudonym, self[-1:])):
            message += "; that is a pseudonym, so give its key with --pseudonyms, or in Python with pseudonymised"
        return message

    def _encoded(self, number: int) -> bytes:
        return self.text[self.offsets[number] : self.offsets[number + 1] - 1].tobytes()

    def _sort_key(self, number: int) -> tuple[int, bytes]:
        encoded = self._encoded(number)
        return len(encoded), encoded


def as_id(value: Any) -> str:
    """Convert text, a whole number or an igraph vertex to an id.

    >>> as_id(7.0)  # as pandas leaves a column of whole numbers
    '7'
    """
    if _is_igraph_object(value, "Vertex"):
        value = value.attributes().get("name", value.index)
    is_float = isinstance(value, float | np.floating)
    is_inexact = is_float and not (abs(value) < 2**53 and value % 1 == 0)  # larger floats skip whole numbers
    if value is None or isinstance(value, bytes) or is_inexact:
        raise InputError(f"{value!s} cannot be a user id: give ids as text or as whole numbers")
    return str(int(value) if is_float else value)


def as_ids(users: Any) -> list[str]:
    """Convert one user or several to a list of ids, which are pseudonyms if those are in use."""
    return [pseudonyms.of_user(as_id(user)) for user in several_users(users)]


def several_users(users: Any) -> Collection[Any]:
    """Make a collection from one user, several, or a data frame or matrix with one column of them."""
    if isinstance(users, PathLike):
        raise InputError("give the ids themselves; sparseshield.read_users reads them from a file", file=users)
    if _is_igraph_object(users, "VertexSeq"):
        return list(users)
    if (shape := getattr(users, "shape", None)) is not None and len(shape) != 1:
        if len(shape) > 1 and max(shape[1:]) > 1:
            raise InputError(f"give one column of user ids, not a table of {shape[1]} columns")
        users = np.asarray(users).ravel()
    if isinstance(users, str | bytes) or not isinstance(users, Iterable):
        return [users]
    return users if isinstance(users, Collection) else list(users)


def _is_igraph_object(value: object, kind: str) -> bool:
    """Tell whether the value is of this igraph class, without importing igraph, which is optional."""
    return type(value).__name__ == kind and type(value).__module__.startswith("igraph")


def number_ids(ids: "pl.Series") -> tuple["pl.Series", Users]:
    """Return the distinct ids in order of first appearance, and each row's position among them."""
    if not ids.dtype.is_(ids.to_physical().dtype):  # categories are numbers already
        numbers, first_rows = number_keys(ids.to_physical().to_numpy().astype(np.uint64))
        return ids.gather(first_rows), numbers
    # Numbering hashes is several times quicker than joining on text, and takes a third of the memory.
    for seed in count():
        numbers, first_rows = number_keys(ids.hash(seed).to_numpy())
        distinct = ids.gather(first_rows)
        parts = (slice(start, start + _IDS_COMPARED_AT_ONCE) for start in range(0, len(ids), _IDS_COMPARED_AT_ONCE))
        if all(distinct.gather(numbers[part]).equals(ids[part]) for part in parts):  # or else two hashes collided
            break
    return distinct, numbers


def number_keys(keys: NDArray[np.uint64]) -> tuple[Users, NDArray[np.int32]]:
    """Number keys in order of first appearance. Return each row's number, and each number's first row."""
    keys = keys.view()
    keys.flags.writeable = False  # one compiled signature
    table = np.zeros(1 << (len(keys) * 5 // 4 + 1).bit_length(), np.int32)
    numbers = np.empty(len(keys), np.int32)
    first_rows = np.empty(len(keys), np.int32)
    distinct_count = _number_keys(keys, table, numbers, first_rows)
    return numbers, first_rows[:distinct_count]


@kernel
def _number_keys(keys: NDArray[np.uint64], table: Users, numbers: Users, first_rows: Users) -> int:
    """Each slot of the table holds a key's first row plus one. That takes a quarter of the memory of a keyed table."""
    distinct = 0
    last_slot = len(table) - 1
    for row in range(len(keys)):
        key = keys[row]
        slot = home_slot(key, len(table))
        while table[slot] and keys[table[slot] - 1] != key:
            slot = (slot + 1) & last_slot
        if table[slot]:
            numbers[row] = numbers[table[slot] - 1]
        else:
            table[slot] = row + 1
            numbers[row] = distinct
            first_rows[distinct] = row
            distinct += 1
    return distinct
