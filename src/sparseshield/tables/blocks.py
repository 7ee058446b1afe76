"""A text file in blocks of whole lines."""

import io
from typing import BinaryIO

from sparseshield.errors import InputError

BLOCK_CHARACTERS = 1 << 22
MAX_ROW_CHARACTERS = 1 << 24


class Blocks:
    """Reads UTF-8 with any line ends. Every line comes back ending in a line feed."""

    def __init__(self, stream: BinaryIO, file: str) -> None:
        # Bad bytes are let through to `encoded`, which can name their line.
        self._text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
        self.file = file
        self.line = 1  # where the current block starts; the reader moves it on
        self.ended = False
        self._block = ""
        self._allowance = MAX_ROW_CHARACTERS

    def read(self) -> str:
        """The next block; empty at the end of the file."""
        self._block, self._allowance = self._text.read(BLOCK_CHARACTERS), MAX_ROW_CHARACTERS
        self.ended = len(self._block) < BLOCK_CHARACTERS
        if self._block and not self._block.endswith("\n"):
            self._block += self.more() or "\n"
        return self._block

    def more(self) -> str:
        """One more line for the last row of the block."""
        text = self._text.readline(self._allowance + 1)
        self._allowance -= len(text)
        if self._allowance < 0:
            cause = f"a row is longer than {MAX_ROW_CHARACTERS:,} characters, or a quote is never closed"
            raise InputError(cause, file=self.file, line=self.line + self._block.count("\n", 0, -1))
        return text if text.endswith("\n") or not text else text + "\n"

    def encoded(self, block: str) -> bytes:
        try:
            return block.encode()
        except UnicodeEncodeError as error:
            cause = 'this is not UTF-8 text; save the table as "CSV UTF-8", xlsx or Parquet'
            raise InputError(cause, file=self.file, line=self.line + block.count("\n", 0, error.start)) from None
