"""Tables with a row for each user: labels and features, as files or data frames, and the paper's own files."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from sparseshield import progress, pseudonyms
from sparseshield.errors import InputError
from sparseshield.graph.user_ids import as_ids
from sparseshield.inputs import Input, find_input
from sparseshield.results import Result
from sparseshield.tables import Table, plain_name, read_table_batches, shown, to_ids, to_numbers, to_times
from sparseshield.tables.cells import without_missing
from sparseshield.times import SECOND

UserTable = Any  # a path, a result, or a Polars or pandas data frame; for labels, also a dictionary

MAX_FEATURES = 10_000
_USER_NAMES = ("user", "userid", "id", "account", "accountid", "author", "authorid", "node", "nodeid", "did")
_ROW_NUMBER_NAMES = ("column_1", "Unnamed: 0")  # as pandas and R write them
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_LABELS = _TRUTHS | {"1": True, "1.0": True, "1,0": True, "0": False, "0.0": False, "0,0": False}
_LABELS |= {"hateful": True, "normal": False, "suspended": True, "active": False}
_UNLABELLED = "other"
_ALWAYS_LEAKS = re.compile(r"label|hatefulvotes|hateneigh|normalneigh|is(50|63)2?")  # as plain names
_TALLIES = ("votes", "agreement", "needed")  # what `users labels` writes beside `hateful_votes`
_TOTALS = ("total", "totals", "grandtotal", "sum")  # any of which may be a user
_DATE = r"^[0-9]{1,4}[-/. ]\w{1,9}[-/. ][0-9]{2,4}([ T]|$)|[0-9]:[0-9]{2}"
_GROUPED_DIGITS = r"^[0-9]{1,3}([. ][0-9]{3})+$"  # such as 1.234.567, which looks like a date

# The paper's files.
_GLOVE_SIZE = 300
_TRAIT_COUNT = 20
_PAPER_NON_FEATURES = re.compile(r"hate|hashtags|is[_ ].*", re.IGNORECASE)  # elsewhere a score, a count and traits

_log = logging.getLogger(__name__)


def read_labels(source: UserTable, *, column: str | None = None) -> pl.DataFrame:
    """Return `user` and a Boolean `label`, with each labelled user once.

    A label is 0/1, true/false, yes/no, hateful/normal or suspended/active; `other` and an empty cell are unlabelled.
    It is in `column`, or else in `label`, in the paper's `hate`, or in the second column. In the paper's
    `users_neighborhood_anon.csv`, `column="suspended"` reads `is_63_2`.

    >>> read_labels({"ann": "Hateful", "bob": 0, "cy": "other"}).rows()
    [('ann', True), ('bob', False)]
    """
    frame = _labels([_label_cells(batch, column) for batch in _batches(source, "labels")]).frame
    return frame.rename({frame.columns[1]: "label"})


def read_features(source: UserTable) -> pl.DataFrame:
    """Return `user` and a column of numbers for each feature, with null where a value is missing.

    True and false become 1 and 0, and dates Unix seconds. Columns that hold or leak a label are left out: `label`, the
    tallies of `users labels`, and the paper's `hate`, `hate_neigh`, `normal_neigh` and `is_*`. So is its `hashtags`,
    which is text.

    >>> read_features(pl.DataFrame({"id": [7], "posts": ["12"], "verified": [True], "label": [1]})).to_dicts()
    [{'user': '7', 'posts': 12.0, 'verified': 1.0}]
    """
    return _features([_numbers(batch, pl.Float64) for batch in _batches(source, "features")])


def read_features_and_labels(
    features: UserTable, labels: UserTable, column: str | None
) -> tuple[pl.DataFrame | None, Table | None]:
    """Read whichever is not None, and both in one pass if they are one file.

    The labels keep their line numbers and their column's name.
    """
    is_one_file = labels is not None and (
        features is labels or name_of(features, "features") == name_of(labels, "labels")
    )
    label_batches = []
    if labels is not None and not is_one_file:
        label_batches = [_label_cells(batch, column) for batch in _batches(labels, "labels")]
    feature_batches = []
    if features is not None:
        for batch in _batches(features, "features"):
            label_name = None
            if is_one_file:
                label_batches.append(_label_cells(batch, column))
                label_name = label_batches[-1].frame.columns[1]
            feature_batches.append(_numbers(batch, pl.Float32, label=label_name))
    frame = _features(feature_batches) if feature_batches else None
    table = _labels(label_batches) if label_batches else None
    return frame, table


def name_of(source: UserTable, role: str) -> str:
    """Return what a message calls a table: its file, or else its role."""
    return str(source) if isinstance(source, str | PathLike | Input) else f"the {role}"


def frame_as_table(frame: pl.DataFrame, name: str) -> Table:
    """Number a frame's rows from 1, so that a message can point at one."""
    return Table(name, frame, pl.int_range(1, frame.height + 1, eager=True))


def answer_words(cells: pl.Series) -> pl.Series:
    """Bring what people typed as a label or a vote into one spelling."""
    return without_missing(cells).str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")


