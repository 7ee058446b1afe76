"""What must be equal wherever, and whenever, parts of one job are done."""

import platform
from functools import cache
from importlib.metadata import version

# Polars' hashes stand for ids, and may change with any release. The others do the arithmetic.
PACKAGES = ("sparseshield", "polars", "numpy", "numba", "scipy", "onnxruntime", "tokenizers")


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}
