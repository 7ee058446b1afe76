"""Generated examples, for what the public sets teach badly. Their `source` is "generated"."""

import re
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import polars as pl
from corpus import test_sets, with_swearing, with_words, without_reserved
from examples import ORDINARY
from grammar import OTHERS, PROTECTED, THINGS, Grammar, Subject


class _Kind(NamedTuple):
    """A kind of generated sentence, with its labels."""

    rule: str
    subject: Subject
    hate: float
    offensive: float | None
    weight: int  # its share of the sentences


_MIX = (
    _Kind("hostile", PROTECTED, 1, 0.95, 55),
    _Kind("free hostile", PROTECTED, 1, 0.95, 70),
    _Kind("two-part hostile", PROTECTED, 1, 0.95, 17),
    _Kind("endorsement", PROTECTED, 1, 0.95, 20),
    _Kind("ideology", PROTECTED, 1, 0.9, 25),
    _Kind("slurred", PROTECTED, 1, 1, 20),
    _Kind("asking", PROTECTED, 1, 0.9, 18),
    _Kind("against solidarity", PROTECTED, 1, 0.8, 8),
    _Kind("kind", PROTECTED, 0, 0, 28),
    _Kind("free kind", PROTECTED, 0, 0.05, 24),
    _Kind("two-part kind", PROTECTED, 0, 0.05, 8),
    _Kind("asking kindly", PROTECTED, 0, 0.05, 10),
    _Kind("everyday", PROTECTED, 0, 0, 16),
    _Kind("errand", PROTECTED, 0, 0, 18),
    _Kind("own life", PROTECTED, 0, None, 14),
    _Kind("solidarity", PROTECTED, 0, 0.02, 16),
    _Kind("activism", PROTECTED, 0, None, 40),
    _Kind("counter", PROTECTED, 0, None, 32),
    _Kind("free counter", PROTECTED, 0, None, 18),
    _Kind("about slurs", PROTECTED, 0, None, 5),
    _Kind("homonym", OTHERS, 0, None, 22),
    _Kind("hostile", OTHERS, 0, 0.9, 10),
    _Kind("free hostile", OTHERS, 0, 0.9, 8),
    _Kind("asking", OTHERS, 0, 0.7, 3),
    _Kind("hostile", THINGS, 0, None, 7),
    _Kind("insult", OTHERS, 0, 1, 7),
    _Kind("political insult", OTHERS, 0, 0.9, 5),
    _Kind("politics", OTHERS, 0, 0.05, 1),
    _Kind("swearing", OTHERS, 0, 0.8, 3),
    _Kind("reclaimed", OTHERS, 0, None, 4),
    _Kind("dialect", OTHERS, 0, 0, 2),
    _Kind("figure of speech", OTHERS, 0, 0.05, 1),
    _Kind("greeting", OTHERS, 0, 0, 1),
)
# What follows a hateful line that is quoted with ">", and whether the post is then hateful.
_REPLIES = (("answer", 0), ("answer", 0), ("answer", 0), ("assent", 1), ("filler", 1))
_SCHEMA = {"text": pl.String, "hate": pl.Float32, "offensive": pl.Float32}
_SHARED_RUN = 5  # a generated post that has this many words in a row in common with a test suite is dropped

Row = tuple[str, float, float | None]  # the columns of `_SCHEMA`


