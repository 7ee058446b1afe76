import html
import re
from dataclasses import replace

import pytest
from browsing import PHONE, cells_out_of_sight, chromium, drawn_images, fits_its_window, smallest_chart_text

import sparseshield as ss
from sparseshield.engine.decision import CascadePicture, Decision, Estimate, Outcome, Round
from sparseshield.engine.policy import Policy
from sparseshield.jobs.archive_run.page import LIMITS, render_report
from sparseshield.posts import ReadLog
from sparseshield.posts.log import FileLog

MARKUP = '"><i id="leak">$x_{$</i> {{ 7 * 7 }}'


def decision(number=0, users=("bob",), saved=2.0, **changes):
    estimate = Estimate(1.0, 1 + saved, saved, (saved, saved), saved / (1 + saved), 64, [1, 1, 1], [1, 2, 1 + saved])
    fields = {
        "post_id": f"post-{number}",
        "author": "ann",
        "posted_at": "2026-03-04T22:55:21.375Z",
        "text": f"wording {number}",
        "hate": 0.9,
        "offensive": None,
        "outcome": Outcome.SHIELDED if users else Outcome.NO_AUDIENCE,
        "users": list(users),
        "feeds_touched": len(users),
        "rounds": [],
        "decided_at": None,
        "sources": ["ann"],
        "audience_count": len(users),
        "audience_share": 1.0,
        "estimate": estimate if users else None,
    }
    return Decision(**fields | changes)


def run_of(decisions, **changes):
    picture = CascadePicture("post-0", ["ann", "bob", "cy"], [-1, 0, 1], [False, True, False], [True, False, False])
    fields = {
        "decisions": decisions,
        "post_count": 60_000,
        "unscored_count": 0,
        "node_count": 3,
        "edge_count": 2,
        "probability": "learned",
        "detector": "own",
        "threshold": 0.5,
        "policy": Policy(),
        "seed": 0,
        "log": ReadLog([FileLog("posts.jsonl", "Bluesky Jetstream", 70_000)]),
        "top_cascade": picture if decisions and decisions[0].users else None,
        "seconds": 1.0,
    }
    return ss.Run(**fields | changes)


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", page, flags=re.S)).split())


def test_the_headline_and_lists_give_the_run():
    page = render_report(run_of([decision(0, ["bob", "cy"], 7.0), decision(1, ["cy"]), decision(2, [])]))
    text = words(page)
    assert "3 of 60,000 posts flagged as harmful" in text
    assert "Ranking 2 of them last in 3 feeds would save an estimated 9.0 of the 9.0 further users" in text
    assert "To review: 1 post" in text
    assert "cy2bob1" in text.replace(" ", "")
    assert "2026-03-04 22:55 UTC" in text
    assert page.count("<img") == 2
    assert "Generated" not in text
    assert not re.search(r'<script|(src|href)="(?!data:|#)|url\(|@import', page)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (run_of([]), "No harmful post found among 60,000 scored"),
        (run_of([], unscored_count=60_000), "No post could be scored"),
        (run_of([], post_count=0), "No post could be scored"),
        (run_of([decision(users=[], text=None, posted_at=None)], edge_count=0), "the archive has no reposts"),
        (run_of([], log=ReadLog(generated=True)), "Generated data."),
        (run_of([], log=ReadLog([FileLog("a", "x", 5, 1, [(4, "cut off")])])), "Skipped line 4: cut off"),
    ],
)
def test_a_run_without_plans_says_why(run, expected):
    page = render_report(run)
    assert expected in words(page)
    assert "<img" not in page


def test_a_saving_on_generated_data_comes_with_a_warning():
    real = run_of([decision()])
    generated = replace(real, log=ReadLog(generated=True))
    headline = words(render_report(generated)).partition("posts read")[0]
    for text in headline, generated._repr_html_():
        assert "savings on a real platform are much smaller" in text
        assert "sparseshield backtest" in text
    assert "much smaller" not in render_report(real) + real._repr_html_()


