"""A saved detector: a folder with `detector.json` and weights, none of which is a pickle."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sparseshield import __version__
from sparseshield.detect.detector import RightFlags
from sparseshield.errors import InputError
from sparseshield.outputs import replacing

MODELS = Path(__file__).with_name("models")  # the folders of the shipped detectors
MANIFEST = "detector.json"
ARRAYS = "weights.npz"
FORMAT_VERSION = 1
_BLOCK_BYTES = 1 << 20
_REMEDY = "copy the folder again, or train the detector again"


class _Versioned(msgspec.Struct):
    format_version: int


class Manifest(_Versioned):
    """The content of `detector.json`."""

    kind: str
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)]
    checksums: dict[str, int]  # CRC-32 of each other file
    settings: dict[str, Any]
    training: dict[str, Any]  # for people: what it was trained on, and how well that went
    written_by: str
    review_threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    right_flags: RightFlags | None = None


def save_detector(
    folder: Path,
    kind: str,
    *,
    threshold: float,
    review_threshold: float | None = None,
    right_flags: RightFlags | None = None,
    arrays: Mapping[str, NDArray[Any]] | None = None,
    files: tuple[str, ...] = (),
    settings: Mapping[str, Any] | None = None,
    training: Mapping[str, Any] | None = None,
) -> None:
    """Write the arrays and then the manifest, which also vouches for the `files` that the caller has written."""
    if arrays is not None:
        with replacing(folder / ARRAYS) as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)
        files = (ARRAYS, *files)
    checksums = {name: file_checksum(folder / name) for name in files}
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        kind=kind,
        threshold=float(threshold),
        checksums=checksums,
        settings=dict(settings or {}),
        training=dict(training or {}),
        written_by=__version__,
        review_threshold=review_threshold,
        right_flags=right_flags,
    )
    write_manifest(folder, manifest)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as file:
        file.write(json.dumps(msgspec.to_builtins(manifest), indent=2).encode() + b"\n")


def check_folder(folder: Path, *, ignored: str = ".*") -> None:
    """Refuse to write a detector into a folder that holds anything but `ignored` files or another detector."""
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file; name a folder for the detector", file=folder)
    others = [path for path in folder.glob("[!.]*") if not path.match(ignored)]
    if others and not (folder / MANIFEST).exists():
        raise InputError(f"this folder holds other files, such as {others[0].name}; name a new one", file=folder)


def read_manifest(folder: Path) -> Manifest:
    """Read the manifest, and check that every file that it lists is whole."""
    with reporting_damage(folder):
        content = (folder / MANIFEST).read_bytes()
        version = msgspec.json.decode(content, type=_Versioned).format_version
        if version != FORMAT_VERSION:
            cause = f"this detector has format {version}, and sparseshield {__version__} reads format {FORMAT_VERSION}"
            raise InputError(f"{cause}; upgrade, or train it again", file=folder)
        manifest = msgspec.json.decode(content, type=Manifest)
    for name, checksum in manifest.checksums.items():
        if not (folder / name).is_file() or file_checksum(folder / name) != checksum:
            raise InputError(f"{name} is missing or damaged; {_REMEDY}", file=folder)
    return manifest


def read_arrays(folder: Path) -> dict[str, NDArray[Any]]:
    with np.load(folder / ARRAYS, allow_pickle=False) as arrays:
        return dict(arrays)


@contextmanager
def reporting_damage(folder: Path) -> Iterator[None]:
    """Turn any error from reading a detector's files into an `InputError` that names the folder."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, OSError, RuntimeError, msgspec.MsgspecError, zipfile.BadZipFile) as error:
        raise InputError(f"the detector's files are damaged ({error}); {_REMEDY}", file=folder) from error


def file_checksum(path: Path, checksum: int = 0) -> int:
    """Compute the CRC-32 of a file. To cover several files, pass the `checksum` of the earlier ones."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum
