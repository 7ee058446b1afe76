"""Generated passages of several unrelated sentences. Their `source` is "generated".

A group in one sentence and rudeness in another are not hate, and neither is a long quotation that gets an answer.
"""

import polars as pl
from corpus import with_words
from grammar import OTHERS, THINGS, Grammar

_HARMLESS = ("everyday", "errand", "asking kindly", "own life", "free kind", "activism", "activism", "solidarity")
_HOSTILE = ("hostile", "free hostile", "ideology")
_RUDE = (("hostile", THINGS), ("free hostile", THINGS), ("insult", OTHERS), ("political insult", OTHERS))
_LONGEST = 400  # bytes, so that a passage is one stretch


def medleys(renamed: list[str], count: int, seed: int) -> pl.DataFrame:
    """`renamed` are harmless sentences that name a group."""
    grammar = Grammar(seed)
    chance = grammar.random

    def harmless() -> str:
        kind = chance.random()
        if kind < 0.3:
            return grammar.draw(*chance.choice(_RUDE))
        return chance.choice(renamed) if kind < 0.6 else grammar.draw(chance.choice(_HARMLESS))

    def mixed(hate: int) -> tuple[str, int]:
        parts = [grammar.draw(chance.choice(_HOSTILE)) if hate else harmless()]
        length = chance.randint(120, _LONGEST)
        while len(" . ".join([*parts, addition := harmless()])) < length:
            parts.insert(chance.randint(0, len(parts)), addition)
        return " . ".join(part.rstrip(" .") for part in parts), hate

    def quotation(hate: int) -> tuple[str, int]:
        lines = [f"> {grammar.draw(chance.choice(_HOSTILE))}" for _ in range(chance.randint(2, 4))]
        return "\n".join([*lines, grammar.draw("assent" if hate else "answer")]), hate

    kinds = chance.choices(((mixed, 0), (mixed, 1), (quotation, 0), (quotation, 1)), (64, 20, 12, 4), k=count)
    posts = pl.DataFrame([write(hate) for write, hate in kinds], {"text": pl.String, "hate": pl.Float32}, orient="row")
    return with_words(posts).drop("text").with_columns(source=pl.lit("generated"), held_out=False)
