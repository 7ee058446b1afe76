"""The paper's Table 2, from its own files."""

import time
from collections.abc import Iterable
from itertools import product
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from sparseshield.errors import InputError
from sparseshield.parallel import thread_count
from sparseshield.users.options import at_least
from sparseshield.users.reposts import as_graph
from sparseshield.users.risk.dataset import join
from sparseshield.users.risk.evaluate import cross_validate, make_folds, model_names
from sparseshield.users.risk.evaluation import Evaluation
from sparseshield.users.risk.kinds import DEFAULT

PAPER_MODELS = ("boosting", "graphsage", DEFAULT)
_FILE_SUFFIXES = {"user+glove": "all", "glove": "glove"}  # of each feature set's `.content` files
_WHOLE_TABLE = "users_neighborhood_anon.csv"


class _Task(NamedTuple):
    name: str
    label: str  # in the names of its `.content` files, and as a column of the whole table
    ratio: float | None  # normal users for each harmful one


_TASKS = (_Task("hateful", "hate", None), _Task("suspended", "suspended", 9))  # 668 suspended users among 6,680


def table2(
    folder: str | PathLike[str],
    *,
    model: str | Iterable[str] = PAPER_MODELS,
    folds: int = 5,
    seed: int = 0,
    threads: int | None = None,
) -> Evaluation:
    """Repeat Table 2 of Ribeiro et al. (2018) from the files that its authors published.

    It costs four calls of `evaluate`: hateful and suspended users, each on the feature sets `user+glove` and `glove`.

    Args:
        folder: A folder with `users.edges`, and either the four `.content` files or `users_neighborhood_anon.csv`.
        model: One or more of `neighbourhood`, `boosting` and `graphsage`.
        folds: The number of folds.
        seed: The random seed of the folds and the models.
        threads: The number of threads, by default one for each core. It does not change the result.

    Returns:
        The accuracy, F1 and AUC for each task, model and feature set.

    Examples:
        >>> import sparseshield as ss
        >>> ss.users.table2("hateful-users/", model="graphsage").to_polars()  # doctest: +SKIP
    """
    started = time.perf_counter()
    models = model_names(model)
    seed = at_least(0, seed, "the seed")
    threads = thread_count(threads)
    edges = _find(Path(folder), "users.edges")
    files = {
        (task, feature_set): _find(Path(folder), f"users_{task.label}_{suffix}.content", _WHOLE_TABLE)
        for task in _TASKS
        for feature_set, suffix in _FILE_SUFFIXES.items()
    }
    graph = as_graph(edges)
    trials = {}
    last_read = None
    for (task, feature_set), file in files.items():
        is_whole_table = file.name.startswith(_WHOLE_TABLE)
        if last_read != (task, file):  # the whole table serves both feature sets
            data, labelled = join(graph, file, file, task.label if is_whole_table else None)
            last_read = task, file
        subset = data.with_feature_set(feature_set) if is_whole_table else data
        splits = make_folds(labelled, folds, task.ratio, seed, str(file))
        for kind in models:
            trial = cross_validate(subset, splits, kind, feature_set, seed, threads, task.name)
            trials[task, kind, feature_set] = trial
    in_papers_order = [trials[key] for key in product(_TASKS, models, _FILE_SUFFIXES)]
    return Evaluation(in_papers_order, seed, graph.describe(), time.perf_counter() - started)


def _find(folder: Path, *names: str) -> Path:
    """Find the first of these files. A download leaves each plain or compressed, and perhaps in a folder of its own."""
    if not folder.is_dir():
        raise InputError("this is not a folder; name the one that holds the paper's files", file=folder)
    for name, subfolder, compression in product(names, ("", "*/"), ("", ".zip", ".gz")):
        if found := [path for path in folder.glob(subfolder + name + compression) if path.is_file()]:
            return min(found)
    raise InputError(f"the paper's {' or '.join(names)} is not here", file=folder)
