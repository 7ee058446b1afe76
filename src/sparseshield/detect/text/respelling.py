"""Mend misspelt words before the transformer reads them, since it sees a misspelling as unrelated fragments."""

import re
from collections.abc import Mapping
from functools import lru_cache
from string import ascii_lowercase

_COMMON = 25  # a word is mended only into one that was seen this often
_LONGEST = 24
_DOUBLED = re.compile(r"(.)\1")


class Respeller:
    """`counts` says how often each known word was seen. Known words are never changed, only joined.

    >>> Respeller({"we": 9000, "love": 500, "summer": 80, "days": 90}).respell("welove smumer da ys")
    'we love summer days'
    """

    def __init__(self, counts: Mapping[str, int]) -> None:
        self._counts = counts
        self._common = {word: count for word, count in counts.items() if count >= _COMMON}
        rarest_first = sorted(self._common, key=self._common.__getitem__)
        self._by_outline = {_DOUBLED.sub(r"\1", word): word for word in rarest_first}
        self._by_gap: dict[str, list[str]] = {}  # with a letter lost from inside
        for word in self._common:
            for at in range(1, len(word) - 1) if len(word) > 4 else ():
                if word[at] in ascii_lowercase:
                    self._by_gap.setdefault(word[:at] + word[at + 1 :], []).append(word)
        self._mended = lru_cache(1 << 16)(self._mend)

    def respell(self, text: str) -> str:
        words: list[str] = []
        for word in text.split():
            if words and self._is_one_word(words[-1], word):
                words[-1] += word
            else:
                words.append(word)
        return " ".join(word if word in self._counts else self._mended(word) for word in words)

    def _is_one_word(self, first: str, second: str) -> bool:
        if (whole := first + second) not in self._common:
            return False
        rarer = min(self._counts.get(first, 0), self._counts.get(second, 0))
        return self._common[whole] > 10 * rarer and whole.isalpha()

    def _mend(self, word: str) -> str:
        if (spoken := word.replace("8", "ate")) in self._common and word[0] != "8":
            return spoken
        if not 3 <= len(word) <= _LONGEST or not word.replace("*", "").isalpha():
            return word
        if "*" in word:
            pattern = re.compile(word.replace("*", "."))
            masked = [known for known in self._common if len(known) == len(word) and pattern.fullmatch(known)]
            return max(masked, key=self._common.__getitem__) if masked and word == word.strip("*") else word
        if _DOUBLED.search(word) and (plain := self._by_outline.get(_DOUBLED.sub(r"\1", word))):
            return plain
        swapped = (word[: at - 1] + word[at] + word[at - 1] + word[at + 1 :] for at in range(1, len(word)))
        if near := [known for known in swapped if known in self._common] + self._by_gap.get(word, []):
            return max(near, key=self._common.__getitem__)
        return self._parted(word)

    def _parted(self, word: str) -> str:
        def weaker(at: int) -> int:
            # A fragment of one or two letters must be a very common word, as "i" and "to" are.
            return min(self._common.get(part, 0) // (1 if len(part) > 2 else 200) for part in (word[:at], word[at:]))

        at = max(range(1, len(word)), key=weaker)
        return f"{word[:at]} {word[at:]}" if len(word) > 4 and weaker(at) >= _COMMON else word
