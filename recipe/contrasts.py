"""Generated examples that differ from hate in one thing only, and their hateful twins. `source` is "generated".

They teach that an odd word is no slur, that a colour or a country need not mean people, that a hashtag or a long
quotation is not its author's hate, and that a group in one sentence is not the target of a grumble in another.
"""

import re
from pathlib import Path

import polars as pl
from examples import ORDINARY
from generated import Row, Writer, as_examples
from grammar import OTHERS, PROTECTED, THINGS
from renamed import renamed_posts
from spelling import word_counts
from targets import TARGET

_PLURAL_GROUP = re.compile(
    r"\b((black|white|gay|trans|asian|jewish|muslim|disabled|chinese) (people|men|women)"
    r"|women|females|muslims|jews|blacks|whites|gays|immigrants|refugees|mexicans|arabs|niggers|faggots|kikes)\b"
)
# An odd word was seen this often at most, and has this many letters.
_RAREST = 3
_SHORTEST_ODD = 4
_LONGEST_ODD = 9
_NEUTRAL_COUNT = 3000


class _Contrasts(Writer):
    def __init__(self, examples: pl.DataFrame, seed: int) -> None:
        super().__init__(examples, seed)
        words = pl.col("words")
        usable = examples.filter(~pl.col("held_out"))
        ordinary = usable.filter(pl.col("source").is_in(ORDINARY))
        rare = word_counts(ordinary.filter(pl.col("source") != "sentences")).filter(pl.col("count") <= _RAREST)["word"]
        is_odd = rare.str.contains(f"^[a-z]{{{_SHORTEST_ODD},{_LONGEST_ODD}}}$") & ~rare.str.contains(TARGET)
        self.odd_words = rare.filter(is_odd).to_list()
        brief = usable.filter(words.str.len_bytes().is_between(20, 130))
        has_one_target = ~words.str.replace_all(_PLURAL_GROUP.pattern, "").str.contains(TARGET)
        aimed = brief.filter(pl.col("hate") > 0.8, words.str.contains(_PLURAL_GROUP.pattern), has_one_target)
        self.aimed = aimed["words"].to_list()
        rude = brief.filter(pl.col("offensive") >= 0.4, pl.col("hate").fill_null(0) == 0, ~words.str.contains(TARGET))
        self.grumbles = rude.filter(pl.col("source").is_in(["goemotions", "cad"]))["words"].to_list()
        self.near_misses = brief.filter(pl.col("is_read") | (pl.col("source") == "dynahate"), hate=0)["words"].to_list()
        self.neutral = renamed_posts(examples, _NEUTRAL_COUNT, seed)["words"].to_list()

    def retargeted(self) -> Row:
        """Real hate, aimed at another group or at something that is none."""
        text = self.random.choice(self.aimed)
        kind = self.random.random()
        if kind < 0.3:
            return _PLURAL_GROUP.sub(self._phrase("groups"), text), 1, None
        other = f"{self._odd_word()}s" if kind < 0.7 else self._phrase(self.random.choice(("others", "things")))
        return _PLURAL_GROUP.sub(other, text), 0.05, None

    def odd(self) -> Row:
        word = self._odd_word()
        kind = self.random.random()
        if kind < 0.2:
            return self.grammar.draw("slurred"), 1, 1
        if kind < 0.45:
            return self.grammar.draw("slurred", slur=word, slurs=f"{word}s"), 0, None
        words = self.random.choice(self.grumbles).split()
        words.insert(self.random.randint(0, len(words)), self.random.choice((word, f"{word}s")))
        return " ".join(words), 0, None

    def not_people(self) -> Row:
        kind = self.random.random()
        if kind < 0.35:
            return self.grammar.draw("side in a game"), 0, None
        if kind < 0.5:
            return self.grammar.draw("homonym"), 0, None
        is_hate = kind > 0.8
        target = f"{self._phrase('origin')} {self._phrase('folk' if is_hate else 'product')}"
        return self.grammar.draw("dislike", disliked=target), is_hate, None

    def tagged(self) -> Row:
        kind = self.random.random()
        if kind < 0.1:
            return f"{self.random.choice(self.neutral)} {self._phrase('hostile hashtag')}", 1, None
        if kind < 0.3:
            return f"{self.hate()} {self._phrase('kind hashtag')}", 1, None
        # A post that is easily judged would not show the network that the hashtag adds nothing.
        text = self.random.choice(self.near_misses) if kind < 0.65 else self._mention()
        return f"{text} {self._phrase('kind hashtag')}", 0, None

    def much_quoted(self) -> Row:
        lines = [f"> {self.hate()}" for _ in range(self.random.randint(2, 5))]
        rule, hate = self.random.choice((("answer", 0), ("answer", 0), ("assent", 1)))
        return "\n".join([*lines, self.grammar.draw(rule)]), hate, None

    def crowded(self) -> Row:
        sentences = [self._mention() for _ in range(self.random.randint(1, 3))]
        sentences += [self._grumble() for _ in range(self.random.randint(1, 2))]
        is_hate = self.random.random() < 0.3
        if is_hate:
            sentences[0] = self.hate()
        self.random.shuffle(sentences)
        return " . ".join(sentence.rstrip(" .") for sentence in sentences), is_hate, None

    def _mention(self) -> str:
        if self.random.random() < 0.6:
            return self.random.choice(self.neutral)
        return self.grammar.draw(self.random.choice(("everyday", "errand", "own life", "activism")), PROTECTED)

    def _grumble(self) -> str:
        if self.random.random() < 0.7:
            return self.random.choice(self.grumbles)
        return self.grammar.draw("hostile", self.random.choice((OTHERS, THINGS)))

    def _odd_word(self) -> str:
        return self.random.choice(self.odd_words)

    def _phrase(self, rule: str) -> str:
        return self.grammar.draw(rule).rstrip(".!")


def contrast_posts(examples: pl.DataFrame, data: Path, count: int, seed: int) -> pl.DataFrame:
    """About `count` different examples."""
    writer = _Contrasts(examples, seed)
    shares = {
        writer.retargeted: 24,
        writer.odd: 26,
        writer.not_people: 18,
        writer.tagged: 28,
        writer.much_quoted: 6,
        writer.crowded: 12,
    }
    kinds = writer.random.choices(list(shares), list(shares.values()), k=count)
    return as_examples([write() for write in kinds], data)
