"""The study of hateful users (Ribeiro et al. 2018): from sampling a network to ranking its users by risk.

Names are imported on first use. No module here may share a name with one of them.
"""

from importlib import import_module
from typing import Any

_EXPORTS: dict[str, str] = {
    "sample": "sampling",
    "nominate": "nominating",
    "labels": "votes",
    "features": "profiling.running",
    "suspensions": "suspended",
    "characterize": "characterizing.running",
    "evaluate": "models.evaluating",
    "table2": "models.paper",
    "rank": "models.ranking",
}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
