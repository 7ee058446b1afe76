"""Posts as words, for lexicons, Empath and word vectors."""

import polars as pl

LINK = r"(?i)https?://[!-~]+|(?-u:\b)www\.[!-~]+"
_NOT_WORDING = LINK + r"|(?-u:\B@\w+(?:[.@-]\w+)*)"
_INVISIBLE = r"[\p{Cf}\x{FE0E}\x{FE0F}]"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}"  # these scripts go a character at a time
_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+|[{_UNSPACED}]"


def words(texts: pl.Series, *, marks: bool = False) -> pl.Series:
    """A list of lower-case words for each text, without links and handles. With `marks`, emoji and punctuation too.

    >>> words(pl.Series(["@ann Well-meant, #Really! https://example.org"]), marks=True).to_list()
    [['well', 'meant', ',', '#', 'really', '!']]
    """
    plain = texts.str.replace_all(_NOT_WORDING, " ").str.normalize("NFKC").str.replace_all(_INVISIBLE, "")
    plain = plain.str.to_lowercase().str.replace_all("\u2019", "'", literal=True)
    return plain.str.extract_all(_WORD + r"|[^\s\p{Pd}_]" * marks)
