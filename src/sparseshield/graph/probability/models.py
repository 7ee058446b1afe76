"""Probability models: the chance that a post crosses an edge."""

from collections.abc import Iterable
from typing import Any, TypeGuard

import numpy as np

from sparseshield.errors import InputError
from sparseshield.graph.network import Floats
from sparseshield.graph.user_ids import Users

GIVEN, LEARNED, PAPER, WEIGHTED_CASCADE, TRIVALENCY = "given", "learned", "paper", "weighted-cascade", "trivalency"
MODELS = (GIVEN, LEARNED, PAPER, WEIGHTED_CASCADE, TRIVALENCY)
DEGREE_MODELS = (PAPER, WEIGHTED_CASCADE)  # adding or removing one edge changes others
Probability = str | float | Iterable[float]  # a model, a constant, an attribute's name, or one for each edge
_THREE_VALUES = np.array([0.1, 0.01, 0.001])


def model_name(model: str | float) -> str:
    """The name under which results record a model.

    >>> model_name("Weighted_Cascade"), model_name("1e-2")
    ('weighted-cascade', '0.01')
    """
    if not is_model(model):
        raise InputError(f"unknown probability model {model!r}; choose {', '.join(MODELS)} or a number")
    name = _spelled(model)
    if name in MODELS:
        return name
    constant = float(name)
    if not 0 <= constant <= 1:
        raise InputError(f"probability {model} is outside 0 to 1")
    return str(constant)


def is_model(model: str | float) -> bool:
    """Whether it is a model's name or a number, and not the name of an attribute."""
    try:
        float(_spelled(model))
    except ValueError:
        return _spelled(model) in MODELS
    return True


def is_array(probability: object) -> TypeGuard[Iterable[float]]:
    """As opposed to a number, or the name of a model or an attribute."""
    is_single = isinstance(probability, str) or getattr(probability, "ndim", None) == 0
    return isinstance(probability, Iterable) and not is_single


def _spelled(model: str | float) -> str:
    return str(model).strip().lower().replace("_", "-")


def modelled_probabilities(model: str, tails: Users, heads: Users, user_count: int) -> Floats:
    """The probabilities of distinct edges under a model that needs nothing but the edges."""
    if model == GIVEN:
        raise InputError("the probability model 'given' needs an edge list with a probability column")
    if model == LEARNED:
        raise InputError(
            "the probability model 'learned' needs an archive of posts, or a timed edge list, to learn from"
        )
    if model == PAPER:  # equations 1 to 3
        return 0.5 + 0.5 * np.bincount(tails)[tails] / user_count
    if model == WEIGHTED_CASCADE:
        return 1 / np.bincount(heads)[heads]
    if model == TRIVALENCY:
        return trivalency(tails.astype(np.uint64), heads.astype(np.uint64))
    return np.full(len(tails), float(model))


def trivalency(tails: Any, heads: Any) -> Any:
    """By a hash of the edge, so that it keeps its value when others are added. Takes `uint64` numbers or arrays."""
    mixed = ((tails << np.uint64(32)) | heads) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return _THREE_VALUES[(mixed >> np.uint64(32)) % np.uint64(3)]
