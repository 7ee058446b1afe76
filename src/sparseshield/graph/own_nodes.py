"""The caller's own node objects, for which ids stand."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass(frozen=True, eq=False)
class OwnNodes:
    """The objects that a graph's ids stand for. Text and whole numbers follow from their ids, and are not stored.

    >>> grid = OwnNodes(objects={"(0, 1)": (0, 1)})
    >>> grid.node("(0, 1)"), grid.node("ann"), OwnNodes(are_whole_numbers=True).node("7")
    ((0, 1), 'ann', 7)
    """

    are_whole_numbers: bool = False
    objects: Mapping[str, Any] = field(default_factory=dict)  # by id

    def node(self, user: str) -> Any:
        return int(user) if self.are_whole_numbers else self.objects.get(user, user)

    def replaced_by_ids(self, users: Any) -> Any:
        """Replace nodes by their ids. As in NetworkX, a tuple that is a node means that node, and not several."""
        if not self.objects or getattr(users, "ndim", 1) != 1 or hasattr(users, "columns"):
            return users
        whole = self._id_or_same(users)
        if isinstance(whole, str | bytes) or not isinstance(whole, Iterable):
            return whole
        return [self._id_or_same(user) for user in users]

    @cached_property
    def _ids(self) -> dict[Any, str]:
        return {node: user for user, node in self.objects.items() if not isinstance(node, NamedIndex)}

    def _id_or_same(self, node: Any) -> Any:
        try:
            return self._ids.get(node, node)
        except TypeError:  # what cannot be hashed is no node
            return node


class NamedIndex(int):
    """An igraph vertex whose name is not text. igraph reads it as an index, and `str` gives its id."""

    name: str

    @classmethod
    def of(cls, index: int, name: str) -> "NamedIndex":
        vertex = cls(index)
        vertex.name = name
        return vertex

    def __str__(self) -> str:
        return self.name


TEXT_NODES = OwnNodes()
