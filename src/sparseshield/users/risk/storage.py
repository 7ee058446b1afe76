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
_MANIFEST = "model.json"
_ARRAYS = "arrays.npz"
_PREFIXES = {"preprocessing": "recipe", "inductive": "portable", "transductive": "home"}  # of the stored arrays' names


class SavedModel(NamedTuple):
    kind: str
    features: list[str]
    graph_key: str  # a hash of the graph and users that it was trained on
    seed: int
    preprocessing: Arrays
    inductive: Arrays  # the fit for any graph
    transductive: Arrays  # the fit for that graph only; empty if the kind has no such fit


class _Manifest(msgspec.Struct):
    kind: str
    features: list[str]
    graph_key: str = msgspec.field(name="home_key")
    seed: int
    checksum: int  # CRC-32 of the arrays


def save_model(folder: Path, saved: SavedModel) -> None:
    """Write the folder. The arrays give users' labels away, so only their owner can read them."""
    arrays: Arrays = {}
    for part, prefix in _PREFIXES.items():
        arrays |= {f"{prefix}.{name}": array for name, array in getattr(saved, part).items()}
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    manifest = _Manifest(saved.kind, saved.features, saved.graph_key, saved.seed, zlib.crc32(packed.getbuffer()))
    fields = {"format_version": FORMAT_VERSION, "written_by": __version__} | msgspec.to_builtins(manifest)
    with replacing(folder / _MANIFEST) as manifest_file, replacing(folder / _ARRAYS, private=True) as arrays_file:
        manifest_file.write(json.dumps(fields, indent=2).encode() + b"\n")
        arrays_file.write(packed.getbuffer())


def load_model(folder: Path) -> SavedModel:
    if not (folder / _MANIFEST).is_file():
        raise InputError(f"this is not a saved user model, which is a folder with {_MANIFEST}", file=folder)
    with reporting_damage(folder):
        fields = msgspec.json.decode((folder / _MANIFEST).read_bytes())
        version = fields["format_version"]
        if version != FORMAT_VERSION:
            cause = f"this model has format {version}, and sparseshield {__version__} reads format {FORMAT_VERSION}"
            raise InputError(f"{cause}; upgrade, or train it again", file=folder)
        manifest = msgspec.convert(fields, _Manifest)
        content = (folder / _ARRAYS).read_bytes()
        if zlib.crc32(content) != manifest.checksum:
            raise ValueError(f"{_ARRAYS} has changed")
        by_prefix: dict[str, Arrays] = {prefix: {} for prefix in _PREFIXES.values()}
        for key, array in np.load(io.BytesIO(content), allow_pickle=False).items():
            prefix, name = key.split(".")
            by_prefix[prefix][name] = array
    parts = {part: by_prefix[prefix] for part, prefix in _PREFIXES.items()}
    return SavedModel(manifest.kind, manifest.features, manifest.graph_key, manifest.seed, **parts)


@contextmanager
def reporting_damage(folder: Path) -> Iterator[None]:
    """Turn the errors that a damaged model can cause into an `InputError` that names its folder."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, OSError, msgspec.MsgspecError, zipfile.BadZipFile) as error:
        raise InputError(f"the saved model is damaged ({error}); copy it or train it again", file=folder) from error
