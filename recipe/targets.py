"""Other sets' labels, brought closer to `definition.md` by whom a passage names.

Several sets count any harsh insult as hate, and others hold hate whose target is only implied. A model that learns from
those takes every insult, and every odd word, for an attack on a group. The word lists serve training alone.
"""

import polars as pl
from corpus import WRITTEN

# Each is the start of a word, and a full stop closes a whole word or its plural.
_PEOPLES = """
    wom[aey]n female girl chicks lad(y|ies) wi(fe|ves) men. man. male femini gay lesb homo trans queer lgb bisex hetero
    straight cis. nonbinary gender asexual black white brown asia chin(a|ese) india arab afri mexic latin hispanic jew
    zion muslim moslem islam christian catholic mormon hindu sikh buddhis atheis immigr migra illegals refug asylum
    foreign alien minorit ethnic rac(e|ial) interracial skin colou?red poc. bame native indigenous aborigin japan korea
    pakistan bangla somali nigeria syria turk iran iraq afghan palestin israel russia pol(es|ish) roma irish german
    french europ americans eastern gyps traveller disab handicap wheelchair deaf blind syndrome mental dwarf elderly
    hitler holo(caust|hoax) allah m[ou]hamm?[ae]d koran quran mosque shari hijab burk jihad slave aryan caucas semit goy
    religio invaders deport halal
"""
_SLURS = r"""
    nig n\*+g nicca negr coon spic. wetback beaner chink gook kike yid. paki raghead towel.?head muz mudsl mudshark
    moosl mus[lr] sandn fag dyke dike. trann troon shemale ladyboy poof sodom femoid foid roastie rapefug shitskin
    dark(ie|y) jap. redskin gyp pikey cracker honk wop. dago kraut pol[al]c?k mongol cripple ching dindu sheboon zog.
    heeb shlomo wog. goat.?f camel
"""
_EMOJI_NAMES = "rainbow headscarf turban crescent menorah synagogue kaaba flag"


def _any_of(stems: str) -> str:
    return "|".join(rf"\b{stem[:-1]}s?\b" if stem.endswith(".") else rf"\b{stem}" for stem in stems.split())


TARGET = _any_of(f"{_PEOPLES} {_SLURS} {_EMOJI_NAMES}")
_LOOSE_INSULT = r"tard(s|ed)?\b|\b(autist|sperg|spaz|spastic|mong\b|bitch|cunt|whore|slut|hoes?\b|puss(y|ies)|twat)"
# An unclear flag is not a right one, so what is unclear is taught as unlikely.
_UNCLEAR = 0.3
_INSULT = 0.1
_DOUBTED_ABOVE = 0.5


def without_doubted_labels(examples: pl.DataFrame) -> pl.DataFrame:
    """Drop an unread label of "harmless" where the passage's `suspicion` doubts it.

    Among the most doubted that were read, much was plain hate: EDOS asks only about sexism, for one.
    """
    words = pl.col("words")
    is_unread = ~pl.col("is_read") & pl.col("source").is_in(["edos", "mhs", "hatexplain", "ghc"])
    looks_hateful = (pl.col("suspicion") > _DOUBTED_ABOVE) | words.str.contains(_any_of(_SLURS))
    is_doubted = is_unread & (pl.col("hate") < _UNCLEAR) & words.str.contains(TARGET) & looks_hateful
    return examples.with_columns(hate=pl.when(~is_doubted).then("hate"))


def with_targeted_labels(examples: pl.DataFrame) -> pl.DataFrame:
    """Hate that names no group or slur becomes an insult, or loses its label. Passages that were read keep theirs."""
    hate = pl.col("hate")
    source = pl.col("source")
    words = pl.col("words")
    is_read = pl.col("is_read")
    is_left_open = hate.is_null() & source.is_in(["mhs", "hatexplain", "edos"])
    is_doubtful = ~is_read & ~words.str.contains(TARGET) & ((hate > _INSULT) | is_left_open)
    is_insult = words.str.contains(_LOOSE_INSULT)
    targeted = (
        pl.when(is_read & (hate == 0.5))
        .then(pl.when(is_insult & ~words.str.contains(TARGET)).then(_INSULT).otherwise(_UNCLEAR))
        .when(is_doubtful & is_insult)
        .then(_INSULT)
        .when(is_doubtful & ~source.is_in([*WRITTEN, "hatexplain", "generated"]))
        .then(_INSULT)
        .when(is_doubtful & (source != "generated"))
        .then(None)
        .otherwise(hate)
    )
    return examples.with_columns(hate=targeted.cast(pl.Float32))
