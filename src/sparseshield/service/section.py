"""What the parts of the policy file share."""

from typing import Annotated

import msgspec

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e7)]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the policy file. A `Path` counts from the file's folder. `__post_init__` may raise `InputError`."""
