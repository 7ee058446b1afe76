"""A saved user model: a folder with `model.json` and plain arrays, none of which is a pickle."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from sparseshield import __version__
from sparseshield.errors import InputError
from sparseshield.outputs import replacing
from sparseshield.users.risk.scaling import Arrays

FORMAT_VERSION = 1
_MANIFEST, _ARRAYS = "model.json", "arrays.npz"
_PARTS = ("recipe", "portable", "home")


class Saved(NamedTuple):
    kind: str
    features: list[str]
    home_key: str  # of the graph and users that it was trained on
    seed: int
    recipe: Arrays
    portable: Arrays  # for any graph
    home: Arrays  # for that graph only; empty if the kind learns nothing of the sort


class _Manifest(msgspec.Struct):
    kind: str
    features: list[str]
    home_key: str
    seed: int
    checksum: int  # CRC-32 of the arrays


def save_model(folder: Path, saved: Saved) -> None:
    """The arrays tell of users' labels, so they are for their owner alone."""
    packed = io.BytesIO()
    arrays = {f"{part}.{name}": array for part in _PARTS for name, array in getattr(saved, part).items()}
    np.savez(packed, allow_pickle=False, **arrays)
    manifest = msgspec.structs.asdict(_Manifest(*saved[:4], zlib.crc32(packed.getbuffer())))
    versions = {"format_version": FORMAT_VERSION, "written_by": __version__}
    with replacing(folder / _MANIFEST) as words, replacing(folder / _ARRAYS, private=True) as numbers:
        words.write(json.dumps(versions | manifest, indent=2).encode() + b"\n")
        numbers.write(packed.getbuffer())


def load_model(folder: Path) -> Saved:
    if not (folder / _MANIFEST).is_file():
        raise InputError(f"this is not a saved user model, which is a folder with {_MANIFEST}", file=folder)
    with blaming(folder):
        fields = msgspec.json.decode((folder / _MANIFEST).read_bytes())
        if (version := fields["format_version"]) != FORMAT_VERSION:
            cause = f"this model has format {version}, and sparseshield {__version__} reads format {FORMAT_VERSION}"
            raise InputError(f"{cause}; upgrade, or train it again", file=folder)
        manifest, content = msgspec.convert(fields, _Manifest), (folder / _ARRAYS).read_bytes()
        if zlib.crc32(content) != manifest.checksum:
            raise ValueError(f"{_ARRAYS} has changed")
        parts: dict[str, Arrays] = {part: {} for part in _PARTS}
        for key, array in np.load(io.BytesIO(content), allow_pickle=False).items():
            part, name = key.split(".")
            parts[part][name] = array
    return Saved(manifest.kind, manifest.features, manifest.home_key, manifest.seed, **parts)


@contextmanager
def blaming(folder: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, OSError, msgspec.MsgspecError, zipfile.BadZipFile) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"the saved model is damaged ({error}); copy it or train it again", file=folder) from error
