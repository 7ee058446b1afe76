"""What may be decided about a flagged post."""

import math
from dataclasses import dataclass
from numbers import Real

from sparseshield.errors import InputError
from sparseshield.immunization.methods import method_name
from sparseshield.immunization.planning import DEFAULT_BUDGET, check_budget


@dataclass(frozen=True, kw_only=True)
class Policy:
    budget: int = DEFAULT_BUDGET  # users who may be shielded from one post, over its whole life
    method: str = "min-spread"
    delay: float = 60.0  # seconds from a post or repost to the decision about it
    min_saving: float = 0.1  # a plan estimated to save fewer users is not worth shielding for
    min_gain: float = 0.02  # a plan ends where its further picks save fewer users each
    window: float = 14.0  # days of interactions that make up the graph
    exempt: frozenset[str] = frozenset()  # users who are never shielded

    def __post_init__(self) -> None:
        check_budget(self.budget)
        object.__setattr__(self, "method", method_name(self.method))
        object.__setattr__(self, "budget", int(self.budget))  # NumPy's numbers cannot be written as JSON
        for name in ("delay", "min_saving", "min_gain", "window"):
            if not isinstance(value := getattr(self, name), Real):
                raise InputError(f"{name.replace('_', ' ')} must be a number, not {value!r}")
            object.__setattr__(self, name, float(value))
        for name in ("delay", "min_saving", "min_gain"):
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"{name.replace('_', ' ')} must be a number from 0 up, not {getattr(self, name)}")
        if not self.window > 0:
            raise InputError(f"the window must be a number of days above 0, not {self.window}")
