"""One file for each method, named after it, with `choose(problem)` and `SOURCES`."""

from enum import Enum
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Protocol, cast

from sparseshield.errors import InputError

if TYPE_CHECKING:
    from sparseshield.immunization.problem import Problem, Selection

METHODS = tuple(sorted(module.name.replace("_", "-") for module in iter_modules(__path__)))
"""The names of the built-in methods, as `immunize` and `compare` take them."""


class Sources(Enum):
    """How a method treats the sources of a post."""

    IGNORED = "blind to sources, and may pick one"
    OPTIONAL = "never picks a source"
    REQUIRED = "needs sources, and never picks one"


class Method(Protocol):
    """What each file of this package provides."""

    SOURCES: Sources

    def choose(self, problem: "Problem") -> "Selection": ...


def method_name(name: str) -> str:
    """Return the usual spelling of a built-in method's name, as `netshield-plus` for `NetShield+`."""
    if not isinstance(name, str):
        raise InputError(f"a method is a name or a function of (graph, budget, sources), not {name!r}")
    spelled = name.strip().lower().replace("_", "-").replace(" ", "-").replace("+", "-plus")
    if spelled not in METHODS:
        raise InputError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return spelled


def load_method(name: str) -> Method:
    return cast(Method, import_module(f"{__name__}.{method_name(name).replace('-', '_')}"))
