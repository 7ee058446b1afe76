"""The tasks of a comparison, as any worker does them."""

from dataclasses import replace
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
from sparseshield.jobs.comparison.cost import Choice, peak_megabytes, timed
from sparseshield.jobs.comparison.sources import SourceSets

_measuring = RLock()  # processor time and memory are counted for the whole process


class Selecting(NamedTuple):
    """Gives the choice and its peak memory, or the words of a refusal."""

    contender: str
    budget: int
    draw: int
    memory: bool


class Judging(NamedTuple):
    """Gives the reach of each run."""

    draw: int
    plan: Users


Task = Selecting | Judging


class Bench:
    def __init__(
        self,
        graph: Graph,
        diffusion: str,
        contenders: list[Contender],
        drawn: SourceSets,
        excluded: Mask,
        costs: Floats | None,
        counts_feeds: bool,
        runs: int,
        efficacy: float,
        seed: int,
        threads: int,
    ) -> None:
        self._graph, self._sets, self._runs, self._efficacy, self._seed = graph, drawn.sets, runs, efficacy, seed
        self._counts_feeds = counts_feeds
        self._contenders = {contender.name: contender for contender in contenders}
        network = network_under(graph, diffusion)
        self._problem = partial(
            Problem,
            network,
            forbidden=excluded,
            costs=costs,
            threads=threads,
            source_weights=drawn.weights,
            source_count=len(drawn.sets[0]),
        )
        self._sampler = Sampler(network, Origins(NO_USERS), seed - 1, threads)

    def __call__(self, task: Task) -> tuple[Choice, float | None] | str | Offsets:
        return self._select(task) if isinstance(task, Selecting) else self._judge(task)

    def _select(self, task: Selecting) -> tuple[Choice, float | None] | str:
        problem = self._problem(budget=task.budget, sources=self._sets[task.draw], seed=self._seed + task.draw)
        contender = self._contenders[task.contender]
        if self._counts_feeds and not contender.blind:  # the sources of other draws are ordinary users in this one
            problem = replace(problem, costs=None)
        choose = partial(contender.choose, self._graph, problem)
        try:
            with _measuring:
                return timed(choose, calls=1 if task.draw else 3), peak_megabytes(choose) if task.memory else None
        except BrokenPlanError:
            raise
        except InputError as error:
            return str(error)

    def _judge(self, task: Judging) -> Offsets:
        if self._sampler.seed != self._seed + task.draw:
            self._sampler = self._sampler.moved(Origins(self._sets[task.draw]), self._seed + task.draw)
        return run_cascades(self._sampler, task.plan, self._runs, self._efficacy if len(task.plan) else 1.0).reach
