"""The policy file: everything that an operator decides, in one TOML file."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from sparseshield.engine.policy import Policy
from sparseshield.errors import InputError
from sparseshield.immunization.methods import Sources, load_method, method_name
from sparseshield.immunization.planning import DEFAULT_BUDGET
from sparseshield.jobs.archive import replay_model
from sparseshield.ledger.pruning import Allowance
from sparseshield.service.feed.settings import FeedSettings
from sparseshield.service.section import Positive, Section
from sparseshield.service.sources.settings import KINDS, AnySource, Publish, check_together

MOST_BUDGET = 100_000
Share = Annotated[float, Meta(ge=0, le=1)]


class Limits(Section, frozen=True):
    events: Annotated[int, Meta(ge=1000, le=500_000_000)] = 10_000_000  # posts and interactions in the window
    decisions: Annotated[int, Meta(ge=1)] = 1_000_000
    disk_mb: Positive = 8000
    text_days: Positive = 30
    decision_days: Positive = 183  # after expiry: the six months in which a user may complain

    @property
    def allowance(self) -> Allowance:
        return Allowance(self.text_days, self.decision_days, self.events, self.decisions, self.disk_mb * 1e6)


class Settings(Section, frozen=True):
    mode: Literal["shadow", "enforce"] = "shadow"
    detector: str = "default"
    threshold: Share | None = None
    strategy: Literal["counteractive", "preventive"] = "counteractive"
    method: str | None = None
    budget: Annotated[int, Meta(ge=0, le=MOST_BUDGET)] = DEFAULT_BUDGET
    min_saving: float = Policy.min_saving
    min_gain: float = Policy.min_gain
    expiry_hours: Positive = 48
    daily_cap: Annotated[int, Meta(ge=1, le=10**9)] = 100
    exempt: list[str | int] = field(default_factory=list)
    probability: str | float = "learned"
    window_days: Positive = Policy.window
    rebuild_seconds: Positive = 60
    preventive_minutes: Positive = 10
    fallback_seconds: Annotated[float, Meta(ge=0)] = 5
    history: list[Path] = field(default_factory=list)  # archives that the graph starts from
    risk: Path | None = None  # a table from `users rank`
    seed: Annotated[int, Meta(ge=0, le=2**32)] = 0
    sources: list[AnySource] = field(default_factory=list)
    publish: Publish | None = None
    limits: Limits = field(default_factory=Limits)
    feed: FeedSettings | None = None

    def __post_init__(self) -> None:
        replay_model(self.probability)
        check_together(self.sources)
        needs_sources = load_method(self.policy.method).SOURCES is Sources.REQUIRED
        if self.strategy == "preventive" and needs_sources:
            raise InputError(f"{self.policy.method} needs a post's sources, so it cannot make a preventive set")

    @property
    def enforces(self) -> bool:
        return self.mode == "enforce"

    @property
    def policy(self) -> Policy:
        """What the pipeline plans by. Nothing delays a live decision."""
        return Policy(
            budget=self.budget,
            method=self.method or (Policy.method if self.strategy == "counteractive" else self.preventive_method),
            delay=0,
            min_saving=self.min_saving,
            min_gain=self.min_gain,
            window=self.window_days,
            exempt=frozenset(map(str, self.exempt)),
        )

    @property
    def preventive_method(self) -> str:
        if self.strategy == "counteractive":
            return "sparse-shield"
        return method_name(self.method or ("min-spread" if self.risk else "sparse-shield"))


def read_settings(path: str | os.PathLike[str]) -> Settings:
    """Paths in the file count from its own folder."""
    try:
        values = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read the policy: {getattr(error, 'strerror', error)}", file=path) from error
    folder = Path(path).parent
    if isinstance(detector := values.get("detector"), str) and detector and (folder / detector).is_dir():
        values["detector"] = str(folder / detector)
    try:
        return settings_from(values, folder)
    except InputError as error:
        raise InputError(error.cause, file=path) from None


def settings_from(values: dict[str, Any], folder: Path = Path()) -> Settings:
    """
    >>> settings_from({"budgett": 5})
    Traceback (most recent call last):
    sparseshield.errors.InputError: unknown setting 'budgett'; did you mean 'budget'?
    """
    try:
        return msgspec.convert(values, Settings, dec_hook=lambda _, path: folder / Path(path).expanduser())
    except msgspec.ValidationError as error:
        raise InputError(_explained(str(error))) from None


def _explained(complaint: str) -> str:
    cause, _, place = complaint.partition(" - at `$.")
    place = place.rstrip("`")
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", cause):
        known = {name for section in _sections(Section) for name in section.__struct_fields__}
        cause = f"unknown setting {unknown[1]!r}"
        for close in difflib.get_close_matches(unknown[1].lower(), known, 1):
            cause += f"; did you mean {close!r}?" if close != unknown[1] else " here; it belongs under another heading"
    elif cause.startswith("Invalid enum value") and place in Settings.__annotations__:
        cause += f"; choose {' or '.join(Settings.__annotations__[place].__args__)}"
    elif place.startswith("sources[") and (place.endswith(".kind") or cause.endswith("`kind`")):
        cause += f"; choose from {', '.join(KINDS)}"
    elif place == "sources":
        cause += "; head each source with [[sources]], in double brackets"
    return f"{place}: {cause}" if place else cause


def _sections(base: type[Section]) -> list[type[Section]]:
    return [section for child in base.__subclasses__() for section in (child, *_sections(child))]
