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


_LONGEST_NAME = 60  # letters in a file's name; each may take four of the 255 bytes allowed


class Figure(Protocol):
    """A chart of `sparseshield.report`."""

    def save(self, folder: str | PathLike[str], name: str) -> list[Path]: ...


class Result(ABC):
    """The base of graphs and of the results of jobs, which all have a table, and may have figures.

    What a notebook shows of a result never holds the text of a post, since notebooks get passed on.
    """

    @abstractmethod
    def to_polars(self) -> "pl.DataFrame":
        """Return the result's table as a Polars data frame."""

    def to_pandas(self) -> Any:
        """Copy the table of `to_polars` into a pandas data frame. This needs pandas, but not PyArrow."""
        import pandas as pd

        return pd.DataFrame({column.name: _values(column) for column in self.to_polars()})

    def save_figures(self, folder: str | PathLike[str]) -> list[Path]:
        """Write each figure as SVG and PDF, beside a CSV of the numbers that it shows.

        Args:
            folder: Where to write. Files are named after the job and the figure.

        Returns:
            The paths of the files.
        """
        paths: list[Path] = []
        names: set[str] = set()
        for title, figure in self.charts():
            name = "-".join(re.findall(r"[^\W_]+", title.lower()))[:_LONGEST_NAME]
            name = f"{name}-{len(names) + 1}" if name in names else name
            names.add(name)
            paths += figure.save(folder, name)
        return paths

    def charts(self) -> Iterable[tuple[str, Figure]]:
        """Give each figure with a title for its files. Titles start with the job's name, so jobs can share a folder."""
        return ()

    def _caption(self) -> str:
        return type(self).__name__

    def _preview(self) -> "pl.DataFrame":
        return self.to_polars()

    def _figures(self) -> dict[str, str]:
        """Return the address of each image that a notebook shows, by its title."""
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
