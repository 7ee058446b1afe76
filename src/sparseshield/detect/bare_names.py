"""Users' names that stand in a text without a mark, as in "thanks, ann42"."""

import json
import re
from functools import cache

import polars as pl

from sparseshield import pseudonyms
from sparseshield.detect.folder import MODELS

_WORD = re.compile(r"\w+(?:-\w+)*")
_LONGEST_NUMBER = 6  # digits; a user may be called 2020


def without_bare_names(texts: pl.Series) -> pl.Series:
    """Under pseudonyms, a word that is the id of a user who was read becomes `[name]`, unless it is a common one.

    It does not become the pseudonym, since a word that can be guessed from its sentence would give that away.
    """
    names = pseudonyms.in_use()
    if not names:
        return texts
    written = {word for text in texts.drop_nulls() for word in _words(text)}
    rare_forms = {form for word in written if _is_rare(word) for form in (word, word.lower())}
    spellings = pl.Series(list(rare_forms), dtype=pl.String)
    hidden = names.users(spellings)
    known = set(spellings.filter(names.has_met(hidden) & (hidden != spellings)))
    if not known:
        return texts

    def is_name(word: str) -> bool:
        return word in known or word.lower() in known

    def hide(match: re.Match[str]) -> str:
        parts = [match[0]] if is_name(match[0]) else match[0].split("-")
        return "-".join("[name]" if is_name(part) else part for part in parts)

    return pl.Series(texts.name, [text and _WORD.sub(hide, text) for text in texts], pl.String)


def _words(text: str) -> set[str]:
    """A hyphen may belong to a name, or join it to another word."""
    return {part for word in _WORD.findall(text) for part in (word, *word.split("-"))}


def _is_rare(word: str) -> bool:
    return len(word) > _LONGEST_NUMBER if word.isdigit() else word.lower() not in _common_words()


@cache
def _common_words() -> frozenset[str]:
    """Load the words that are never hidden. On a large platform nearly every one of them is somebody's name."""
    return frozenset(json.loads((MODELS / "default" / "tokenizer.json").read_bytes())["model"]["vocab"])
