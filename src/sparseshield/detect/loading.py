"""From a name, a folder or a function to a detector."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from sparseshield.detect import kinds
from sparseshield.detect.detector import Detector
from sparseshield.detect.folder import MANIFEST, naming_damage, read_manifest
from sparseshield.detect.function import FunctionDetector
from sparseshield.errors import InputError

DetectorSource = str | os.PathLike[str] | Detector | Callable[[list[str]], Any] | None

MODELS = Path(__file__).with_name("models")
BUILT_IN = ("default", "compact")
KINDS = sorted(module.name for module in iter_modules(kinds.__path__))
_HUB_PREFIX = "hf:"


def load_detector(source: DetectorSource = None, *, threshold: float | None = None) -> Detector:
    """Load a detector once, to score any number of posts.

    `source` is `"default"`, `"compact"`, a folder written by `train_detector`, a Hugging Face text classifier (its
    folder, or `"hf:owner/name"` to download it), or a function from a list of texts to their scores.

    >>> load_detector("compact").score(["What a lovely morning", None]).unscored.tolist()
    [False, True]
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold must be between 0 and 1, not {threshold}")
    if isinstance(source, Detector):
        detector = source
    elif callable(source):
        detector = FunctionDetector(getattr(source, "__name__", "function"), 0.5, source)
    else:
        detector = _load_named("default" if source is None else os.fspath(source))
    return detector if threshold is None else replace(detector, threshold=threshold)


def _load_named(name: str) -> Detector:
    if name.lower() in BUILT_IN:
        return load_folder(MODELS / name.lower(), name.lower())
    location, _, labels = name.partition("#") if not Path(name).exists() else (name, "", "")
    folder = Path(location).expanduser()
    if name and (folder / MANIFEST).is_file():
        return load_folder(folder, name)
    if (folder / "config.json").is_file() or location.startswith(_HUB_PREFIX) or _is_hub_name(location):
        from sparseshield.detect.kinds.transformer import load_classifier

        return load_classifier(str(folder) if folder.is_dir() else location.removeprefix(_HUB_PREFIX), labels)
    if name and folder.exists():
        raise InputError(f"not a detector's folder: it has no {MANIFEST}; `detector train` makes one", file=name)
    raise InputError(
        f"no detector is called {name!r}; use {', '.join(BUILT_IN)}, a model's folder, or a Hugging Face owner/name"
    )


def _is_hub_name(name: str) -> bool:
    """A mistyped path such as `models/mine` must not send a request to the hub."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).parent.exists()


def load_folder(folder: Path, name: str) -> Detector:
    manifest = read_manifest(folder)
    if manifest.kind not in KINDS:
        raise InputError(f"unknown kind of detector {manifest.kind!r}; upgrade sparseshield", file=folder)
    with naming_damage(folder):
        return import_module(f"{kinds.__name__}.{manifest.kind}").load(folder, manifest, name)
