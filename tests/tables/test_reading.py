import csv
import datetime
import gzip
import io
import json

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from sparseshield.errors import InputError
from sparseshield.tables import blocks, read_table, read_table_batches, to_numbers, to_times

CLEAN = "user,label\n007,a\n1234567890123456789,b\n"
ROWS = [("007", "a"), ("1234567890123456789", "b")]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def read(content, name="t.csv", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(folder / name, **options)

    return read


SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", " \t  ").replace("\n", " \n  "),
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\xa0\n"),
    "quotes and spaces": CLEAN.replace(",a", ', "a"'),
    "capitals": CLEAN.replace("user,label", "USER,Label"),
    "title": "Users, by label; a list\n\n" + CLEAN,
    "padded title": "Report,\n,\n" + CLEAN,
    "export details": "Exported,2024\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": '# one, "two\n' + CLEAN + "# three, four, five\n#six\n",
    "commented header": "# notes\n#" + CLEAN,
    "commented header with a space": "# notes\n# " + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big end first and compressed": gzip.compress(f"\ufeff{CLEAN}".encode("utf-16-be")),
    "json inside an object": json.dumps(
        {"n": 2, "data": {"rows": [{"user": u, "label": x} for u, x in ROWS]}}, indent=1
    ),
    "blank rows": "\n" + CLEAN.replace("\n", "\n  \n,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "two files joined": CLEAN.replace("a\n", "a\nuser,label\n"),
    "json lines": '{"user": "007", "label": "a"}\n\n{"label": "b", "user": 1234567890123456789}\n',
    "json array": json.dumps([{"user": user, "label": label} for user, label in ROWS], indent=1),
    "compressed": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it(read, content):
    table = read(content, names=["user", "label"])
    assert table.frame.rows() == ROWS
    assert [table.find(["id", "user"]), table.find(["label"])] == table.frame.columns


@pytest.mark.parametrize(
    ("content", "has_header", "rows"),
    [
        ("a,b\nc,d\n", False, [("a", "b"), ("c", "d")]),
        ("who,age\nann,3\n", True, [("ann", "3")]),
        ("a;0,5\nb;1\n", False, [("a", "0,5"), ("b", "1")]),
        ("a b 0,5\n", False, [("a", "b", "0,5")]),
        ("Ann Lee\tBob Ray\n", False, [("Ann Lee", "Bob Ray")]),
        ('"Ann Lee" Bob\n', False, [("Ann Lee", "Bob")]),
        ("#tag,ann\nbob,#tag\n#other,cy\n", False, [("#tag", "ann"), ("bob", "#tag"), ("#other", "cy")]),
        ("A title\n\na,b\nc,d\n", False, [("a", "b"), ("c", "d")]),
        ("ann,1\nuser,2\n", False, [("ann", "1"), ("user", "2")]),
        ('"user" "x"\n"1" "a" 5\n"2" "b" 6\n', True, [("1", "a", "5"), ("2", "b", "6")]),
        ("user,x\n", True, []),
    ],
)
def test_headers_and_separators(read, content, has_header, rows):
    table = read(content, names=["user", "x"])
    assert (table.has_header, table.frame.rows()) == (has_header, rows)


@pytest.mark.parametrize(
    ("name", "content", "posts"),
    [
        ("t.csv", 'id,text\n1,\n\n2," a\nb "\n3,# x\n', [None, " a\nb ", "# x"]),
        ("t.csv", 'text\none, two; three\n\n""\n# four\ntext\n\n\n', ["one, two; three", None, None, "# four", "text"]),
        ("t.csv", 'text,id\n"a\nb",0\n5" disk,1\n"a,b",3\n', ["a\nb", '5" disk', "a,b"]),
        ("t.csv", 'text,\n"a, b",\nc,\n', ["a, b", "c"]),
        ("t.csv", "id,text\n1,a\\nb\n2,in C:\\new\n", ["a\nb", "in C:\\new"]),
        ("t.csv", 'id,text\n1,"a\nb"\n2,print \\n\n', ["a\nb", "print \\n"]),
        ("t.csv", "id,text\n1,„groß“ café\n".encode("cp1252"), ["„groß“ café"]),
        ("t.tsv", 'text\tid\n"open\t1\nsay "x"\t2\nclose"\t3\n', ['"open', 'say "x"', 'close"']),
        ("t.txt", '# a, b\n"c, d\n\ne, f"\n', ["# a, b", '"c, d', None, 'e, f"']),
        ("t.txt", "one\ntwo\n\ntext\nthree\n", ["one", "two", None, "text", "three"]),
        ("t.txt", "text me later\nuser text\n", ["text me later", "user text"]),
        ("t.csv", "text\né日😀\u2028x\n", ["é日😀\u2028x"]),
        ("t.jsonl", '{"text": "a"}\n{"text": null}\n{}\n', ["a", None, None]),
    ],
)
def test_posts_keep_their_rows_and_their_text(read, name, content, posts):
    table = read(content, name, text=["text"])
    assert table.frame[table.find(["text"]) or "column_1"].to_list() == posts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,x\na,1\nb,2\nc,3,4\n", "line 4: '4' lies past the last column"),
        ("user,x\na,1\nb,2\nc,3,,,4\n", "line 4: .* past the last column"),
        ('user,x\na,1\n"b,2\nc,3\n', "line 3: .*never closed"),
        ('user,x\na,1\n"b" c,2\n', "line 3: .*quote not doubled"),
        ("```csv\nuser,x\na,1\n```\n", "code fence"),
        ("user,x\nZoë,1\n".encode() + b"b\xe9,2\n", "line 3: a byte here is not UTF-8"),
        ("user,x\na,1\nМария,2\n".encode("cp1251"), "line 3: this is not UTF-8, UTF-16 or Windows-1252"),
        ("user,x\na,1\n".encode("utf-16-le"), "not UTF-8"),
        ("user,x\na,1\n".encode("utf-16")[:-1], "UTF-16, but is cut off"),
        ('{"a": [{"user": 1}], "b": [{"user": 2}]}', "with lists under 'a', 'b'"),
        ("<!DOCTYPE html>\n<p>a b</p>", "web page"),
        ('{"user": 1}\n{"user":\n', "line 2: each line must be one JSON object"),
        ('{"user": ' + "[" * 100_000 + "1", "line 1: each line must be one JSON object"),
        ('{"user":\t' + "[\n" * 100_000, "not one JSON object.*recursion depth"),
        (b"PAR1\x15 cut", "Parquet"),
        (b"PK\x03\x04 cut", "spreadsheet"),
        ("USER,User\na,b\n", "two columns"),
        ("user,user\na,b\n", "two columns"),
        ("who,x\na,1\n", "no column is named 'user': the columns are 'who', 'x'"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        read(content, names=["user"]).require(["user"])


def test_a_row_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(blocks, "MAX_ROW_CHARACTERS", 1000)
    with pytest.raises(InputError, match="line 3: a row is longer than 1,000"):
        read("user,x\na,1\n" + "b" * 5000 + ",2\n", names=["user"])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.text('ab,;"\n\t é#', max_size=12), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
    st.integers(9, 60),
)
def test_cells_and_lines_agree_with_the_csv_module_at_any_block_size(read, posts, separator, block_size):
    file, lines = io.StringIO(), []
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerow(["id", "text"])
    for row in enumerate(posts):
        lines.append(file.getvalue().count("\n") + 1)
        writer.writerow(row)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_CHARACTERS", block_size)
        table = read(file.getvalue(), text=["text"])
    assert table.frame["text"].to_list() == [post if post.strip() else None for post in posts]
    assert table.lines.to_list() == lines


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*'a1,;"\n\r\t #|{}\0', "user", "text", "{'", "\x1f"]), max_size=20), st.booleans())
def test_any_text_gives_rows_or_a_message(read, pieces, has_posts):
    try:
        table = read("".join(pieces), names=["user"], text=["text"] * has_posts)
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert len(table.lines) == table.frame.height


