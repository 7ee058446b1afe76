"""Stratified folds, and a fixed ratio of classes."""

import numpy as np

from sparseshield.users.risk.dataset import Labelled


def stratified(labelled: Labelled, count: int, seed: int) -> list[tuple[Labelled, Labelled]]:
    """For each fold, the other users and its own. Each class is dealt out as evenly as it can be."""
    order = np.lexsort((np.random.default_rng(seed).permutation(len(labelled)), labelled.harmful))
    folds = np.argsort(order) % count
    return [(labelled[folds != fold], labelled[folds == fold]) for fold in range(count)]


def at_ratio(labelled: Labelled, ratio: float, seed: int) -> Labelled:
    """Every harmful user, and at most `ratio` normal ones for each, drawn at random."""
    kept = labelled.harmful.copy()
    normal = np.random.default_rng(seed).permutation(np.flatnonzero(~kept))
    kept[normal[: round(min(ratio * kept.sum(), len(normal)))]] = True
    return labelled[kept]
