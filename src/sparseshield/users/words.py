"""Splitting posts into words, for lexicons, Empath and word vectors."""

import polars as pl

LINK = r"(?i)https?://[!-~]+|(?-u:\b)www\.[!-~]+"
_NOT_WORDING = LINK + r"|(?-u:\B@\w+(?:[.@-]\w+)*)"
_INVISIBLE = r"[\p{Cf}\x{FE0E}\x{FE0F}]"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}"  # these scripts go a character at a time
_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+|[{_UNSPACED}]"

_MARK = r"[^\s\p{Pd}_]"  # a hyphen or an underscore only parts words


def words(texts: pl.Series, *, marks: bool = False) -> pl.Series:
    """Split each text into lower-case words, without links and handles. `marks` adds emoji and punctuation.

    >>> words(pl.Series(["@ann Well-meant, #Really! https://example.org"]), marks=True).to_list()
    [['well', 'meant', ',', '#', 'really', '!']]
    """
    plain = texts.str.replace_all(_NOT_WORDING, " ").str.normalize("NFKC").str.replace_all(_INVISIBLE, "")
    plain = plain.str.to_lowercase().str.replace_all("\u2019", "'", literal=True)
    return plain.str.extract_all(f"{_WORD}|{_MARK}" if marks else _WORD)
