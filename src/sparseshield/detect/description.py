"""A detector written down as a table of settings, in a TOML file or in Python."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from sparseshield.detect.detector import Detector
from sparseshield.detect.routing import LanguageRouter
from sparseshield.detect.second_opinion import SecondOpinion
from sparseshield.errors import InputError

_DEEPEST = 4  # tables within tables

_Table = TypeVar("_Table", bound="_Thresholds")


class _Thresholds(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    threshold: float | None = None
    review_threshold: float | None = None


class _NamedTable(_Thresholds):
    name: Any = "default"


class _RemoteTable(_Thresholds):
    url: str
    model: str | None = None
    policy: str | None = None
    categories: list[str] | None = None
    key_variable: str | None = None
    timeout: float | None = None
    retries: int | None = None
    connections: int | None = None


class _SecondOpinionTable(_Thresholds):
    second: Any
    first: Any = "default"


class _RouterTable(_Thresholds):
    languages: dict[str, Any] = {}
    default: Any = "default"
    other: Any = None


def read_description(path: Path) -> dict[str, Any]:
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read this file: {error.strerror}", file=path) from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"this is not TOML in UTF-8 ({error})", file=path) from error


def load_described(settings: Mapping[str, Any], load: Callable[[Any], Detector], depth: int = 0) -> Detector:
    """Build the detector that a table of settings describes. `load` loads each member that is not itself a table."""
    if depth == _DEEPEST:
        raise InputError(f"detectors are nested over {_DEEPEST} deep")

    def member(source: Any) -> Detector:
        return load_described(source, load, depth + 1) if isinstance(source, Mapping) else load(source)

    table: _Thresholds
    if "url" in settings:
        from sparseshield.detect.remote import RemoteDetector

        given = msgspec.structs.asdict(_checked(settings, _RemoteTable))
        return RemoteDetector(**{name: value for name, value in given.items() if value is not None})
    if settings.keys() & {"first", "second"}:
        table = _checked(settings, _SecondOpinionTable)
        detector: Detector = SecondOpinion(member(table.first), member(table.second))
    elif settings.keys() & {"languages", "default", "other"}:
        table = _checked(settings, _RouterTable)
        languages = {code: member(source) for code, source in table.languages.items()}
        default = member(table.default)
        other = None if table.other is None else member(table.other)
        detector = LanguageRouter(languages, default, other)
    else:
        table = _checked(settings, _NamedTable)
        detector = member(table.name)
    return detector.with_thresholds(table.threshold, table.review_threshold)


def _checked(settings: Mapping[str, Any], kind: type[_Table]) -> _Table:
    try:
        return msgspec.convert(dict(settings), kind)
    except msgspec.ValidationError as error:
        known = ", ".join(kind.__struct_fields__)
        raise InputError(f"a detector's settings are wrong ({error}); this kind takes {known}") from error
