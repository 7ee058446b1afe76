"""Reading a table of labelled posts."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from sparseshield.detect.columns import LANGUAGE_NAMES, find_text_column, text_names
from sparseshield.detect.scores import Mask
from sparseshield.errors import InputError
from sparseshield.inputs import Location, find_input
from sparseshield.progress import task
from sparseshield.tables import plain_name, read_table_batches, shown

LABEL_NAMES = ("label", "labels", "harmful", "label_gold", "class", "hate", "is_hate", "toxic", "is_toxic", "y")
_HARMS = ("hate", "hateful", "hatespeech", "harmful", "toxic", "offensive", "abusive", "abuse", "sexist", "racist")
_YES = ("1", "true", "t", "yes", "y")
_NO = (
    "0",
    "false",
    "f",
    "no",
    "n",
    "normal",
    "neither",
    "none",
    "harmless",
    "ok",
    "clean",
    "safe",
    "benign",
    "neutral",
)
_NEGATIONS = tuple(prefix + harm for prefix in ("not", "non", "no") for harm in _HARMS)
_MISSING = ("", "nan", "na", "n/a", "null")
_MAX_LABELS = 1000
_LABELS_LISTED = 8  # in a message


def read_labelled(
    location: Location,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    harmful: Sequence[str] | None = None,
) -> pl.DataFrame:
    """Read a table as the columns `text` and `label`, which is true for a harmful post."""
    return pl.concat(labelled_batches(location, text_column=text_column, label_column=label_column, harmful=harmful))


def labelled_batches(
    location: Location,
    *,
    text_column: str | None,
    label_column: str | None,
    harmful: Sequence[str] | None,
    groups: Sequence[str] = (),
    with_language: bool = False,
) -> Iterator[pl.DataFrame]:
    """Yield batches of `text`, `label`, and `group 0`, `group 1` and so on for the columns that `groups` names.

    Rows without a label are left out, with a warning. Without `harmful`, labels must be plain yeses and noes. With it,
    every label that it does not list is harmless.
    """
    source = find_input(location)
    label_names = LABEL_NAMES if label_column is None else (label_column,)
    wanted = _harmful_spellings(harmful)
    seen: Counter[str] = Counter()
    with task("Reading", source.size) as advance:
        for table in read_table_batches(
            source, names=[*label_names, *groups], text=text_names(text_column), advance=advance
        ):
            texts = table.frame[find_text_column(table, text_column)]
            column = table.require(label_names, "name the column of labels with --label-column")
            cells = table.frame[column].fill_null("")
            counts = dict(cells.value_counts().iter_rows())
            meanings = {cell: _meaning(_spelling(cell), wanted) for cell in counts}
            for cell, count in counts.items():
                seen[_spelling(cell)] += count
            if len(seen) > _MAX_LABELS:
                cause = f"column {shown(column)} has over {_MAX_LABELS} values; name the labels with --label-column"
                raise InputError(cause, file=table.file)
            unknown = [cell for cell, meaning in meanings.items() if meaning is None and _spelling(cell)]
            harms = sorted(set(seen) & set(_HARMS))
            if wanted is None and len(harms) > 1:
                raise InputError(f"say with --harmful which of {', '.join(harms)} to flag", file=table.file)
            remedy = f"is not a known label; say with --harmful which of {_listed(seen)} mean harmful"
            table.reject(cells.is_in(unknown), column, remedy)
            columns = {"text": texts, "label": cells.replace_strict(meanings, return_dtype=pl.Boolean)}
            columns |= {f"group {index}": table.frame[table.require([name])] for index, name in enumerate(groups)}
            language = table.find(LANGUAGE_NAMES) if with_language else None
            if language:
                columns["language"] = table.frame[language]
            yield pl.DataFrame(columns).drop_nulls("label")
    blank = seen.pop("", 0)
    if blank:
        logging.getLogger(__name__).warning("%s: rows left out for having no label: %d", source, blank)
    if not seen:
        raise InputError("no row has a label", file=source.name)
    absent = sorted((wanted or set()) - set(seen))
    if absent:
        raise InputError(f"no row is labelled {shown(absent[0])}; the labels are {_listed(seen)}", file=source.name)


def as_labels(labels: Iterable[bool | int], count: int) -> Mask:
    """Check and convert labels that were given from Python, one for each of `count` texts."""
    values = np.asarray(labels if hasattr(labels, "__len__") else list(labels))
    if values.shape != (count,):
        raise InputError(f"there are {count:,} texts but {values.size:,} labels")
    if not np.isin(values, (0, 1)).all():
        raise InputError("labels must be true or false, or 1 or 0")
    return values.astype(bool)


def check_seed(seed: int) -> None:
    """Refuse a seed for splitting labelled posts that scikit-learn would not take."""
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}, not {seed}")


def _harmful_spellings(harmful: Sequence[str] | None) -> set[str] | None:
    if not harmful:
        return None
    labels = [harmful] if isinstance(harmful, str) else harmful
    return {_spelling(str(label)) for label in labels}


def _spelling(label: str) -> str:
    """Give "Not Hate" and "not_hate" one spelling, and likewise "1" and "1.0". A missing label is empty."""
    if label.strip().lower() in _MISSING:
        return ""
    try:
        return f"{float(label.replace(',', '.')):g}"
    except ValueError:
        return plain_name(label) or label.strip()


def _meaning(label: str, harmful: set[str] | None) -> bool | None:
    """Say whether a label means harmful, or return None if it is missing or unknown."""
    if not label:
        return None
    if harmful is not None:
        return label in harmful
    if label in _YES + _HARMS:
        return True
    if label in _NO + _NEGATIONS:
        return False
    return None


def _listed(seen: Counter[str]) -> str:
    return ", ".join(shown(label) for label, _ in seen.most_common(_LABELS_LISTED) if label)
