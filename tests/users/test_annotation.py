import json
import zipfile
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from post_events import saved, tweet
from scipy.sparse import csr_array

import sparseshield as ss
from sparseshield.tables import read_table
from sparseshield.users.annotation.nominate import diffuse
from sparseshield.users.annotation.sheets import VOTE_FORM
from sparseshield.users.lexicon import read_lexicon
from sparseshield.users.user_tables import read_labels

LONG_ID = "1234567890123456789"


@pytest.fixture
def archive(tmp_path):
    """bob reposts ann, who uses the term; cy reposts bob; ann reposts nobody."""
    ann, bob = tweet(1, "ann", "You GRUMPKIN!"), tweet(2, "bob", "grumpkins are fine")
    events = [tweet(3, "bob", retweeted_status=ann), tweet(4, "cy", retweeted_status=bob)]
    return saved([*events, tweet(5, LONG_ID, "=1+1"), tweet(6, "007", "<r>http://a.example</r>")], tmp_path / "a.jsonl")


def votes(**cast):
    return pl.DataFrame([{"user": user, "vote": vote} for user, letters in cast.items() for vote in letters])


def test_belief_flows_from_authors_to_reposters(archive):
    beliefs = ss.users.nominate(archive, lexicon=["grumpkin"]).to_polars()
    found = {user: (belief, stratum) for user, belief, stratum in beliefs["user", "belief", "stratum"].rows()}
    assert found == {"ann": (1, 4), "bob": (0.75, 4), "cy": (0.25, 2), LONG_ID: (0, 1), "007": (0, 1)}


def test_diffusion_is_the_power_of_the_normalised_matrix():
    random = np.random.default_rng(0)
    edges, start = (random.random((30, 30)) < 0.1) & ~np.eye(30, dtype=bool), random.integers(0, 2, 30)
    matrix = (edges + np.eye(30)) / (edges.sum(1) + 1)[:, None]
    assert diffuse(csr_array(edges * 1.0), start, 3) == pytest.approx(np.linalg.matrix_power(matrix, 3) @ start)


def test_one_stray_flag_among_many_posts_is_no_belief(tmp_path):
    events = [tweet(n, "ann", f"day {n}") for n in range(40)] + [tweet(50, "ann", "bad"), tweet(51, "bob", "bad too")]
    found = ss.users.nominate(
        saved(events, tmp_path / "a.jsonl"), detector=lambda texts: [float("bad" in t) for t in texts]
    )
    assert found.to_polars()["user", "initial"].rows() == [("ann", 0), ("bob", 1)]


def test_strata_are_capped_and_shuffled_by_the_seed(tmp_path):
    path = saved([tweet(n, f"u{n}", "grumpkin" if n < 30 else "hello") for n in range(100)], tmp_path / "a.jsonl")
    first, again, other = (
        ss.users.nominate(path, lexicon=["grumpkin"], per_stratum=20, seed=seed) for seed in (0, 0, 1)
    )
    assert first.strata()["nominated_count"].to_list() == [20, 0, 0, 20]
    assert first.sheet.columns == ["user", "vote", "post_1"]
    assert 8 < first.sheet["post_1"].rle().len() < 32
    assert first.sheet.equals(again.sheet)
    assert not first.sheet.equals(other.sheet)
    assert first.to_polars().select((pl.col.nominated / pl.col.chance).sum()).item() == pytest.approx(100)


def test_sheets_keep_text_and_ids_and_come_back_as_labels(archive, tmp_path, cli):
    (tmp_path / "terms.txt").write_text("grumpkin\n")
    assert cli("users", "nominate", archive, "--lexicon", "terms.txt", "--out", "o").returncode == 0
    with zipfile.ZipFile(tmp_path / "o/sheet.xlsx") as book:
        cells = book.read("xl/worksheets/sheet1.xml").decode()
    assert "<f>" not in cells
    assert "hyperlink" not in cells
    assert f"id:{LONG_ID},,'=1+1" in (tmp_path / "o/sheet.csv").read_text()
    assert all(path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "o").iterdir())
    sheet = read_table(tmp_path / "o/sheet.xlsx", names=["user", "vote"]).frame
    assert {"=1+1", "<r>http://a.example</r>", "[repost] grumpkins are fine"} <= set(sheet["post_1"])

    for name, hateful in ("a.xlsx", ["id:ann"]), ("b.csv", ["id:ann", "id:007"]), ("c.tsv", ["id:ann"]):
        vote = pl.when(pl.col.user.is_in(hateful)).then(pl.lit("Hateful")).otherwise(pl.lit("normal"))
        VOTE_FORM.write(sheet.with_columns(vote=vote), tmp_path / "votes" / name)
    found = json.loads(cli("users", "labels", "votes", "--out", "l.csv", "--pending", "next.xlsx", "--json").stdout)
    assert found["pending"] == {"007": 1}
    assert dict(read_labels(tmp_path / "l.csv").rows()) == {"ann": True, "bob": False, "cy": False, LONG_ID: False}
    pending = read_table(tmp_path / "next.xlsx", names=["user", "vote"]).frame
    assert pending["user", "vote", "post_1"].rows() == [("id:007", None, "<r>http://a.example</r>")]


