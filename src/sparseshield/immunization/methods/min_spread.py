"""`min-spread`: minimise the simulated spread directly.

It surveys the cascades, searches by exchanging shields, and races the result against simpler plans. A *cut* is a plan
that stops the post at the sources.
"""

import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sparseshield import progress
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.graph.network import NO_USERS, Floats
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.estimate import estimate
from sparseshield.immunization.exchange import Exchange
from sparseshield.immunization.forest import TreeSampler
from sparseshield.immunization.methods import Sources, load_method
from sparseshield.immunization.pool import Pool
from sparseshield.immunization.problem import Problem, Selection, highest
from sparseshield.immunization.race import race
from sparseshield.immunization.work_limit import MIN_TO_EXPLORE, TREE_PASSES, WorkLimit
from sparseshield.sorting import distinct

SOURCES = Sources.OPTIONAL
_SEARCH_SHARE = 0.8  # of a time limit; the rest is for the estimate
_PREVENTIVE_EFFORT = 3  # drawing the sources adds noise, and no post is waiting for the plan
_JOINT_WORTH = 2  # shields work together if they are worth this many times more together than alone
# A cut is a start for the search if it costs at most so many budgets, plus so many of the cheapest users.
_CUT_BUDGETS = 3
_CUT_SPARE_USERS = 16
# The search for a cut through forbidden users is given up after so many steps or edges.
_CUT_STEPS = 64
_CUT_EDGES_PER_USER = 100
_CUT_SPARE_EDGES = 10_000


class FirstLook(NamedTuple):
    """A first look, without shields."""

    worlds: int
    region: Users  # everyone whom it reached
    solo_gains: Floats  # for each of them, what shielding them alone would save
    reach: float  # without fixed sources
    greedy_plan: Users

    def gains_of(self, users: Users) -> Floats:
        gains = np.zeros(len(users))
        _, in_users, in_region = np.intersect1d(users, self.region, assume_unique=True, return_indices=True)
        gains[in_users] = self.solo_gains[in_region]
        return gains


def choose(problem: Problem) -> Selection:
    started = time.perf_counter()
    effort = problem.effort if len(problem.sources) else _PREVENTIVE_EFFORT * problem.effort
    trees = TreeSampler(Sampler(problem.network, _origins(problem), problem.seed, problem.threads))
    with progress.task("Choosing users"):
        limit = WorkLimit(trees.sampler, effort, started + _SEARCH_SHARE * (problem.deadline - started))
        plan = _best_plan(problem, trees, limit)
    timed_out = limit.timed_out
    limit.deadline = problem.deadline
    limit.timed_out = False
    return Selection(plan, partial(estimate, problem, plan, trees, limit), timed_out)


