import csv

import polars as pl
import pytest

from sparseshield.errors import InputError
from sparseshield.tables import read_table, write_table

IDS = ["-5", "@ann", "=1+1", "+1", "-x", "'=x", "'tis", "007", "#tag", "# tag", 'a,"b"', "a\nb", "a\tb", "é😀"]
FRAME = pl.DataFrame({"user": IDS, "=x": "1"})


@pytest.mark.parametrize("name", ["t.csv", "t.TSV", "t.csv.gz", "t.jsonl", "t.parquet"])
def test_batches_come_back_unchanged(tmp_path, name):
    write_table(FRAME.iter_slices(5), tmp_path / name)
    assert read_table(tmp_path / name, names=["user"]).frame.equals(FRAME)


def test_no_cell_is_a_formula_and_numbers_stay_numbers(tmp_path):
    posts = pl.Series(["=A1", "+A1", "-A1", "@SUM(1)", "\t=A1", " =A1", "-1+A1"])
    write_table(pl.DataFrame({"=text": posts, "kind": posts.cast(pl.Categorical), "x": -1.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["'=text", "kind", "x"], *([f"'{post}"] * 2 + ["-1.5"] for post in posts)]


def test_a_private_file_without_rows(tmp_path):
    write_table(FRAME.clear(), tmp_path / "t.csv", private=True)
    assert (tmp_path / "t.csv").read_text() == "user,'=x\n"
    assert (tmp_path / "t.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.docx"])
def test_a_fault_leaves_no_file(tmp_path, name):
    def batches():
        yield from (FRAME, FRAME)
        raise InputError("bad row")

    with pytest.raises(InputError, match=r"bad row|use \.csv"):
        write_table(batches(), tmp_path / name)
    assert not list(tmp_path.iterdir())
