"""Checks of the arguments that the study's steps share."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from sparseshield.errors import InputError, whole_number
from sparseshield.graph.files.user_lists import read_users
from sparseshield.graph.user_ids import as_ids

UserList = str | PathLike[str] | Iterable[Any]  # a file, or the ids themselves


def at_least(least: int, value: object, name: str) -> int:
    """Return the value as a whole number, and refuse one below `least`. The message calls it `name`."""
    number = whole_number(value, name)
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {number}")
    return number


def listed_users(users: UserList) -> list[str]:
    """Return the ids from a file, from an iterable, or from a result that has `users`, such as a sample."""
    return read_users(users) if isinstance(users, str | PathLike) else as_ids(getattr(users, "users", users))
