"""Renders a template inside the shared shell."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from sparseshield import __version__
from sparseshield.plurals import counted
from sparseshield.report.spelling import duration, fine_percent, marked, minute, number, percent, period, ratio, visible
from sparseshield.report.tables import with_stacking_tables

_FILTERS = (number, percent, fine_percent, ratio, counted, duration, period, minute, visible, marked)


def render_page(template: Path, /, **context: Any) -> str:
    """Every value is escaped. `counted` and the functions of `spelling` are filters."""
    page = _environment(template.parent).get_template(template.name).render(context)
    page = with_stacking_tables(page)
    return page.encode(errors="backslashreplace").decode()  # a file name may hold bytes that are not UTF-8


@cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.globals["version"] = __version__
    return environment