def _labels(parts: list[Table]) -> Table:
    table = _joined(parts)
    name = table.frame.columns[1]
    words = answer_words(table.frame[name]).replace(_UNLABELLED, None)
    labels = words.replace_strict(_LABELS, default=None, return_dtype=pl.Boolean)
    numbers = words.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)  # 1.00, or NumPy's 1.0e+00
    labels = labels.fill_null(numbers.replace_strict({0.0: False, 1.0: True}, default=None, return_dtype=pl.Boolean))
    faulty = words.is_not_null() & labels.is_null()
    if not table.has_header and len(faulty) > 1 and faulty[0] and words[0].replace("_", "").isalpha():
        _log.warning("%s, line %d: taking this row for a header", table.file, table.lines[0])
        faulty[0] = False
    table.reject(faulty, name, "is not a label; write 0/1, true/false or hateful/normal, or leave the cell empty")
    table = replace(table, frame=table.frame.with_columns(labels)).filter(labels.is_not_null())
    conflicts = table.frame.select(pl.col(name) != pl.col(name).first().over("user")).to_series()
    table.reject(conflicts, "user", "has conflicting labels: another stands further up; keep one")
    return table.filter(table.frame["user"].is_first_distinct())


def _features(parts: list[Table]) -> pl.DataFrame:
    table = _joined(parts)
    if table.frame["user"].is_duplicated().any():
        table = table.filter(table.frame.select(pl.struct(pl.all()).is_first_distinct()).to_series())
        table.reject(~table.frame["user"].is_first_distinct(), "user", "has other features further up; keep one row")
    _refuse_row_of_totals(table)
    return table.frame


def _refuse_row_of_totals(table: Table) -> None:
    last_user = table.frame[-1, 0]
    if plain_name(last_user) not in _TOTALS and last_user not in _pseudonyms_of_totals():
        return
    last_values = table.frame[-1, 1:].to_numpy()
    sums = table.frame[:-1, 1:].sum().to_numpy()
    if (np.isclose(last_values, sums, rtol=1e-3) & (sums != 0)).any():
        raise InputError("this row holds totals, not a user; remove it", file=table.file, line=table.lines[-1])


def _pseudonyms_of_totals() -> list[str]:
    """A pseudonym hides how its word was written, so each likely spelling is tried."""
    words = (*_TOTALS, "grand total")
    return [pseudonyms.of_user(spelt) for word in words for spelt in (word, word.title(), word.upper())]


def _batches(source: UserTable, role: str) -> Iterator[Table]:
    """Yield the table in batches, with the checked ids in a first column `user`."""
    if not isinstance(source, str | PathLike | Input):
        yield _with_user_column(frame_as_table(as_frame(source, role), name_of(source, role)))
        return
    file = source if isinstance(source, Input) else find_input(source)
    names = None
    with progress.task(f"Reading {role}", file.size) as advance:
        for batch in read_table_batches(file, names=(*_USER_NAMES, "label"), advance=advance):
            names = names or _content_names(batch, file.suffix) or batch.frame.columns
            batch.frame.columns = names
            yield _with_user_column(batch)


