"""The comparisons behind the paper's figures, at its scale and at a quick one."""

from dataclasses import dataclass
from typing import Any

from sparseshield.graph.core import Graph
from sparseshield.jobs.paper.graphs import TABLE_1, Sizes

STUDY_OF_FIGURE = {2: "dense", 3: "time", 4: "growth", 5: "hubs", 6: "budgets", 7: "budgets", 8: "hub"}
ON_G1 = ("hubs", "budgets")  # the paper runs these on its smallest graph only
_METHODS = ("sparse-shield", "sparse-shield-plus", "sparse-shield-seedless", "dava", "degree", "random", "min-spread")
_HUBS = 15  # from which Figure 5 draws its sources
_SOURCES_AMONG_HUBS = 10


@dataclass(frozen=True)
class Scale:
    """The sizes of the graphs, budgets and simulations."""

    sizes: Sizes
    budget: int  # the paper names none for Figures 2, 5 and 8
    timed_budgets: tuple[int, ...]  # for Figure 4; Figure 3 takes the last
    small_budgets: tuple[int, ...]
    high_budgets: tuple[int, ...]
    random_sources: int
    draws: int
    runs: int


FULL = Scale(
    sizes=TABLE_1,
    budget=50,
    timed_budgets=(5, 10, 20),
    small_budgets=(1, 4, 7, 10),
    high_budgets=(110, 510, 910),
    random_sources=100,
    draws=5,
    runs=250,
)
QUICK = Scale(
    sizes={"G1": (120, 900), "G2": (300, 2_000), "G3": (600, 3_000), "G4": (16_000, 18_000)},
    budget=10,
    timed_budgets=(2, 4),
    small_budgets=(1, 3),
    high_budgets=(15, 30),
    random_sources=5,
    draws=3,
    runs=64,
)


def settings(study: str, graph: Graph, scale: Scale) -> dict[str, Any]:
    """Return the arguments of `compare` for one study."""
    degrees = graph.network.out_degrees()
    with_audience = int((degrees > 0).sum())
    top_hub = {"sources": [graph.users[int(degrees.argmax())]], "budgets": scale.budget, "memory": False}
    drawn = {"methods": _METHODS, "draws": scale.draws, "runs": scale.runs, "memory": False}
    among_hubs = {
        "preventive": "degree",
        "budgets": scale.budget,
        "hubs": _HUBS,
        "source_count": min(_SOURCES_AMONG_HUBS, with_audience),
    }
    at_random = {
        "preventive": ("degree", "min-spread"),
        "budgets": scale.small_budgets + scale.high_budgets,
        "source_count": min(scale.random_sources, max(with_audience // 4, 1)),
    }
    return {
        "dense": top_hub | {"methods": ("netshield", "sparse-shield"), "runs": 1, "memory": True},
        "hub": top_hub | {"methods": _METHODS, "preventive": "degree", "runs": scale.runs},
        "time": top_hub | {"methods": _METHODS, "budgets": scale.timed_budgets[-1], "runs": 1},
        "growth": top_hub | {"methods": ("sparse-shield", "dava"), "budgets": scale.timed_budgets, "runs": 1},
        "hubs": drawn | among_hubs,
        "budgets": drawn | at_random,
    }[study]
