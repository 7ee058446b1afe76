"""Formats numbers and users' text as pages and terminal tables show them."""

import re
from collections.abc import Sequence

MISSING = "\N{EN DASH}"
_LONGEST_MARKED_WORD = 100


def number(value: float | None) -> str:
    """Write whole numbers in full, and others with the decimals that their size deserves.

    >>> [number(value) for value in (1200, 1234.56, 12.34, 0.123, 0.0)]
    ['1,200', '1,235', '12.3', '0.12', '0']
    """
    if value is None:
        return MISSING
    if isinstance(value, int) or not value or abs(value) >= 99.95:
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 0.995 else f"{value:.2f}"


def percent(share: float | None) -> str:
    """Write a share in whole percent, but never round it to none or all.

    >>> [percent(share) for share in (0, 0.001, 0.256, 0.999, 1)]
    ['0%', '<1%', '26%', '>99%', '100%']
    """
    if share is None:
        return MISSING
    if 0 < share <= 0.005:
        return "<1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.0%}"


def fine_percent(share: float | None) -> str:
    """Write a share that may be rare, with one or two decimals.

    >>> [fine_percent(share) for share in (0, 0.00001, 0.00123, 0.0256, 0.9999, 1)]
    ['0%', '<0.01%', '0.12%', '2.6%', '>99.9%', '100%']
    """
    if share is None or share in (0, 1):
        return percent(share)
    if share < 0.00995:
        return "<0.01%" if share < 0.00005 else f"{share:.2%}"
    return ">99.9%" if share >= 0.9995 else f"{share:.1%}"


def ratio(value: float | None) -> str:
    """Write a ratio with at least two significant digits.

    >>> [ratio(value) for value in (0.0012, 1.004, 25.31)]
    ['0.0012', '1.00', '25.3']
    """
    if not value or value >= 10:
        return number(value)
    return f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"


def duration(seconds: float | None) -> str:
    """Write a short time in milliseconds or seconds.

    >>> [duration(seconds) for seconds in (0.00042, 0.25, 12.34)]
    ['0.42 ms', '250 ms', '12.3 s']
    """
    if seconds is None:
        return MISSING
    return f"{number(seconds * 1000)} ms" if seconds < 1 else f"{number(seconds)} s"


def period(seconds: float) -> str:
    """Write a long time roughly, in the largest unit of which it has two.

    >>> [period(seconds) for seconds in (0.24, 45, 600, 7200, 400_000)]
    ['0.2 s', '45 s', '10 min', '2 hours', '5 days']
    """
    for unit, length in ("days", 86_400), ("hours", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 0):.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def minute(time: str) -> str:
    """Write an ISO time to the minute.

    >>> minute("2026-03-04T22:55:21.375Z")
    '2026-03-04 22:55 UTC'
    """
    return f"{time.replace('T', ' ').rsplit(':', 1)[0]} UTC"


def marked(text: str, words: Sequence[str]) -> list[tuple[str, bool]]:
    """Split the text into pieces, each with whether it is one of the words.

    >>> marked("a cat, a catalogue", ["cat"])
    [('a ', False), ('cat', True), (', a catalogue', False)]
    """
    longest_first = sorted(words, key=len, reverse=True)
    choices = "|".join(re.escape(word) for word in longest_first if len(word) <= _LONGEST_MARKED_WORD)
    pieces = re.split(rf"(?<![^\W_])({choices})(?![^\W_])", text) if choices else [text]
    return [(piece, place % 2 == 1) for place, piece in enumerate(pieces)]


def visible(text: str, limit: int = 200) -> str:
    r"""Put a name from outside on one line of bounded length, with control characters spelled out.

    >>> print(visible("a\nb"), visible("abcdefgh", 5))
    a\nb ab…gh
    """
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-(limit // 2) :]}"
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
