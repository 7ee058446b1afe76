"""A token or a secret, from the environment or a file."""

import os
from pathlib import Path

from sparseshield.errors import InputError


def read_credential(what: str, owner: str, variable: str | None, file: Path | None) -> str:
    """Read the credential from the file, or else the variable. Call it at each use, so that a file can be replaced.

    Error messages say `what` it is, "token" or "secret", and name its `owner`.
    """
    if file is None:
        if not (value := os.environ.get(variable or "", "").strip()):
            raise InputError(f"{owner}: the environment variable that {what}_env names is not set")
        return value
    try:
        value = file.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise InputError(f"cannot read the {what}: {error.strerror}", file=file) from None
    if not value:
        raise InputError(f"the {what} is empty", file=file)
    return value
