"""What is kept of an archive once its sample is drawn: enough to weigh the labels, whenever they come back."""

from collections.abc import Iterable
from datetime import date
from functools import cached_property
from hashlib import blake2b
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from sparseshield.errors import InputError
from sparseshield.outputs import replacing

FOLDER = "sample-keys"
FORMAT_VERSION = 1
NAME_PATTERN = "[b-z]{6}"
_LETTERS = "bcdfghjkmnpqrstvwxz"  # they spell no month, number or word that a spreadsheet would change
_NAME_LENGTH = 6
CELLS = pl.Schema(
    {
        "day": pl.Date(),
        "community": pl.String(),
        "band": pl.UInt8(),
        "stratum": pl.UInt32(),
        "posts": pl.Int64(),
    }
)


class Cells(msgspec.Struct, frozen=True):
    """The number of posts for each combination of day, community, band and stratum, as the columns of `CELLS`."""

    day: list[date | None]
    community: list[str | None]
    band: list[int]
    stratum: list[int | None]
    posts: list[int]


class SurveySource(msgspec.Struct, frozen=True):
    """Where the posts and their scores came from."""

    file_sizes: list[int]
    options: dict[str, str]  # those that decide which posts count and what they score
    flags_from: str
    threshold: float
    own_score_count: int
    has_pseudonyms: bool
    is_generated: bool
    summary: str
    read: dict[str, Any]


class Survey(msgspec.Struct, frozen=True, dict=True):
    """A sample's key: the archive's counts, and the cell from which each row of the sheet was drawn."""

    by: str
    seed: int
    source: SurveySource
    cells: Cells
    sampled_cells: list[int]  # for each row of the sheet
    sampled_posts: list[str]
    format_version: int = FORMAT_VERSION

    @cached_property
    def name(self) -> str:
        """A hash of the key. It starts each code on the sheet, so labels are never taken for another sample's."""
        digest = blake2b(msgspec.json.encode(self), digest_size=_NAME_LENGTH).digest()
        return "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest)

    @property
    def codes(self) -> list[str]:
        """A code for each row of the sheet. They sort in the sheet's order."""
        count = len(self.sampled_cells)
        digits = len(str(count))
        return [f"{self.name}-{row:0{digits}}" for row in range(1, count + 1)]

    def save(self, out: str | PathLike[str]) -> None:
        """Write the key to a file of its own, since copies of an earlier sheet may still be out."""
        with replacing(Path(out, FOLDER, f"{self.name}.json"), private=True) as file:
            file.write(msgspec.json.encode(self))


def load_survey(name: str, folders: Iterable[Path]) -> Survey:
    """Read the key of the named sample, from the first of these folders that has it."""
    paths = (folder / FOLDER / f"{name}.json" for folder in folders)
    path = next(filter(Path.is_file, paths), None)
    if path is None:
        cause = f"the key of this sample, {FOLDER}/{name}.json, is not beside the labels or in the folder for results"
        raise InputError(f"{cause}; give --out the folder into which the sample was written")
    try:
        survey = msgspec.json.decode(path.read_bytes(), type=Survey)
    except msgspec.DecodeError as error:
        raise InputError(f"this key is damaged, or from a later release: {error}", file=path) from None
    if survey.name != name:
        raise InputError("this key has been changed since its sample was drawn", file=path)
    return survey
