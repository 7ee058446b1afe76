"""Boosted trees: grown by LightGBM, kept as plain arrays, and walked by a kernel that also says why."""

from typing import Any, NamedTuple

import numpy as np

from sparseshield.errors import missing_extra
from sparseshield.graph.network import Floats, Mask, Offsets, frozen
from sparseshield.jit import kernel
from sparseshield.users.risk.neighbours import Matrix

_LEAF = -1
_PATIENCE = 5
_CELLS_WORTH_THREADS = 2_000_000


class Trees(NamedTuple):
    """The nodes of all trees in one row. A node's two children are always further on than the node itself."""

    roots: Offsets
    columns: Offsets
    thresholds: Floats
    children: Offsets
    values: Floats  # of leaves, and of inner nodes as if they were leaves

    @classmethod
    def of(cls, booster: Any, columns: Offsets) -> "Trees":
        """`columns` are those that the booster was given."""
        parts, size, roots = list[list[Any]](), 0, []
        for text in booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]:
            lists = {name: cells.split() for name, _, cells in (line.partition("=") for line in text.splitlines())}
            inner = len(lists["split_feature"])
            children = np.array([lists["left_child"], lists["right_child"]], np.int64).T
            children = size + np.where(children < 0, inner + ~children, children)  # LightGBM writes leaf k as ~k
            own = columns[np.array(lists["split_feature"], np.int64)], np.array(lists["threshold"], float), children
            values = np.array(lists["internal_value"] + lists["leaf_value"], float)
            leaves = np.full(inner + 1, _LEAF), np.zeros(inner + 1), np.zeros((inner + 1, 2), np.int64)
            parts.append([*map(np.concatenate, zip(own, leaves, strict=True)), values])
            roots.append(size)
            size += len(values)
        return cls(np.array(roots), *map(np.concatenate, zip(*parts, strict=True)))

    def explain(self, matrix: Matrix) -> tuple[Floats, Matrix]:
        """Each row's log odds, and how much the splits on each column moved them."""
        self._check(matrix.shape[1])
        margins, contributions = np.zeros(len(matrix)), np.zeros(matrix.shape, np.float32)
        _walk(Trees._make(map(frozen, self)), frozen(np.ascontiguousarray(matrix)), margins, contributions)
        return margins, contributions

    def _check(self, width: int) -> None:
        """The arrays may come from a file, and the kernel checks no bounds."""
        size, inner = len(self.columns), np.flatnonzero(self.columns != _LEAF)
        if not (
            [array.shape for array in self] == [(len(self.roots),), (size,), (size,), (size, 2), (size,)]
            and all(array.dtype == np.int64 for array in (self.roots, self.columns, self.children))
            and ((self.roots >= 0) & (self.roots < size)).all()
            and ((self.columns >= _LEAF) & (self.columns < width)).all()
            and ((self.children[inner] > inner[:, None]) & (self.children[inner] < size)).all()
        ):
            raise ValueError("the trees do not fit together")


def grow(
    matrix: Matrix,
    harmful: Mask,
    rounds: int,
    settings: dict[str, Any],
    *,
    seed: int,
    threads: int,
    held_out: tuple[Matrix, Mask] | None = None,
) -> Any:
    """A LightGBM booster. With users `held_out`, it stops once their loss no longer falls."""
    try:
        import lightgbm
    except ModuleNotFoundError as error:
        raise missing_extra(f"training this model needs {error.name}", "users") from error

    settings = settings | {
        "objective": "binary",
        "max_bin": 63,
        "min_data_in_bin": 1,
        "bin_construct_sample_cnt": 20_000,
        "feature_pre_filter": False,
        "enable_bundle": False,
        "is_enable_sparse": False,
        "use_missing": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": threads if matrix.size > _CELLS_WORTH_THREADS else 1,
        "seed": seed % 2**31,
        "verbosity": -1,
    }
    checks: dict[str, Any] = {}
    train = lightgbm.Dataset(matrix, harmful.astype(np.float32), params=settings)
    if held_out is not None:
        checks["valid_sets"] = [train.create_valid(held_out[0], held_out[1].astype(np.float32))]
        checks["callbacks"] = [lightgbm.early_stopping(_PATIENCE, verbose=False)]
    return lightgbm.train(settings, train, rounds, keep_training_booster=True, **checks)


@kernel
def _walk(trees: Trees, matrix: Matrix, margins: Floats, contributions: Matrix) -> None:
    roots, columns, thresholds, children, values = trees
    for row in range(len(matrix)):
        for root in roots:
            node = root
            while columns[node] != _LEAF:
                child = children[node, np.int64(matrix[row, columns[node]] > thresholds[node])]
                contributions[row, columns[node]] += values[child] - values[node]
                node = child
            margins[row] += values[node]
