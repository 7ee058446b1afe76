"""Replays an archive, and decides about each flagged post from what had happened by then."""

import heapq
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from sparseshield import progress
from sparseshield.cascade.coins import stream_key
from sparseshield.cascade.example import example_cascade
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.graph.history import END_OF_TIME, NEVER, Times, to_text
from sparseshield.graph.network import NO_USERS, Mask, distinct
from sparseshield.graph.replay import Replay
from sparseshield.graph.user_ids import Users
from sparseshield.pipeline.decision import CascadePicture, Decision, Outcome, Round
from sparseshield.pipeline.planner import estimate, propose
from sparseshield.policy import Policy

_SECOND = 1_000_000
_PROMPT_ROUNDS = 8  # later ones wait twice as long each time, so that a viral post is not planned for every repost


@dataclass
class _Case:
    """A flagged post, everything that users will do with it in time order, and its plan so far."""

    post: dict[str, Any]
    author: Users  # empty if they are on no edge
    times: Times
    actors: Users
    are_reposts: Mask
    removed: Times
    shielded: Users = field(default_factory=lambda: NO_USERS)
    rounds: list[Round] = field(default_factory=list)
    attempts: int = 0
    decision: Decision | None = None
    picture: tuple[float, CascadePicture] | None = None  # with its saving, while that may prove the highest


class Decider:
    """After `decide`, `top_cascade` pictures the post whose plan is estimated to save the most."""

    def __init__(self, replay: Replay, policy: Policy, seed: int, threads: int) -> None:
        self._replay, self._policy, self._seed = replay, policy, seed
        self._sampler = Sampler(replay.network, Origins(NO_USERS), seed, threads)
        self._users = replay.history.users
        self._exempt = self._users.is_in(list(policy.exempt)).arg_true().to_numpy().astype(np.int32)
        self._most_saved = 0.0
        self.top_cascade: CascadePicture | None = None

    def decide(self, flagged: pl.DataFrame) -> list[Decision]:
        """One decision for each post, in their order."""
        cases, delay = self._cases(flagged), round(min(self._policy.delay * _SECOND, END_OF_TIME))
        due = [(min(case.post["known"] + delay, END_OF_TIME), index) for index, case in enumerate(cases)]
        heapq.heapify(due)
        with progress.task("Deciding", len(cases)) as advance:
            while due:
                time, index = heapq.heappop(due)
                case = cases[index]
                self._replay.advance(time)
                self._plan(case, time)
                later_reposts = case.times[case.are_reposts & (case.times > time)]
                if len(later_reposts) and len(case.shielded) < self._policy.budget:
                    backoff = (
                        max(delay, _SECOND) << (case.attempts - _PROMPT_ROUNDS) if case.attempts > _PROMPT_ROUNDS else 0
                    )
                    heapq.heappush(due, (min(max(int(later_reposts[0]) + delay, time + backoff), END_OF_TIME), index))
                else:
                    advance(1)
                    if case.picture and case.picture[0] > self._most_saved:
                        self._most_saved, self.top_cascade = case.picture
                    case.picture = None
        return [case.decision for case in cases if case.decision]

    def _cases(self, flagged: pl.DataFrame) -> list[_Case]:
        history = self._replay.history
        numbers = self._users.to_frame("author").with_row_index("number")
        engagement = history.events.select("post").with_row_index("rows")
        engagement = engagement.filter(pl.col("post").is_in(flagged["id"].implode())).group_by(id="post").agg("rows")
        posts = flagged.join(numbers, on="author", how="left", maintain_order="left")
        posts = posts.join(engagement, on="id", how="left", maintain_order="left")
        are_reposts = (history.events["kind"] == "repost").to_numpy()
        cases = []
        for post in posts.iter_rows(named=True):
            rows = np.array(post.pop("rows") or [], np.int64)
            times, removed = (
                history.times[rows],
                history.removed[rows] if len(history.removed) else np.full(len(rows), NEVER),
            )
            # Nobody could act before this text was seen, whatever date its author gave it.
            dates = [post[name] for name in ("time", "seen", "edited") if post[name] is not None]
            post["known"] = max(dates, default=int(times[0]) if len(times) else END_OF_TIME)
            actors = history.heads[history.edges[rows]]
            author = NO_USERS if post["number"] is None else np.array([post["number"]], np.int32)
            cases.append(_Case(post, author, times, actors, are_reposts[rows], removed))
        return cases

    def _plan(self, case: _Case, time: int) -> None:
        case.attempts += 1
        network, post, past = self._replay.network, case.post, case.times <= time
        reposters = distinct(case.actors[past & case.are_reposts & (case.removed > time)])
        author = case.author[network.out_degrees(case.author) > 0]  # else only later events gave them a number
        sources = distinct(np.concatenate([author, reposters]))
        sampler = self._sampler.moved(Origins(sources), int(stream_key(self._seed, f"{post['id']} {case.attempts}")))
        holding = np.setdiff1d(case.shielded, sources)  # an archive shows some shielded users reposting all the same
        barred = np.concatenate([case.actors[past], self._exempt])
        proposal = propose(sampler, self._policy, self._policy.budget - len(case.shielded), holding, barred)
        if len(case.shielded) and not len(proposal.users):
            return

        source_names = list(dict.fromkeys([post["author"], *self._names(reposters)]))
        if len(proposal.users):
            case.shielded, holding = (np.concatenate([users, proposal.users]) for users in (case.shielded, holding))
            case.rounds.append(
                Round(to_text(time), len(source_names), self._names(proposal.users), proposal.gains.tolist())
            )
        audience = network.audience(author)
        effect = estimate(sampler, holding) if proposal.has_audience else None
        case.picture = None
        if effect and effect.saved > self._most_saved:
            users, parents, still_reached = example_cascade(sampler, holding, effect.reach_without_plan, effect.saved)
            marks = np.isin(users, holding).tolist(), still_reached.tolist()
            case.picture = effect.saved, CascadePicture(post["id"], self._names(users), parents.tolist(), *marks)
        case.decision = Decision(
            post_id=post["id"],
            author=post["author"],
            posted_at=to_text(post["time"]),
            text=post["text"],
            hate=post["hate"],
            offensive=post["offensive"],
            outcome=Outcome.SHIELDED
            if case.rounds
            else Outcome.NOT_WORTH
            if proposal.has_audience
            else Outcome.NO_AUDIENCE,
            users=self._names(case.shielded),
            feeds_touched=len(case.shielded),
            rounds=list(case.rounds),
            decided_at=to_text(time),
            sources=source_names,
            audience_count=len(audience),
            audience_share=float(np.isin(audience, case.shielded).mean()) if len(audience) else 0.0,
            estimate=effect,
        )

    def _names(self, users: Users) -> list[str]:
        return self._users.gather(users).to_list()
