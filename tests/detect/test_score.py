import json

import polars as pl
import pytest

from sparseshield import InputError, score_file


def spot(texts):
    return [0.9 if "BADWORD" in text else 0.1 for text in texts]


def scored(tmp_path, name, content, **options):
    (tmp_path / name).write_text(content)
    score_file(tmp_path / name, tmp_path / "out.csv", detector=spot, **options)
    return pl.read_csv(tmp_path / "out.csv", infer_schema=False)


def test_a_table_keeps_its_rows_and_columns(tmp_path):
    content = 'id,Tweet,hate\n007,"two\nlines BADWORD",x\n1234567890123456789,,y\n3,=1+1,z\n'
    table = scored(tmp_path, "posts.csv", content, explain=True)
    assert table.columns == ["id", "Tweet", "input_hate", "hate", "offensive", "flagged", "words"]
    assert table.drop("offensive", "input_hate").rows() == [
        ("007", "two\nlines BADWORD", "0.9", "true", "BADWORD"),
        ("1234567890123456789", None, None, "false", None),
        ("3", "'=1+1", "0.1", "false", None),
    ]


def test_one_post_a_line(tmp_path):
    table = scored(tmp_path, "posts.txt", 'well, "hello\n\nso BADWORD\n')
    assert table.select("text", "flagged").rows() == [
        ('well, "hello', "false"),
        (None, "false"),
        ("so BADWORD", "true"),
    ]


def test_an_archive_gives_each_original_once(tmp_path):
    original = {"id_str": "1", "user": {"id_str": "10"}, "text": "nice day BADWORD"}
    retweet = {"id_str": "2", "user": {"id_str": "20"}, "text": "RT @ann: nice…", "retweeted_status": original}
    other = {"id_str": "3", "user": {"id_str": "30"}, "text": "private thoughts"}
    table = scored(tmp_path, "tweets.jsonl", "\n".join(map(json.dumps, (original, retweet, other))))
    assert table.select("id", "text", "flagged").rows() == [("1", "nice day BADWORD", "true"), ("3", None, "false")]


def test_the_input_is_not_overwritten(tmp_path):
    with pytest.raises(InputError, match="also the input"):
        scored(tmp_path, "out.csv", "text\nhello\n")


def test_command(cli, tmp_path):
    posts = "id,words said\n1,Immigrants are vermin.\n2,Good morning!\n3,\n"
    (tmp_path / "posts.csv").write_text(posts)
    refused = cli("score", "posts.csv", "--out", "out.csv")
    assert (refused.returncode, (tmp_path / "out.csv").exists()) == (2, False)
    assert "--text-column" in refused.stderr
    result = json.loads(
        cli("score", "-", "--text-column", "Words Said", "--out", "out.csv", "--json", stdin=posts).stdout
    )
    assert (result["post_count"], result["flagged_count"], result["unscored_count"]) == (3, 1, 1)
