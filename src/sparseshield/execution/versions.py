"""What must be equal wherever, and whenever, parts of one job are done."""

import platform
import zlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

# Polars' hashes stand for ids, and may change with any release. The others do the arithmetic.
PACKAGES = ("sparseshield", "polars", "numpy", "numba", "scipy", "onnxruntime", "tokenizers")


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}


@cache
def code_checksum() -> int:
    """Checksum the package's source, since a checkout can change while its version stays."""
    return zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))))
