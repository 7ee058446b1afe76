"""The state of an object as arrays by name, so that it can be stored without a pickle."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def under(prefix: str, values: Mapping[str, Any]) -> Arrays:
    """Put values under a prefix, as arrays, so that those of several objects can share one dictionary.

    >>> within("a", under("a", {"b": 1}) | under("c", {"d": 2}))
    {'b': array(1)}
    """
    return {f"{prefix}.{name}": np.asarray(value) for name, value in values.items()}


def within(prefix: str, arrays: Arrays) -> Arrays:
    """Take out the arrays that were put under a prefix."""
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
