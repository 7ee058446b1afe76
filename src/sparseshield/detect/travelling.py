"""A detector on its way to workers."""

import zlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sparseshield.detect import kinds
from sparseshield.detect.detector import Detector
from sparseshield.detect.loading import BUILT_IN, MODELS, load_detector
from sparseshield.detect.routing import LanguageRouter
from sparseshield.detect.second_opinion import SecondOpinion
from sparseshield.errors import InputError

_PROBE = "What did they say about the match last night?"
_REMEDY = "every worker needs the same detector at the same path as this machine"


class Travelling:
    """A model's runtime cannot be pickled, so a worker loads it from its folder and checks that it is the same.

    The user's own function or class is pickled as it is, and so is a URL. One that asks others travels as they do.
    """

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        is_ours = type(detector).__module__.startswith(kinds.__name__)
        self.is_built_in = is_ours and detector.name in BUILT_IN
        name, _, labels = (detector.name, "", "") if Path(detector.name).exists() else detector.name.partition("#")
        folder = MODELS if self.is_built_in else Path(name).expanduser().absolute()
        self._folder = folder if is_ours and folder.is_dir() else None
        if self._folder and not self.is_built_in:
            name = str(folder)
        elif type(detector).__module__.endswith(".transformer"):
            name = f"hf:{name}"
        is_named = self._folder or (is_ours and name.startswith("hf:"))
        self._source = (f"{name}#{labels}" if labels else name) if is_named else None

    @cached_property
    def identity(self) -> list[object] | None:
        """None for a function or a downloaded model, which may change without a trace here."""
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
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    checksum = zlib.crc32(block, checksum)
        return checksum

    @cached_property
    def _probe(self) -> float:
        """Tells the loaded model from one that has since been trained into its folder."""
        return float(self.detector.score([_PROBE], threads=1).hate[0])

    def __reduce__(self) -> tuple[Any, ...]:
        detector = self.detector
        if isinstance(detector, SecondOpinion):
            return _arrived_pair, (Travelling(detector.first), Travelling(detector.second))
        if isinstance(detector, LanguageRouter):
            languages = {code: Travelling(member) for code, member in detector.languages.items()}
            other = None if detector.other is None else Travelling(detector.other)
            return _arrived_router, (languages, Travelling(detector.default), other)
        if self._source is None:
            return Travelling, (detector,)
        return _arrived, (self._source, self._thresholds, self._checksum, self._probe)


def _arrived_pair(first: Travelling, second: Travelling) -> Travelling:
    return Travelling(SecondOpinion(first.detector, second.detector))


def _arrived_router(languages: dict[str, Travelling], default: Travelling, other: Travelling | None) -> Travelling:
    members = {code: member.detector for code, member in languages.items()}
    return Travelling(LanguageRouter(members, default.detector, None if other is None else other.detector))


def _arrived(source: str, thresholds: tuple[float, float | None], checksum: int | None, probe: float) -> Travelling:
    try:
        found = Travelling(load_detector(source).with_thresholds(*thresholds))
    except InputError as error:
        raise InputError(f"a worker cannot load this detector ({error.cause}); {_REMEDY}", file=source) from error
    if found._checksum != checksum or not np.isclose(found._probe, probe, rtol=0.01, equal_nan=True):
        raise InputError(f"a worker finds a different detector there; {_REMEDY}", file=source)
    return found
