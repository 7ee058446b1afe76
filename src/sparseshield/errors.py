"""The one error that users are meant to see."""

import math
import operator
from numbers import Real
from os import PathLike


class InputError(ValueError):
    """Something is wrong with a file, an option or an argument. The command line prints it and exits 2.

    It is a `ValueError`, whose message names the file and the line where they are known.

    Args:
        cause: What is wrong and, where possible, how to mend it.
        file: The file at fault.
        line: The line of that file, counted from 1.

    Attributes:
        cause: The message without the file and the line.
        file: The file at fault, or None.
        line: The line at fault, or None.

    Examples:
        >>> str(InputError("probability 7 is outside 0 to 1", file="edges.csv", line=3))
        'edges.csv, line 3: probability 7 is outside 0 to 1'
    """

    def __init__(self, cause: str, *, file: str | PathLike[str] | None = None, line: int | None = None) -> None:
        place = ", ".join(part for part in (file and str(file), line and f"line {line}") if part)
        super().__init__(f"{place}: {cause}" if place else cause)
        self.cause = cause
        self.file = file
        self.line = line


def missing_extra(need: str, extra: str) -> InputError:
    """Make the error for an optional dependency that is not installed.

    >>> print(missing_extra("a scheduler needs Dask", "dask"))
    a scheduler needs Dask; install the dask extra: pip install '.[dask]' in the sparseshield checkout
    """
    return InputError(f"{need}; install the {extra} extra: pip install '.[{extra}]' in the sparseshield checkout")


def whole_number(value: object, name: str) -> int:
    """Convert an argument to a plain `int`, also from NumPy or from a float such as 1e3."""
    if not isinstance(value, Real) or value % 1:
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return operator.index(math.floor(value))
