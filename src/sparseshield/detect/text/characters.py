"""What each Unicode character is read as."""

import unicodedata
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

FOREIGN = "\x01"  # a letter of another script
TABLE_SIZE = 0x1FB00  # characters past the table are foreign

# Alphabets and symbols, presentation forms, mathematical letters, and emoji. Any other character is foreign.
_LISTED = (range(0x3040), range(0xFB00, 0x10000), range(0x1D400, 0x1D800), range(0x1F000, TABLE_SIZE))
_PRIVATE_USE = range(0xE000, 0xF900)
_THAI_AND_LAO = range(0xE00, 0xF00)
_CHINESE_AND_JAPANESE = range(0x3040, 0xA000)
# Blocks that stand for A to Z: in filled circles, in filled squares, and the letters that flags are made of.
_SYMBOL_ALPHABETS = (range(0x1F150, 0x1F16A), range(0x1F170, 0x1F18A), range(0x1F1E6, 0x1F200))
_DINGBATS = range(0x2600, 0x27C0)
_FIRST_EMOJI = 0x1F300
_MAX_NAME_WORDS = 3  # of an emoji's name
# Latin letters and punctuation that Unicode does not decompose.
_PLAIN = dict(
    zip("ᴀʙᴄᴅᴇɢʜɪᴊᴋʟᴍɴᴏᴘʀᴛᴜᴠᴡʏᴢɑɡıłøđ€‘’`´“”„«»–—…", 'abcdeghijklmnoprtuvwyzagilode\'\'\'\'"""""--.', strict=True)
)
_PLAIN |= {"ß": "ss", "æ": "ae", "œ": "oe"}
# Capitals mark Cyrillic and Greek look-alikes, which count as Latin only in a word that could be Latin.
_LOOK_ALIKES = dict(zip("авекмнорстухіјѕԁһԛԝαβεζηικμνορτυχω", "ABEKMHOPCTYXIJSDHQWABEZNIKMVOPTUXW", strict=True))
_LOOK_ALIKES |= {"Η": "H", "Ν": "N", "Υ": "Y"}
_SKIN_TONES = {0x1F3FB: "light", 0x1F3FC: "light", 0x1F3FD: "brown", 0x1F3FE: "dark", 0x1F3FF: "dark"}
# In a symbol's name, a colour describes the glyph and not a person.
_FILLER = {"black", "white", "heavy", "face", "sign", "symbol", "with", "of", "and", "the", "in", "on", "mark"}


@cache
def readings(any_script: bool) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Return the ASCII readings of all characters end to end, and where the reading of each code point starts.

    With `any_script`, a letter of another script is spelt as a code of Latin letters, which a model can learn.
    """
    table = [FOREIGN] * TABLE_SIZE
    for code in chain(*_LISTED):
        table[code] = _reading(chr(code))
    table[_PRIVATE_USE.start : _PRIVATE_USE.stop] = " " * len(_PRIVATE_USE)
    if any_script:
        for code, reading in enumerate(table):
            if reading == FOREIGN or reading.isupper():
                table[code] = _latin_code(ord(chr(code).lower()[0]))
    lengths = np.fromiter(map(len, table), np.int32, TABLE_SIZE)
    return np.frombuffer(bytearray("".join(table), "ascii"), np.uint8), np.r_[0, lengths].cumsum(dtype=np.int32)


def _latin_code(code: int) -> str:
    letters = "".join(chr(ord("a") + code // 26**place % 26) for place in range(3))
    is_written_without_spaces = code in _THAI_AND_LAO or code in _CHINESE_AND_JAPANESE
    return f" {letters} " if is_written_without_spaces else letters


def _reading(character: str) -> str:
    code = ord(character)
    lower = character.lower()
    category = unicodedata.category(character)
    if category in ("Cf", "Mn", "Me", "Mc"):  # invisible, or an accent
        return ""
    if category[0] in "CZ":  # a control character or a space
        return " "
    if lower in _PLAIN:
        return _PLAIN[lower]
    if code in _SKIN_TONES:
        return f" {_SKIN_TONES[code]} skin "
    for alphabet in _SYMBOL_ALPHABETS:
        if code in alphabet:
            return chr(ord("a") + code - alphabet.start)
    base = "".join(part for part in unicodedata.normalize("NFKD", character) if not unicodedata.combining(part))
    if base.isascii():
        return base.lower()
    if category[0] == "L":
        return _LOOK_ALIKES.get(base) or _LOOK_ALIKES.get(base.lower(), FOREIGN)
    if category == "So" and (code in _DINGBATS or code >= _FIRST_EMOJI):
        words = unicodedata.name(character).lower().replace("-", " ").split()
        telling_words = [word for word in words if word not in _FILLER]
        return f" {' '.join(telling_words[:_MAX_NAME_WORDS])} "
    return " "