def _best_plan(problem: Problem, trees: TreeSampler, limit: WorkLimit) -> Users:
    survey = _survey(problem, trees, limit)
    limit.fit(len(survey.region))
    cut = _cut(problem)
    if cut is not None and problem.can_pay(cut):
        return cut[highest(survey.gains_of(cut), len(cut))]
    exchange = _search(problem, trees, limit, survey, cut)
    plans = _plans_of(exchange)
    worlds = max(survey.worlds, exchange.worlds // 3 if exchange else 0)
    is_uniform = not len(problem.sources) and problem.source_weights is None and problem.source_count == 1
    if is_uniform and not limit.out_of_time():
        plans += _mirror_plans(problem, trees.sampler.origins, limit, survey)
    plans += [survey.greedy_plan, _degree_plan(problem, survey.region)]
    if not limit.out_of_time():
        plans += _heuristic_plans(problem, survey.region)
    return plans[race(plans, trees.sampler, limit, worlds, "final race")]


def _survey(problem: Problem, trees: TreeSampler, limit: WorkLimit) -> FirstLook:
    pool = Pool.sampled(trees, limit.in_time(limit.first_worlds(), 2 * TREE_PASSES))
    solo_gains = pool.index.sizes / pool.size
    greedy_plan = pool.pick(problem.budget, problem.forbidden, problem.costs).users
    reach = len(pool.index.owners) / pool.size
    return FirstLook(pool.size, pool.index.users, solo_gains, reach, greedy_plan)


def _search(
    problem: Problem, trees: TreeSampler, limit: WorkLimit, survey: FirstLook, cut: Users | None
) -> Exchange | None:
    """Explore from no shields, if that is affordable, and from the cut, if there is one. Settle the better."""
    starts = [NO_USERS] if limit.exploring_work() >= MIN_TO_EXPLORE * trees.sampler.pilot.work else []
    if cut is not None:
        starts.append(cut)
    if not starts or limit.out_of_time():
        return None
    work = limit.exploring_work(len(starts))
    exchanges = [Exchange(problem, trees, limit, start) for start in starts]
    for exchange in exchanges:
        exchange.explore(work, by_routes=not len(exchange.plan))

    # Routes lead to shields that work together, and those are never given up one at a time. They may not be the best.
    first = exchanges[0]
    works_together = first.held_back() > _JOINT_WORTH * survey.gains_of(first.plan).sum()
    if cut is None and works_together and 2 * first.work <= limit.work and not limit.out_of_time():
        exchanges.append(Exchange(problem, trees, limit, NO_USERS))
        exchanges[-1].explore(work, by_routes=False)

    plans = [exchange.plan for exchange in exchanges]
    winner = exchanges[race(plans, trees.sampler, limit, first.worlds, "race of the starts")]
    winner.settle(limit.work - sum(exchange.work for exchange in exchanges), survey.reach)
    return winner


def _plans_of(exchange: Exchange | None) -> list[Users]:
    return [exchange.plan, exchange.cautious_plan()] if exchange else []


def _origins(problem: Problem) -> Origins:
    if len(problem.sources):
        return Origins(problem.sources)
    weights = np.ones(problem.network.size) if problem.source_weights is None else problem.source_weights
    users = np.flatnonzero(weights).astype(np.int32)
    return Origins(users, np.cumsum(weights[users]), problem.source_count)


def _cut(problem: Problem) -> Users | None:
    """Return the first user who may be picked on each path from the sources. None without sources, or if too dear."""
    cheapest = 1 if problem.costs is None else problem.costs.min()
    largest = _CUT_BUDGETS * problem.budget + _CUT_SPARE_USERS * cheapest
    most_edges = _CUT_EDGES_PER_USER * largest / cheapest + _CUT_SPARE_EDGES
    cut = NO_USERS
    passed = problem.sources
    frontier = problem.sources
    edges = 0
    for _ in range(_CUT_STEPS):
        edges += problem.network.out_degrees(frontier).sum()
        if not len(passed) or problem.cost(cut) > largest or edges > most_edges:
            return None
        if not len(frontier):
            return cut
        audience = problem.network.audience(frontier)
        cut = distinct(np.concatenate([cut, audience[~problem.forbidden[audience]]]))
        frontier = np.setdiff1d(audience[problem.forbidden[audience]], passed, assume_unique=True)
        passed = np.concatenate([passed, frontier])
    return None


def _mirror_plans(problem: Problem, origins: Origins, limit: WorkLimit, survey: FirstLook) -> list[Users]:
    """Search the reversed graph, in which a plan cuts the same pairs of users if there is one uniform source.

    Sampling there sees a hub's audience in many worlds, rather than in the few that start at the hub.
    """
    mirrored = replace(problem, network=problem.network.reversed())
    trees = TreeSampler(Sampler(mirrored.network, origins, problem.seed, problem.threads))
    return _plans_of(_search(mirrored, trees, limit, survey, cut=None))


def _degree_plan(problem: Problem, region: Users) -> Users:
    """Return Degree's plan. With sources it sees only the users whom some world reached, which keeps it cheap."""
    if not len(problem.sources):
        return load_method("degree").choose(problem).users
    users = np.sort(region)
    return problem.best(users, problem.network.out_degrees(users).astype(np.float64))


def _heuristic_plans(problem: Problem, region: Users) -> list[Users]:
    if not len(problem.sources):
        return [load_method(name).choose(problem).users for name in ("sparse-shield", "netshield-plus")]
    users = distinct(np.concatenate([region, problem.sources]))
    return [users[load_method("dava-fast").choose(problem.among(users)).users]]
