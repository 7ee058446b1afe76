"""Splitting labelled users into stratified folds, and fixing the ratio of their classes."""

from typing import NamedTuple

import numpy as np

from sparseshield.users.risk.dataset import Labelled


class Split(NamedTuple):
    train: Labelled
    test: Labelled


def stratified(labelled: Labelled, count: int, seed: int) -> list[Split]:
    """Return a split for each of `count` folds. Each class is dealt out among them as evenly as it can be."""
    order = np.lexsort((np.random.default_rng(seed).permutation(len(labelled)), labelled.harmful))
    folds = np.argsort(order) % count
    return [Split(labelled[folds != fold], labelled[folds == fold]) for fold in range(count)]


def at_ratio(labelled: Labelled, ratio: float, seed: int) -> Labelled:
    """Keep every harmful user, and at most `ratio` normal ones for each, drawn at random."""
    is_kept = labelled.harmful.copy()
    normal = np.random.default_rng(seed).permutation(np.flatnonzero(~labelled.harmful))
    normal_count = round(min(ratio * labelled.counts.harmful, len(normal)))
    is_kept[normal[:normal_count]] = True
    return labelled[is_kept]
