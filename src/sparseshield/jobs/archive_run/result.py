"""What a run over an archive found and decided."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from sparseshield import __version__
from sparseshield.detect.bare_names import without_bare_names
from sparseshield.engine.decision import CascadePicture, Decision, Outcome
from sparseshield.engine.figures import curves_of, tree_of
from sparseshield.engine.policy import Policy
from sparseshield.jobs.generated import GENERATED_CAVEAT
from sparseshield.posts import ReadLog
from sparseshield.posts.own_scores import source_of_scores
from sparseshield.report import Chart, marked_if_generated
from sparseshield.results import Result

_USUAL_OUTCOMES = (Outcome.SHIELDED, Outcome.NO_AUDIENCE, Outcome.NOT_WORTH)


@dataclass(frozen=True)
class Run(Result):
    """What `run` found in an archive, and what it decided.

    Attributes:
        decisions: One decision for each flagged post, in the order of posting.
        post_count: The public posts that were not deleted.
        unscored_count: Those of them that the detector could not read.
        node_count: The users in the whole archive's graph, whatever the window.
        edge_count: The edges of that graph.
        policy: All the settings under which the decisions were made.
        log: What was read, and what was skipped.
        top_cascade: A picture of the round that is estimated to save the most.
        own_score_count: The posts that brought their own score or label.
        own_flags: The ids of those that are flagged.
        own_method: The name of a function that took the place of the policy's method.
        passed_on_by: The users who passed on each flagged post, by its id.

    Examples:
        >>> result = sparseshield.run("archive.jsonl.gz")  # doctest: +SKIP
        >>> result.saved, result.feeds_touched  # doctest: +SKIP
    """

    decisions: list[Decision] = field(repr=False)
    post_count: int
    unscored_count: int
    node_count: int
    edge_count: int
    probability: str
    detector: str
    threshold: float
    policy: Policy
    seed: int
    log: ReadLog = field(repr=False)
    top_cascade: CascadePicture | None = field(repr=False)
    seconds: float = field(compare=False)
    own_score_count: int = 0
    own_flags: frozenset[str] = field(default=frozenset(), repr=False)
    own_method: str | None = None
    passed_on_by: dict[str, list[str]] = field(default_factory=dict, repr=False)
    version: str = field(default=__version__, repr=False)

    @property
    def flags_from(self) -> str:
        """Where the scores came from, in words: the detector, the posts themselves, or both."""
        other_count = self.post_count - self.unscored_count - self.own_score_count
        return source_of_scores(self.own_score_count, other_count, self.detector)

    @property
    def method(self) -> str:
        """The name of the method that chose the users."""
        return self.own_method or self.policy.method

    @property
    def outcomes(self) -> dict[str, int]:
        """The number of decisions with each outcome."""
        counts = Counter(decision.outcome for decision in self.decisions)
        return {str(outcome): counts[outcome] for outcome in Outcome if counts[outcome] or outcome in _USUAL_OUTCOMES}

    @property
    def saved(self) -> float:
        """The estimated savings, summed over posts."""
        return sum(decision.estimate.saved for decision in self.decisions if decision.estimate)

    @property
    def reach_without_plan(self) -> float:
        """The estimated reach of the shielded posts, had they been left alone."""
        estimates = (decision.estimate for decision in self.decisions if decision.feeds_touched)
        return sum(estimate.reach_without_plan for estimate in estimates if estimate)

    @property
    def onward_reach_without_plan(self) -> float:
        """The estimated reach of the shielded posts without their sources, which is all that shields could prevent."""
        return sum(decision.onward_reach_without_plan for decision in self.decisions if decision.feeds_touched)

    @property
    def feeds_touched(self) -> int:
        """The feeds in which a post ranks last, summed over posts."""
        return sum(decision.feeds_touched for decision in self.decisions)

    @property
    def provenance(self) -> dict[str, Any]:
        """How the decisions were made. Each line of `decisions.jsonl` repeats it."""
        settings = ("detector", "threshold", "probability", "seed", "version")
        return {"method": self.method, "budget": self.policy.budget} | {key: getattr(self, key) for key in settings}

    def with_posts_renamed(self, new_id: Callable[[str], str]) -> "Run":
        """Return a copy with new post ids. Under pseudonyms, texts also lose the users' names that stand in them."""
        texts = without_bare_names(pl.Series([decision.text for decision in self.decisions], dtype=pl.String))
        decisions = [
            replace(decision, post_id=new_id(decision.post_id), text=text)
            for decision, text in zip(self.decisions, texts, strict=True)
        ]
        picture = self.top_cascade and replace(self.top_cascade, post_id=new_id(self.top_cascade.post_id))
        own_flags = frozenset(map(new_id, self.own_flags))
        passed_on_by = {new_id(post): users for post, users in self.passed_on_by.items()}
        return replace(self, decisions=decisions, top_cascade=picture, own_flags=own_flags, passed_on_by=passed_on_by)

    def by_user(self) -> pl.DataFrame:
        """Return a row for each user who wrote or passed on a flagged post, the most involved first.

        `flagged_posts` are their own, and `passed_on_by_others` counts each user who passed one of those on, once for
        each post. `passed_on` counts others' flagged posts that they passed on, and `shielded_from` those that
        ranked last for them.
        """
        return self._by_user.clone()

    @cached_property
    def _by_user(self) -> pl.DataFrame:
        written = Counter[str]()
        received = Counter[str]()
        passed = Counter[str]()
        shielded = Counter[str]()
        for decision in self.decisions:
            users = self.passed_on_by.get(decision.post_id, [])
            written[decision.author] += 1
            received[decision.author] += len(users)
            passed.update(users)
            shielded.update(decision.users)
        tallies = {
            "flagged_posts": written,
            "passed_on_by_others": received,
            "passed_on": passed,
            "shielded_from": shielded,
        }
        everyone = sorted(written | passed, key=lambda user: (-written[user], -passed[user], -received[user], user))
        columns = [pl.Series(name, [tally[user] for user in everyone], pl.Int64) for name, tally in tallies.items()]
        return pl.DataFrame([pl.Series("user", everyone, pl.String), *columns])

    def to_dict(self) -> dict[str, Any]:
        """Return the summary that `--json` prints, without the decisions."""
        return {
            "post_count": self.post_count,
            "unscored_count": self.unscored_count,
            "own_score_count": self.own_score_count,
            "node_count": self.node_count,
            "edge_count": self.edge_count,
            "flagged_count": len(self.decisions),
            "decision_count": len(self.decisions),
            "skipped_count": self.log.skipped_count,
            "outcomes": self.outcomes,
            "estimated_saved": self.saved,
            "onward_reach_without_plan": self.onward_reach_without_plan,
            "feeds_touched": self.feeds_touched,
            "delay": self.policy.delay_seconds,
            "window": self.policy.window_days if math.isfinite(self.policy.window_days) else None,
            **self.provenance,
            "generated": self.log.generated,
            "read": self.log.to_dict(),
            "seconds": self.seconds,
        }

    @property
    def top_decision(self) -> Decision | None:
        """The decision that `top_cascade` pictures."""
        post = self.top_cascade and self.top_cascade.post_id
        return next((one for one in self.decisions if one.post_id == post and one.feeds_touched), None)

    def charts(self) -> Iterator[tuple[str, Chart]]:
        """Draw the spread of the post with the largest saving, as curves and as one cascade."""
        top = self.top_decision
        if top and top.estimate and self.top_cascade:
            charts = {"run spread": curves_of(top.estimate), "run cascade": tree_of(top, self.top_cascade)}
            yield from marked_if_generated(charts, self.log.generated).items()

    def _caption(self) -> str:
        saving = f"Ranking them last in {self.feeds_touched:,} feeds saves an estimated {self.saved:,.1f} users"
        caption = f"{len(self.decisions):,} of {self.post_count:,} posts are flagged. {saving}."
        return f"{caption} {GENERATED_CAVEAT}" if self.log.generated else caption

    def _preview(self) -> pl.DataFrame:
        rows = [
            (one.post_id, one.author, one.hate, one.outcome, one.feeds_touched, one.estimate and one.estimate.saved)
            for one in self.decisions
        ]
        columns = ["post_id", "author", "hate", "outcome", "feeds_touched", "saved"]
        table = pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)
        return table.sort("saved", descending=True, nulls_last=True)

    def to_polars(self) -> pl.DataFrame:
        """Return one row for each decision."""
        return pl.DataFrame([asdict(decision) for decision in self.decisions], infer_schema_length=None)
