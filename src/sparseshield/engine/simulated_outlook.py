"""A post's outlook according to cascades simulated on the graph: for fixed probabilities, and for a preventive set."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sparseshield.cascade.example import ExampleCascade, example_cascade
from sparseshield.cascade.runner import Cascades
from sparseshield.cascade.sampler import Pilot, Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.engine.outlook import ROUND_EFFORT, Barred, Choose, Picks, Saving, ShieldRanking, among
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
_MIN_WORLDS = 32
_MAX_WORLDS = 1000
_SECONDS_OF_WORK = 1e-8  # for one unit of it
_ESTIMATE_LOOKS = 4  # an estimate may take this many times the work of a look
_HURRY = 4  # a hurried round looks at this many times fewer worlds
_SMALL_STAKE = 5.0  # in cascades this small shields hardly interact, and one greedy pass of `min-spread` is enough


class SimulatedOutlook:
    """An `Outlook` on the whole graph. It is valid only within the block of `Simulator.outlook`."""

    is_among_strangers = False  # a simulation knows of no strangers

    def __init__(self, post: Situation, sampler: Sampler, is_hurried: bool) -> None:
        self._post = post
        self._sampler = sampler
        self._is_hurried = is_hurried
        network = sampler.network
        sources = sampler.origins.users
        audience = network.audience(post.author)
        exposed = network.audience(sources)
        self.audience = audience[~among(audience, post.ties.blocked)]
        self.exposed = exposed[~among(exposed, np.concatenate([sources, post.ties.blocked]))]
        stopped = np.union1d(post.shielded, post.ties.blocked).astype(np.int32)
        self._stopped = stopped[~among(stopped, sources)]
        self._passed_over = np.concatenate([sources, post.engaged, stopped])
        self.stake = self._measure_reach() - len(sources) if len(self.exposed) else 0.0

    def rank(self, choose: Choose | None, budget: int, is_barred: Barred) -> ShieldRanking:
        """Run the method on the users whom sampled cascades reach.

        So its cost follows the cascade rather than the graph, and it cannot pad the plan with users whom the post
        does not reach.
        """
        if self.stake <= 0:
            return ShieldRanking()
        sampler = self._sampler
        worlds = self._worlds()
        region = sampler.region(sampler.key("region"), worlds, self._stopped)
        forbidden = among(region, self._passed_over) | is_barred(region)
        budget = min(budget, len(region) - int(forbidden.sum()))
        if not budget:
            return ShieldRanking()
        local = sampler.network.among(region)
        sources = region.searchsorted(sampler.origins.users).astype(np.int32)
        problem = Problem(local, budget, sources, forbidden, sampler.seed, sampler.threads, effort=ROUND_EFFORT)
        if self._is_hurried or (choose is None and self.stake < _SMALL_STAKE):
            local_sampler = Sampler(local, Origins(sources), sampler.seed, sampler.threads)
            local_sampler.pilot = sampler.pilot
            places = Pool.sampled(TreeSampler(local_sampler), 2 * len(worlds)).pick(budget, forbidden).users
        elif choose:
            places = choose(problem, region)
        else:
            places = load_method("min-spread").choose(problem).users
        return self._in_order(region[places])

    def from_set(self, members: Users, budget: int, is_barred: Barred) -> Picks:
        """Pick the preventive set's members whom the post reaches. For one who is a source, pick their audience."""
        if not len(self.exposed):
            return Picks()
        sampler = self._sampler
        network = self._sampler.network

        def allowed(users: Users) -> Users:
            return users[~among(users, self._passed_over) & ~is_barred(users)]

        spreaders = members[among(members, sampler.origins.users)]
        has_audience = np.array([len(allowed(network.audience(user))) > 0 for user in spreaders[:, None]], np.bool_)
        silenced = spreaders[has_audience][:budget]
        audience = allowed(network.audience(silenced))
        region = sampler.region(sampler.key("region"), self._worlds(), np.concatenate([self._stopped, audience]))
        reached = allowed(members[among(members, region)])[: budget - len(silenced)]
        users = np.concatenate([audience, reached])
        return Picks(users, priorities=np.ones(len(users)), cost=len(silenced) + len(reached), silenced=silenced)

    def saving(self, picks: Users) -> Saving:
        """Estimate the saving on worlds that had no part in choosing the picks.

        Reposters whom the shields should have stopped are no sources here: an earlier round counted them as saved.
        """
        sampler = self._sampler
        post = self._post
        if post.is_leak.any():
            sources = sampler.origins.users
            self._sampler = sampler.moved(Origins(sources[~among(sources, post.reposters[post.is_leak])]), sampler.seed)
            self._sampler.pilot = sampler.pilot
            sampler = self._sampler
        worlds = self._worlds(_ESTIMATE_LOOKS)
        earlier = self._earlier()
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

    def _measure_reach(self) -> float:
        """Return the reach with no further pick, and set the sampler's pilot from it, which costs less than its own."""
        sampler = self._sampler
        key = sampler.key("survey")
        first = range(_MIN_WORLDS)
        sampler.pilot = Pilot(work=1.0, live_share=0.0, seconds=_SECONDS_OF_WORK)
        reach = sampler.reach(key, first, self._stopped)
        work = 2 * float(reach.mean())
        if self._is_hurried:
            work = _HURRY * max(work, _WORK / _MAX_WORLDS)  # as if each world took so much, so that fewer are drawn
        sampler.pilot = Pilot(work=work, live_share=0.0, seconds=work * _SECONDS_OF_WORK)
        rest = self._worlds()[len(first) :]
        if rest:
            reach = np.concatenate([reach, sampler.reach(key, rest, self._stopped)])
        return float(reach.mean())

    def _worlds(self, looks: int = 1) -> range:
        per_look = max(int(_WORK / self._sampler.pilot.work), _MIN_WORLDS)
        return range(min(looks * per_look, _MAX_WORLDS))

    def _in_order(self, picks: Users) -> ShieldRanking:
        """Rank the picks in their given order, leaving out those whom the other shields already protect."""
        sampler = self._sampler
        worlds = self._worlds()
        fixed = len(self._stopped)
        key = sampler.key("trim")
        if len(picks) > 1:
            alone = sampler.release(key, worlds, np.concatenate([self._stopped, picks]), fixed=fixed, follow_up_to=1)
            picks = picks[alone.costs[fixed:] > 0]
        in_turn = sampler.release(key, worlds, np.concatenate([self._stopped, picks]), fixed=fixed, in_turn=True)
        return ShieldRanking.in_order(picks, in_turn.costs[fixed:] / len(worlds))


class Simulator:
    """Keeps the scratch space that rounds share."""

    def __init__(self, graph: LiveGraph, policy: Policy, threads: int) -> None:
        self._graph = graph
        self._seed = policy.seed
        self._sampler = Sampler(graph.network, Origins(NO_USERS), policy.seed, threads)

    @contextmanager
    def outlook(self, post: Situation, *, is_hurried: bool) -> Iterator[SimulatedOutlook]:
        graph = self._graph
        if graph.network is not self._sampler.network:
            self._sampler = Sampler(graph.network, Origins(NO_USERS), self._seed, self._sampler.threads)
        with graph.spreading(post.author, post.reposters, post.source_ages, post.window_end):
            sampler = self._sampler.moved(Origins(np.sort(post.sources)), post.round_seed(self._seed))
            yield SimulatedOutlook(post, sampler, is_hurried)
