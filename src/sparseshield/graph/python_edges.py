"""Edges as Python objects hold them, with any attributes, and the graph that they make."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from sparseshield import pseudonyms
from sparseshield.errors import InputError
from sparseshield.graph.arrays import GraphArrays
from sparseshield.graph.assembly import COUNT_COLUMNS, graph_from_frame, oriented
from sparseshield.graph.network import Floats
from sparseshield.graph.own_nodes import TEXT_NODES, OwnNodes
from sparseshield.graph.probability import attributes
from sparseshield.graph.probability.models import GIVEN, Probability, is_array, is_model, model_name
from sparseshield.tables import plain_name, shown

_SAMPLE_EDGES = 1000  # edges that show what an unknown attribute holds
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PythonEdges:
    """The common form to which rows, data frames, matrices, NetworkX and igraph are converted."""

    sources: pl.Series
    targets: pl.Series
    attributes: Mapping[str, Any]  # a value for each edge
    users: pl.Series  # may add those without edges
    own_nodes: OwnNodes
    is_directed: bool = True

    def graph(self, probability: Probability | None) -> GraphArrays:
        columns = {"source": self.sources, "target": self.targets}
        for name, values in self.attributes.items():
            if name.lower() in ("weight", *COUNT_COLUMNS):
                columns[name.lower()] = pl.Series(_numbers(values, name))
        model, given = self._model_or_given(probability)
        if given is not None:
            columns["probability"] = pl.Series(given)
        edges = _with_weights_read(pl.DataFrame(columns), model)
        if "probability" in edges.columns and model in (None, GIVEN):
            check_probabilities(edges)
        elif model is None:
            self._warn_of_unused_fractions()
        graph = graph_from_frame(oriented(edges, reverse=False, undirected=not self.is_directed), model, self.users)
        own_nodes = TEXT_NODES if pseudonyms.in_use() else self.own_nodes  # they would give the users away
        return replace(graph, users=graph.users.with_own_nodes(own_nodes))

    def _model_or_given(self, probability: Any) -> tuple[str | None, Floats | None]:
        """Return the model that was asked for, and the edges' own probabilities. Either or both may be None."""
        if is_array(probability):
            return None, attributes.probability_array(probability, len(self.sources))
        if isinstance(probability, str) and not is_model(probability):
            return None, _numbers(self.attributes[self._attribute_called(probability)], probability)
        model = None if probability is None else model_name(probability)
        if model not in (None, GIVEN):
            if probability in self.attributes:
                _log.warning("using the model %s; to use the attribute of that name, give it as an array", model)
            return model, None
        name = attributes.probability_attribute(self.attributes)
        return model, None if name is None else _numbers(self.attributes[name], name)

    def _attribute_called(self, wanted: str) -> str:
        if wanted in self.attributes:
            return wanted
        alike = [name for name in self.attributes if plain_name(name) == plain_name(wanted)]
        if len(alike) != 1:
            present = ", ".join(map(shown, list(self.attributes)[:10])) or "none"
            raise InputError(f"the edges have no attribute {wanted!r} (they have {present}), {attributes.NOR_A_MODEL}")
        return alike[0]

    def _warn_of_unused_fractions(self) -> None:
        for name, values in self.attributes.items():
            sample = [value for value in islice(values, _SAMPLE_EDGES) if value is not None]
            are_numbers = all(isinstance(value, Real) for value in sample)
            if are_numbers and attributes.looks_like_probabilities(np.array(sample)):
                _log.warning("%s", attributes.unused_fractions_warning(name))


def check_probabilities(edges: pl.DataFrame) -> None:
    """Refuse the first edge whose probability is missing or outside 0 to 1."""
    faulty = edges.filter(~pl.col("probability").is_between(0, 1))
    if faulty.is_empty():
        return
    source, target, value = faulty.select("source", "target", "probability").row(0)
    edge = f"the edge {pseudonyms.of_user(source)!r} → {pseudonyms.of_user(target)!r}"
    if np.isnan(value):
        raise InputError(f"{edge} has no probability; give one for every edge, or choose a model")
    raise InputError(
        f"{edge} has the probability {value}, which is outside 0 to 1; "
        "if these are not probabilities, choose a model such as probability='weighted-cascade'"
    )


def _numbers(values: Iterable[Any], name: str) -> Floats:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"an edge's {name} must be a number: {error}") from error
    if numbers.ndim != 1:
        raise InputError(f"an edge's {name} must be one number, not several")
    return numbers


def _with_weights_read(edges: pl.DataFrame, model: str | None) -> pl.DataFrame:
    """As in files, weights are counts if all are whole numbers from 1 up, and otherwise probabilities."""
    if "weight" not in edges.columns:
        return edges
    weights = edges["weight"].to_numpy()
    are_counts = model != GIVEN and ((weights >= 1) & (weights == np.floor(weights))).all()
    meaning = "count" if are_counts else "probability"
    return edges if meaning in edges.columns else edges.rename({"weight": meaning})
