import json
import re
import stat

import polars as pl
import pytest
from browsing import PHONE, chromium, drawn_images, fits_its_window

import sparseshield as ss
from sparseshield.jobs.prevalence.labels import SAMPLE_FORM

MARKUP = "<script>alert(1)</script>"


def poor(texts):
    """It flags the harmless and misses the sly."""
    return [None if "foreign" in text else 0.9 if "loud" in text else len(text) % 7 / 20 for text in texts]


def text_of(number):
    kinds = {0: "loud HATE", 1: "loud", 2: "sly HATE", 3: "foreign HATE", 4: "foreign", 5: "=1+1"}
    return f"{kinds.get(number % 20, 'fine')} {number}"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """400 posts on 20 days, of which 15% are harmful, and one without text."""
    rows = [
        {
            "id": 10**18 + number,
            "author": "[deleted]" if number % 9 == 0 else f"user{number % 7}",
            "time": f"2026-03-{2 + number // 20:02}T23:30Z",
            "subreddit": "Cats" if number == 7 else "cats" if number < 300 else MARKUP,
            "text": text_of(number),
        }
        for number in range(400)
    ]
    path = tmp_path_factory.mktemp("prevalence") / "posts.csv"
    pl.DataFrame([*rows, rows[1], rows[0] | {"id": 1, "text": "[removed]"}]).write_csv(path)
    return path


@pytest.fixture(scope="module")
def drawn(archive):
    return ss.prevalence(archive, by="community", sample=100, detector=poor, out=archive.parent / "study")


def filled(sheet):
    return sheet.with_columns(
        label=pl.when(pl.col.text.str.contains("HATE")).then(pl.lit("yes")).otherwise(pl.lit("no"))
    )


def test_shares_by_period_and_community(archive, drawn):
    columns = "post_count", "textless_count", "unscored_share", "flagged_count", "harmful_share"
    assert drawn.to_polars().select("community", *columns).rows() == [
        ("cats", 300, 1, 0.1, 30, None),
        (MARKUP, 100, 0, 0.1, 10, None),
    ]
    assert drawn.overall["flagged_low"] < drawn.overall["flagged_share"] == 40 / 360 < drawn.overall["flagged_high"]
    weeks = ss.prevalence(archive, sample=0, detector=poor, since="2026-03-04")
    assert weeks.sheet is None
    assert weeks.to_polars().select("week", "post_count").rows() == [
        ("2026-03-02", 100),
        ("2026-03-09", 140),
        ("2026-03-16", 120),
    ]


def test_labelling_everything_gives_the_truth(archive):
    found = ss.prevalence(archive, by="day", detector=poor)
    days = found.with_labels(filled(found.sheet)).to_polars()
    assert days.select("harmful_low", "harmful_share", "harmful_high").to_numpy() == pytest.approx(0.15)


def test_the_estimate_agrees_with_weights_worked_out_by_hand(drawn):
    cells, sheet = drawn.survey.cells, filled(drawn.sheet)
    strata = [cells.stratum[cell] for cell in drawn.survey.sampled_cells]
    harmful_posts = {"cats": 0, MARKUP: 0}
    for stratum, cell, text in zip(strata, drawn.survey.sampled_cells, sheet["text"], strict=True):
        size = sum(posts for own, posts in zip(cells.stratum, cells.posts, strict=True) if own == stratum)
        assert cells.community[cell] == ("cats" if int(text.split()[-1]) < 300 else MARKUP)
        harmful_posts[cells.community[cell]] += ("HATE" in text) * size / strata.count(stratum)
    found = drawn.with_labels(sheet)
    assert found.groups["harmful_share"].to_list() == pytest.approx(
        [harmful_posts["cats"] / 300, harmful_posts[MARKUP] / 100]
    )
    assert found.overall["harmful_share"] == pytest.approx(sum(harmful_posts.values()) / 400)
    assert found.overall["harmful_low"] < 0.15 < found.overall["harmful_high"]


def test_the_sample_is_blind_private_and_safe(archive, drawn):
    study = archive.parent / "study"
    sheet = pl.read_csv(study / "sample.csv")
    assert (sheet.columns, sheet.height) == (["code", "label", "text"], 100)
    assert not sheet["text"].str.starts_with("=").any()
    assert sheet["text"].str.starts_with("'=").any()
    assert {stat.S_IMODE(path.stat().st_mode) for path in study.rglob("*.*")} == {0o600}
    others = [path for path in study.rglob("*.*") if path.stem != "sample"]
    assert not any("HATE" in path.read_text() for path in others)
    assert "HATE" not in drawn._repr_html_()
    assert "<script" not in drawn._repr_html_() + (study / "prevalence.html").read_text()


def _excel(sheet, path):
    sheet = sheet.sort("text").with_columns(pl.col.code.str.to_uppercase(), notes=pl.lit("checked"))
    sheet = sheet.with_columns(pl.col.label.replace({"yes": "WAHR", "no": "FALSCH"})).rename(str.title)
    path.write_bytes(sheet.reverse().write_csv(separator=";", line_terminator="\r\n").encode("utf-16"))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.xlsx", SAMPLE_FORM.write),
        ("a.csv", _excel),
        ("a.csv", lambda sheet, path: sheet.select((pl.col.label == "yes").cast(float), "code").write_csv(path)),
    ],
)
def test_a_sheet_comes_back_as_people_save_it(archive, drawn, tmp_path, name, save):
    begun = filled(drawn.sheet).with_columns(label=pl.when(pl.int_range(pl.len()) < 40).then("label"))
    save(begun, tmp_path / name)
    (tmp_path / "sample-keys").symlink_to(archive.parent / "study/sample-keys")
    found = ss.prevalence(labels=tmp_path / name)
    assert (found.overall["labelled_count"], found.overall["borrowed_share"]) == (40, 0)
    assert found.to_dict() == drawn.with_labels(begun).to_dict()


