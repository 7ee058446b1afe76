"""The one reader and the one writer of tables, for files as people save them."""

from sparseshield.tables.cells import to_ids, to_numbers
from sparseshield.tables.dialect import ONE_COLUMN
from sparseshield.tables.reading import read_table, read_table_batches
from sparseshield.tables.table import Table, plain_name, shown
from sparseshield.tables.times import to_times
from sparseshield.tables.writing import write_table

__all__ = [
    "ONE_COLUMN",
    "Table",
    "plain_name",
    "read_table",
    "read_table_batches",
    "shown",
    "to_ids",
    "to_numbers",
    "to_times",
    "write_table",
]
