"""Probability models: the chance that a post crosses an edge."""

from collections.abc import Iterable
from typing import TypeGuard

import numpy as np

from sparseshield.errors import InputError
from sparseshield.graph.network import Floats, frozen
from sparseshield.graph.user_ids import Users
from sparseshield.hashing import hash_edge
from sparseshield.jit import inline, lean_kernel

GIVEN = "given"
LEARNED = "learned"
PAPER = "paper"
WEIGHTED_CASCADE = "weighted-cascade"
TRIVALENCY = "trivalency"
MODELS = (GIVEN, LEARNED, PAPER, WEIGHTED_CASCADE, TRIVALENCY)
DEGREE_MODELS = (PAPER, WEIGHTED_CASCADE)  # under these, adding or removing one edge changes others
Probability = str | float | Iterable[float]  # a model, a constant, an attribute's name, or one number for each edge
_TRIVALENCY_VALUES = np.array([0.1, 0.01, 0.001])


def model_name(model: str | float) -> str:
    """Check a model, and return the name under which results record it.

    >>> model_name("Weighted_Cascade"), model_name("1e-2")
    ('weighted-cascade', '0.01')
    """
    if not is_model(model):
        raise InputError(f"unknown probability model {model!r}; choose {', '.join(MODELS)} or a number")
    name = _normalized(model)
    if name in MODELS:
        return name
    constant = float(name)
    if not 0 <= constant <= 1:
        raise InputError(f"probability {model} is outside 0 to 1")
    return str(constant)


def is_model(model: str | float) -> bool:
    """Tell whether this is a model's name or a number, and not the name of an attribute."""
    try:
        float(_normalized(model))
    except ValueError:
        return _normalized(model) in MODELS
    return True


def is_array(probability: object) -> TypeGuard[Iterable[float]]:
    """Tell whether this is a value for each edge, as opposed to a number or the name of a model or an attribute."""
    is_single = isinstance(probability, str) or getattr(probability, "ndim", None) == 0
    return isinstance(probability, Iterable) and not is_single


def _normalized(model: str | float) -> str:
    return str(model).strip().lower().replace("_", "-")


def modelled_probabilities(model: str, tails: Users, heads: Users, user_count: int) -> Floats:
    """Compute the probabilities of distinct edges under a model that needs nothing but the edges."""
    if model == GIVEN:
        raise InputError("the probability model 'given' needs an edge list with a probability column")
    if model == LEARNED:
        raise InputError(
            "the probability model 'learned' needs an archive of posts, or a timed edge list, to learn from"
        )
    if model == PAPER:  # equations 1 to 3 of the Sparse Shield paper
        return 0.5 + 0.5 * np.bincount(tails)[tails] / user_count
    if model == WEIGHTED_CASCADE:
        return 1 / np.bincount(heads)[heads]
    if model == TRIVALENCY:
        probabilities = np.empty(len(tails))
        _fill_trivalency(frozen(tails), frozen(heads), probabilities)
        return probabilities
    return np.full(len(tails), float(model))


@inline
def trivalency(tail: int, head: int) -> float:
    """Choose one of three values by a hash of the edge, so that an edge keeps its value when others are added."""
    return _TRIVALENCY_VALUES[hash_edge(tail, head) % np.uint64(len(_TRIVALENCY_VALUES))]


@lean_kernel
def _fill_trivalency(tails: Users, heads: Users, probabilities: Floats) -> None:
    for edge in range(len(tails)):
        probabilities[edge] = trivalency(tails[edge], heads[edge])
