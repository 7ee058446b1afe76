"""What the pages of `run` and `backtest` say about real archives: who is involved, and what was left out."""

import html
import re

import polars as pl
import pytest
from browsing import PHONE, cells_out_of_sight, chromium, smallest_chart_text
from post_events import comment, saved
from stories import DAY, HOUR, START, Story, bad_word, did

import sparseshield as ss

PAGES = {ss.run: "report.html", ss.backtest: "backtest.html"}


def words(path):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", path.read_text(), flags=re.S)).split())


@pytest.fixture
def story():
    story = Story()
    story.habit("ann", ["bob"])
    return story


def test_who_posts_and_who_passes_on_is_counted_to_the_end_of_the_archive(story, tmp_path):
    first, second = (story.post("ann", hour * HOUR, "BADWORD") for hour in (5, 6))
    own = story.post("bob", 7 * HOUR, "BADWORD")
    for post in first, first, second:
        story.repost("bob", 8 * HOUR, post)
    story.quote("cy", 8 * HOUR, first)
    story.repost("late", 40 * DAY, own)
    story.repost("ann", 8 * HOUR, first)
    story.like("liker", 8 * HOUR, first)
    story.delete(9 * HOUR, story.repost("sorry", 8 * HOUR, first))
    story.repost("erased", 8 * HOUR, first)
    account = {"did": did("erased"), "active": False, "status": "deleted"}
    story.events.append(
        {"did": did("erased"), "time_us": int((START + 30 * DAY) * 1e6), "kind": "account", "account": account}
    )
    deleted = story.post("di", 5 * HOUR, "BADWORD")
    story.repost("cy", 6 * HOUR, deleted)
    story.delete(7 * HOUR, deleted)

    run = ss.run(story.write(tmp_path), detector=bad_word, out=tmp_path)
    table = pl.read_csv(tmp_path / "by-user.csv")
    assert table.equals(run.by_user())
    assert table.drop("shielded_from").rows() == [
        (did("ann"), 2, 3, 0),
        (did("bob"), 1, 1, 2),
        (did("cy"), 0, 0, 1),
        (did("late"), 0, 0, 1),
    ]
    assert table["shielded_from"][1] == sum(did("bob") in decision.users for decision in run.decisions) > 0
    text = words(tmp_path / "report.html")
    assert "2 users wrote the 3 flagged posts" in text
    assert "3 users passed a flagged post on, 4 times in all" in text


@pytest.mark.parametrize("job", PAGES)
def test_a_page_names_its_filter_and_what_that_leaves_out(job, story, tmp_path):
    archive = story.write(tmp_path)
    result = job(archive, detector=bad_word, since=START + HOUR, out=tmp_path)
    expected = "A filter keeps only the events from 2026-03-02 01:00 UTC on. That leaves out 1 post."
    assert expected in words(tmp_path / PAGES[job]) and expected in result.log.summary()

    job(archive, detector=bad_word, language="de", out=tmp_path)
    text = words(tmp_path / PAGES[job])
    assert "only the events in the language de. That leaves out 3 posts. The filter left no post" in text
    assert "Nobody needs shielding" not in text


@pytest.mark.parametrize(
    ("job", "form"), [(ss.run, "dump"), (ss.run, "csv"), (ss.run, "events"), (ss.backtest, "dump")]
)
def test_the_notice_counts_texts_whose_authors_were_deleted(job, form, tmp_path):
    rows = [("ann", "hello"), ("ann", ""), ("[deleted]", "BADWORD"), ("[deleted]", "hi"), ("[deleted]", "[deleted]")]
    table = pl.DataFrame(rows, ["author", "text"], orient="row").with_row_index("id")
    path = tmp_path / "posts"
    if form == "dump":
        saved([comment(f"c{number}", author, "t3_s", text) for number, author, text in table.rows()], path)
    else:
        (table.write_csv if form == "csv" else table.write_ndjson)(path)
    job(path, detector=bad_word, out=tmp_path)
    notice = "the detector does not read (1); posts by deleted accounts or AutoModerator (2). See what was read."
    assert notice in words(tmp_path / PAGES[job])


def test_a_phone_shows_all_of_a_backtest(story, tmp_path):
    story.repost("bob", 6 * HOUR, story.post("ann", 5 * HOUR, "BADWORD"))
    ss.backtest(story.write(tmp_path), detector=bad_word, out=tmp_path)
    with chromium() as browser:
        page = browser.new_page(viewport=PHONE)
        page.set_content((tmp_path / "backtest.html").read_text())
        assert not cells_out_of_sight(page)
        assert smallest_chart_text(page) >= 12
        assert page.locator("td:visible").first.get_attribute("data-label").startswith("Prevented with up to")
