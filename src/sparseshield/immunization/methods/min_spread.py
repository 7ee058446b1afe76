"""`min-spread`: minimise the simulated spread directly."""

import time
from dataclasses import replace

import numpy as np

from sparseshield import progress
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.graph.network import NO_USERS, distinct
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.methods import Sources, load_method
from sparseshield.immunization.problem import Problem, Selection, highest
from sparseshield.immunization.search import Search

SOURCES = Sources.OPTIONAL
_SEARCH_SHARE = 0.8  # of a time limit; the rest is for the estimate
_PREVENTIVE_EFFORT = 3  # drawing the sources adds noise, and no post is waiting for the plan
_JOINT_SHARE, _POLISHES, _WORTHWHILE_LEAD = 0.01, 3, 0.005


def choose(problem: Problem) -> Selection:
    started = time.perf_counter()
    if not len(problem.sources):
        problem = replace(problem, effort=_PREVENTIVE_EFFORT * problem.effort)
    sampler = Sampler(problem.network, _origins(problem), problem.seed, problem.threads)
    search = Search(problem, sampler, started + _SEARCH_SHARE * (problem.deadline - started))
    with progress.task("Choosing users"):
        plan = _best_plan(problem, search)
        timed_out, search.timed_out, search.deadline = search.timed_out, False, problem.deadline
        estimate = search.estimate(plan)
    return Selection(plan, estimate, timed_out or search.timed_out)


def _best_plan(problem: Problem, search: Search) -> Users:
    budget = problem.budget
    search.survey()
    cut = _cut(problem, largest=3 * budget + 16)
    if cut is not None and len(cut) <= budget:
        return search.best_first(cut)
    plans = [search.add(NO_USERS, budget)]
    if cut is not None and not search.out_of_time():
        plans.append(search.peel(cut, budget))
    is_uniform = not len(problem.sources) and problem.source_weights is None and problem.source_count == 1
    if is_uniform and not search.out_of_time():
        plans += _mirror_plans(problem, search)
    plans += [search.cautious_plan(), _degree_plan(problem, search.region)]
    if not search.out_of_time():
        plans += _heuristic_plans(problem, search.region)
    best = search.race(plans)
    # Where shields work together, greedy order misleads: overshoot the budget, and peel back.
    for _ in range(_POLISHES if search.joint_share > _JOINT_SHARE or cut is not None else 0):
        if not search.can_refine or search.out_of_time():
            break
        polished = search.peel(search.add(best, budget + 1 + budget // 4), budget)
        if search.timed_out:
            break
        best = search.race([best, polished])
        if search.lead < _WORTHWHILE_LEAD:
            break
    return best


def _origins(problem: Problem) -> Origins:
    if len(problem.sources):
        return Origins(problem.sources)
    weights = np.ones(problem.network.size) if problem.source_weights is None else problem.source_weights
    users = np.flatnonzero(weights).astype(np.int32)
    return Origins(users, np.cumsum(weights[users]), problem.source_count)


def _cut(problem: Problem, largest: int) -> Users | None:
    """The first user who may be picked on each path from the sources. None without sources, or if too many."""
    cut, passed, frontier, edges = NO_USERS, problem.sources, problem.sources, 0
    for _ in range(64):
        edges += problem.network.out_degrees(frontier).sum()
        if not len(passed) or len(cut) > largest or edges > 100 * largest + 10_000:
            return None
        if not len(frontier):
            return cut
        audience = problem.network.audience(frontier)
        cut = distinct(np.concatenate([cut, audience[~problem.forbidden[audience]]]))
        frontier = np.setdiff1d(audience[problem.forbidden[audience]], passed, assume_unique=True)
        passed = np.concatenate([passed, frontier])
    return None


def _mirror_plans(problem: Problem, search: Search) -> list[Users]:
    """With one uniform source a plan cuts the same pairs of users in the reversed graph.

    Sampling there sees a hub's audience in many worlds, rather than in the few that start at the hub.
    """
    network = problem.network.reversed()
    sampler = Sampler(network, search.sampler.origins, problem.seed, problem.threads)
    mirror = Search(replace(problem, network=network), sampler, search.deadline)
    return [mirror.add(NO_USERS, problem.budget), mirror.cautious_plan()]


def _degree_plan(problem: Problem, region: Users) -> Users:
    """With sources it sees only the users whom some world reached, so that a small cascade stays cheap."""
    if not len(problem.sources):
        return load_method("degree").choose(problem).users
    users = np.sort(region[~problem.forbidden[region]])
    return users[highest(problem.network.out_degrees(users).astype(np.float64), problem.budget)]


def _heuristic_plans(problem: Problem, region: Users) -> list[Users]:
    if not len(problem.sources):
        return [load_method(name).choose(problem).users for name in ("sparse-shield", "netshield-plus")]
    users = distinct(np.concatenate([region, problem.sources]))
    return [users[load_method("dava-fast").choose(problem.among(users)).users]]
