import datetime

import polars as pl
import pytest

from sparseshield import InputError
from sparseshield.users.user_tables import read_features, read_labels


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "user,label\n007,1\nbob,0\ncy,\n",
        "007,TRUE\nbob,false\n007,true\n",
        "user_id;hate;hate_neigh\n007;Hateful;False\nbob;normal;True\ncy;other;True\n",
        "user,label,votes,agreement\n007,hateful,3,1.0\nbob,normal,5,0.6\n",
        ",user,banned\n0,007,1.0\n1,bob,0.0\n",
        "user,banned\n007,1.000000000000000000e+00\nbob,0.00\n",
        "who,verdict\n007,hateful\nbob,normal\n",
    ],
)
def test_labels_as_people_write_them(saved, text):
    assert read_labels(saved(text)).rows() == [("007", True), ("bob", False)]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_labels, "user,label\nann,1\nbob,0\nann,0\n", "line 4: 'ann' .* conflicting labels"),
        (read_labels, "user,label\nann,1\nbob,2\n", "line 3: '2' .* not a label"),
        (read_labels, "user,label\n", "no rows"),
        (read_labels, "user\nann\n", "must hold a user id and"),
        (read_features, "user,posts\nann,1\nbob,many\n", "line 3: 'many' in column 'posts' is not a number"),
        (read_features, "user,posts\nann,1\nbob,inf\n", "line 3: 'inf'"),
        (read_features, "user,posts\nann,1\nann,2\n", "line 3: 'ann' .* other features"),
        (read_features, "user,posts\nann,1\n,2\n", "line 3: .* is empty"),
        (read_features, "user,posts\nann,1\nbob,2\nTotal,3\n", "line 4: this row holds totals"),
        (read_features, "user,label\nann,1\n", "no features"),
    ],
)
def test_faults_name_the_line_and_the_cause(saved, read, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(text))


def test_features_of_every_kind(saved):
    text = "user;hate;is_bot;joined;label\nann;0,5;TRUE;1970-01-02;1\nbob;NA;false;;0\nbob;NA;false;;0\n"
    assert read_features(saved(text)).rows() == [("ann", 0.5, 1, 86_400), ("bob", None, 0, None)]


def test_a_user_may_be_called_total(saved):
    assert read_features(saved("user,posts,bans\nann,1,0\nbob,2,0\ntotal,7,0\n")).height == 3


@pytest.mark.parametrize(
    ("columns", "kept"),
    [
        ("posts,label,votes,hateful_votes,agreement,needed", ["posts"]),
        ("posts,Hate,Hate Neigh,NORMAL_NEIGH,Is_63_2,is_verified", ["posts"]),
        ("votes,hate,is_verified", ["votes", "hate", "is_verified"]),
    ],
)
def test_columns_that_tell_the_label_are_no_features(saved, columns, kept):
    row = ",1" * len(columns.split(","))
    assert read_features(saved(f"user,{columns}\nann{row}\n")).columns == ["user", *kept]


def test_data_frames_give_what_files_give():
    columns = {"id": [1, 2], "score": [0.5, float("nan")], "joined": [datetime.datetime(1970, 1, 2), None]}
    expected = [("1", 0.5, 86_400), ("2", None, None)]
    assert read_features(pl.DataFrame(columns)).rows() == expected
    pandas = pytest.importorskip("pandas")
    assert read_features(pandas.DataFrame(columns)).rows() == expected
    assert read_features(pandas.DataFrame(columns).set_index("id")).rows() == expected
    assert read_labels(pandas.Series({"ann": True})).rows() == [("ann", True)]


@pytest.mark.parametrize(("count", "labels"), [(300, ("hateful", "normal")), (320, ("True", "False"))])
def test_the_papers_content_files(saved, count, labels):
    rows = ("\t".join([str(user), *["0.25"] * count, label]) for user, label in enumerate(labels))
    path = saved("\n".join(rows), "users_hate_all.content")
    features = read_features(path)
    assert features.shape == (2, 1 + count)
    assert features.columns[-300:] == [f"{place}_glove" for place in range(300)]
    assert read_labels(path).rows() == [("0", True), ("1", False)]


def test_the_papers_feature_file_keeps_no_leak(shared, saved):
    folder = shared / "data" / "users" / "ribeiro_sample"
    header, *rows = (folder / "Hateful_test.csv").read_text("utf-8-sig").splitlines()
    rows = [f"{user},{('hateful', 'normal', 'other', 'other')[user % 4]},{row}" for user, row in enumerate(rows)]
    path = saved("\n".join([f"user_id,hate,{header}", *rows]))
    names = (folder / "users_neighborhood_anon.columns.derived.txt").read_text().splitlines()
    left_out = {"user_id", "hate", "hate_neigh", "normal_neigh", "hashtags", "is_50", "is_63", "is_50_2", "is_63_2"}
    assert set(names) - set(read_features(path).columns) == left_out
    assert read_labels(path)["label"].to_list() == [True, False] * 5
    assert read_labels(path, column="suspended").height == 20
