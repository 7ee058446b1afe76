"""Lays out a cascade in a disc, with its sources in the middle.

A cascade is given as each user's parent, or -1 for a source. Every user comes after their parent. Lists by user have
one more place at the end, so that the index -1 stands for a root above the sources.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MAX_DOTS = 2000
_GOLDEN = 0.6180339887  # its multiples scatter evenly
_MAX_ON_CIRCLES = 60  # users; more are scattered within their rings
_CENTRE = 0.12  # of the radius, which is left to the sources


def subtree_sizes(parents: Sequence[int]) -> NDArray[np.int64]:
    sizes = [1] * (len(parents) + 1)
    for user in reversed(range(len(parents))):
        sizes[parents[user]] += sizes[user]
    return np.array(sizes[:-1])


def positions(parents: Sequence[int], sizes: NDArray[np.int64], is_reached: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return each user's x and y. Each subtree gets a wedge and each step a ring, as large as their share of users."""
    depths = [-1] * (len(parents) + 1)
    for user, parent in enumerate(parents):
        depths[user] = depths[parent] + 1
    steps = np.array(depths[:-1])
    angles = _angles(parents, sizes, is_reached, steps)
    radii = _radii(steps)
    return np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])


def _angles(
    parents: Sequence[int], sizes: NDArray[np.int64], is_reached: NDArray[np.bool_], steps: NDArray[np.int64]
) -> NDArray[np.float64]:
    count = len(parents)
    scatter = np.arange(count) * _GOLDEN % 1
    widths = sizes.tolist()
    starts = [0.0] * (count + 1)  # of each wedge, in users
    taken = [0.0] * (count + 1)  # of each wedge, by the children placed so far
    for user in np.lexsort((scatter, is_reached, steps)).tolist():  # siblings who are saved stand together
        parent = parents[user]
        starts[user] = starts[parent] + taken[parent] + 0.5
        taken[parent] += widths[user]
    return 2 * np.pi * (np.array(starts[:-1]) + sizes / 2) / count


def _radii(steps: NDArray[np.int64]) -> NDArray[np.float64]:
    count = len(steps)
    ring_sizes = np.bincount(steps)
    further_in = (np.cumsum(ring_sizes) - ring_sizes)[steps]
    within_ring = np.arange(count) * 2**0.5 % 1 if count > _MAX_ON_CIRCLES else 1
    radii = np.sqrt((further_in + within_ring * ring_sizes[steps]) / count)
    source_radii = radii if ring_sizes[0] > 1 else 0
    return np.where(steps > 0, _CENTRE + (1 - _CENTRE) * radii, source_radii)


def drawn_users(
    sizes: NDArray[np.int64], is_source: NDArray[np.bool_], is_shielded: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Choose up to `MAX_DOTS` users: the first sources and shielded users, the largest subtrees' roots, then any."""
    priority = np.random.default_rng(0).random(len(sizes))
    for users in np.flatnonzero(is_source), np.flatnonzero(is_shielded), np.argsort(-sizes, kind="stable"):
        priority[users[: MAX_DOTS // 10]] = -1
    is_drawn = np.zeros(len(sizes), np.bool_)
    is_drawn[np.argsort(priority)[:MAX_DOTS]] = True
    return is_drawn
