"""Loads a detector from a name, a folder, a URL, settings or a function."""

import os
import re
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from sparseshield.detect import kinds
from sparseshield.detect.description import load_described, read_description
from sparseshield.detect.detector import DEFAULT_THRESHOLD, Detector, check_thresholds
from sparseshield.detect.folder import MANIFEST, MODELS, read_manifest, reporting_damage
from sparseshield.detect.function import FunctionDetector
from sparseshield.errors import InputError

__all__ = ["BUILT_IN", "KINDS", "MODELS", "DetectorSource", "load_detector", "load_folder", "split_labels"]

DetectorSource = str | os.PathLike[str] | Detector | Callable[[list[str]], Any] | Mapping[str, Any] | None

BUILT_IN = ("default", "compact")
KINDS = sorted(module.name for module in iter_modules(kinds.__path__))
_HUB_PREFIX = "hf:"
_DESCRIPTION = ".toml"


def load_detector(
    source: DetectorSource = None, *, threshold: float | None = None, review_threshold: float | None = None
) -> Detector:
    """Load a detector once, to score any number of posts.

    Loading a shipped detector only reads and checks its files. The default starts its networks at the first post.

    Args:
        source: `"default"` or None, `"compact"`, a folder written by `train_detector` or `adapt_detector`, a Hugging
            Face text classifier (its folder, or `"hf:owner/name"` to download it), a URL, a function from a list of
            texts to their scores, or a description, which is a mapping of settings or a `.toml` file of them.
        threshold: The lowest `hate` score that flags a post, in place of the detector's own.
        review_threshold: The lowest `hate` score that sends a post to review, in place of the detector's own.

    Returns:
        A detector, which threads may share.

    Examples:
        >>> load_detector("compact").score(["What a lovely morning", None]).unscored.tolist()
        [False, True]
    """
    if threshold is not None:
        check_thresholds(threshold, review_threshold)  # before a model is loaded
    if isinstance(source, Mapping):
        detector = load_described(source, load_detector)
    elif isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(_DESCRIPTION):
        detector = _load_description(Path(source).expanduser())
    else:
        detector = _load_one(source)
    if threshold is None and review_threshold is None:
        return detector
    return detector.with_thresholds(threshold, review_threshold)


def _load_description(path: Path) -> Detector:
    def load_beside(source: DetectorSource) -> Detector:
        """A folder's name is looked for beside the file first."""
        is_beside = isinstance(source, str) and source.lower() not in BUILT_IN and (path.parent / source).is_dir()
        return _load_one(path.parent / str(source) if is_beside else source)

    settings = read_description(path)
    try:
        return load_described(settings, load_beside)
    except InputError as error:
        raise InputError(str(error), file=path) from error


def _load_one(source: DetectorSource) -> Detector:
    if isinstance(source, Detector):
        return source
    if callable(source):
        return FunctionDetector(getattr(source, "__name__", "function"), DEFAULT_THRESHOLD, source)
    if source is not None and not isinstance(source, str | os.PathLike):
        raise InputError(
            f"a detector is a name, a folder, a URL, a function or settings, not a {type(source).__name__}"
        )
    name = "default" if source is None else os.fspath(source)
    if "://" in name:
        return load_described({"url": name}, _load_one)
    return _load_named(name)


def split_labels(name: str) -> tuple[str, str]:
    """Split `location#labels`, unless the whole name is a path that exists."""
    if Path(name).exists():
        return name, ""
    location, _, labels = name.partition("#")
    return location, labels


def _load_named(name: str) -> Detector:
    if name.lower() in BUILT_IN:
        return load_folder(MODELS / name.lower(), name.lower())
    location, labels = split_labels(name)
    folder = Path(location).expanduser()
    if name and (folder / MANIFEST).is_file():
        return load_folder(folder, name)
    if (folder / "config.json").is_file() or location.startswith(_HUB_PREFIX) or _is_hub_name(location):
        from sparseshield.detect.kinds.transformer import load_classifier

        return load_classifier(str(folder) if folder.is_dir() else location.removeprefix(_HUB_PREFIX), labels)
    if name and folder.exists():
        raise InputError(f"not a detector's folder: it has no {MANIFEST}; `detector train` makes one", file=name)
    choices = f"{', '.join(BUILT_IN)}, a model's folder, a Hugging Face owner/name, a URL or a .toml file"
    raise InputError(f"no detector is called {name!r}; use {choices}")


def _is_hub_name(name: str) -> bool:
    """A mistyped path such as `models/mine` must not send a request to the hub."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).parent.exists()


def load_folder(folder: Path, name: str) -> Detector:
    """Load a saved detector with the module in `kinds/` that its manifest names."""
    manifest = read_manifest(folder)
    if manifest.kind not in KINDS:
        raise InputError(f"unknown kind of detector {manifest.kind!r}; upgrade sparseshield", file=folder)
    with reporting_damage(folder):
        detector: Detector = import_module(f"{kinds.__name__}.{manifest.kind}").load(folder, manifest, name)
    detector.review_threshold = manifest.review_threshold
    detector.right_flags = manifest.right_flags
    return detector
