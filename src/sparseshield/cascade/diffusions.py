"""The two models of spread. Both are distributions over worlds of live edges, so all that samples worlds serves both.

Under Independent Cascade each edge is live by a coin of its own. Under Linear Threshold each user picks at most one
edge into them, by its weight, which gives the same cascades as uniform thresholds (Kempe, Kleinberg and Tardos 2003).
"""

from sparseshield.errors import InputError
from sparseshield.graph.arrays import GraphArrays
from sparseshield.graph.network import Network

INDEPENDENT_CASCADE = "independent-cascade"
LINEAR_THRESHOLD = "linear-threshold"
_SHORT_NAMES = {"ic": INDEPENDENT_CASCADE, "lt": LINEAR_THRESHOLD}


def diffusion_name(diffusion: str) -> str:
    """Return the name under which results record a diffusion.

    >>> diffusion_name("Linear Threshold"), diffusion_name("IC")
    ('linear-threshold', 'independent-cascade')
    """
    spelled = str(diffusion).strip().lower().replace("_", "-").replace(" ", "-")
    name = _SHORT_NAMES.get(spelled, spelled)
    if name not in (INDEPENDENT_CASCADE, LINEAR_THRESHOLD):
        raise InputError(f"unknown diffusion {diffusion!r}; choose {INDEPENDENT_CASCADE} or {LINEAR_THRESHOLD}")
    return name


def network_under(graph: GraphArrays, diffusion: str) -> Network:
    """Return the graph's network whose worlds follow this diffusion."""
    return graph.threshold_network if diffusion_name(diffusion) == LINEAR_THRESHOLD else graph.network
