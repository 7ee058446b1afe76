"""`rank`: every user's risk, with reasons, for a person to review."""

import hashlib
import time
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from sparseshield import __version__, progress
from sparseshield.errors import InputError
from sparseshield.graph.user_ids import Risks
from sparseshield.outputs import check_folder
from sparseshield.parallel import thread_count
from sparseshield.results import Result
from sparseshield.tables import write_table
from sparseshield.users.options import at_least
from sparseshield.users.reposts import GraphSource
from sparseshield.users.risk.blas import single_threaded_blas
from sparseshield.users.risk.dataset import Dataset, Labelled, check_classes, join
from sparseshield.users.risk.kinds import DEFAULT, load_kind, model_name
from sparseshield.users.risk.kinds.base import Base
from sparseshield.users.risk.reasons import reasons
from sparseshield.users.risk.scaling import Arrays
from sparseshield.users.risk.storage import SavedModel, load_model, reporting_damage, save_model
from sparseshield.users.user_tables import UserTable, name_of

_USERS_IN_SUMMARY = 10
_SIGNIFICANT_DIGITS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    """Every user, highest risk first. `immunize` takes it as `source_weights`."""

    _frame: pl.DataFrame
    model: str
    is_new_graph: bool  # a saved model was applied to a graph other than its own
    seed: int
    graph: dict[str, Any]
    seconds: float
    version: str = __version__

    @property
    def risks(self) -> Risks:
        return Risks(self._frame.select("user", "risk").iter_rows())

    def to_polars(self) -> pl.DataFrame:
        """Return the columns `user`, `risk` and `reasons`."""
        return self._frame

    def write(self, path: str | PathLike[str]) -> None:
        """Write the table as .csv, .tsv, .jsonl or .parquet, in a file that only its owner can read."""
        write_table(self._frame, path, private=True)

    def to_dict(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self).items() if name != "_frame"}
        return {"user_count": len(self._frame), "top": self._frame.head(_USERS_IN_SUMMARY).to_dicts()} | facts

    def __repr__(self) -> str:
        return f"{self._caption()}\n{self._frame}"

    def _caption(self) -> str:
        return f"Risk by the {self.model} model, for review only."


def rank(
    graph: GraphSource,
    features: UserTable,
    labels: UserTable = None,
    *,
    model: str | None = None,
    feature_set: str = "all",
    label_column: str | None = None,
    save: str | PathLike[str] | None = None,
    load: str | PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Ranking:
    """Score every user's risk, with reasons, for a person to review.

    Risk estimates the chance of a harmful label for a user who is drawn as the labelled ones were. The call trains a
    model on `labels`, or applies a saved one. It takes time in proportion to the edges and users, times the features.
    Saving the default model trains it a second time, for use on other graphs.

    Args:
        graph: A graph, a data frame of edges, or files that `read_graph` reads.
        features: A file, data frame or result whose first column is the user id. With None, only the graph counts.
        labels: A file, data frame or result with the user id and a label, or a dictionary of labels.
        model: `neighbourhood`, which is the default, `boosting` or `graphsage`.
        feature_set: `all`, `user+glove`, `glove` or `user`.
        label_column: The column of `labels` to use, if it is neither `label` nor the second.
        save: A folder to write the trained model to.
        load: A folder that `save` wrote. It takes the place of the labels and of the other options of training.
        seed: The random seed of the model.
        threads: The number of threads, by default one for each core. It does not change the result.

    Returns:
        Every user with their risk and reasons, highest risk first. `immunize` takes it as `source_weights`.

    Examples:
        >>> import sparseshield as ss
        >>> ring = ss.Graph.from_edges([(user, (user + 1) % 20) for user in range(20)])
        >>> features = pl.DataFrame({"user": range(20), "anger": [0.1] * 10 + [0.9] * 10})
        >>> labels = {user: user >= 10 for user in range(0, 20, 2)}
        >>> risks = ss.users.rank(ring, features, labels, model="graphsage").risks
        >>> risks["15"] > 0.5 > risks["5"]
        True
    """
    started = time.perf_counter()
    seed = at_least(0, seed, "the seed")
    threads = thread_count(threads)
    if load is not None:
        if labels is not None or save is not None or model is not None or label_column or feature_set != "all":
            raise InputError("a saved model is used as it is: give it no labels, model, feature set or place to save")
        return _rank_by_saved_model(graph, features, Path(load), started)

    if labels is None:
        raise InputError("give labels to train on, or a saved model to load")
    kind = model_name(model or DEFAULT)
    check_folder(save)
    data, labelled = join(graph, features, labels, label_column)
    check_classes(labelled, 2, "a model needs 2", name_of(labels, "labels"))
    with single_threaded_blas(), progress.task("Training"):
        prepared = load_kind(kind)(data.with_feature_set(feature_set), seed)
        fitted = prepared.fit(labelled, threads)
        table = _risk_table(prepared, fitted)
        if save is not None:
            save_model(Path(save), _to_save(kind, prepared, fitted, labelled, threads))
    seconds = time.perf_counter() - started
    return Ranking(table, kind, is_new_graph=False, seed=seed, graph=data.graph.describe(), seconds=seconds)


def _rank_by_saved_model(graph: GraphSource, features: UserTable, folder: Path, started: float) -> Ranking:
    saved = load_model(folder)
    data, _ = join(graph, features, None)
    data = data.with_features(saved.features)
    is_new_graph = _graph_key(data) != saved.graph_key
    fitted = saved.transductive if saved.transductive and not is_new_graph else saved.inductive
    with single_threaded_blas(), reporting_damage(folder):
        table = _risk_table(load_kind(saved.kind)(data, saved.seed, saved.preprocessing), fitted)
    return Ranking(table, saved.kind, is_new_graph, saved.seed, data.graph.describe(), time.perf_counter() - started)


def _to_save(kind: str, model: Base, fitted: Arrays, labelled: Labelled, threads: int) -> SavedModel:
    """A new graph has no labels and other communities, so a model that leans on those is trained again without."""
    return SavedModel(
        kind=kind,
        features=model.data.names,
        graph_key=_graph_key(model.data),
        seed=model.seed,
        preprocessing=model.preprocessing,
        inductive=model.fit(labelled, threads, inductive=True) if model.is_transductive else fitted,
        transductive=fitted if model.is_transductive else {},
    )


def _graph_key(data: Dataset) -> str:
    """Hash the users and edges. Unlike the graph's fingerprint, this ignores probabilities, which no model uses."""
    digest = hashlib.sha256(data.users.str.join("\0").item().encode())
    for array in (data.graph.offsets, data.graph.heads):
        digest.update(array.data)
    return digest.hexdigest()[:16]


def _risk_table(model: Base, fitted: Arrays) -> pl.DataFrame:
    users = model.data.users
    frames = [
        pl.DataFrame({"margin": batch.margins, "reasons": reasons(batch.topics, batch.contributions, batch.levels)})
        for batch in model.explain_in_batches(fitted, np.arange(len(users)))
    ]
    table = pl.concat(frames).insert_column(0, users).sort("margin", descending=True, maintain_order=True)
    risks = pl.Series("risk", expit(table["margin"].to_numpy().astype(np.float64)))
    return table.select("user", risks.round_sig_figs(_SIGNIFICANT_DIGITS), "reasons")
