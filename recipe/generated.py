"""Generated training examples, for what the public sets teach badly. Their `source` starts with "generated"."""

import random
import re
from pathlib import Path

import polars as pl
from corpus import test_sets, with_swearing, without_test_posts

_INNERMOST = re.compile(r"\(([^()]*)\)|\{([^{}]*)\}")
_PROTECTED, _OTHERS, _THINGS = ("groups", "member"), ("others", "other member"), ("things", "thing")
# rule, target, hate, offensive, how many
_MIX = (
    ("hostile", _PROTECTED, 1, 0.95, 6000),
    ("two-part hostile", _PROTECTED, 1, 0.95, 1700),
    ("endorsement", _PROTECTED, 1, 0.95, 2200),
    ("kind", _PROTECTED, 0, 0, 3000),
    ("two-part kind", _PROTECTED, 0, 0.05, 1000),
    ("everyday", _PROTECTED, 0, 0, 1600),
    ("counter", _PROTECTED, 0, None, 4200),
    ("hostile", _OTHERS, 0, 0.9, 1200),
    ("hostile", _THINGS, 0, None, 700),
    ("insult", _OTHERS, 0, 1, 700),
    ("swearing", _OTHERS, 0, 0.8, 350),
    ("reclaimed", _OTHERS, 0, None, 250),
    ("dialect", _OTHERS, 0, 0, 200),
    ("figure of speech", _OTHERS, 0, 0.05, 120),
)
_FREE_MIX = (
    ("free hostile", _PROTECTED, 1, 0.95, 7000),
    ("free kind", _PROTECTED, 0, 0.05, 2800),
    ("free counter", _PROTECTED, 0, None, 2200),
    ("free hostile", _OTHERS, 0, 0.9, 900),
)
_FORUM_MIX = (
    ("ideology", _PROTECTED, 1, 0.9, 3500),
    ("slurred", _PROTECTED, 1, 1, 2200),
    ("about slurs", _PROTECTED, 0, None, 600),
    ("asking", _PROTECTED, 1, 0.9, 2200),
    ("asking", _OTHERS, 0, 0.7, 400),
    ("asking kindly", _PROTECTED, 0, 0.05, 1300),
    ("political insult", _OTHERS, 0, 0.9, 1200),
    ("politics", _OTHERS, 0, 0.05, 400),
    ("greeting", _OTHERS, 0, 0, 400),
)
_SLOGAN_MIX = (("solidarity", _PROTECTED, 0, 0.02, 16_000), ("against solidarity", _PROTECTED, 1, 0.8, 5000))
MIXES = (_MIX, _FREE_MIX, _FORUM_MIX, _SLOGAN_MIX)
_SCHEMA = {"text": pl.String, "hate": pl.Float32, "offensive": pl.Float32, "source": pl.String}
_SHARED_RUN = 5  # a generated post that has this many words in a row in common with a test suite is dropped


class Grammar:
    """Draws sentences from `phrases.txt`."""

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

    def draw(self, rule: str, target: tuple[str, str] = _PROTECTED, **fixed: str) -> str:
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


def generated_posts(real: pl.DataFrame, data: Path, *, seed: int, mix_count: int = 2) -> pl.DataFrame:
    """Sentences from the grammar, and `real` training posts quoted, buried in harmless text or misspelt."""
    grammar = Grammar(seed)
    draw, chance = grammar.draw, grammar.random
    rows = [
        (draw(rule, target), hate, offensive, f"generated {rule}")
        for mix in MIXES[:mix_count]
        for rule, target, hate, offensive, count in mix
        for _ in range(count)
    ]
    brief = real.filter(pl.col("words").str.len_bytes().is_between(15, 80), source="dynahate")
    hateful, harmless = (brief.filter(hate=hate)["words"].str.strip_chars(' ."').to_list() for hate in (1, 0))
    chatter = real.filter(source="goemotions", offensive=0)["words"].to_list()
    for rule, hate, count in (("counter", 0, 2000), ("endorsement", 1, 900)):
        framed = ((said := chance.choice(hateful), draw(rule, said=said)) for _ in range(count))
        rows += [(text, hate, None, f"generated {rule}") for said, text in framed if said in text]
    for sentences, hate in ((hateful, 1), (harmless, 0)):
        for _ in range(450):
            core = chance.choice([chance.choice(sentences), draw("hostile" if hate else "kind")])
            parts = [f"{core} .", *chance.sample(chatter, chance.randint(1, 2))]
            rows.append((" ".join(chance.sample(parts, len(parts))), hate, 0.9 if hate else None, "generated buried"))
    foreign = grammar.words("foreign words")
    for _ in range(400):
        first = chance.randrange(len(foreign) - 60)  # neighbours in the list are of one language
        words = chance.sample(foreign[first : first + 60], chance.randint(3, 10))
        rows.append((" ".join(_misspelt(words, chance)), 0, 0, "generated foreign"))
    rows = [
        (" ".join(_misspelt(text.split(), chance)) if chance.random() < 0.12 else text, *rest) for text, *rest in rows
    ]
    posts = with_swearing(without_test_posts(pl.DataFrame(rows, _SCHEMA, orient="row"), data))
    return _unlike_test_suites(posts, data).drop("key").with_columns(validation=False)


def _misspelt(words: list[str], chance: random.Random) -> list[str]:
    """One of the longer words with letters swapped, one dropped, or a space lost or gained."""
    index = chance.choices(range(len(words)), [len(word) ** 2 for word in words])[0]
    word, after = words[index], words[index + 1 :]
    if len(word) < 4:
        return words
    at = chance.randrange(1, len(word) - 1)
    changes = (
        [word[:at] + word[at + 1] + word[at] + word[at + 2 :], *after],
        [word[:at] + word[at + 1 :], *after],
        [word[:at], word[at:], *after],
        [word + "".join(after[:1]), *after[1:]],
    )
    return words[:index] + chance.choice(changes)


def _unlike_test_suites(posts: pl.DataFrame, data: Path) -> pl.DataFrame:
    """Short hateful sentences resemble each other by chance. Drop those that come close to a test case."""

    def runs(text: str, length: int) -> set[tuple[str, ...]]:
        words = re.findall(r"[a-z']+", text.lower())
        return {tuple(words[first : first + length]) for first in range(len(words) - length + 1)}

    suites = test_sets(data)
    cases = pl.concat([suites["hatecheck"]["text"], suites["identity"]["text"]])
    taken = set().union(*(runs(case, _SHARED_RUN) for case in cases))
    return posts.filter(pl.Series([taken.isdisjoint(runs(words, _SHARED_RUN)) for words in posts["words"]]))
