"""The paper's Table 2, from its own files."""

import time
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from sparseshield.errors import InputError
from sparseshield.parallel import thread_count
from sparseshield.users.options import at_least
from sparseshield.users.reposts import as_graph
from sparseshield.users.risk.dataset import join
from sparseshield.users.risk.evaluate import make_folds, model_names, trial
from sparseshield.users.risk.evaluation import Evaluation
from sparseshield.users.risk.kinds import DEFAULT

PAPER_MODELS = ("boosting", "graphsage", DEFAULT)
_TASKS = {"hateful": ("hate", None), "suspended": ("suspended", 9)}  # 668 suspended users among 6,680
_FEATURE_SETS = {"user+glove": "all", "glove": "glove"}
_WHOLE_TABLE = "users_neighborhood_anon.csv"


def table2(
    folder: str | PathLike[str],
    *,
    model: str | Iterable[str] = PAPER_MODELS,
    folds: int = 5,
    seed: int = 0,
    threads: int | None = None,
) -> Evaluation:
    """Both tasks on both feature sets, from a folder with the files that the authors published.

    It needs `users.edges`, and either the four `.content` files or `users_neighborhood_anon.csv`.
    """
    started = time.perf_counter()
    models, seed, threads = model_names(model), at_least(0, seed, "the seed"), thread_count(threads)
    edges = _find(Path(folder), "users.edges")
    files = {
        (task, feature_set): _find(Path(folder), f"users_{word}_{suffix}.content", _WHOLE_TABLE)
        for task, (word, _) in _TASKS.items()
        for feature_set, suffix in _FEATURE_SETS.items()
    }
    graph = as_graph(edges)
    trials, last_read = [], None
    for (task, feature_set), file in files.items():
        word, ratio = _TASKS[task]
        column = word if file.name.startswith(_WHOLE_TABLE) else None
        if last_read != (file, column):
            last_read, (data, labelled) = (file, column), join(graph, file, file, column)
        chosen = data.with_feature_set(feature_set) if column else data
        splits = make_folds(labelled, folds, ratio, seed, str(file))
        trials += [trial(chosen, splits, kind, feature_set, seed, threads, task) for kind in models]
    trials.sort(key=lambda done: (list(_TASKS).index(done.task or ""), models.index(done.model)))
    return Evaluation(trials, seed, graph.describe(), time.perf_counter() - started)


def _find(folder: Path, *names: str) -> Path:
    """A download leaves each file plain or packed, and perhaps in a folder of its own."""
    if not folder.is_dir():
        raise InputError("this is not a folder; name the one that holds the paper's files", file=folder)
    for name in names:
        for pattern in (place + name + packing for place in ("", "*/") for packing in ("", ".zip", ".gz")):
            if found := sorted(path for path in folder.glob(pattern) if path.is_file()):
                return found[0]
    raise InputError(f"the paper's {' or '.join(names)} is not here", file=folder)
