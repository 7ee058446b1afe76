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
from sparseshield.users.risk.dataset import Dataset, Labelled, check_classes, join
from sparseshield.users.risk.kinds import DEFAULT, load_kind, model_name
from sparseshield.users.risk.kinds.base import Base
from sparseshield.users.risk.reasons import reasons
from sparseshield.users.risk.scaling import Arrays
from sparseshield.users.risk.settings import repeatable_sums
from sparseshield.users.risk.storage import Saved, blaming, load_model, save_model
from sparseshield.users.user_tables import UserTable, name_of

_SHOWN = 10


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
        """`user`, `risk` and `reasons`."""
        return self._frame

    def write(self, path: str | PathLike[str]) -> None:
        """As .csv, .tsv, .jsonl or .parquet, for its owner alone."""
        write_table(self._frame, path, private=True)

    def to_dict(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self).items() if name != "_frame"}
        return {"user_count": len(self._frame), "top": self._frame.head(_SHOWN).to_dicts()} | facts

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
    """Train on the labels and score every user, or `load` a folder that `save` wrote and score without labels.

    Risk estimates the chance of a harmful label, were the user drawn as the labelled ones were.
    """
    started = time.perf_counter()
    seed, threads = at_least(0, seed, "the seed"), thread_count(threads)
    if load is not None:
        if labels is not None or save is not None or model is not None or label_column or feature_set != "all":
            raise InputError("a saved model is used as it is: give it no labels, model, feature set or place to save")
        saved = load_model(Path(load))
        data = join(graph, features, None)[0].with_features(saved.features)
        is_new = _home_key(data) != saved.home_key
        with repeatable_sums(), blaming(Path(load)):
            view = load_kind(saved.kind)(data, saved.seed, saved.recipe)
            table = _table(view, saved.portable if is_new else saved.home or saved.portable)
        return Ranking(table, saved.kind, is_new, saved.seed, data.graph.describe(), time.perf_counter() - started)

    if labels is None:
        raise InputError("give labels to train on, or a saved model to load")
    kind = model_name(model or DEFAULT)
    check_folder(save)
    data, labelled = join(graph, features, labels, label_column)
    check_classes(labelled, 2, "a model needs 2", name_of(labels, "labels"))
    with repeatable_sums(), progress.task("Training"):
        view = load_kind(kind)(data.with_feature_set(feature_set), seed)
        fitted = view.fit(labelled, threads)
        table = _table(view, fitted)
        if save is not None:
            save_model(Path(save), _to_save(kind, view, fitted, labelled, threads))
    return Ranking(table, kind, False, seed, data.graph.describe(), time.perf_counter() - started)


def _to_save(kind: str, view: Base, fitted: Arrays, labelled: Labelled, threads: int) -> Saved:
    """A new graph has no labels and other communities, so a model that leans on those is trained again without."""
    portable, home = (view.fit(labelled, threads, portable=True), fitted) if view.learns_places else (fitted, {})
    return Saved(kind, view.data.names, _home_key(view.data), view.seed, view.recipe, portable, home)


def _home_key(data: Dataset) -> str:
    """Unlike the graph's fingerprint, it ignores probabilities, which no model uses."""
    digest = hashlib.sha256(data.users.str.join("\0").item().encode())
    for array in (data.graph.offsets, data.graph.heads):
        digest.update(array.data)
    return digest.hexdigest()[:16]


def _table(view: Base, fitted: Arrays) -> pl.DataFrame:
    parts = [
        pl.DataFrame({"risk": part.margins, "reasons": reasons(part.topics, part.contributions, part.levels)})
        for part in view.in_parts(fitted, np.arange(len(view.data.users)))
    ]
    table = pl.concat(parts).insert_column(0, view.data.users).sort("risk", descending=True, maintain_order=True)
    return table.with_columns(risk=pl.Series(expit(table["risk"].to_numpy().astype(np.float64))).round_sig_figs(6))
