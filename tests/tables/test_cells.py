from dataclasses import replace

import polars as pl
import pytest

from sparseshield.errors import InputError
from sparseshield.tables import Table, to_numbers, to_times

EVENING = 1_706_724_000_000_000  # 2024-01-31 18:00 UTC


def table(*cells):
    return Table("t.csv", pl.DataFrame({"x": cells}, schema={"x": pl.String}), pl.Series(range(2, len(cells) + 2)))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", "2.5e-3", None, "NA", "NaN"], [1, 0.0025, None, None, None]),
        (["0,125", "1,234", "1.234", "1.234,5", "2,5E-01"], [0.125, 1.234, 1234, 1234.5, 0.25]),
        (["1,234.5", "1,234", "1,234,567"], [1234.5, 1234, 1234567]),
        (["50%", "12,5 %", "−3", "１２", "1 234"], [0.5, 0.125, -3, 12, 1234]),
    ],
)
def test_numbers(cells, numbers):
    assert to_numbers(table(*cells), "x").to_list() == numbers


@pytest.mark.parametrize("cell", ["about 3", "inf", "#DIV/0!", "1,234", "1,2,3", "%", "."])
def test_a_bad_or_ambiguous_number_is_named(cell):
    with pytest.raises(InputError, match=f"t.csv, line 3: '{cell}' in column 'x'"):
        to_numbers(table("1", cell), "x")


SPELLINGS = [
    "1706724000",
    "1706724000.0",
    "1706724000000",
    "1706724000000000",
    "1706724000000000000",
    "2024-01-31T18:00:00Z",
    "2024-01-31 18:00:00",
    "2024-01-31 19:00:00+01:00",
    "2024-01-31T13:00:00.000-0500",
    "2024-01-31 18:00:00 UTC",
    "2024/01/31 18:00",
    "Wed Jan 31 18:00:00 +0000 2024",
    "Wed, 31 Jan 2024 18:00:00 GMT",
    "January 31, 2024 6:00 PM",
    "31-Jan-24 18:00",
    "31.01.2024 18:00:00",
    "31/01/2024 18:00",
]


@pytest.mark.parametrize("cell", [*SPELLINGS, "1/31/24 6:00 PM", "20240131180000"])
def test_times(cell):
    assert to_times(table(None, cell, "n/a"), "x").to_list() == [None, EVENING, None]


def test_spellings_can_be_mixed():
    assert set(to_times(table(*SPELLINGS), "x")) == {EVENING}


def test_one_date_settles_the_order_for_later_batches():
    first = table("31/01/2024")
    later = replace(table("01/02/2024"), notes=first.notes)
    start = to_times(first, "x")[0]
    assert to_times(later, "x")[0] - start == 86_400_000_000


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024"], "day or the month"),
        (["13/02/2024", "02/13/2024"], "day or the month"),
        (["45304.5"], "spreadsheet"),
        (["2024-02-30"], "not a time"),
        (["2024-01-31 18:00 EST"], "not a time"),
        (["yesterday"], "not a time"),
    ],
)
def test_a_bad_or_ambiguous_time_is_named(cells, cause):
    with pytest.raises(InputError, match=f"line 2: '{cells[0]}' .*{cause}"):
        to_times(table(*cells), "x")


@pytest.mark.parametrize("convert", [to_numbers, to_times])
def test_a_required_value(convert):
    with pytest.raises(InputError, match="line 3: column 'x' gives no"):
        convert(table("1", None), "x", required=True)
