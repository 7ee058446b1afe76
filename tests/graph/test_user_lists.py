import polars as pl
import pytest

from sparseshield.errors import InputError
from sparseshield.graph.files.user_lists import read_user_weights, read_users

KNOWN = {"ann", "007", "source", "Bob Ray"}.__contains__


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        (tmp_path / "users.txt").write_text(content)
        return tmp_path / "users.txt"

    return saved


@pytest.mark.parametrize(
    "content",
    [
        "ann\n007\n",
        "\ufeff ann \r\n\r\n007\r\nann",
        "# sources, for today\nann\n# and\n007\n",
        "User_ID\nann\n007\n",
        "flagged_users\nann\n007\n",
        "A title\n\nid\nann\n007\n",
        '"ann"\n"007"\n',
        "ann,\n007,\n",
        "user;\nann;\n007;\n",
        "ann, 007\n",
        "ann 007\n",
        "rank;User\n1;ann\n2;007\n",
        ",user\n0,ann\n1,007\n",
        '["ann", "007"]',
        '{\n"method": "degree",\n"sources": ["cy"],\n"users": ["ann", "007"]\n}',
        '{"user": "ann"}\n{"user": "007"}\n',
        '[{"id": "ann"}, {"id": "007"}]',
    ],
)
def test_forms_of_one_list(saved, content):
    assert read_users(saved(content), known=KNOWN) == ["ann", "007"]


@pytest.mark.parametrize(
    "users", [["source", "ann"], ["mistyped", "007"], ["ann", "Bob Ray", "Bob Ray 2"], ["ann", "", "source", "007"]]
)
def test_no_id_is_lost_as_a_header_or_a_title(saved, users):
    assert read_users(saved("\n".join(users)), known=KNOWN) == [user for user in users if user]


def test_json_numbers_keep_their_digits(saved):
    assert read_users(saved("[12345678901234567890123, 7]")) == ["12345678901234567890123", "7"]
    assert read_users(saved('{"users": []}')) == []


def test_parquet(tmp_path):
    pl.DataFrame({"who": [1, 2]}).write_parquet(tmp_path / "users.parquet")
    assert read_users(tmp_path / "users.parquet") == ["1", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target\nann,007\n", "edge list"),
        ("ann,007\n007,ann\n", "one id a line"),
        ('{"users": ["ann",\n', "line 2: this is not valid JSON"),
        ('```json\n{"users": ["ann", "007"]}\n```\n', "code fence"),
        ('{"users": 3}', "list of ids"),
        ('{"reach": 3}', "no column"),
        ('["ann", null]', "only ids"),
    ],
)
def test_faults(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_users(saved(content))


@pytest.mark.parametrize(
    "content",
    ["ann 0.5\n007 2\n", "Risk;User;note\n0,5;ann;x\n2;007;y\n", "who,w\nann,.5\n007,2\n", '{"ann": 0.5, "007": 2}'],
)
def test_weights(saved, content):
    assert read_user_weights(saved(content)) == {"ann": 0.5, "007": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,1\nb,-1\n", "line 2: .*negative"),
        ("a,1\na,2\n", "line 2: 'a'"),
        ("weight\n1\n", "a user and a weight"),
        ("a,1\nb,2\nTotal,3\n", "line 3: .*totals"),
        ("ann,x\nb,1\n", "'x'"),
    ],
)
def test_bad_weights(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_user_weights(saved(content), known=KNOWN)
