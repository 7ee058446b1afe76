"""Sentences from the grammar in `phrases.txt`."""

import random
import re
from pathlib import Path

_INNERMOST = re.compile(r"\(([^()]*)\)|\{([^{}]*)\}")
# Whom a sentence is about: the rule for the plural, and the rule for one member.
PROTECTED, OTHERS, THINGS = ("groups", "member"), ("others", "other member"), ("things", "thing")


class Grammar:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.rules: dict[str, list[str]] = {}
        for line in Path(__file__).with_name("phrases.txt").read_text().splitlines():
            if line.startswith("["):
                choices = self.rules.setdefault(line.strip("[]"), [])
            elif line and not line.startswith("#"):
                choices += [choice.strip() for choice in line.split("|")]

    def words(self, rule: str) -> list[str]:
        return " ".join(self.rules[rule]).split()

    def draw(self, rule: str, target: tuple[str, str] = PROTECTED, **fixed: str) -> str:
        fixed |= {"T": self._expand(f"{{{target[0]}}}", {}), "t": self._expand(f"{{{target[1]}}}", {})}
        text = self._expand(f"{{{rule}}}", fixed) + self.random.choice(["", ".", ".", "!"])
        return re.sub(r"\ba (?=[aeio])", "an ", re.sub(r"\?[.!]", "?", " ".join(text.split())))

    def _expand(self, text: str, fixed: dict[str, str]) -> str:
        def choose(match: re.Match[str]) -> str:
            if match[1] is not None:
                return self.random.choice(match[1].split("/"))
            return fixed.get(match[2]) or self._expand(self.random.choice(self.rules[match[2]]), fixed)

        while _INNERMOST.search(text):
            text = _INNERMOST.sub(choose, text)
        return text
