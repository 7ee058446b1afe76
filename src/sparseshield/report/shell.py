"""Renders a template inside the layout that all pages share."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import jinja2.ext

from sparseshield import __version__
from sparseshield.plurals import counted
from sparseshield.report.formatting import (
    duration,
    fine_percent,
    marked,
    minute,
    number,
    percent,
    period,
    ratio,
    visible,
)
from sparseshield.report.stacking_tables import with_stacking_tables

_FILTERS = (number, percent, fine_percent, ratio, counted, duration, period, minute, visible, marked)


def render_page(template: Path, /, **context: Any) -> str:
    """Render the template with every value escaped. It may use the functions in `_FILTERS` as filters."""
    page = _environment(template.parent).get_template(template.name).render(context)
    page = with_stacking_tables(page)
    return page.encode(errors="backslashreplace").decode()  # a file name may hold bytes that are not UTF-8


class _WordsStayApart(jinja2.ext.Extension):
    """Keeps the line break after a tag that follows text, where `trim_blocks` would join two words."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(r"(?m)^(.*[^-+\n])%\}$", _with_line_break, source)


def _with_line_break(line: re.Match[str]) -> str:
    has_output = re.sub(r"\{%.*?%\}", "", line[0]).strip()
    return f"{line[1]}+%}}" if has_output else line[0]


@cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        extensions=[_WordsStayApart],
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.globals["version"] = __version__
    return environment