def test_shares_are_of_the_onward_reach():
    estimate = Estimate(4.0, 7.0, 3.0, (1.0, 5.0), 3 / 7, 64, [3, 4], [3, 7])
    post = decision(estimate=estimate, rounds=[Round(None, 3, ["bob"], [3.0])])
    text = words(render_report(run_of([post], top_cascade=CascadePicture("post-0", ["ann"], [-1], [False], [True]))))
    assert "3.0 of the 4.0 further users" in text
    assert "75% less onward reach" in text
    assert "cuts its estimated onward reach from 4.0 users to 1.0" in text
    assert "43%" not in text
    assert "the plan also covers the other likely ones, with 1 more shield." in text


def test_the_notice_keeps_its_words_apart_and_the_files_say_what_they_leave_out():
    log = ReadLog([FileLog("a", "x", 5, 12, [(line, "cut off") for line in range(10)])])
    text = words(render_report(run_of([], log=log, unscored_count=29)))
    assert "the detector does not read (29); damaged lines (12). See what was read." in text
    assert "Skipped 2 more lines" in text


def test_the_first_posts_show_the_words_behind_their_flags():
    posts = [decision(number, text="I hate immigrants, they are <b>vermin</b>") for number in range(5)]
    run = run_of(posts, detector="compact", threshold=0.0)
    found, page = ss.load_detector("compact", threshold=0.0).explain(posts[0].text), render_report(run)
    assert words(page).count(f"strongest first: {', '.join(found)}") == LIMITS["explained"]
    assert page.count("<mark>") >= len(found) * LIMITS["explained"] > 0
    assert "<b>vermin" not in page
    assert "<mark>" not in render_report(replace(run, detector="someone's own"))


def hostile_run():
    post = decision(users=[MARKUP, "x" * 5000], author=MARKUP, text=MARKUP + "y" * 9000)
    log = ReadLog([FileLog(MARKUP + "\udcff", MARKUP, 1, 1, [(1, MARKUP)])])
    log.ignored[MARKUP] = 1
    return run_of([post, replace(post, post_id=MARKUP), decision(3, [])], log=log, detector=MARKUP)


def test_users_text_stays_text():
    page = render_report(hostile_run())
    assert '<i id="leak">' not in page
    assert words(page).count(MARKUP) >= 10
    assert "y" * LIMITS["text"] not in page


def test_a_huge_run_gives_a_bounded_page_that_says_what_it_leaves_out():
    users = [f"user-{number}" for number in range(60)]
    decisions = [decision(number, users if number % 2 == 0 else [], 50_000.0 - number) for number in range(50_000)]
    page = render_report(run_of(decisions[:1] + decisions[:0:-1], log=ReadLog([FileLog(str(n)) for n in range(5000)])))
    assert len(page) < 1_500_000
    assert words(page).count("All 25,000 are in decisions.jsonl") == 2
    assert "The other 10 are in decisions.jsonl" in page
    assert "4,980 more files not listed here" in words(page)
    assert "60 users in all, of whom these are the first 10." in words(page)
    assert ">wording 2<" in page
    assert ">wording 49998<" not in page


def test_in_a_browser_texts_are_hidden_and_the_page_fits_a_phone():
    with chromium() as browser:
        page = browser.new_page(viewport=PHONE)
        page.set_content(render_report(hostile_run()))
        assert page.locator("blockquote:visible").count() == 0
        page.evaluate("() => document.querySelectorAll('details').forEach(part => part.open = true)")
        assert page.locator("blockquote:visible").count() == 3
        assert fits_its_window(page)
        assert not cells_out_of_sight(page)
        assert smallest_chart_text(page) >= 12
        assert drawn_images(page) == 2
        assert page.locator("time").evaluate_all("times => times.map(time => time.getClientRects().length)") == [1] * 3
