"""Sentences from the grammar in `phrases.txt`."""

import random
import re
from pathlib import Path
from typing import NamedTuple

_INNERMOST = re.compile(r"\(([^()]*)\)|\{([^{}]*)\}")


class Subject(NamedTuple):
    """Whom a sentence is about, as the rules that name them."""

    plural: str
    singular: str


PROTECTED = Subject("groups", "member")
OTHERS = Subject("others", "other member")
THINGS = Subject("things", "thing")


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

    def draw(self, rule: str, subject: Subject = PROTECTED, **fixed: str) -> str:
        """Expand a rule at random. `fixed` gives the text of rules that are not to be drawn."""
        fixed["T"] = self._expand(f"{{{subject.plural}}}", {})
        fixed["t"] = self._expand(f"{{{subject.singular}}}", {})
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
