"""Pure decoders, one file for each format. A file that defines `FORMAT` is found by itself."""

import pkgutil
from functools import cache
from importlib import import_module

from sparseshield.posts.formats.base import Format

_SHARED = ("base", "bluesky_posts", "jetstream_records", "mastodon_servers")


@cache
def all_formats() -> tuple[Format, ...]:
    """Return the `FORMAT` of each file here, by the file's name."""
    names = sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))
    return tuple(import_module(f"{__name__}.{name}").FORMAT for name in names if name not in _SHARED)