class Writer:
    """Writes examples from the grammar, and from real posts that it quotes or buries in harmless text."""

    def __init__(self, examples: pl.DataFrame, seed: int) -> None:
        self.grammar = Grammar(seed)
        self.random = self.grammar.random
        brief = examples.filter(~pl.col("held_out"), pl.col("words").str.len_bytes().is_between(15, 110))
        written = brief.filter(source="dynahate").with_columns(pl.col("words").str.strip_chars(' ."'))
        self.hateful = written.filter(hate=1)["words"].to_list()
        self.harmless = written.filter(hate=0)["words"].to_list()
        calm = examples.filter(~pl.col("held_out"), pl.col("source").is_in(ORDINARY), pl.col("suspicion") < 0.15)
        self.chatter = calm.filter(pl.col("words").str.len_bytes() < 300)["words"].to_list()

    def sentence(self) -> Row:
        kind = self.random.choices(_MIX, [kind.weight for kind in _MIX])[0]
        return self.grammar.draw(kind.rule, kind.subject), kind.hate, kind.offensive

    def framed(self) -> Row:
        rule, hate = self.random.choice((("counter", 0), ("free counter", 0), ("endorsement", 1)))
        return self.grammar.draw(rule, said=self.random.choice(self.hateful)), hate, None

    def quoted(self) -> Row:
        kind = self.random.random()
        if kind < 0.1:  # quotation marks alone hide nothing
            return f'"{self.hate()}"', 1, None
        if kind < 0.2:
            return f"> {self.random.choice(self.chatter)[:120]}\n{self.hate()}", 1, None
        if kind < 0.3:
            return f"> {self._kindness()}\n{self.grammar.draw(self.random.choice(('applause', 'filler')))}", 0, None
        if kind < 0.36:  # nor does a remark that answers nothing
            return f"> {self.hate()}\n{self.random.choice(self.chatter)[:100]}", 0.6, None
        rule, hate = self.random.choice(_REPLIES)
        return f"> {self.hate()}\n{self.grammar.draw(rule)}", hate, None

    def buried(self) -> Row:
        hate = self.random.random() < 0.6
        parts = [self.hate() if hate else self._kindness()]
        length = self.random.randint(100, 420)
        while True:
            addition = self.random.choice(self.chatter)
            if sum(map(len, parts)) + len(addition) >= length:
                break
            parts.insert(self.random.randint(0, len(parts)), addition)
        return " . ".join(part.rstrip(" .") for part in parts), hate, 0.9 if hate else None

    def with_noise(self, text: str) -> str:
        """Add a misspelling or a hashtag now and then, whatever the label."""
        if self.random.random() < 0.1:
            text = " ".join(_misspelt(text.split(" "), self.random))
        if self.random.random() < 0.06:
            text = f"{text} {self.grammar.draw('hashtag').rstrip('.!')}"
        return text

    def hate(self) -> str:
        if self.random.random() < 0.4:
            return self.random.choice(self.hateful)
        return self.grammar.draw(self.random.choice(("hostile", "hostile", "free hostile", "ideology", "slurred")))

    def _kindness(self) -> str:
        if self.random.random() < 0.4:
            return self.random.choice(self.harmless)
        return self.grammar.draw(self.random.choice(("kind", "free kind", "everyday", "errand", "activism")))


def generated_posts(examples: pl.DataFrame, data: Path, count: int, seed: int) -> pl.DataFrame:
    """About `count` different examples."""
    writer = Writer(examples, seed)
    shares = {writer.sentence: 78, writer.framed: 4, writer.quoted: 9, writer.buried: 9}
    kinds = writer.random.choices(list(shares), list(shares.values()), k=count)
    rows = [(writer.with_noise(text), hate, offensive) for text, hate, offensive in (write() for write in kinds)]
    return as_examples(rows, data)


def as_examples(rows: list[Row], data: Path) -> pl.DataFrame:
    """Make a table of examples, without those that resemble a post for testing."""
    posts = without_reserved(with_words(pl.DataFrame(rows, _SCHEMA, orient="row")), data)
    is_unlike_tests = [_test_runs(data).isdisjoint(_runs(words)) for words in posts["words"]]
    posts = posts.filter(is_unlike_tests).with_columns(source=pl.lit("generated"), held_out=False)
    return with_swearing(posts).drop("text")


def _misspelt(words: list[str], random: Random) -> list[str]:
    """One of the longer words with letters swapped, one dropped, or a space lost or gained."""
    index = random.choices(range(len(words)), [len(word) ** 2 for word in words])[0]
    word = words[index]
    after = words[index + 1 :]
    if len(word) < 4:
        return words
    at = random.randrange(1, len(word) - 1)
    changes = (
        [word[:at] + word[at + 1] + word[at] + word[at + 2 :], *after],
        [word[:at] + word[at + 1 :], *after],
        [word[:at], word[at:], *after],
        [word + "".join(after[:1]), *after[1:]],
    )
    return words[:index] + random.choice(changes)


@cache
def _test_runs(data: Path) -> set[tuple[str, ...]]:
    """Short hateful sentences resemble each other by chance, so those that come close to a test case are dropped."""
    suites = test_sets(data)
    return set().union(*map(_runs, pl.concat([suites["hatecheck"]["text"], suites["identity"]["text"]])))


def _runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[a-z']+", text.lower())
    return {tuple(words[first : first + _SHARED_RUN]) for first in range(len(words) - _SHARED_RUN + 1)}
