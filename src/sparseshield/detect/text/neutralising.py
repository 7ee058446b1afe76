r"""Take out of a post what must not sway the shipped detectors, and set quotations apart from the author's words.

A model that never sees a skin tone, an emoji's gender, a movement's hashtag or a final stop is not swayed by one.

>>> neutralised("> Cats are best\\nNo, dogs are 🙋🏾‍♀️ #BlackLivesMatter.")
'" Cats are best " No, dogs are 🙋'
"""

import html
import re
from itertools import groupby

import polars as pl

ENTITY = r"&#?[0-9A-Za-z]{2,8};"

# Any other hashtag is read as words, because a hashtag can be hateful in itself.
_MOVEMENTS = """
    blm blacklivesmatter blacktranslivesmatter sayhername blackhistorymonth nojusticenopeace icantbreathe metoo timesup
    believewomen womensmarch feminism pride pridemonth lgbt lgbtq lgbtqia loveislove loveislouder transrights
    translivesmatter transrightsarehumanrights protecttranskids stopasianhate stopaapihate refugeeswelcome nobannowall
    disabilityrights disabilitypride actuallyautistic mmiw nodapl stopantisemitism stopislamophobia
"""
_MOVEMENT_TAG = rf"(?i:#(?:{'|'.join(_MOVEMENTS.split())})\b)"
_TONE_OR_GENDER = "[\U0001f3fb-\U0001f3ff]|\u200d[\u2640\u2642]\ufe0f?"
# Women and men, and the figure of neither gender that stands for both.
_NEUTRAL_FIGURES = {
    "👨👩": "🧑",
    "👦👧": "🧒",
    "👴👵": "🧓",
    "👸🤴": "🫅",
    "🤰🫃": "🫄",
    "🕺": "💃",
    "🤶": "🎅",
    "👫👬": "👭",
}
_TO_NEUTRAL = {ord(figure): neutral for figures, neutral in _NEUTRAL_FIGURES.items() for figure in figures}
_GENDERED_FIGURE = f"[{''.join(_NEUTRAL_FIGURES)}]"
_WRITTEN_BREAK = r"\\r\\n|\\n"
_QUOTE_MARK = r"(?m:^[ \t]*>)"
_ANSWER_LENGTH = 100  # the characters of an answer that are repeated within a long quotation
_ENDING = ". \t\r\n"

_NEEDS_WORK = "|".join((ENTITY, _WRITTEN_BREAK, _QUOTE_MARK, _MOVEMENT_TAG, _TONE_OR_GENDER, _GENDERED_FIGURE))
_entity = re.compile(ENTITY)
_written_break = re.compile(_WRITTEN_BREAK)
_movement_tag = re.compile(_MOVEMENT_TAG)
_tone_or_gender = re.compile(_TONE_OR_GENDER)
_quoted_line = re.compile(r"[ \t]*>(?!!)")  # ">!" opens a spoiler on Reddit
_quotation_mark = re.compile('["“”]')
_quoted_part = re.compile(r".{1,220}\S*")
_not_words = re.compile(r"https?://\S+|www\.\S+|@\S+")
_word = re.compile("[A-Za-z]{2}")


def neutralised(text: str) -> str:
    text = unescaped(text)
    if "\\" in text:
        text = _written_break.sub("\n", text)
    if "#" in text:
        text = _movement_tag.sub(" ", text)
    if not text.isascii():
        text = _tone_or_gender.sub("", text).translate(_TO_NEUTRAL)
    if ">" in text:
        text = _with_quotation_marks(text)
    return text.rstrip(_ENDING)


def neutralised_column(texts: pl.Series) -> pl.Series:
    """Neutralise each text. Few need more than their ending cut, and Polars finds those quickly."""
    rows = texts.str.contains(_NEEDS_WORK).arg_true()
    if len(rows):
        texts = texts.clone().scatter(rows, [neutralised(text) for text in texts.gather(rows)])
    return texts.str.strip_chars_end(_ENDING)


def unescaped(text: str) -> str:
    return html.unescape(text) if "&" in text and _entity.search(text) else text


def _with_quotation_marks(text: str) -> str:
    """Lines that open with `>` become a quotation, unless the author adds no word: then they are the author's own."""
    lines = [line for line in text.split("\n") if line.strip()]
    blocks = [(is_quoted, list(block)) for is_quoted, block in groupby(lines, _is_quoted)]
    own = " ".join(line for line in lines if not _is_quoted(line))
    if not _word.search(_not_words.sub(" ", own)):
        return text
    parts = []
    for index, (is_quoted, block) in enumerate(blocks):
        if is_quoted:
            answer = " ".join(blocks[index + 1][1]) if index + 1 < len(blocks) else own
            parts.append(_quotation(block, answer))
        else:
            parts += block
    return " ".join(parts)


def _is_quoted(line: str) -> bool:
    return bool(_quoted_line.match(line))


def _quotation(lines: list[str], answer: str) -> str:
    """A long quotation is read a part at a time, so the start of its answer is repeated between the parts."""
    quoted = " ".join(_quotation_mark.sub("", line).lstrip("> \t") for line in lines)
    opening = answer[:_ANSWER_LENGTH].replace('"', "")
    return f" {opening} . ".join(f'" {part.strip()} "' for part in _quoted_part.findall(quoted))
