"""Libraries that only some detectors need."""

from collections.abc import Iterator
from contextlib import contextmanager

from sparseshield.errors import missing_extra


@contextmanager
def train_extra() -> Iterator[None]:
    """Wrap imports of the `train` extra, to say how to get it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing_extra(f"this kind of detector needs {error.name}", "train") from error
