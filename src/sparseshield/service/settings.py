"""The service's policy file: the engine's `Policy`, and what only a service has."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, field

from sparseshield.engine.policy import Policy, Positive
from sparseshield.errors import InputError
from sparseshield.ledger.pruning import Limits
from sparseshield.service.feed.settings import FeedSettings
from sparseshield.service.links import check_pattern
from sparseshield.service.sources.settings import AnySource, NoticeSettings, Publish, check_together

MAX_BUDGET = 100_000
_LONGEST = 1e7  # days or hours


class Settings(Policy, frozen=True):
    """All of a service's settings. docs/service.md explains each."""

    rebuild_seconds: Positive = 60  # between the passes that pack the stored events
    scorers: Annotated[int, Meta(ge=0, le=256)] = 0  # processes that score posts, beside the service's own
    history: list[Path] = field(default_factory=list)  # archives that the graph starts from
    post_url: str | None = None  # where a post stands on the platform
    sources: list[AnySource] = field(default_factory=list)
    publish: Publish | None = None
    notices: NoticeSettings | None = None
    limits: Limits = field(default_factory=Limits)
    feed: FeedSettings | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_together(self.sources)
        if self.post_url is not None:
            check_pattern(self.post_url)
        for name, most in ("budget", MAX_BUDGET), ("window_days", _LONGEST), ("expiry_hours", _LONGEST):
            if getattr(self, name) > most:
                raise InputError(f"{name}: a service takes at most {most:,.0f}")
