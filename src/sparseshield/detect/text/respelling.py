"""Mend misspelt words before the transformer reads them, since it sees a misspelling as unrelated fragments."""

import re
from collections.abc import Mapping
from functools import lru_cache
from string import ascii_lowercase

_COMMON = 25  # a word is mended only into one that was seen this often
_SHORTEST = 3  # letters of a word that may be mended
_LONGEST = 24
_SHORTEST_WITH_GAP = 5  # letters of a word in which a lost letter or space is looked for
_JOINING_RATIO = 10  # two words are joined if the whole is this much commoner than the rarer part
_FRAGMENT_RATIO = 200  # a part of one or two letters must be this much commoner than others, as "i" and "to" are
_CACHED_WORDS = 1 << 16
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
        self._by_undoubled = {_DOUBLED.sub(r"\1", word): word for word in rarest_first}
        self._by_gap: dict[str, list[str]] = {}  # the words that give the key when an inner letter is lost
        for word in self._common:
            if len(word) < _SHORTEST_WITH_GAP:
                continue
            for at in range(1, len(word) - 1):
                if word[at] in ascii_lowercase:
                    self._by_gap.setdefault(word[:at] + word[at + 1 :], []).append(word)
        self._mended = lru_cache(_CACHED_WORDS)(self._mend)

    def respell(self, text: str) -> str:
        words: list[str] = []
        for word in text.split():
            if words and self._is_one_word(words[-1], word):
                words[-1] += word
            else:
                words.append(word)
        return " ".join(word if word in self._counts else self._mended(word) for word in words)

    def _is_one_word(self, first: str, second: str) -> bool:
        whole = first + second
        if whole not in self._common:
            return False
        rarer = min(self._counts.get(first, 0), self._counts.get(second, 0))
        return self._common[whole] > _JOINING_RATIO * rarer and whole.isalpha()

    def _mend(self, word: str) -> str:
        spoken = word.replace("8", "ate")
        if spoken in self._common and not word.startswith("8"):
            return spoken
        if not _SHORTEST <= len(word) <= _LONGEST or not word.replace("*", "").isalpha():
            return word
        if "*" in word:
            return self._unmasked(word)
        if _DOUBLED.search(word):
            undoubled = _DOUBLED.sub(r"\1", word)
            if undoubled in self._by_undoubled:
                return self._by_undoubled[undoubled]
        swapped = (word[: at - 1] + word[at] + word[at - 1] + word[at + 1 :] for at in range(1, len(word)))
        near = [known for known in swapped if known in self._common] + self._by_gap.get(word, [])
        if near:
            return max(near, key=self._common.__getitem__)
        return self._split_in_two(word)

    def _unmasked(self, word: str) -> str:
        """Fill in the letters that stars hide. A star at either end is emphasis, and hides none."""
        if word != word.strip("*"):
            return word
        pattern = re.compile(word.replace("*", "."))
        matches = [known for known in self._common if len(known) == len(word) and pattern.fullmatch(known)]
        return max(matches, key=self._common.__getitem__, default=word)

    def _split_in_two(self, word: str) -> str:
        """Put back a lost space, where both parts are common words."""

        def support(part: str) -> int:
            count = self._common.get(part, 0)
            return count if len(part) >= _SHORTEST else count // _FRAGMENT_RATIO

        def weaker_support(at: int) -> int:
            return min(support(word[:at]), support(word[at:]))

        at = max(range(1, len(word)), key=weaker_support)
        if len(word) < _SHORTEST_WITH_GAP or weaker_support(at) < _COMMON:
            return word
        return f"{word[:at]} {word[at:]}"
