"""The study of hateful users (Ribeiro et al. 2018): from sampling a network to ranking its users by risk.

Names are imported on first use. No module here may share a name with one of them.
"""

from importlib import import_module
from typing import Any

_EXPORTS: dict[str, str] = {
    "sample": "sampling.sample",
    "nominate": "annotation.nominate",
    "labels": "annotation.labels",
    "features": "profiling.features",
    "suspensions": "suspended",
    "characterize": "characterizing.characterize",
    "evaluate": "risk.evaluate",
    "table2": "risk.paper",
    "rank": "risk.rank",
}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
