"""Reading a lexicon of words and phrases, and finding the posts that use one."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike

import polars as pl

from sparseshield.detect.detector import as_series
from sparseshield.errors import InputError
from sparseshield.tables import Table, read_table, shown
from sparseshield.tables.writing import COMMENT
from sparseshield.users.user_tables import frame_as_table
from sparseshield.users.words import words

LexiconSource = str | PathLike[str] | Iterable[str]

MAX_TERMS = 1_000_000
_MAX_TITLE_LINES = 3
_NAMES = ("term", "terms", "word", "words", "phrase", "phrases", "ngram", "keyword", "keywords", "lemma", "lexicon")
_REMEDY = "give one word or phrase a line, or name their column term"


@dataclass(frozen=True)
class Lexicon:
    """Terms that match whole words, whatever their case.

    >>> read_lexicon(["rat", "go home", "verm*"]).finds(pl.Series(["A RAT!", "pirate", "Go-home", "vermin"])).to_list()
    [True, False, True, True]
    """

    patterns: list[str]  # words between spaces; a stem has no space after it

    def finds(self, texts: pl.Series) -> pl.Series:
        return (" " + _spaced(texts) + " ").str.contains_any(self.patterns)


def read_lexicon(source: LexiconSource) -> Lexicon:
    """Take the terms, or a file with one a line or with a column `term`. A final `*` stands for any ending."""
    if isinstance(source, str | PathLike):
        table = _terms_in(source)
    else:
        table = frame_as_table(as_series(source).to_frame("term"), "the lexicon")
    table = _without_blanks(table)
    terms = table.frame["term"].str.strip_chars()
    if not 0 < len(terms) <= MAX_TERMS:
        raise InputError(f"a lexicon needs 1 to {MAX_TERMS:,} terms, not {len(terms):,}", file=table.file)
    is_stem = terms.str.contains(r"^[^*]*\w\*$")  # several stars are a masked word
    spaced = _spaced(terms.str.strip_suffix("*").zip_with(is_stem, terms))
    table.reject(spaced == "", "term", "can match nothing: links and @handles are not searched")
    return Lexicon((" " + spaced).zip_with(is_stem, " " + spaced + " ").unique().sort().to_list())


def _without_blanks(table: Table) -> Table:
    return table.filter(table.frame["term"].str.contains(r"\S").fill_null(False))


def _spaced(texts: pl.Series) -> pl.Series:
    return words(texts, marks=True).list.join(" ")


def _terms_in(location: str | PathLike[str]) -> Table:
    table = read_table(location, names=_NAMES, text=_NAMES[:1])
    named = table.find(_NAMES)
    if not named and table.frame.width > 1:
        raise InputError(_REMEDY, file=table.file)
    table = Table(table.file, table.frame.select(term=named or pl.first()), table.lines)
    is_comment = table.frame["term"].str.contains(rf"^\s*({COMMENT}|sep=.?$)").fill_null(False)
    table = table.filter(~is_comment)
    if not named:
        if not is_comment.any():
            _refuse_title(table)
        is_row = table.frame["term"].str.contains(r"[\t,;]").fill_null(False)
        table.reject(is_row, "term", f"may be several terms or cells; {_REMEDY}")
    return table


def _refuse_title(table: Table) -> None:
    """A title reads like any phrase. Only a blank line before a longer run of terms shows that it may be one."""
    table = _without_blanks(table)
    run_lengths = (table.lines - pl.int_range(len(table.lines), eager=True)).rle().struct.field("len")
    if len(run_lengths) < 2:
        return
    first_term = table.frame[0, 0]
    if run_lengths[0] <= _MAX_TITLE_LINES and run_lengths[0] < run_lengths[1] and " " in first_term.strip():
        cause = "may be a title: remove it, or if it is a term, remove the blank line below"
        raise InputError(f"{shown(first_term)} {cause}", file=table.file, line=table.lines[0])
