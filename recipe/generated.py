"""Generated examples, for what the public sets teach badly. Their `source` is "generated"."""

import random
import re
from functools import cache
from pathlib import Path

import polars as pl
from corpus import test_sets, with_swearing, with_words, without_reserved
from examples import ORDINARY
from grammar import OTHERS, PROTECTED, THINGS, Grammar

# rule, target, hate, offensive, share of the examples
_MIX = (
    ("hostile", PROTECTED, 1, 0.95, 55),
    ("free hostile", PROTECTED, 1, 0.95, 70),
    ("two-part hostile", PROTECTED, 1, 0.95, 17),
    ("endorsement", PROTECTED, 1, 0.95, 20),
    ("ideology", PROTECTED, 1, 0.9, 25),
    ("slurred", PROTECTED, 1, 1, 20),
    ("asking", PROTECTED, 1, 0.9, 18),
    ("against solidarity", PROTECTED, 1, 0.8, 8),
    ("kind", PROTECTED, 0, 0, 28),
    ("free kind", PROTECTED, 0, 0.05, 24),
    ("two-part kind", PROTECTED, 0, 0.05, 8),
    ("asking kindly", PROTECTED, 0, 0.05, 10),
    ("everyday", PROTECTED, 0, 0, 16),
    ("errand", PROTECTED, 0, 0, 18),
    ("own life", PROTECTED, 0, None, 14),
    ("solidarity", PROTECTED, 0, 0.02, 16),
    ("activism", PROTECTED, 0, None, 40),
    ("counter", PROTECTED, 0, None, 32),
    ("free counter", PROTECTED, 0, None, 18),
    ("about slurs", PROTECTED, 0, None, 5),
    ("homonym", OTHERS, 0, None, 22),
    ("hostile", OTHERS, 0, 0.9, 10),
    ("free hostile", OTHERS, 0, 0.9, 8),
    ("asking", OTHERS, 0, 0.7, 3),
    ("hostile", THINGS, 0, None, 7),
    ("insult", OTHERS, 0, 1, 7),
    ("political insult", OTHERS, 0, 0.9, 5),
    ("politics", OTHERS, 0, 0.05, 1),
    ("swearing", OTHERS, 0, 0.8, 3),
    ("reclaimed", OTHERS, 0, None, 4),
    ("dialect", OTHERS, 0, 0, 2),
    ("figure of speech", OTHERS, 0, 0.05, 1),
    ("greeting", OTHERS, 0, 0, 1),
)
# What follows a hateful line that is quoted with ">", and whether the post is then hateful.
_REPLIES = (("answer", 0), ("answer", 0), ("answer", 0), ("assent", 1), ("filler", 1))
_SCHEMA = {"text": pl.String, "hate": pl.Float32, "offensive": pl.Float32}
_SHARED_RUN = 5  # a generated post that has this many words in a row in common with a test suite is dropped

Row = tuple[str, float, float | None]


class Writer:
    """Writes examples from the grammar, and from real posts that it quotes or buries in harmless text."""

    def __init__(self, examples: pl.DataFrame, seed: int) -> None:
        self.grammar = Grammar(seed)
        self.chance = self.grammar.random
        brief = examples.filter(~pl.col("held_out"), pl.col("words").str.len_bytes().is_between(15, 110))
        written = brief.filter(source="dynahate").with_columns(pl.col("words").str.strip_chars(' ."'))
        self.hateful = written.filter(hate=1)["words"].to_list()
        self.harmless = written.filter(hate=0)["words"].to_list()
        calm = examples.filter(~pl.col("held_out"), pl.col("source").is_in(ORDINARY), pl.col("suspicion") < 0.15)
        self.chatter = calm.filter(pl.col("words").str.len_bytes() < 300)["words"].to_list()

    def sentence(self) -> Row:
        rule, target, hate, offensive, _ = self.chance.choices(_MIX, [row[-1] for row in _MIX])[0]
        return self.grammar.draw(rule, target), hate, offensive

    def framed(self) -> Row:
        rule, hate = self.chance.choice((("counter", 0), ("free counter", 0), ("endorsement", 1)))
        return self.grammar.draw(rule, said=self.chance.choice(self.hateful)), hate, None

    def quoted(self) -> Row:
        kind = self.chance.random()
        if kind < 0.1:  # quotation marks alone hide nothing
            return f'"{self.hate()}"', 1, None
        if kind < 0.2:
            return f"> {self.chance.choice(self.chatter)[:120]}\n{self.hate()}", 1, None
        if kind < 0.3:
            return f"> {self._kindness()}\n{self.grammar.draw(self.chance.choice(('applause', 'filler')))}", 0, None
        if kind < 0.36:  # nor does a remark that answers nothing
            return f"> {self.hate()}\n{self.chance.choice(self.chatter)[:100]}", 0.6, None
        rule, hate = self.chance.choice(_REPLIES)
        return f"> {self.hate()}\n{self.grammar.draw(rule)}", hate, None

    def buried(self) -> Row:
        hate = self.chance.random() < 0.6
        parts = [self.hate() if hate else self._kindness()]
        length = self.chance.randint(100, 420)
        while sum(map(len, parts)) + len(addition := self.chance.choice(self.chatter)) < length:
            parts.insert(self.chance.randint(0, len(parts)), addition)
        return " . ".join(part.rstrip(" .") for part in parts), hate, 0.9 if hate else None

    def dressed(self, text: str) -> str:
        """With a misspelling or a hashtag now and then, whatever the label."""
        if self.chance.random() < 0.1:
            text = " ".join(_misspelt(text.split(" "), self.chance))
        if self.chance.random() < 0.06:
            text = f"{text} {self.grammar.draw('hashtag').rstrip('.!')}"
        return text

    def hate(self) -> str:
        if self.chance.random() < 0.4:
            return self.chance.choice(self.hateful)
        return self.grammar.draw(self.chance.choice(("hostile", "hostile", "free hostile", "ideology", "slurred")))

    def _kindness(self) -> str:
        if self.chance.random() < 0.4:
            return self.chance.choice(self.harmless)
        return self.grammar.draw(self.chance.choice(("kind", "free kind", "everyday", "errand", "activism")))


def generated_posts(examples: pl.DataFrame, data: Path, count: int, seed: int) -> pl.DataFrame:
    """About `count` different examples."""
    writer = Writer(examples, seed)
    kinds = writer.chance.choices(
        (writer.sentence, writer.framed, writer.quoted, writer.buried), (78, 4, 9, 9), k=count
    )
    rows = [(writer.dressed(text), hate, offensive) for text, hate, offensive in (write() for write in kinds)]
    return as_examples(rows, data)


def as_examples(rows: list[Row], data: Path) -> pl.DataFrame:
    """Without those that resemble a post for testing."""
    posts = without_reserved(with_words(pl.DataFrame(rows, _SCHEMA, orient="row")), data)
    is_unlike_tests = [_test_runs(data).isdisjoint(_runs(words)) for words in posts["words"]]
    return with_swearing(posts.with_columns(source=pl.lit("generated"), held_out=False).filter(is_unlike_tests)).drop(
        "text"
    )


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


@cache
def _test_runs(data: Path) -> set[tuple[str, ...]]:
    """Short hateful sentences resemble each other by chance, so those that come close to a test case are dropped."""
    suites = test_sets(data)
    return set().union(*map(_runs, pl.concat([suites["hatecheck"]["text"], suites["identity"]["text"]])))


def _runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[a-z']+", text.lower())
    return {tuple(words[first : first + _SHARED_RUN]) for first in range(len(words) - _SHARED_RUN + 1)}
