"""What results share: data frames, figures, and their look in a notebook."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import polars as pl


_LONGEST_NAME = 60  # letters, of up to four bytes each


class Figure(Protocol):
    """A chart of `sparseshield.report`."""

    def save(self, folder: str | PathLike[str], name: str) -> list[Path]: ...


class Result(ABC):
    """Nothing that a notebook shows holds the text of a post, since notebooks get passed on."""

    @abstractmethod
    def to_polars(self) -> "pl.DataFrame": ...

    def to_pandas(self) -> Any:
        """The table of `to_polars`. It needs pandas, but not PyArrow."""
        import pandas as pd

        return pd.DataFrame({column.name: _values(column) for column in self.to_polars()})

    def save_figures(self, folder: str | PathLike[str]) -> list[Path]:
        """Write each figure as SVG and PDF, beside a CSV of the numbers that it shows. Returns the paths."""
        paths: list[Path] = []
        names: set[str] = set()
        for title, figure in self.charts():
            name = "-".join(re.findall(r"[^\W_]+", title.lower()))[:_LONGEST_NAME]
            name = f"{name}-{len(names) + 1}" if name in names else name
            names.add(name)
            paths += figure.save(folder, name)
        return paths

    def charts(self) -> Iterable[tuple[str, Figure]]:
        """Every figure, with a title for its files. It starts with the job's name, so that jobs can share a folder."""
        return ()

    def _caption(self) -> str:
        return type(self).__name__

    def _preview(self) -> "pl.DataFrame":
        return self.to_polars()

    def _figures(self) -> dict[str, str]:
        """The address of each image that a notebook shows, by its title."""
        return {}

    def _repr_html_(self) -> str:
        import polars as pl

        with pl.Config(float_precision=3, tbl_rows=20, tbl_hide_column_data_types=True, fmt_str_lengths=60):
            table = self._preview()._repr_html_()
        figures = (
            f'<figure style="display:inline-block;margin:0 1em 1em 0"><figcaption>{escape(title)}</figcaption>'
            f'<img alt="{escape(title)}" src="{image}"></figure>'
            for title, image in self._figures().items()
        )
        return f"<p>{escape(self._caption())}</p>{table}{''.join(figures)}"


def _values(column: "pl.Series") -> Any:
    return column.to_list() if column.dtype.is_nested() else column.to_numpy()
