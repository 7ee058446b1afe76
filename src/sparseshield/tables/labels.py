"""People's own verdicts on posts: a label in words, or a score."""

from dataclasses import replace

import polars as pl

from sparseshield.tables.cells import blanked, caseless, to_numbers, without_missing
from sparseshield.tables.table import Table, plain_name

# A spreadsheet writes its Booleans in the language of its menus.
_TRUE = ("true", "t", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "f", "falsch", "faux", "falso", "onwaar")
_HARMS = ("harmful", "hate", "hateful", "hatespeech")
_NEGATIONS = tuple(prefix + harm for prefix in ("not", "non", "no") for harm in _HARMS)
_MEANINGS = {
    **dict.fromkeys((*_TRUE, "yes", "y", *_HARMS), 1.0),
    **dict.fromkeys((*_FALSE, "no", "n", "harmless", "normal", *_NEGATIONS), 0.0),
}
NOT_A_SCORE = "is neither a score from 0 to 1 nor a label such as yes or no"


def label_score(word: str) -> float | None:
    """Return 1 for a word that means harmful, 0 for one that means harmless, and None for any other.

    >>> [label_score(word) for word in ("Yes.", "not hateful", "offensive")]
    [1.0, 0.0, None]
    """
    return _MEANINGS.get(plain_name(caseless(word)))


def to_scores(table: Table, column: str, cause: str = NOT_A_SCORE) -> pl.Series:
    """Read a column as scores from 0 to 1, with 1 for yes and 0 for no. An empty cell, `NA` and the like are null."""
    cells = table.frame[column]
    words = cells.filter(cells.cast(pl.Float64, strict=False).is_null() & ~cells.str.contains("[0-9]")).unique()
    meanings = {word: score for word in words if (score := label_score(word)) is not None}
    labels = cells.replace_strict(meanings, default=None, return_dtype=pl.Float64)
    others = blanked(cells, labels.is_not_null())
    table.reject(without_missing(others).str.contains("^[^0-9]+$").fill_null(False), column, cause)
    scores = to_numbers(replace(table, frame=others.to_frame()), column).fill_null(labels)
    table.reject((~scores.is_between(0, 1)).fill_null(False), column, cause)
    return scores
