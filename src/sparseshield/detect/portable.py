"""Sends a detector to other processes and machines."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sparseshield.detect import kinds
from sparseshield.detect.detector import Detector
from sparseshield.detect.folder import MODELS, file_checksum
from sparseshield.detect.loading import BUILT_IN, load_detector, split_labels
from sparseshield.detect.routing import LanguageRouter
from sparseshield.detect.second_opinion import SecondOpinion
from sparseshield.errors import InputError

_PROBE = "What did they say about the match last night?"
_PROBE_TOLERANCE = 0.01  # another processor may round differently
_REMEDY = "every worker needs the same detector at the same path as this machine"


class PortableDetector:
    """Wraps a detector so that it can be pickled.

    A model's runtime cannot be pickled, so a worker loads it from its folder and checks that it is the same. A user's
    own function or class is pickled as it is, and so is a URL. A detector that asks others wraps each of them.
    """

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        module = type(detector).__module__
        is_ours = module.startswith(kinds.__name__)
        self.is_built_in = is_ours and detector.name in BUILT_IN
        self._folder: Path | None = None  # where its files are
        self._source: str | None = None  # what a worker gives to `load_detector`; without one, it is pickled whole
        if not is_ours:
            return
        location, labels = split_labels(detector.name)
        suffix = f"#{labels}" if labels else ""
        folder = Path(location).expanduser().absolute()
        if self.is_built_in:
            self._folder = MODELS
            self._source = location
        elif folder.is_dir():
            self._folder = folder
            self._source = f"{folder}{suffix}"
        elif module.endswith(".transformer"):
            self._source = f"hf:{location}{suffix}"

    @cached_property
    def identity(self) -> list[object] | None:
        """What tells this detector from another, or None for a function or a download, which may change unnoticed."""
        return [self._source, *self._thresholds, self._checksum, self._probe] if self._folder else None

    @property
    def _thresholds(self) -> tuple[float, float | None]:
        return self.detector.threshold, self.detector.review_threshold

    @cached_property
    def _checksum(self) -> int | None:
        if self._folder is None:
            return None
        checksum = 0
        for path in sorted(filter(Path.is_file, self._folder.glob("*/*" if self.is_built_in else "*"))):
            checksum = file_checksum(path, checksum)
        return checksum

    @cached_property
    def _probe(self) -> float:
        """One post's score, which tells the loaded model from one that has since been trained into its folder."""
        return float(self.detector.score([_PROBE], threads=1).hate[0])

    def __reduce__(self) -> tuple[Any, ...]:
        detector = self.detector
        if isinstance(detector, SecondOpinion):
            return _unpickle_second_opinion, (PortableDetector(detector.first), PortableDetector(detector.second))
        if isinstance(detector, LanguageRouter):
            languages = {code: PortableDetector(member) for code, member in detector.languages.items()}
            other = None if detector.other is None else PortableDetector(detector.other)
            return _unpickle_router, (languages, PortableDetector(detector.default), other)
        if self._source is None:
            return PortableDetector, (detector,)
        return _unpickle_model, (self._source, self._thresholds, self._checksum, self._probe)


def _unpickle_second_opinion(first: PortableDetector, second: PortableDetector) -> PortableDetector:
    return PortableDetector(SecondOpinion(first.detector, second.detector))


def _unpickle_router(
    languages: dict[str, PortableDetector], default: PortableDetector, other: PortableDetector | None
) -> PortableDetector:
    members = {code: member.detector for code, member in languages.items()}
    return PortableDetector(LanguageRouter(members, default.detector, None if other is None else other.detector))


def _unpickle_model(
    source: str, thresholds: tuple[float, float | None], checksum: int | None, probe: float
) -> PortableDetector:
    try:
        found = PortableDetector(load_detector(source).with_thresholds(*thresholds))
    except InputError as error:
        raise InputError(f"a worker cannot load this detector ({error.cause}); {_REMEDY}", file=source) from error
    if found._checksum != checksum or not np.isclose(found._probe, probe, rtol=_PROBE_TOLERANCE, equal_nan=True):
        raise InputError(f"a worker finds a different detector there; {_REMEDY}", file=source)
    return found
