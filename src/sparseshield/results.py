"""What results share: data frames, and their look in a notebook."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl


class Result(ABC):
    """Nothing that a notebook shows holds the text of a post, since notebooks get passed on."""

    @abstractmethod
    def to_polars(self) -> "pl.DataFrame": ...

    def to_pandas(self) -> Any:
        """The table of `to_polars`. It needs pandas, but not PyArrow."""
        import pandas as pd

        return pd.DataFrame({column.name: _values(column) for column in self.to_polars()})

    def _caption(self) -> str:
        return type(self).__name__

    def _preview(self) -> "pl.DataFrame":
        return self.to_polars()

    def _figures(self) -> dict[str, str]:
        """The address of each image, by its title."""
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
