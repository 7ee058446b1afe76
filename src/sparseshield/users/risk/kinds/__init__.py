"""The kinds of user model. Each is one file here, with a `Model` that extends `base.Base`."""

from importlib import import_module
from typing import TYPE_CHECKING

from sparseshield.errors import InputError

if TYPE_CHECKING:
    from sparseshield.users.risk.kinds.base import Base

DEFAULT = "neighbourhood"
MODELS = (DEFAULT, "boosting", "graphsage")
_ALIASES = {"default": DEFAULT, "neighborhood": DEFAULT, "gradboost": "boosting", "gradientboosting": "boosting"}


def model_name(name: str) -> str:
    """Return the name in `MODELS` that a user means, whatever its case and punctuation."""
    letters = "".join(filter(str.isalpha, str(name).lower()))
    known = _ALIASES.get(letters, letters)
    if known not in MODELS:
        raise InputError(f"unknown model {name!r}; choose from {', '.join(MODELS)}")
    return known


def load_kind(name: str) -> "type[Base]":
    return import_module(f"{__name__}.{model_name(name)}").Model
