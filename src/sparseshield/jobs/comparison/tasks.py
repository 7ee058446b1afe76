"""The tasks of a comparison, as any worker does them."""

from dataclasses import dataclass, replace
from functools import partial
from threading import RLock
from typing import NamedTuple

from sparseshield.cascade.diffusions import network_under
from sparseshield.cascade.runner import run_cascades
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.graph.network import NO_USERS, Floats, Mask, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.problem import Problem
from sparseshield.jobs.comparison.contenders import BrokenPlanError, Contender
from sparseshield.jobs.comparison.measuring import Choice, peak_megabytes, timed
from sparseshield.jobs.comparison.sources import SourceSets

_CALLS_ON_FIRST_DRAW = 3
_measuring = RLock()  # processor time and memory are counted for the whole process


@dataclass(frozen=True)
class Conditions:
    """What is the same for every task of a comparison."""

    graph: Graph
    diffusion: str
    contenders: list[Contender]
    sources: SourceSets
    excluded: Mask
    costs: Floats | None
    counts_feeds: bool
    runs: int
    efficacy: float
    seed: int


class Selecting(NamedTuple):
    """The task of choosing one plan. It gives a `Selected`."""

    contender: str
    budget: int
    draw: int
    measures_memory: bool


class Selected(NamedTuple):
    """A method's choice, or its reason for making none."""

    choice: Choice | None = None
    peak_mb: float | None = None
    refusal: str | None = None


class Judging(NamedTuple):
    """The task of simulating one plan. It gives the reach of each run."""

    draw: int
    plan: Users


Task = Selecting | Judging


class ComparisonWorker:
    """Does the tasks that come to one worker."""

    def __init__(self, conditions: Conditions, threads: int) -> None:
        self._conditions = conditions
        self._contenders = {contender.name: contender for contender in conditions.contenders}
        network = network_under(conditions.graph, conditions.diffusion)
        self._problem = partial(
            Problem,
            network,
            forbidden=conditions.excluded,
            costs=conditions.costs,
            threads=threads,
            source_weights=conditions.sources.weights,
            source_count=len(conditions.sources.sets[0]),
        )
        self._sampler = Sampler(network, Origins(NO_USERS), conditions.seed - 1, threads)  # the seed of no draw

    def __call__(self, task: Task) -> Selected | Offsets:
        sources = self._conditions.sources.sets[task.draw]
        seed = self._conditions.seed + task.draw
        return self._select(task, sources, seed) if isinstance(task, Selecting) else self._judge(task, sources, seed)

    def _select(self, task: Selecting, sources: Users, seed: int) -> Selected:
        problem = self._problem(budget=task.budget, sources=sources, seed=seed)
        contender = self._contenders[task.contender]
        if self._conditions.counts_feeds and not contender.blind:
            problem = replace(problem, costs=None)  # the sources of other draws are ordinary users in this one
        choose = partial(contender.choose, self._conditions.graph, problem)
        try:
            with _measuring:
                choice = timed(choose, calls=_CALLS_ON_FIRST_DRAW if task.draw == 0 else 1)
                return Selected(choice, peak_megabytes(choose) if task.measures_memory else None)
        except BrokenPlanError:
            raise
        except InputError as error:
            return Selected(refusal=str(error))

    def _judge(self, task: Judging, sources: Users, seed: int) -> Offsets:
        if self._sampler.seed != seed:
            self._sampler = self._sampler.moved(Origins(sources), seed)
        efficacy = self._conditions.efficacy if len(task.plan) else 1.0
        return run_cascades(self._sampler, task.plan, self._conditions.runs, efficacy).reach
