"""The comparisons behind the paper's figures, at its scale and at a quick one."""

from dataclasses import dataclass
from typing import Any

from sparseshield.graph.core import Graph
from sparseshield.jobs.paper.graphs import TABLE_1, Sizes

STUDY_OF_FIGURE = {2: "dense", 3: "time", 4: "growth", 5: "hubs", 6: "budgets", 7: "budgets", 8: "hub"}
ON_G1 = ("hubs", "budgets")  # the paper runs these on its smallest graph only
_METHODS = ("sparse-shield", "sparse-shield-plus", "sparse-shield-seedless", "dava", "degree", "random", "min-spread")


@dataclass(frozen=True)
class Scale:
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
    """The arguments of `compare`."""
    degrees = graph.network.out_degrees()
    speakers = int((degrees > 0).sum())
    hub = {"sources": [graph.users[int(degrees.argmax())]], "budgets": scale.budget, "memory": False}
    drawn = {"methods": _METHODS, "draws": scale.draws, "runs": scale.runs, "memory": False}
    return {
        "dense": hub | {"methods": ("netshield", "sparse-shield"), "runs": 1, "memory": True},
        "hub": hub | {"methods": _METHODS, "preventive": "degree", "runs": scale.runs},
        "time": hub | {"methods": _METHODS, "budgets": scale.timed_budgets[-1], "runs": 1},
        "growth": hub | {"methods": ("sparse-shield", "dava"), "budgets": scale.timed_budgets, "runs": 1},
        "hubs": drawn
        | {"preventive": "degree", "budgets": scale.budget, "hubs": 15, "source_count": min(10, speakers)},
        "budgets": drawn
        | {
            "preventive": ("degree", "min-spread"),
            "budgets": scale.small_budgets + scale.high_budgets,
            "source_count": min(scale.random_sources, max(speakers // 4, 1)),
        },
    }[study]