def test_batches_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 1000)
    (tmp_path / "t.csv").write_text("user,x\n" + "ann,12345\n" * 1000)
    heights = [batch.frame.height for batch in read_table_batches(tmp_path / "t.csv")]
    assert sum(heights) == 1000
    assert max(heights) <= 101


def test_a_spreadsheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        workbook.add_worksheet().write(0, 0, "About these data")
        sheet = workbook.add_worksheet()
        sheet.write(1, 1, "A title")
        sheet.write_row(3, 1, ["User", "x", "time"])
        sheet.write_row(4, 1, ["007", 1.5e-12])
        sheet.write_row(6, 1, [123456789012, 2])
        sheet.write_datetime(4, 3, datetime.datetime(1970, 1, 2), workbook.add_format({"num_format": "dd/mm/yy"}))
    table = read_table(tmp_path / "t.xlsx", names=["user"])
    assert table.frame["User"].to_list() == ["007", "123456789012"]
    assert to_numbers(table, "x").to_list() == [1.5e-12, 2]
    assert to_times(table, "time").to_list() == [86_400_000_000, None]
    assert table.lines.to_list() == [5, 7]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_parquet_cells_become_text(read, compress):
    time = datetime.datetime(1970, 1, 1, 2, tzinfo=datetime.timezone(datetime.timedelta(hours=1)))
    frame = pl.DataFrame({"user": [1234567890123456789], "other": [7.0], "tags": [["a"]], "time": [time]})
    frame.write_parquet(file := io.BytesIO())
    table = read(compress(file.getvalue()), "t.parquet")
    assert table.frame.row(0)[:3] == ("1234567890123456789", "7", '["a"]')
    assert to_times(table, "time").to_list() == [3_600_000_000]


