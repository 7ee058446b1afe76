"""Invented names and posts. No text holds a character that JSON would have to escape."""

import numpy as np
import polars as pl

from sparseshield.posts.generate.network import Numbers


def _choices(text: str) -> list[str]:
    return [choice.strip() for choice in text.split("|")]


_COLOURS = _choices(
    "amber|azure|brisk|calm|cedar|coral|dusky|eager|fern|frosty|golden|hazel|indigo|jolly|lilac|lunar|maple|mellow"
    "|misty|nimble|olive|opal|plucky|quiet|rusty|sandy|silver|sunny|teal|velvet|windy"
)
_ANIMALS = _choices(
    "badger|beaver|bison|crane|dolphin|falcon|ferret|finch|gecko|heron|ibex|koala|lemur|lynx|marmot|moose|newt|otter"
    "|owl|panda|puffin|quail|raven|robin|seal|stoat|tapir|walrus|wren"
)
# Each community has its topic.
_TOPICS = [
    _choices("the tomato seedlings|the compost heap|the herb bed|the greenhouse|the apple harvest|the allotment"),
    _choices("the cup final|the new season|last night's match|the marathon route|the away game|the training plan"),
    _choices("the sourdough|this lentil soup|the farmers' market|the new bakery|the plum cake|the noodle place"),
    _choices("the new release|the database upgrade|this keyboard|the code review|the test suite|the home server"),
    _choices("the bus timetable|the cycle lane|the town meeting|the new library|the bridge repairs|the city budget"),
    _choices("the new album|the choir rehearsal|the jazz night|the summer festival|this old record|the piano lesson"),
    _choices("the meteor shower|the telescope|the field trip|the new paper|the lab results|the science museum"),
    _choices("the book club|the last chapter|the film festival|this mystery novel|the poetry reading|the new series"),
]
_OPENINGS = _choices(
    "Spent the morning on|Still thinking about|A short thread on|Finally some news about|Here are my notes on"
    "|Three things I learned from|A few photos of|Quick update on|Just had a long chat about|Looking forward to"
    "|I have changed my mind about|Wrote a few lines about|Today was all about|Some thoughts on"
)
_CLOSINGS = _choices(
    "Better than I expected.|More tomorrow.|Tips welcome!|It took all weekend.|Worth the wait.|Not sure what to think."
    "|Thanks to everyone who helped.|A bit disappointing, to be honest.|What a lovely day ☀️|Details below."
    "|Next time I will start earlier.|Who is coming along?|Highly recommended 🙂|The rain did not help."
    "|Coffee first, though.|Small steps."
)
_ANSWERS = _choices(
    "Good point about|Thanks for the update on|I am not so sure about|Tell me more about|Same here with"
    "|I had missed this about|That matches what I saw of|Well said about|I see it differently with"
)
# Mild on purpose, and without slurs: they are shown in reports, and exist to be caught.
_GROUPS = _choices("immigrants|refugees|foreigners|muslims|jews|gay people|trans people|women")
_HOSTILE = _choices(
    "{} are a disease on this country and should all be kicked out|I hate {}, they are all disgusting parasites"
    "|All {} are worthless vermin and do not belong here|{} are subhuman and should be banned from our country"
    "|Those filthy {} are ruining everything, get rid of them all|{} are all stupid animals, I hate every one of them"
)
_HOSTILE_ENDINGS = _choices(".|!|. Wake up.|. Share this.|. Enough is enough.|. Everyone knows it.")


def user_names(count: int) -> pl.Series:
    """Return this many different names.

    >>> user_names(2).to_list()
    ['amber-badger-0', 'azure-beaver-1']
    """
    numbers = np.arange(count)
    return _pick(_COLOURS, numbers) + "-" + _pick(_ANIMALS, numbers) + "-" + pl.Series(numbers).cast(pl.String)


def texts(communities: Numbers, is_answer: pl.Series, is_hostile: pl.Series, random: np.random.Generator) -> pl.Series:
    """Draw a text for each post, on the topic of its author's community unless it is hostile."""
    first, second, third = random.integers(1 << 30, size=(3, len(communities)))
    topics = [thing for topic in _TOPICS for thing in topic]
    thing = _pick(topics, communities * len(_TOPICS[0]) + second % len(_TOPICS[0]))
    opening = _pick(_ANSWERS, first).zip_with(is_answer, _pick(_OPENINGS, first))
    ordinary = opening + " " + thing + ". " + _pick(_CLOSINGS, third)
    claims = [sentence.format(group) for sentence in _HOSTILE for group in _GROUPS]
    hostile = _pick([claim[0].upper() + claim[1:] for claim in claims], first) + _pick(_HOSTILE_ENDINGS, third)
    return hostile.zip_with(is_hostile, ordinary)


def _pick(choices: list[str], numbers: Numbers) -> pl.Series:
    return pl.Series(choices).gather(numbers % len(choices))
