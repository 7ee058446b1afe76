"""What every page shares: one shell, one stylesheet, and charts as SVG. No report runs a script or loads anything.

A template extends `base.html`, fills its blocks `title`, `content` and `footer`, and may import macros from
`parts.html`, `decisions.html` and `reading.html`.
"""

from sparseshield.report.charts import BLUE, GREEN, GREY, INK, ORANGE, PALETTE, Chart, chart, marked_if_generated
from sparseshield.report.shell import render_page

__all__ = ["BLUE", "GREEN", "GREY", "INK", "ORANGE", "PALETTE", "Chart", "chart", "marked_if_generated", "render_page"]
