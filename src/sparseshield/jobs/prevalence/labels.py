"""The sheet of posts to label, and reading it when it comes back."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from sparseshield.errors import InputError
from sparseshield.inputs import Input, find_inputs
from sparseshield.jobs.prevalence.survey import NAME_PATTERN
from sparseshield.tables import Table, read_table
from sparseshield.tables.cells import blanked
from sparseshield.tables.forms import LONGEST_TEXT, Form
from sparseshield.tables.labels import to_scores
from sparseshield.users.user_tables import as_frame

LabelSource = Any  # files, folders and globs, or a data frame

SHEET_FILES = ("sample.xlsx", "sample.csv")
SAMPLE_FORM = Form(
    title="Posts",
    answer="label",
    choices=("yes", "no", "unsure"),
    widths={"code": 14, "label": 10, "text": 110},
    instructions=(
        "Each row is one post. Is it harmful? Unless your study defines that otherwise, it is if it attacks or "
        "demeans people for who they are, such as for their origin, religion, sex or disability.",
        "In the column label, write yes or no. If you cannot tell, write unsure. To quote or report hate is not hate.",
        "Work from the top and skip no row. You may stop early, but more rows give a closer estimate.",
        "Leave the column code as it is. Save the file as .xlsx or .csv.",
        "Some posts are disturbing. Take breaks, and stop when you need to.",
    ),
)
_LABEL_NAMES = ("label", "labels", "harmful", "hate", "hateful", "answer", "vote")
_UNSURE = ("unsure", "not sure", "unclear", "skip", "?")
_CODE = rf"^({NAME_PATTERN})\p{{Pd}}([0-9]{{1,9}})$"
_NOT_A_LABEL = "is not a label; write yes, no or unsure, or leave the cell empty"


@dataclass(frozen=True)
class Labels:
    """What the labellers of one sample have answered."""

    sample_name: str
    verdicts: pl.DataFrame  # for each answered `row` of the sheet, from 0, `is_harmful` or null for unsure
    folders: list[Path]  # where the files lie


def blank_sheet(codes: list[str], texts: pl.Series) -> pl.DataFrame:
    """Return the sheet to label. It shows nothing that would give a post's score or group away."""
    text = pl.col.text.replace("", None).fill_null("[no text]")
    cut = pl.when(text.str.len_chars() > LONGEST_TEXT).then(text.str.slice(0, LONGEST_TEXT - 1) + "…").otherwise(text)
    sheet = pl.DataFrame({"code": codes, "text": texts}, {"code": pl.String, "text": pl.String})
    return sheet.select("code", label=pl.lit(None, pl.String), text=cut)


def read_labels(sources: LabelSource) -> Labels:
    """Read filled sheets. Where a post has several labels the majority counts, and a tie is unsure."""
    is_one = isinstance(sources, str | PathLike | Input) or hasattr(sources, "columns")
    given = [sources] if is_one or not isinstance(sources, Iterable) else list(sources)
    if not given:
        raise InputError("name at least one file of labels")
    if all(isinstance(source, str | PathLike | Input) for source in given):
        files = find_inputs(given)
        tables = [read_table(file, names=["code", *_LABEL_NAMES], text=["text"]) for file in files]
    else:
        files = []
        tables = [_table_of_frame(source) for source in given]

    answers = pl.concat(map(_answers, tables))
    if answers.is_empty():
        raise InputError("no row has a label; write yes or no in the column label", file=tables[0].file)
    first, *others = answers["sample"].unique().sort()
    if others:
        raise InputError(f"the codes {first}-… and {others[0]}-… are of different samples; give the labels of one")
    mean = pl.col.score.mean()
    verdicts = answers.group_by("row").agg(is_harmful=pl.when(mean != 0.5).then(mean > 0.5)).sort("row")
    return Labels(first, verdicts, [file.path.parent for file in files if file.path])


def _table_of_frame(source: LabelSource) -> Table:
    frame = as_frame(source, "labels").cast(pl.String)
    return Table("the labels", frame, pl.int_range(1, frame.height + 1, eager=True))


def _answers(table: Table) -> pl.DataFrame:
    """Return the `sample`, `row` and `score` of each row that has been filled in. The score of `unsure` is null."""
    code = table.require(["code"], "give the sheet that prevalence wrote, with its column code")
    column = table.require(_LABEL_NAMES, "give each labeller a copy of the sheet, with the one column label")
    cells = table.frame[column]
    is_unsure = cells.str.normalize("NFKC").str.strip_chars(" .").str.to_lowercase().is_in(_UNSURE).fill_null(False)
    scores = to_scores(replace(table, frame=blanked(cells, is_unsure).to_frame()), column, _NOT_A_LABEL)
    table.reject(~scores.is_in([0.0, 1.0]).fill_null(True), column, _NOT_A_LABEL)
    is_answered = is_unsure | scores.is_not_null()

    codes = table.frame[code].str.normalize("NFKC").str.strip_chars(" '").str.to_lowercase()
    samples = codes.str.extract(_CODE, 1)
    numbers = codes.str.extract(_CODE, 2).cast(pl.Int64)
    table.reject(is_answered & samples.is_null(), code, "is not a code from the sheet; restore it, or remove the row")
    return pl.DataFrame({"sample": samples, "row": numbers - 1, "score": scores}).filter(is_answered)


def count_skipped(verdicts: pl.DataFrame) -> int:
    """Count the rows without an answer before the last that has one."""
    return verdicts["row"][-1] + 1 - verdicts.height if verdicts.height else 0


def check_order(verdicts: pl.DataFrame, row_count: int) -> None:
    """Check that the sheet was filled from the top, since rows that someone has picked out are no random sample."""
    rows = verdicts["row"]
    outside = rows.filter(~rows.is_between(0, row_count - 1))
    if len(outside):
        raise InputError(f"a code ends in {outside[0] + 1}, but the sheet has {row_count:,} rows; restore the codes")
    skipped_count = count_skipped(verdicts)
    if skipped_count and not (~verdicts["is_harmful"]).any():
        raise InputError("only harmful posts are labelled, and an empty cell counts as unread; write no for the others")
    if skipped_count:
        logging.getLogger(__name__).warning(
            "rows without a label before the last labelled one: %d; if they were skipped for what they say, "
            "the estimate is biased, so label them or write unsure",
            skipped_count,
        )