def test_windows_1252_may_show_only_in_a_later_block(read, monkeypatch, caplog):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 50)
    table = read(("user,x\n" + "ann,1\n" * 30 + "José,2\n" * 30).encode("cp1252"), names=["user"])
    assert table.frame["user"].to_list() == ["ann"] * 30 + ["José"] * 30
    assert [message.partition(": ")[2] for message in caplog.messages] == [
        "read as Windows-1252, since line 32 is not UTF-8"
    ]


@pytest.mark.parametrize(
    ("rows", "users"),
    [
        ("@ann,'@ann\n'@bob,x\n", [("@ann", "'@ann"), ("'@bob", "x")]),
        ("'@ann,''@ann\n@bob,- a note\n", [("@ann", "'@ann"), ("@bob", "- a note")]),
    ],
    ids=["a user's own", "ours, added to by hand"],
)
def test_an_apostrophe_never_merges_two_users(read, rows, users):
    assert read("source,target\n" + rows, names=["source"]).frame.rows() == users


def test_nor_does_it_across_blocks(read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 50)
    between = "a,b\n" * 50
    assert read(f"source,target\n@ann,b\n{between}'@ann,b\n", names=["source"]).frame["source"][-1] == "'@ann"
    with pytest.raises(InputError, match="differ only by a leading apostrophe"):
        read(f"source,target\n'@ann,b\n{between}@ann,b\n", names=["source"])


def test_a_far_cell_counts_only_if_it_holds_something(tmp_path):
    for name, value in ("styled.xlsx", None), ("filled.xlsx", "x"):
        with xlsxwriter.Workbook(tmp_path / name) as workbook:
            workbook.add_worksheet().write_column(0, 0, ["user", "ann"])
            workbook.add_worksheet().write(20_000, 200, value, workbook.add_format({"bold": True}))
    assert read_table(tmp_path / "styled.xlsx", names=["user"]).frame.rows() == [("ann",)]
    with pytest.raises(InputError, match="column GS and row 20,001"):
        read_table(tmp_path / "filled.xlsx", names=["user"])


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('id, text\n1, hello\n2, "a, b"\n', ["hello", "a, b"]),
        ("A title\n\nid; text\n1; hello\n2;   aligned\n", ["hello", "aligned"]),
        ('id, text\n1, " quoted"\n\n2, 5" disk', [" quoted", '5" disk']),
        ("*, id, text\nx, 1, hello\n", ["hello"]),
        ("id,text\n1, hello\n", [" hello"]),
        ("text,id\n hello, 1\n", [" hello"]),
    ],
)
def test_a_space_that_is_typed_after_each_separator_is_no_part_of_a_post(read, content, texts):
    assert read(content, names=["id", "text"], text=["text"]).frame["text"].to_list() == texts
