"""Reading a policy from a TOML file, or from its contents."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from sparseshield.engine.policy import Policy, Section
from sparseshield.errors import InputError

PolicySource = str | os.PathLike[str] | Mapping[str, Any]
_Policy = TypeVar("_Policy", bound=Policy)

SERVICE_SETTINGS = ("rebuild_seconds", "history", "post_url", "sources", "publish", "notices", "limits", "feed")


def read_policy(source: PolicySource, kind: type[_Policy], *, ignored: Collection[str] = ()) -> _Policy:
    """Read and check a policy. Paths in a file are relative to its folder.

    >>> read_policy({"budgett": 5}, Policy)
    Traceback (most recent call last):
    sparseshield.errors.InputError: unknown setting 'budgett'; did you mean 'budget'?
    """
    if isinstance(source, Mapping):
        values = dict(source)
        folder = Path()
        file = None
    else:
        values = _values_in(source)
        folder = Path(source).parent
        file = source
    values = {name: value for name, value in values.items() if name not in ignored}
    try:
        return msgspec.convert(values, kind, dec_hook=lambda _, path: folder / Path(path).expanduser())
    except msgspec.ValidationError as error:
        raise InputError(_explained(str(error)), file=file) from None


def _values_in(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        values = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read the policy: {getattr(error, 'strerror', error)}", file=path) from error
    folder = Path(path).parent
    for name in values.keys() & {"detector", "second_opinion"}:
        values[name] = _detector_beside(folder, values[name])
    if isinstance(languages := values.get("languages"), dict):
        values["languages"] = {code: _detector_beside(folder, source) for code, source in languages.items()}
    return values


def _detector_beside(folder: Path, source: Any) -> Any:
    """Resolve a detector's folder or description against the policy's folder, if it exists there."""
    if isinstance(source, dict) and "name" in source:
        return source | {"name": _detector_beside(folder, source["name"])}
    is_beside = isinstance(source, str) and source and os.path.exists(folder / source)  # noqa: PTH110 (a long URL)
    return str(folder / source) if is_beside else source


def _explained(complaint: str) -> str:
    """Reword msgspec's error for an operator, with a suggestion where there is one."""
    cause, _, place = complaint.partition(" - at `$.")
    place = place.rstrip("`")
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", cause):
        known = {name for section in _sections(Section) for name in section.__struct_fields__}
        cause = f"unknown setting {unknown[1]!r}"
        for close in difflib.get_close_matches(unknown[1].lower(), known, 1):
            if close == unknown[1]:
                cause += " here; it belongs under another heading"
            else:
                cause += f"; did you mean {close!r}?"
    elif cause.startswith("Invalid enum value") and place in Policy.__annotations__:
        cause += f"; choose {' or '.join(Policy.__annotations__[place].__args__)}"
    elif place.startswith("sources[") and (place.endswith(".kind") or cause.endswith("`kind`")):
        kinds = [section.__struct_config__.tag for section in _sections(Section) if not section.__subclasses__()]
        cause += f"; choose from {', '.join(kind for kind in kinds if isinstance(kind, str))}"
    elif place == "sources":
        cause += "; head each source with [[sources]], in double brackets"
    return f"{place}: {cause}" if place else cause


def _sections(base: type[Section]) -> list[type[Section]]:
    return [section for child in base.__subclasses__() for section in (child, *_sections(child))]
