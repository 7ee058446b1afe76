"""Boosted trees, which LightGBM trains and a kernel of ours applies and explains.

LightGBM can explain its own predictions, but only by TreeSHAP, which visits every leaf of every tree for each user.
The kernel follows one path down each tree, and credits each split with the change in value that it brings (Saabas's
method). `python benchmarks/users_speed.py trees` measures what that gains in `users rank`.
"""

from typing import Any, NamedTuple

import numpy as np

from sparseshield.errors import missing_extra
from sparseshield.graph.network import Floats, Mask, Offsets, frozen
from sparseshield.jit import kernel
from sparseshield.users.risk.neighbours import Matrix

_LEAF = -1
_EARLY_STOPPING_ROUNDS = 5
_CELLS_WORTH_THREADS = 2_000_000
_COMMON_SETTINGS = {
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
    "verbosity": -1,
}


class Trees(NamedTuple):
    """The nodes of all trees, as flat arrays. A child always has a higher number than its parent."""

    roots: Offsets  # the first node of each tree
    columns: Offsets  # the column that each node tests, or _LEAF
    thresholds: Floats
    children: Offsets  # two for each node; the second is for values above the threshold
    values: Floats  # of leaves, and of inner nodes as if they were leaves

    @classmethod
    def of(cls, booster: Any, columns: Offsets) -> "Trees":
        """Convert a LightGBM booster that was trained on these columns of the matrix."""
        trees = []
        node_count = 0
        for text in booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]:
            tree = _parse_tree(text, columns, root=node_count)
            trees.append(tree)
            node_count += len(tree.values)
        return cls._make(np.concatenate(arrays) for arrays in zip(*trees, strict=True))

    def weighted(self, weight: float) -> "Trees":
        return self._replace(values=self.values * weight)

    def explain(self, matrix: Matrix) -> tuple[Floats, Matrix]:
        """Return each row's log odds, and how much the splits on each column moved them."""
        self._check(matrix.shape[1])
        margins = np.zeros(len(matrix))
        contributions = np.zeros(matrix.shape, np.float32)
        _walk(Trees._make(map(frozen, self)), frozen(np.ascontiguousarray(matrix)), margins, contributions)
        return margins, contributions

    def _check(self, width: int) -> None:
        """The arrays may come from a file, and the kernel checks no bounds."""
        size = len(self.columns)
        inner = np.flatnonzero(self.columns != _LEAF)
        if not (
            [array.shape for array in self] == [(len(self.roots),), (size,), (size,), (size, 2), (size,)]
            and all(array.dtype == np.int64 for array in (self.roots, self.columns, self.children))
            and ((self.roots >= 0) & (self.roots < size)).all()
            and ((self.columns >= _LEAF) & (self.columns < width)).all()
            and ((self.children[inner] > inner[:, None]) & (self.children[inner] < size)).all()
        ):
            raise ValueError("the trees do not fit together")


def train_booster(
    matrix: Matrix,
    harmful: Mask,
    rounds: int,
    settings: dict[str, Any],
    *,
    seed: int,
    threads: int,
    validation: tuple[Matrix, Mask] | None = None,
) -> Any:
    """Train a LightGBM booster. With `validation` users, training stops once their loss no longer falls."""
    try:
        import lightgbm
    except ModuleNotFoundError as error:
        raise missing_extra(f"training this model needs {error.name}", "users") from error

    settings = {
        **settings,
        **_COMMON_SETTINGS,
        "num_threads": threads if matrix.size > _CELLS_WORTH_THREADS else 1,
        "seed": seed % 2**31,
    }
    train = lightgbm.Dataset(matrix, harmful.astype(np.float32), params=settings)
    early_stopping: dict[str, Any] = {}
    if validation is not None:
        validation_matrix, validation_harmful = validation
        early_stopping["valid_sets"] = [train.create_valid(validation_matrix, validation_harmful.astype(np.float32))]
        early_stopping["callbacks"] = [lightgbm.early_stopping(_EARLY_STOPPING_ROUNDS, verbose=False)]
    return lightgbm.train(settings, train, rounds, keep_training_booster=True, **early_stopping)


def _parse_tree(text: str, columns: Offsets, root: int) -> Trees:
    """Read one tree of LightGBM's text format. Its inner nodes are numbered from `root`, and its leaves after them."""
    fields = {}
    for line in text.splitlines():
        name, _, cells = line.partition("=")
        fields[name] = cells.split()
    inner_count = len(fields["split_feature"])
    leaf_count = inner_count + 1
    children = np.array([fields["left_child"], fields["right_child"]], np.int64).T
    children = root + np.where(children < 0, inner_count + ~children, children)  # LightGBM writes leaf k as ~k
    return Trees(
        roots=np.array([root]),
        columns=np.concatenate([columns[np.array(fields["split_feature"], np.int64)], np.full(leaf_count, _LEAF)]),
        thresholds=np.concatenate([np.array(fields["threshold"], float), np.zeros(leaf_count)]),
        children=np.concatenate([children, np.zeros((leaf_count, 2), np.int64)]),
        values=np.array(fields["internal_value"] + fields["leaf_value"], float),
    )


@kernel
def _walk(trees: Trees, matrix: Matrix, margins: Floats, contributions: Matrix) -> None:
    roots, columns, thresholds, children, values = trees
    for row in range(len(matrix)):
        for root in roots:
            node = root
            while columns[node] != _LEAF:
                # The comparison is an index and not a branch, which the processor could not predict.
                child = children[node, np.int64(matrix[row, columns[node]] > thresholds[node])]
                contributions[row, columns[node]] += values[child] - values[node]
                node = child
            margins[row] += values[node]
