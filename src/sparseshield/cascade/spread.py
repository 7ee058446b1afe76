"""What a simulation found."""

from copy import deepcopy
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sparseshield import __version__
from sparseshield.cascade.visits import Visits
from sparseshield.graph.network import Floats, Offsets
from sparseshield.graph.user_ids import UserIds, Users
from sparseshield.results import Result

if TYPE_CHECKING:
    import polars as pl

    from sparseshield.report import Chart

_BULKY_FIELDS = ("sizes", "sizes_without_plan", "_reached")


class Reached(NamedTuple):
    """Who was reached how often. They get their ids only on request, since there may be millions."""

    ids: UserIds
    sources: Users
    shielded: Users
    with_plan: Visits
    without_plan: Visits


@dataclass(frozen=True)
class Spread(Result):
    """How far a post spreads, as `simulate` returns it. The figures are means over the runs, and include the sources.

    Attributes:
        reach: The users reached, with the plan if there is one.
        reach_without_plan: The users reached without it.
        saved: The difference between the two.
        interval: The 95% interval of `saved` if there is a plan, and else of `reach`.
        reach_interval: The 95% interval of `reach`.
        feeds_touched: The number of feeds that the plan changes.
        reach_by_step: The users reached by the end of each step. Step 0 is the sources.
        reach_by_step_without_plan: The same without the plan.
        sizes: The size of each run's cascade.
        sizes_without_plan: The same without the plan, in the same worlds.
        runs: The number of cascades.
        diffusion: The model of spread.
        efficacy: The chance that a shield held.
        seed: The random seed.
        seconds: How long the simulation took.
        graph: A description of the graph, with its fingerprint.
        version: The version of `sparseshield` that ran it.

    Examples:
        >>> import sparseshield as ss
        >>> graph = ss.Graph.from_edges([("a", "b", 1.0), ("b", "c", 1.0)])
        >>> spread = ss.simulate(graph, sources=["a"], plan=["c"])
        >>> spread.onward_reduction, spread.chances()
        (0.5, {'a': 1.0, 'b': 1.0, 'c': 0.0})
    """

    reach: float
    reach_without_plan: float
    saved: float
    interval: tuple[float, float]
    reach_interval: tuple[float, float]
    feeds_touched: int
    reach_by_step: list[float] = field(repr=False)
    reach_by_step_without_plan: list[float] = field(repr=False)
    sizes: Offsets = field(repr=False, compare=False)
    sizes_without_plan: Offsets = field(repr=False, compare=False)
    _reached: Reached = field(repr=False, compare=False)
    runs: int
    diffusion: str
    efficacy: float
    seed: int
    seconds: float = field(compare=False)
    graph: dict[str, Any] = field(repr=False)
    version: str = field(default=__version__, repr=False)

    @property
    def reduction(self) -> float:
        """Users saved, as a share of the reach without the plan."""
        return self.saved / self.reach_without_plan

    @property
    def onward_reach_without_plan(self) -> float:
        """The reach without the plan and without the sources, which is all that a plan could prevent."""
        return self.reach_without_plan - len(self._reached.sources)

    @property
    def onward_reduction(self) -> float:
        """Users saved, as a share of `onward_reach_without_plan`."""
        return self.saved / self.onward_reach_without_plan if self.saved else 0.0

    def by_run(self) -> "pl.DataFrame":
        """Return a row for each `run`, with its cascade's `size` and `size_without_plan`, and the users `saved`."""
        import polars as pl

        sizes = {"size": self.sizes, "size_without_plan": self.sizes_without_plan}
        return pl.DataFrame({**sizes, "saved": self.sizes_without_plan - self.sizes}).with_row_index("run")

    def by_user(self) -> "pl.DataFrame":
        """Return each `user`'s `chance` and `chance_without_plan`: the shares of the runs that reached them.

        The users most at risk without the plan come first. Two more columns say who `is_source` and `is_shielded`.
        """
        import polars as pl

        reached = self._reached
        everyone = np.arange(len(reached.ids))
        columns = {
            "user": reached.ids.to_series(),
            "chance": self._shares(reached.with_plan),
            "chance_without_plan": self._shares(reached.without_plan),
            "is_source": np.isin(everyone, reached.sources),
            "is_shielded": np.isin(everyone, reached.shielded),
        }
        return pl.DataFrame(columns).sort("chance_without_plan", descending=True, maintain_order=True)

    def chances(self, *, with_plan: bool = True, own_nodes: bool = False) -> dict[Any, float]:
        """Return a dictionary of each user's chance of being reached.

        Args:
            with_plan: Whether the plan's shields are in place.
            own_nodes: Whether the keys are the objects that the graph was made from, instead of ids.
        """
        ids = self._reached.ids
        shares = self._shares(self._reached.with_plan if with_plan else self._reached.without_plan)
        return dict(zip(map(ids.own_nodes.node, ids) if own_nodes else ids, shares.tolist(), strict=True))

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, without the figures for each run and each user."""
        names = [entry.name for entry in fields(self) if entry.name not in _BULKY_FIELDS]
        summary = {name: deepcopy(getattr(self, name)) for name in names}
        derived = {name: getattr(self, name) for name in ("reduction", "onward_reach_without_plan", "onward_reduction")}
        return summary | derived | {"probability": self.graph["probability"]}

    def to_polars(self) -> "pl.DataFrame":
        """Return the mean number of users reached by the end of each `step`."""
        import polars as pl

        curves = {"reach": self.reach_by_step, "reach_without_plan": self.reach_by_step_without_plan}
        return pl.DataFrame(curves).with_row_index("step")

    def _shares(self, visits: Visits) -> Floats:
        shares = np.zeros(len(self._reached.ids))
        shares[visits.users] = visits.counts / self.runs
        return shares

    def _caption(self) -> str:
        saving = f", where it would reach {self.reach_without_plan:,.1f} without the plan" if self.feeds_touched else ""
        runs = f"{self.runs:,} runs of {self.diffusion}"
        return f"In the mean of {runs} the post reaches {self.reach:,.1f} users{saving}."

    def _figures(self) -> dict[str, str]:
        return {"Users reached": self._curves().image} if self.feeds_touched else {}

    def charts(self) -> "list[tuple[str, Chart]]":
        """Return the chart of the reach by step, with its name."""
        return [("simulation reach", self._curves())]

    def _curves(self) -> "Chart":
        from sparseshield.report.cascades import spread_curves

        with_plan = self.reach_by_step if len(self._reached.shielded) else None
        return spread_curves(self.reach_by_step_without_plan, with_plan)
