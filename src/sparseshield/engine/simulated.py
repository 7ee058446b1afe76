"""A post's outlook by cascades that are simulated on the graph: for fixed probabilities, and for a preventive set."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sparseshield.cascade.coins import stream_key
from sparseshield.cascade.example import ExampleCascade, example_cascade
from sparseshield.cascade.runner import Cascades
from sparseshield.cascade.sampler import Pilot, Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.engine.outlook import Barred, Choose, Ranking, Saving, among
from sparseshield.engine.policy import Policy
from sparseshield.engine.situation import Situation
from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.network import NO_USERS, Floats
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.forest import TreeSampler
from sparseshield.immunization.methods import load_method
from sparseshield.immunization.pool import Pool
from sparseshield.immunization.problem import Problem

_WORK = 150_000  # users met plus live edges, for each look at the cascades: a few milliseconds
_FEWEST_WORLDS, _MOST_WORLDS = 32, 1000
_SECONDS_OF_WORK = 1e-8
_EFFORT = 0.05
_HURRY = 4  # a hurried round looks at this many times fewer worlds
_SMALL_STAKE = 5.0  # in cascades this small shields hardly interact, and one greedy pass of `min-spread` is enough


class SetPicks(NamedTuple):
    users: Users
    silenced: Users  # shielded sources, whose audiences are among the users
    cost: int  # of the budget


class Simulated:
    """It holds only within the block of `Simulator.outlook`."""

    is_among_strangers = False  # a simulation knows of no strangers

    def __init__(self, post: Situation, sampler: Sampler, is_hurried: bool) -> None:
        self._post, self._sampler, self._is_hurried = post, sampler, is_hurried
        network, sources = sampler.network, sampler.origins.users
        audience, exposed = network.audience(post.author), network.audience(sources)
        self.audience = audience[~among(audience, post.ties.apart)]
        self.exposed = exposed[~among(exposed, np.concatenate([sources, post.ties.apart]))]
        stopped = np.union1d(post.shielded, post.ties.apart).astype(np.int32)
        self._stopped = stopped[~among(stopped, sources)]
        self._passed_over = np.concatenate([sources, post.engaged, stopped])
        self.stake = self._survey() - len(sources) if len(self.exposed) else 0.0

    def rank(self, choose: Choose | None, budget: int, is_barred: Barred) -> Ranking:
        """The method sees only the users whom sampled cascades reach.

        So its cost follows the cascade rather than the graph, and it cannot pad the plan with users whom the post
        does not reach.
        """
        if self.stake <= 0:
            return Ranking()
        sampler, worlds = self._sampler, self._worlds()
        region = sampler.region(sampler.key("region"), worlds, self._stopped)
        forbidden = among(region, self._passed_over) | is_barred(region)
        if not (budget := min(budget, len(region) - int(forbidden.sum()))):
            return Ranking()
        local = sampler.network.among(region)
        sources = region.searchsorted(sampler.origins.users).astype(np.int32)
        problem = Problem(local, budget, sources, forbidden, sampler.seed, sampler.threads, effort=_EFFORT)
        if self._is_hurried or (choose is None and self.stake < _SMALL_STAKE):
            local_sampler = Sampler(local, Origins(sources), sampler.seed, sampler.threads)
            local_sampler.pilot = sampler.pilot
            places = Pool.sampled(TreeSampler(local_sampler), 2 * len(worlds)).pick(budget, forbidden).users
        else:
            places = choose(problem, region) if choose else load_method("min-spread").choose(problem).users
        return self._in_order(region[places])

    def from_set(self, members: Users, budget: int, is_barred: Barred) -> SetPicks:
        """The members whom the post reaches. One who is a source is shielded too, which picks their whole audience."""
        if not len(self.exposed):
            return SetPicks(NO_USERS, NO_USERS, 0)
        sampler, network = self._sampler, self._sampler.network

        def allowed(users: Users) -> Users:
            return users[~among(users, self._passed_over) & ~is_barred(users)]

        spreaders = members[among(members, sampler.origins.users)]
        has_audience = np.array([len(allowed(network.audience(user))) > 0 for user in spreaders[:, None]], np.bool_)
        silenced = spreaders[has_audience][:budget]
        audience = allowed(network.audience(silenced))
        region = sampler.region(sampler.key("region"), self._worlds(), np.concatenate([self._stopped, audience]))
        reached = allowed(members[among(members, region)])[: budget - len(silenced)]
        return SetPicks(np.concatenate([audience, reached]), silenced, len(silenced) + len(reached))

    def saving(self, picks: Users) -> Saving:
        """On worlds that had no part in choosing them.

        What the leaks lead to was counted as saved in an earlier round, so from here on they are no sources.
        """
        sampler, post = self._sampler, self._post
        if post.is_leak.any():
            sources = sampler.origins.users
            self._sampler = sampler.moved(Origins(sources[~among(sources, post.reposters[post.is_leak])]), sampler.seed)
            self._sampler.pilot = sampler.pilot
            sampler = self._sampler
        worlds, earlier = self._worlds(4), self._earlier()
        shielded = np.concatenate([earlier, picks])
        found = sampler.release(sampler.key("forecast"), worlds, shielded, fixed=len(earlier), in_turn=True)
        gains = found.costs[len(earlier) :] / len(worlds)
        return Saving(float(found.reach.mean()), gains, float(found.released.var()), len(worlds))

    def curves(self, picks: Users, saving: Saving) -> tuple[Floats, Floats]:
        def reach_by_step(shielded: Users) -> Floats:
            walked = self._sampler.walk(self._sampler.key("forecast"), range(saving.runs), shielded)
            return Cascades.joining(walked).by_step

        return reach_by_step(self._earlier()), reach_by_step(np.concatenate([self._earlier(), picks]))

    def example(self, picks: Users, saving: Saving) -> ExampleCascade:
        saved = float(saving.gains.sum())
        return example_cascade(self._sampler, np.concatenate([self._earlier(), picks]), saving.reach + saved, saved)

    def _earlier(self) -> Users:
        return np.union1d(self._post.shielded, self._stopped).astype(np.int32)

    def _survey(self) -> float:
        """The reach with no further pick. This also stands in for the sampler's own pilot, which costs more."""
        sampler = self._sampler
        key, first = sampler.key("survey"), range(_FEWEST_WORLDS)
        sampler.pilot = Pilot(1.0, 0.0, _SECONDS_OF_WORK)
        reach = sampler.reach(key, first, self._stopped)
        work = 2 * float(reach.mean())
        if self._is_hurried:
            work = _HURRY * max(work, _WORK / _MOST_WORLDS)  # as if each world took so much, so that fewer are drawn
        sampler.pilot = Pilot(work, 0.0, work * _SECONDS_OF_WORK)
        if rest := self._worlds()[len(first) :]:
            reach = np.concatenate([reach, sampler.reach(key, rest, self._stopped)])
        return float(reach.mean())

    def _worlds(self, looks: int = 1) -> range:
        return range(min(looks * max(int(_WORK / self._sampler.pilot.work), _FEWEST_WORLDS), _MOST_WORLDS))

    def _in_order(self, picks: Users) -> Ranking:
        """Without the picks that the other shields keep the post from."""
        sampler, worlds, fixed = self._sampler, self._worlds(), len(self._stopped)
        key = sampler.key("trim")
        if len(picks) > 1:
            alone = sampler.release(key, worlds, np.concatenate([self._stopped, picks]), fixed=fixed, follow_up_to=1)
            picks = picks[alone.costs[fixed:] > 0]
        in_turn = sampler.release(key, worlds, np.concatenate([self._stopped, picks]), fixed=fixed, in_turn=True)
        return Ranking.in_order(picks, in_turn.costs[fixed:] / len(worlds))


class Simulator:
    """Keeps the scratch space that rounds share."""

    def __init__(self, graph: LiveGraph, policy: Policy, threads: int) -> None:
        self._graph, self._seed = graph, policy.seed
        self._sampler = Sampler(graph.network, Origins(NO_USERS), policy.seed, threads)

    @contextmanager
    def outlook(self, post: Situation, *, is_hurried: bool) -> Iterator[Simulated]:
        graph = self._graph
        if graph.network is not self._sampler.network:
            self._sampler = Sampler(graph.network, Origins(NO_USERS), self._seed, self._sampler.threads)
        with graph.spreading(post.author, post.reposters, post.source_ages, post.window_end):
            seed = int(stream_key(self._seed, f"{post.post_id} {post.round_number}"))
            yield Simulated(post, self._sampler.moved(Origins(np.sort(post.sources)), seed), is_hurried)
