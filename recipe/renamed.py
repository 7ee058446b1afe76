"""Calm real sentences in which a group takes the place of a word such as "people". Their `source` is "generated".

A grammar has few shapes of sentence, so a network that knows only those takes any other about a group for hate.
"""

import re

import polars as pl
from examples import ORDINARY
from grammar import Grammar

_MANY = (
    r"\b(people|guys|folks|kids|fans|players|friends|parents|students|users|editors|couples|adults|families|others)\b"
)
_ONE = r"\b(someone|somebody|a (guy|person|friend|kid|dude|fan|player))\b"
# With any of these, the sentence might become hateful.
_UNKIND = (
    r"\b(hate|kill|die|dead|wors|bad|awful|terribl|horribl|evil|craz|insane|weird|annoy|lazy|ugl|gross|sick|ignoran"
    r"|ruin|wrong|rude|selfish|toxic|trash|fool|lie|lying|steal|cheat|crim|danger|scar|afraid|fear|rid\b|ban|problem"
    r"|too many|these|those|you people|should|deserve|never|always|can't|cannot|cant\b|don't like|complain|blame"
    r"|delusion|cring|creep|ridicul|dense|brain|smart|intellig|mental|rape|murder|abus|violen|shoot|attack|fake|joke"
    r"|why do|stop|avoid|tired|sad|strange|nuts|whin|vandal|block|destroy|hurt|harm|poor|not like|trust|care)"
)
_CALM_BELOW = 0.12


def renamed_posts(examples: pl.DataFrame, count: int, seed: int) -> pl.DataFrame:
    words = pl.col("words")
    grammar = Grammar(seed)
    calm = examples.filter(
        pl.col("source").is_in(ORDINARY),
        ~pl.col("held_out"),
        pl.col("suspicion") < _CALM_BELOW,
        pl.col("offensive").fill_null(0) < 0.3,
        words.str.len_bytes().is_between(20, 170),
        words.str.contains(f"{_MANY}|{_ONE}"),
        ~words.str.contains(_UNKIND),
    )

    def renamed(text: str) -> str:
        if re.search(_MANY, text):
            return re.sub(_MANY, grammar.draw("groups").rstrip(".!"), text, count=1)
        return re.sub(_ONE, f"a {grammar.draw('member').rstrip('.!')}", text, count=1)

    texts = [renamed(text) for text in calm["words"].sample(count, with_replacement=True, seed=seed)]
    zero = pl.lit(0, pl.Float32)
    return pl.DataFrame({"words": texts}, {"words": pl.String}).with_columns(
        hate=zero, source=pl.lit("generated"), held_out=False
    )