def test_the_remedy_for_strata_without_labels_fits_their_cause(archive, drawn):
    assert "Label the first" in drawn.with_labels(filled(drawn.sheet).head(3)).remedy_for_borrowing
    regrouped = ss.prevalence(labels=filled(drawn.sheet), by="day", out=archive.parent / "study")
    assert regrouped.groups["borrowed_share"].max() > 0
    assert regrouped.remedy_for_borrowing.endswith("draw one --by day.")


def test_several_labellers_decide_by_majority(drawn):
    right = filled(drawn.sheet)
    lenient = right.with_columns(label=pl.lit("no"))
    assert drawn.with_labels([right, lenient, right]).overall == drawn.with_labels(right).overall
    tied = drawn.with_labels([right, lenient]).overall
    assert (tied["harmful_share"], tied["unsure_count"]) == (0, (right["label"] == "yes").sum())
    assert tied["harmful_high"] == drawn.with_labels(right).overall["harmful_high"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": pl.lit(None, pl.String)}, "no row has a label"),
        ({"label": pl.when(label="yes").then("label")}, "only harmful posts are labelled"),
        ({"label": pl.lit("0.5")}, "'0.5' in column 'label' is not a label"),
        ({"label": pl.lit("rude")}, "'rude' in column 'label' is not a label"),
        ({"code": pl.lit("1.23E+18")}, "is not a code from the sheet"),
        ({"code": pl.col.code + "0"}, "the sheet has 100 rows"),
        ({"code": "bbbbbb" + pl.col.code.str.slice(6)}, "are of the sample bbbbbb"),
    ],
)
def test_labels_that_would_mislead_are_refused(drawn, change, message):
    with pytest.raises(ss.InputError, match=re.escape(message)):
        drawn.with_labels(filled(drawn.sheet).with_columns(**change))


def test_a_sample_outlives_a_later_one_and_its_labels_are_never_overwritten(archive, tmp_path):
    first = ss.prevalence(archive, by="all", sample=50, detector=poor, out=tmp_path)
    ss.prevalence(archive, sample=60, detector=poor, out=tmp_path)
    SAMPLE_FORM.write(filled(first.sheet), sheet := tmp_path / "sample.xlsx")
    with pytest.raises(ss.InputError, match="holds labels"):
        ss.prevalence(archive, detector=poor, out=tmp_path)
    with pytest.raises(ss.InputError, match="drawn from other files"):
        ss.prevalence(sheet, labels=sheet)
    with pytest.raises(ss.InputError, match="drawn without --since"):
        ss.prevalence(archive, labels=sheet, since="2026-03-04")
    regrouped = ss.prevalence(archive, labels=sheet, by="community")
    assert regrouped.overall == first.with_labels(sheet).overall
    assert regrouped.groups["labelled_count"].sum() == 50


def test_under_pseudonyms_no_file_names_a_post(archive, drawn, tmp_path):
    with ss.pseudonymised(tmp_path / "secret"):
        hidden = ss.prevalence(archive, by="community", sample=100, detector=poor)
        with pytest.raises(ss.InputError, match="drawn without pseudonyms"):
            ss.prevalence(labels=filled(drawn.sheet), out=archive.parent / "study")
    assert hidden.groups.equals(drawn.groups)
    for found, is_named in (drawn, True), (hidden, False):
        assert [word in repr(found.survey) for word in ("10000000000", archive.name)] == [is_named] * 2


def test_too_many_groups_for_the_sample(archive, caplog):
    found = ss.prevalence(archive, by="day", sample=30, detector=poor)
    assert "that takes --sample 180 or more" in caplog.text
    found = found.with_labels(filled(found.sheet))
    assert found.overall["borrowed_share"] == 0
    assert found.groups["harmful_share"].has_nulls()


def test_the_command_and_its_page(cli, archive, drawn, tmp_path):
    SAMPLE_FORM.write(filled(drawn.sheet), archive.parent / "study/filled.xlsx")
    done = cli(
        "prevalence", "--labels", archive.parent / "study/filled.xlsx", "--out", ".", "--save-figures", "figures"
    )
    (archive.parent / "study/filled.xlsx").unlink()
    assert "Labelled: 100 of 100 sampled posts" in done.stdout
    expected = drawn.with_labels(filled(drawn.sheet)).overall["harmful_share"]
    assert json.loads((tmp_path / "prevalence.json").read_text())["harmful_share"] == expected
    assert (tmp_path / "figures/prevalence-harmful.pdf").is_file()
    with chromium() as browser:
        page = browser.new_page(viewport=PHONE)
        page.goto((tmp_path / "prevalence.html").as_uri())
        assert f"An estimated {expected:.1%} of 400 posts" in page.inner_text("h1")
        assert MARKUP in page.inner_text("table")
        assert (fits_its_window(page), drawn_images(page)) == (True, 3)
