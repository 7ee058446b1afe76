"""A text file in blocks of whole lines."""

import io
import logging
import re
from typing import BinaryIO

from sparseshield.errors import InputError

BLOCK_CHARACTERS = 1 << 22
MAX_ROW_CHARACTERS = 1 << 24
NOT_TEXT = 'this is not UTF-8, UTF-16 or Windows-1252 text; save the table as "CSV UTF-8", xlsx or Parquet'
_ANOTHER_SCRIPT = re.compile(rb"[\xc0-\xff]{4}")  # no Western word has four accented letters in a row


class Blocks:
    """Reads UTF-8, or else Windows-1252, with any line ends. Every line comes back ending in a line feed."""

    def __init__(self, stream: BinaryIO, file: str) -> None:
        # Bad bytes are let through to `_decoded`, which can name their line.
        self._text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
        self.file = file
        self.line = 1  # where the current block starts; the reader moves it on
        self.ended = False
        self._block = ""
        self._characters_left = MAX_ROW_CHARACTERS  # that the block's last row may still take
        self._encoding = "ascii"  # so far

    def read(self) -> str:
        """Read the next block, which is empty at the end of the file."""
        self._block = self._text.read(BLOCK_CHARACTERS)
        self._characters_left = MAX_ROW_CHARACTERS
        self.ended = len(self._block) < BLOCK_CHARACTERS
        if self._block and not self._block.endswith("\n"):
            self._block += self._rest_of_line() or "\n"
        return self._decoded(self._block)

    def more(self) -> str:
        """Read one more line, for a quoted cell that runs past the end of the block."""
        return self._decoded(self._rest_of_line())

    def _rest_of_line(self) -> str:
        text = self._text.readline(self._characters_left + 1)
        self._characters_left -= len(text)
        if self._characters_left < 0:
            cause = f"a row is longer than {MAX_ROW_CHARACTERS:,} characters, or a quote is never closed"
            raise InputError(cause, file=self.file, line=self.line + self._block.count("\n", 0, -1))
        return text if text.endswith("\n") or not text else text + "\n"

    def _decoded(self, text: str) -> str:
        if text.isascii():
            return text
        if self._encoding == "cp1252":
            return self._as_windows_1252(text)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            line = self.line + text.count("\n", 0, error.start)
            valid = text.encode(errors="ignore").decode()
            bad_byte_count = len(text) - len(valid)
            utf_8_letter_count = len(valid) - len(valid.encode("ascii", "ignore"))
            if utf_8_letter_count >= bad_byte_count or self._encoding == "utf-8":
                raise InputError("a byte here is not UTF-8, unlike the rest", file=self.file, line=line) from None
            text = self._as_windows_1252(text)
            self._encoding = "cp1252"
            logging.getLogger(__name__).warning("%s: read as Windows-1252, since line %d is not UTF-8", self.file, line)
        else:
            self._encoding = "utf-8"
        return text

    def _as_windows_1252(self, text: str) -> str:
        data = text.encode(errors="surrogateescape")
        try:
            foreign = _ANOTHER_SCRIPT.search(data)
            if not foreign and b"\0" not in data:
                return data.decode("cp1252")
            fault = foreign.start() if foreign else 0
        except UnicodeDecodeError as error:
            fault = error.start
        raise InputError(NOT_TEXT, file=self.file, line=self.line + data.count(b"\n", 0, fault))
