"""Everything that an operator decides about how flagged posts are handled. `run`, `backtest` and `serve` share it."""

import math
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from sparseshield.errors import InputError, whole_number
from sparseshield.graph.probability.models import GIVEN, LEARNED, model_name
from sparseshield.immunization.methods import Sources, load_method, method_name
from sparseshield.immunization.planning import DEFAULT_BUDGET, check_budget
from sparseshield.times import DAY, HOUR, SECOND, duration

HIGH_BUDGET = 2000
_UNSET = -(1 << 40)  # for a budget, whose default depends on the strategy

Positive = Annotated[float, Meta(gt=0, le=1e7)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the policy file. A `Path` counts from the file's folder. `__post_init__` may raise `InputError`."""


class Policy(Section, frozen=True):
    """The operator's settings. Lengths of time are in the units that their names give; the properties convert them."""

    mode: Literal["shadow", "enforce"] = "shadow"
    detector: str = "default"
    threshold: Share | None = None  # by default, the detector's own
    review_threshold: Share | None = None
    act_on: Literal["flag", "confirmation"] = "flag"
    confirmed: Literal["plan", "everyone"] = "plan"  # for whom a confirmed post ranks last
    second_opinion: str | dict[str, Any] | None = None  # a detector that rereads what the first flags or suspects
    languages: dict[str, str | dict[str, Any]] = field(default_factory=dict)  # a detector for each code, or "other"
    strategy: Literal["counteractive", "preventive"] = "counteractive"
    method: str = ""  # by default, the best for the strategy
    feeds_per_post: float = 20.0  # the allowance: what a flagged post may cost on average
    budget: int = _UNSET  # users who may be shielded from one post, over its whole life
    holdout: Annotated[float, Meta(ge=0, le=0.9)] = 0.0  # the share of flagged posts that are left alone, to compare
    min_saving: float = 0.0  # a round estimated to save fewer users shields nobody
    min_gain: float = 0.0005  # a round ends where its further picks save fewer users each
    delay_seconds: float = 0.0  # from a post or repost to the decision about it
    expiry_hours: float = 48.0
    daily_cap: Annotated[int, Meta(ge=1, le=10**9)] = 100  # shields that one user may get in any 24 hours
    exempt: list[str | int] = field(default_factory=list)  # users who are never shielded
    follows: list[Path] = field(default_factory=list)  # lists of who follows whom
    probability: str | float = LEARNED
    window_days: float = 14.0  # for which an interaction stays in the graph
    replies_pass_on: bool | None = None  # by default, as the format has it
    preventive_minutes: Positive = 10
    fallback_seconds: Annotated[float, Meta(ge=0)] = 5
    risk: Path | None = None  # a table from `users rank`
    seed: Annotated[int, Meta(ge=0, le=2**32)] = 0

    def __post_init__(self) -> None:
        if self.budget == _UNSET:
            msgspec.structs.force_setattr(self, "budget", DEFAULT_BUDGET if self.is_preventive else HIGH_BUDGET)
        check_budget(self.budget)
        default_method = "sparse-shield" if self.is_preventive and not self.risk else "min-spread"
        tidied: dict[str, object] = {  # NumPy's numbers cannot be written as JSON
            "method": method_name(self.method or default_method),
            "probability": model_name(self.probability),
            "budget": int(self.budget),
            "seed": whole_number(self.seed, "the seed"),
            "daily_cap": whole_number(self.daily_cap, "the daily cap"),
            "exempt": sorted(set(map(str, self.exempt))),
        }
        for name in "delay_seconds", "min_saving", "min_gain", "window_days", "expiry_hours", "feeds_per_post":
            tidied[name] = _checked_number(name, getattr(self, name))
        for name, value in tidied.items():
            msgspec.structs.force_setattr(self, name, value)
        if self.daily_cap < 1:
            raise InputError("the daily cap must be 1 or more")
        if self.probability == GIVEN:
            raise InputError("events give no probabilities; choose another probability model")
        if self.is_preventive and load_method(self.method).SOURCES is Sources.REQUIRED:
            raise InputError(f"{self.method} needs a post's sources, so it cannot make a preventive set")

    @property
    def enforces(self) -> bool:
        return self.mode == "enforce"

    @property
    def waits_for_confirmation(self) -> bool:
        return self.act_on == "confirmation"

    @property
    def is_preventive(self) -> bool:
        return self.strategy == "preventive"

    @property
    def holds_out(self) -> bool:
        """Whether a holdout is running. In shadow mode every post is left alone, so there is nothing to compare."""
        return self.enforces and self.holdout > 0

    @property
    def uses_forecast(self) -> bool:
        return self.probability == LEARNED and not self.is_preventive

    @property
    def delay(self) -> int:
        return duration(self.delay_seconds, SECOND)

    @property
    def lifetime(self) -> int:
        return duration(self.expiry_hours, HOUR)

    @property
    def window(self) -> int:
        return duration(self.window_days, DAY)


def _checked_number(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if name in ("window_days", "expiry_hours", "feeds_per_post"):  # these may be infinite
        if not number > 0:
            raise InputError(f"{name} must be a number above 0, not {value}")
    elif not 0 <= number < math.inf:
        raise InputError(f"{name} must be a number from 0 up, not {value}")
    return number