def test_a_filled_sheet_is_never_overwritten(archive, tmp_path):
    for _ in range(2):
        sheet = ss.users.nominate(archive, lexicon=["grumpkin"], out=tmp_path).sheet
    VOTE_FORM.write(sheet.with_columns(vote=pl.lit("normal")), tmp_path / "sheet.xlsx")
    with pytest.raises(ss.InputError, match="holds votes"):
        ss.users.nominate(archive, lexicon=["grumpkin"], out=tmp_path)


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("rat", "a pirate's rate", False),
        ("rat", "#RAT", True),
        ("rat", "@rat see https://example.org/rat", False),
        ("rat", "ｒ\u200bａｔ", True),
        ("go home", "Go\nhome!", True),
        ("go home", "go. Home is near", False),
        ("don't care", "don’t care", True),
        ("(((", "(((them)))", True),
        ("🐀", "them🐀🐀", True),
        ("r*t", "r*t", True),
        ("r**", "r*d", False),
        ("鼠", "老鼠们", True),
        ("écart", "ÉCART", True),
    ],
)
def test_terms_match_whole(term, text, found):
    assert read_lexicon([term]).finds(pl.Series([text])).item() is found


@pytest.mark.parametrize(
    "content",
    [
        "rat\ngo home\n",
        "\ufeffTerm\r\nRAT\r\n\r\ngo home",
        "go home\n\nrat\n",
        "# mine\ngo home\nrat\n",
        "weight;phrase\n1;rat\n2;go home\n",
    ],
)
@pytest.mark.parametrize("name", ["terms.txt", "terms.csv"])
def test_lexicon_files(content, name, tmp_path):
    (tmp_path / name).write_text(content)
    assert read_lexicon(tmp_path / name) == read_lexicon(["rat", "go home"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("rat, vole\n", "one"),
        ("rat\n@ann\n", "line 2.*nothing"),
        ("term\n", "not 0"),
        ("Words for rodents\n\nrat\nvole\n", "line 1: 'Words for rodents' may be a title"),
        ("\nWords for rodents\nMarch 2026\n\nrat\nvole\nmouse\n", "line 2: .* may be a title"),
    ],
)
def test_bad_lexicons(content, message, tmp_path):
    (tmp_path / "terms.txt").write_text(content)
    with pytest.raises(ss.InputError, match=message):
        read_lexicon(tmp_path / "terms.txt")


def test_three_votes_and_up_to_five():
    found = ss.users.labels(votes(a="111", b="110", c="1101", d="1100", e="11000", f="0", g="111000", h="??"))
    assert found.to_polars()["label", "needed"].rows() == [
        *[("hateful", 0), (None, 1), ("hateful", 0), (None, 1)],
        *[("normal", 0), (None, 2), (None, 1), (None, 3)],
    ]


def test_alpha_against_its_definition():
    cast = {"a": "111", "b": "110", "c": "00010", "d": "00", "e": "1"}
    units = [unit for unit in cast.values() if len(unit) > 1]
    pooled = "".join(units)
    observed = sum((x != y) / (len(unit) - 1) for unit in units for x, y in permutations(unit, 2)) / len(pooled)
    expected = np.mean([x != y for x, y in permutations(pooled, 2)])
    assert ss.users.labels(votes(**cast)).alpha == pytest.approx(1 - observed / expected)
    assert ss.users.labels(votes(a="111")).alpha is None


@pytest.mark.parametrize(
    "content",
    [
        "user,vote_1,vote_2,vote_3,vote_4\nann,yes,no,yes,yes\n",
        "Annotator;User ID;Label\nw;ann;TRUE\nw;ann;1\nx;ann;0\ny;ann;hateful\nz;ann;y\nv;ann;unsure\n",
    ],
)
def test_layouts_of_votes(content, tmp_path):
    (tmp_path / "votes.csv").write_text(content)
    assert ss.users.labels(tmp_path / "votes.csv").to_polars().row(0)[:4] == ("ann", "hateful", 4, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,vote\nann,1\nbob,maybe\n", "line 3: 'maybe'"),
        ("user,vote\n1.23457E+18,1\n", "line 2: .* rounded"),
        ("user,annotator,vote\nann,w,1\nann,w,0\n", "line 3: 'w' has voted both ways"),
        ("user,vote\nann,\n", "no vote"),
        ("user,note\nann,1\n", "no column is named 'vote'"),
    ],
)
def test_bad_votes(content, message, tmp_path):
    (tmp_path / "votes.csv").write_text(content)
    with pytest.raises(ss.InputError, match=message):
        ss.users.labels(tmp_path / "votes.csv", out=tmp_path / "labels.csv")
    assert not (tmp_path / "labels.csv").exists()
