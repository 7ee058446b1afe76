"""Ids and numbers from the text of a column."""

import logging
import unicodedata

import polars as pl

from sparseshield.tables.table import Table, shown

MISSING_VALUES = ["", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null"]
ROUNDED_ID = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$"
_NESTED = r"""(?s)^(\{\s*(["'].*)?\}|\[\s*(["'{\[0-9].*)?\])$"""  # as JSON or Python writes an object or a list
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2},[0-9]{3}$"
_POINT_DECIMAL = r"^[-+]?([1-9][0-9]{0,2}(,[0-9]{3})+|[0-9]*)(\.[0-9]*)?([eE][-+]?[0-9]+)?$"
_COMMA_DECIMAL = r"^[-+]?([1-9][0-9]{0,2}(\.[0-9]{3})+|[0-9]*)(,[0-9]+)?([eE][-+]?[0-9]+)?$"


def to_ids(table: Table, column: str) -> pl.Series:
    """Check that a column has an id in every row, in a few vectorised passes.

    It warns, once for a file, of ids that a spreadsheet has rounded.

    Args:
        table: The table, or one batch of it.
        column: The column's name, as `Table.find` gives it.

    Returns:
        The ids, as text.

    Examples:
        >>> table = Table("users.csv", pl.DataFrame({"user": ["007", "7"]}), pl.Series([2, 3]))
        >>> to_ids(table, "user").to_list()
        ['007', '7']
    """
    ids = table.frame[column]
    if ids.has_nulls():
        table.reject(ids.is_null(), column, "is empty; give an id, or remove the row if it is a total or a note")
    every_id = ids.str.join("").item()
    if "{" in every_id or "[" in every_id:
        table.reject(ids.str.contains(_NESTED), column, "is an object or a list, not an id; give the id a column")
    worth_a_search = (column, "rounded") not in table.notes and "+" in every_id
    if worth_a_search and (rounded := ids.str.contains(ROUNDED_ID)).any():
        table.notes[column, "rounded"] = True
        row = rounded.arg_true()[0]
        logging.getLogger(__name__).warning(
            "%s, line %d: the id %s looks rounded by a spreadsheet, which merges different users; export ids as text",
            table.file,
            table.lines[row],
            shown(ids[row]),
        )
    return ids


def to_numbers(table: Table, column: str, *, required: bool = False) -> pl.Series:
    """Read a column as numbers, with decimal points or commas, grouped thousands or percent signs.

    Plain numbers cost one cast; other spellings take several more passes. `1,234` is refused unless another value in
    the column shows what the comma means.

    Args:
        table: The table, or one batch of it.
        column: The column's name, as `Table.find` gives it.
        required: Refuse an empty cell, `NA` and the like, which otherwise give null.

    Returns:
        Finite Float64 values.

    Examples:
        >>> table = Table("risk.csv", pl.DataFrame({"risk": ["0,5", "25%", "NA"]}), pl.Series([2, 3, 4]))
        >>> to_numbers(table, "risk").to_list()
        [0.5, 0.25, None]
    """
    cells = table.frame[column]
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count() or (column, "comma") in table.notes or not numbers.is_finite().all():
        cells = without_missing(cells)
        numbers = _spelled_numbers(table, column, cells)
        table.reject(cells.is_not_null() & ~numbers.is_finite().fill_null(False), column, "is not a number")
    if required and numbers.has_nulls():
        table.reject(numbers.is_null(), column, "gives no number; fill it in or remove the row")
    return numbers


def without_missing(cells: pl.Series) -> pl.Series:
    """Strip the cells, and make null those that say that there is no value."""
    bare = cells.str.strip_chars()
    return blanked(bare, bare.str.to_lowercase().is_in(MISSING_VALUES))


def caseless(spelling: str) -> str:
    """Fold a text for Unicode's compatibility caseless match, and drop invisible characters and extra spaces."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", spelling).casefold())
    return " ".join("".join(letter for letter in folded if unicodedata.category(letter) != "Cf").split())


def blanked(cells: pl.Series, mask: pl.Series) -> pl.Series:
    """Make the cells null where the mask is true."""
    return cells.set(mask.fill_null(False), None) if mask.any() else cells


def _spelled_numbers(table: Table, column: str, cells: pl.Series) -> pl.Series:
    """Parse numbers in any spelling. A value that fits only one decimal mark settles it for the rest of the file."""
    cells = cells.str.normalize("NFKC").str.replace("\u2212", "-").str.replace_all(r"[ '\u2019]([0-9]{3})", "$1")
    is_percent = cells.str.ends_with("%")
    cells = cells.str.strip_suffix("%").str.strip_chars_end()
    fits_point = cells.str.contains(_POINT_DECIMAL)
    fits_comma = cells.str.contains(_COMMA_DECIMAL)
    if (fits_comma & ~fits_point).any():
        table.notes[column, "comma"] = True
    if (fits_point & ~fits_comma).any():
        table.notes[column, "point"] = True
    has_commas = (column, "comma") in table.notes
    has_points = (column, "point") in table.notes
    if has_commas == has_points:
        cause = "may have a decimal comma or a thousands comma; write a decimal point, and no thousands mark"
        table.reject(cells.str.contains(_EITHER_WAY), column, cause)
    as_comma = cells.str.replace_all(".", "", literal=True).str.replace(",", ".")
    use_comma = fits_comma & (~fits_point | (has_commas and not has_points))
    plain = pl.when(use_comma).then(as_comma).when(fits_point).then(cells.str.replace_all(",", ""))
    number = plain.cast(pl.Float64, strict=False)
    return pl.select(pl.when(is_percent).then(number / 100).otherwise(number).alias(column)).to_series()
