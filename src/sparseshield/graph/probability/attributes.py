"""Which attribute or column of the edges holds their probabilities."""

from collections.abc import Iterable

import numpy as np

from sparseshield.errors import InputError
from sparseshield.graph.network import Floats
from sparseshield.graph.probability.models import MODELS
from sparseshield.tables import plain_name, shown

_SUBJECTS = ("", "activation", "act", "influence", "propagation", "transmission", "infection", "edge")
# As `plain_name` spells them. CyNetDiff has `activation_prob` and `influence`.
PROBABILITY_NAMES = (*(subject + word for subject in _SUBJECTS for word in ("probability", "prob")), "influence", "p")
NOR_A_MODEL = f"nor is it a probability model: those are {', '.join(MODELS)} or a number"


def probability_attribute(names: Iterable[str], *, file: str | None = None) -> str | None:
    """Find the attribute whose name says that it holds probabilities. `p` may mean anything, so any other name wins.

    >>> probability_attribute(["weight", "p", "Activation_Prob"])
    'Activation_Prob'
    """
    found = [name for name in names if plain_name(name) in PROBABILITY_NAMES]
    found = [name for name in found if plain_name(name) != "p"] or found
    if len(found) > 1:
        first, second = map(shown, found[:2])
        raise InputError(f"both {first} and {second} may hold the probabilities; {how_to_name(found[0])}", file=file)
    return found[0] if found else None


def looks_like_probabilities(values: Floats) -> bool:
    """Tell whether all values lie from 0 to 1, and some are fractions."""
    return bool(((values >= 0) & (values <= 1)).all() and (values % 1).any())


def unused_fractions_warning(name: str) -> str:
    """Word the warning about numbers that look like probabilities, under a name that does not say so."""
    return f"using weighted-cascade, and not the edges' {shown(name)}; if those are probabilities, {how_to_name(name)}"


def how_to_name(name: str) -> str:
    return f"name them with --probability, or in Python with probability={shown(name)}"


def probability_array(values: Iterable[float], edge_count: int) -> Floats:
    """Copy the values into an array, and check that there is one number for each edge."""
    try:
        array = np.array(values if hasattr(values, "__array__") else list(values), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"give the probabilities as a flat array of numbers: {error}") from error
    if array.shape != (edge_count,) or isinstance(values, dict | set):
        given = f"a {type(values).__name__} of shape {array.shape}"
        raise InputError(f"give one probability for each of the {edge_count:,} edges, in their order, not {given}")
    return array
