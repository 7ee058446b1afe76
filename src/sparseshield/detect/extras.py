"""Libraries that only some detectors need."""

from collections.abc import Iterator
from contextlib import contextmanager

from sparseshield.errors import InputError


@contextmanager
def train_extra() -> Iterator[None]:
    """Wrap imports of the `train` extra, to say how to get it."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = "install the train extra: pip install '.[train]' in the sparseshield checkout"
        raise InputError(f"this kind of detector needs {error.name}; {remedy}") from error
