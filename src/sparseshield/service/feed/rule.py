"""Which posts belong in the feed."""

import unicodedata

import polars as pl

from sparseshield.service.feed.settings import DID, RECORD_KEY, FeedSettings

_POST = rf"^at://{DID}/app\.bsky\.feed\.post/{RECORD_KEY}$"  # Bluesky refuses a page with any other address on it
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"  # scripts that mark no word's edge
_EDGE = rf"[\W{_UNSPACED}\x{{FE0F}}]"  # the last one ends many emoji


def rule(settings: FeedSettings) -> pl.Expr:
    """Return an expression that is true for a post that matches an entry of every list that is given."""
    conditions = [pl.col.id.str.contains(_POST)]
    if settings.accounts:
        conditions.append(pl.col.author.is_in(settings.accounts))
    if settings.languages:
        conditions.append(pl.col.language.str.contains(f"(?i)^(?:{'|'.join(settings.languages)})(?:-|$)"))
    if settings.keywords:
        conditions.append(pl.col.text.str.normalize("NFC").str.contains(_any_word(settings.keywords)))
    return pl.all_horizontal(conditions).fill_null(False)


def _any_word(keywords: list[str]) -> str:
    """Return a pattern that finds any keyword as a whole word or, in a script without spaces, anywhere."""
    phrases = pl.Series([_phrase(keyword) for keyword in keywords])
    is_unspaced = phrases.str.contains(f"[{_UNSPACED}]")
    choices = phrases.filter(is_unspaced).to_list()
    if words := "|".join(phrases.filter(~is_unspaced)):
        choices.insert(0, f"(?:^|{_EDGE})(?:{words})(?:{_EDGE}|$)")
    return "(?i)" + "|".join(choices)


def _phrase(keyword: str) -> str:
    words = unicodedata.normalize("NFC", keyword).split()
    return r"\s+".join(map(pl.escape_regex, words))
