"""The one list of the options that `run` and `backtest` share, in Python and on the command line.

The commands make their flags and help from it, so it must import nothing that would slow `--help`.
"""

# `_option` returns a `field`, so its calls are no shared defaults.
# ruff: noqa: RUF009

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparseshield.engine.policy_file import PolicySource
    from sparseshield.execution import Scheduler
    from sparseshield.inputs import Location
    from sparseshield.posts.scope import Moment

DEFAULT_DELAY_SECONDS = 60  # unless a service's policy is given


@dataclass(frozen=True)
class Option:
    """How the command line offers a field of `JobOptions`, and which setting of the policy it overrides."""

    parsed_as: Any
    help: str
    default: object = None  # as the help shows it
    metavar: str | None = None
    flag: str | None = None  # where it is not the field's name
    setting: str | None = None


def _option(parsed_as: Any, help: str, **details: Any) -> Any:
    return field(default=None, metadata={"option": Option(parsed_as, help, **details)})


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    """The keywords of one call. An option that is None comes from the `policy`, or else has its default."""

    policy: "PolicySource | None" = _option(
        Path, "Decide as a service with this policy file would. Other options override its settings.", metavar="FILE"
    )
    feeds_per_post: float | None = _option(
        float, "Spend this many feeds on a flagged post, on average.", default=20, setting="feeds_per_post"
    )
    budget: int | None = _option(
        int, "Shield at most this many users from any one post.", default=2000, setting="budget"
    )
    delay: float | None = _option(
        float,
        "Decide this many seconds after a post or repost.",
        default=DEFAULT_DELAY_SECONDS,
        metavar="SECONDS",
        setting="delay_seconds",
    )
    window: float | None = _option(
        float,
        "Keep an interaction in the graph for this many days. Give inf to keep all.",
        default=14,
        metavar="DAYS",
        setting="window_days",
    )
    min_saving: float | None = _option(
        float, "Shield nobody in a round that is estimated to save fewer users.", default=0, setting="min_saving"
    )
    min_gain: float | None = _option(
        float, "End a round where its further picks save fewer users each.", default=0.0005, setting="min_gain"
    )
    expiry_hours: float | None = _option(
        float, "End a decision after this many hours. Give inf to keep it.", default=48, setting="expiry_hours"
    )
    daily_cap: int | None = _option(
        int, "Shield a user at most this many times in any 24 hours.", default=100, setting="daily_cap"
    )
    exclude: Iterable[str] | PathLike[str] | None = _option(
        str, "Never shield the users whom this file lists.", metavar="FILE"
    )
    follows: "Location | Iterable[Location] | None" = _option(
        list[Path],
        "Read who follows whom from this file, in the columns follower and followed. Can be repeated.",
        metavar="FILE",
    )
    detector: Any = _option(
        str,
        "Score posts with this detector: default, compact, a detector's folder, a Hugging Face classifier, a URL or "
        "a .toml file.",
        default="default",
        metavar="NAME|DIR",
    )
    threshold: float | None = _option(
        float, "Flag a post whose hate score is at least this.", default="the detector's own"
    )
    probability: str | float | None = _option(
        str,
        "Set the edges' probabilities by this model: learned, paper, weighted-cascade, trivalency or a number.",
        default="learned",
        metavar="MODEL",
        setting="probability",
    )
    replies_pass_on: bool | None = _option(
        bool,
        "Count a reply as passing a post on, as on a forum.",
        default="as the archive's format has it",
        setting="replies_pass_on",
    )
    since: "Moment | None" = _option(
        str, "Use only the events from this time on. A time without a zone is in UTC.", metavar="TIME"
    )
    until: "Moment | None" = _option(
        str, "Use only the events before this time. A time without a zone is in UTC.", metavar="TIME"
    )
    language: str | None = _option(
        str, "Use only the events that are marked with this language, such as en.", metavar="CODE"
    )
    columns: Mapping[str, str] | None = _option(
        list[str],
        "Name the column of a table that plays a role, such as author=handle or source=caller. Can be repeated.",
        metavar="ROLE=NAME",
        flag="--column",
    )
    seed: int | None = _option(int, "Make all random draws from this seed.", default=0, setting="seed")
    threads: int | None = _option(int, "Use this many threads.", default="all cores")
    scheduler: "Scheduler" = _option(
        str, "Spread the work over the Dask cluster at this address, such as tcp://HOST:8786.", metavar="ADDRESS"
    )

    def policy_settings(self) -> dict[str, Any]:
        """Return the settings of the policy that this call overrides."""
        given = {option.setting: getattr(self, name) for name, option in OPTIONS.items() if option.setting}
        return {setting: value for setting, value in given.items() if value is not None}


OPTIONS: dict[str, Option] = {entry.name: entry.metadata["option"] for entry in fields(JobOptions)}