def as_frame(source: UserTable, role: str) -> pl.DataFrame:
    """Convert a table that is in memory. A message calls it by its `role`."""
    if isinstance(source, Mapping) and role == "labels":
        cells = [None if label is None else str(label) for label in source.values()]
        return pl.DataFrame(
            {"user": as_ids(source), "label": cells}, schema=dict.fromkeys(("user", "label"), pl.String)
        )
    if isinstance(source, Result):
        return source.to_polars()
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if not hasattr(source, "to_numpy") or not hasattr(source, "columns"):
        if hasattr(source, "to_frame"):  # a series
            return as_frame(source.to_frame(), role)
        raise InputError(f"the {role} must be a file or a data frame, not a {type(source).__name__}")
    return _from_pandas(source)


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Convert column by column, since `pl.from_pandas` needs PyArrow for text."""
    if frame.index.name is not None or frame.index.dtype.kind not in "iu" or frame.shape[1] == 1:
        frame = frame.reset_index()  # the index holds the ids
    columns = {}
    for name, cells in frame.items():
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biufM":  # truths, numbers and dates
            columns[str(name)] = pl.Series(cells.to_numpy())
        else:
            texts = [None if missing else str(cell) for cell, missing in zip(cells, cells.isna(), strict=True)]
            columns[str(name)] = pl.Series(texts, dtype=pl.String)
    return pl.DataFrame(columns)


def _content_names(table: Table, suffix: str) -> list[str] | None:
    """Name the columns of one of the paper's `.content` files, or return None for any other table.

    Those files have no header. A row holds an id, perhaps 20 traits, a word vector, and the label.
    """
    count = table.frame.width - 2
    if table.has_header or count < 1 or not table.frame.height:
        return None
    last = table.frame[0, -1] or ""
    ends_in_label = last.lower() in ("hateful", "normal", _UNLABELLED)
    has_papers_shape = count in (_GLOVE_SIZE, _GLOVE_SIZE + _TRAIT_COUNT) and last.isalpha()
    if not (suffix == ".content" or ends_in_label or has_papers_shape):
        return None
    glove = [f"{index}_glove" for index in range(_GLOVE_SIZE)] if count >= _GLOVE_SIZE else []
    return ["user", *(f"trait_{index}" for index in range(count - len(glove))), *glove, "label"]


def _with_user_column(table: Table) -> Table:
    if not 2 <= table.frame.width <= MAX_FEATURES + 1:
        cause = f"a row must hold a user id and 1 to {MAX_FEATURES:,} values, not {table.frame.width - 1:,}"
        raise InputError(cause, file=table.file)
    first = table.frame.columns[0]
    user = table.find(("user", "userid")) or first
    if "user" not in table.frame.columns and plain_name(first) in _USER_NAMES:
        user = first
    if user == "hate_neigh":
        raise InputError("the column user_id is missing; the first column must be the user id", file=table.file)
    ids = table.frame[user]
    ids = pl.Series(user, as_ids(ids), pl.String) if ids.dtype.is_float() else ids.cast(pl.String)
    ids = pseudonyms.of_users(to_ids(replace(table, frame=ids.to_frame()), user))
    row_numbers = [first] if first in _ROW_NUMBER_NAMES else []
    return replace(table, frame=table.frame.drop({user, *row_numbers}).insert_column(0, ids.alias("user")))


def _joined(parts: list[Table]) -> Table:
    frame = pl.concat(part.frame for part in parts)
    if not frame.height:
        raise InputError("the table has no rows", file=parts[0].file)
    return replace(parts[0], frame=frame, lines=pl.concat(part.lines for part in parts))


def _label_cells(table: Table, column: str | None) -> Table:
    """Keep `user` and the column of labels, as text."""
    if column is not None:
        name = table.require([column, "is_63_2"] if column == "suspended" else [column])
    else:
        is_papers = {"hate", "hate_neigh"} <= set(table.frame.columns)
        name = table.find(["label"]) or ("hate" if is_papers else table.frame.columns[1])
    if name == "user":
        raise InputError("the column of user ids cannot be the label", file=table.file)
    return replace(table, frame=pl.DataFrame([table.frame["user"], table.frame[name].cast(pl.String)]))


def _feature_names(columns: list[str]) -> list[str]:
    plain = {name: plain_name(name) for name in columns}
    is_papers = not {"hateneigh", "is632"}.isdisjoint(plain.values())
    has_tallies = "hatefulvotes" in plain.values()
    return [
        name
        for name in columns
        if not _ALWAYS_LEAKS.fullmatch(plain[name])
        and not (is_papers and _PAPER_NON_FEATURES.fullmatch(name))
        and not (has_tallies and plain[name] in _TALLIES)
    ]


def _numbers(table: Table, dtype: type[pl.Float32 | pl.Float64], label: str | None = None) -> Table:
    """Keep `user` and the features, as numbers."""
    names = [name for name in _feature_names(table.frame.columns[1:]) if name != label]
    if not names:
        raise InputError("the table has no features, only users and labels", file=table.file)
    for name, kind in table.frame.schema.items():
        if kind.is_nested() or kind == pl.Object:
            raise InputError(f"column {shown(name)} holds lists; give each number a column", file=table.file)
    not_numbers = pl.selectors.date() | pl.selectors.datetime() | pl.selectors.categorical() | pl.selectors.enum()
    cells = table.frame[names].cast({not_numbers: pl.String})
    numbers = cells.cast(dtype, strict=False)
    # One cast serves plain columns; only the others are parsed cell by cell.
    usable_counts = np.isfinite(numbers.to_numpy()).sum(axis=0) + cells.null_count().to_numpy()[0]
    for name, usable_count in zip(names, usable_counts, strict=True):
        if usable_count == len(cells) and (name, "comma") not in table.notes:
            continue
        text = replace(table, frame=cells[name].cast(pl.String).to_frame())
        values = _parsed(text, name).cast(dtype).alias(name)
        numbers = numbers.with_columns(values)
        text.reject(values.is_infinite().fill_null(False), name, "is too large")
    return replace(table, frame=numbers.insert_column(0, table.frame["user"]))


def _parsed(table: Table, name: str) -> pl.Series:
    """Read a column as truths or as dates if most of its cells look so, and otherwise as numbers."""
    cells = without_missing(table.frame[name])
    truths = cells.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
    if truths.count() * 2 > cells.count():
        truths = truths.fill_null(cells.replace_strict(_LABELS, default=None, return_dtype=pl.Boolean))
        table.reject(cells.is_not_null() & truths.is_null(), name, "is neither true nor false")
        return truths
    is_mostly_dates = cells.str.contains(_DATE).sum() * 2 > cells.count()
    if is_mostly_dates and not cells.str.contains(_GROUPED_DIGITS).all():
        return to_times(table, name) / SECOND
    try:
        return to_numbers(table, name)
    except InputError as error:
        if not error.cause.endswith("is not a number"):
            raise
        cause = f"{error.cause}; features are numbers, true/false or dates, so mend the cell or remove the column"
        raise InputError(cause, file=error.file, line=error.line) from None
