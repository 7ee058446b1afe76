import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browsing import PHONE, chromium, drawn_images, fits_its_window
from conftest import program
from playwright.sync_api import expect
from proxy import behind_tls
from stories import DAY, HOUR, did

MARKUP = '"><img src=x id=leak onerror=alert(1)>{{7*7}}$x_{$'
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, live):
    """No test may cause a script error, a breach of the policy, a cookie or a request to another origin."""
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        faults = []
        asked = []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: asked.append(request.url))
        yield page
        assert faults == context.cookies() == []
        assert asked
        assert all(address.startswith((f"{live.address}/", "data:")) for address in asked)
        assert not any(token in address for address in asked for token in live.tokens.values())


@pytest.fixture
def post(live, story):
    post = story.post("ann", DAY, "such BADWORD people")
    live.tell(story)
    return post


def sign_in(page, live, where="/#/review", role="moderator"):
    page.goto(live.address + where)
    page.get_by_label("Token").fill(live.tokens[role])
    page.keyboard.press("Enter")
    expect(page.locator("#content")).to_be_visible()


def refresh(page):
    """As the timer would, without the wait."""
    page.evaluate("() => document.dispatchEvent(new Event('visibilitychange'))")


def tab_to(page, target):
    for _ in range(30):
        page.keyboard.press("Tab")
        if target.evaluate("target => target === document.activeElement"):
            assert target.evaluate("target => getComputedStyle(target).outlineStyle") == "solid"
            return
    pytest.fail("the Tab key does not lead there")


def test_signing_in_and_out(page, live):
    assert page.goto(f"{live.address}/docs").status == 401
    page.keyboard.type("wrong\n")
    expect(page.get_by_text("That token is not known.")).to_be_visible()
    page.keyboard.type(f" {live.tokens['moderator']} \n")
    expect(page.get_by_text("/v1/rerank", exact=True)).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("HTTP interface")
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to the content")).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.locator("#view")).to_be_focused()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#view")).to_be_empty()
    assert page.evaluate("() => sessionStorage.length + localStorage.length") == 0


def test_reviewing_by_keyboard_changes_the_ranking(page, live, story, post):
    sign_in(page, live, "/")
    tab_to(page, page.get_by_role("link", name="to review"))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_text("Show the text"))
    assert "BADWORD" not in page.content()
    page.keyboard.press("Enter")
    expect(page.locator("blockquote")).to_have_text("such BADWORD people")
    expect(page.locator("mark")).to_have_text("BADWORD")
    reverse = page.locator("#flag-1 [data-verdict=reverse]")
    tab_to(page, reverse)

    story.post("cy", DAY + HOUR, "BADWORD again")
    live.tell(story)
    live.service.health.report("a source", "it has gone silent")
    expect(page.get_by_text("it has gone silent")).to_be_visible()  # by the timer
    expect(page.get_by_text("more to see")).to_be_visible()
    expect(page.locator("article")).to_have_count(1)
    expect(page.locator("blockquote")).to_be_visible()
    expect(reverse).to_be_focused()

    assert live.rerank(did("bob"), [post, "other"]) == ["other", post]
    page.keyboard.press("Space")
    expect(reverse).to_have_text("Reversed")
    expect(reverse).to_be_focused()
    assert live.rerank(did("bob"), [post, "other"]) == [post, "other"]
    page.keyboard.press("c")
    expect(page.get_by_role("button", name="Confirmed")).to_be_visible()
    assert live.rerank(did("bob"), [post, "other"]) == ["other", post]

    page.keyboard.press("n")
    expect(page.locator("article")).to_contain_text(did("cy"))
    page.keyboard.type("jo")
    expect(page.get_by_role("heading", level=1)).to_have_text("Decision 2")
    page.go_back()
    expect(page.locator("#flags #flag-2")).to_be_focused()
    page.keyboard.press("t")
    expect(page.locator("blockquote")).to_have_text("BADWORD again")
    page.get_by_label("Post id").press_sequentially("r")
    live.platform.delete(f"/v1/users/{did('cy')}").raise_for_status()
    refresh(page)
    expect(page.get_by_text("Decision 2 has been erased.")).to_be_visible()
    expect(page.get_by_label("Post id")).to_have_value("r")
    assert "BADWORD" not in page.content()


def test_markup_stays_text_and_every_view_fits_a_phone(page, live, story):
    author = f"author{MARKUP}"
    reader = f"reader{MARKUP}" + "x" * 150
    story.habit(author, [reader, "bob"], posts=4)
    post = story.post(author, DAY, f"{MARKUP} BADWORD{MARKUP}")
    live.tell(story)
    page.set_viewport_size(PHONE)
    sign_in(page, live)
    page.get_by_label("Post id").fill(post)
    page.keyboard.press("Enter")
    expect(page.locator("#about .id")).to_have_text(post)
    assert fits_its_window(page)
    page.get_by_role("link", name="Decision 1").click()
    expect(page.locator("#cascade img")).to_have_count(2)
    page.get_by_text("Show the text").click()
    expect(page.locator("blockquote")).to_have_text(f"{MARKUP} BADWORD{MARKUP}")
    expect(page.locator("#users")).to_contain_text(f"reader{MARKUP}")
    page.get_by_label("Budget", exact=True).fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#trials")).to_contain_text("feeds touched: 1.")
    assert drawn_images(page) == 2
    for section in "Overview", "Budget", "Effect", "Most shielded", "User risk", "API", None:
        assert fits_its_window(page)
        assert page.locator("#leak").count() == 0
        if section:
            page.locator("#sections").get_by_text(section).click()
            expect(page.locator("#sections [aria-current]")).to_have_text(section)


def test_it_says_when_the_service_stops_answering_and_recovers(page, live, post):
    sign_in(page, live)
    page.context.set_offline(True)
    refresh(page)
    expect(page.locator("#offline")).to_contain_text("The service is not answering.")
    page.get_by_role("button", name="Reverse").click()
    expect(page.locator("#said")).to_contain_text("may not have been saved")
    page.get_by_role("link", name="Overview").click()
    page.context.set_offline(False)
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    expect(page.locator("#offline")).to_be_empty()


def send_flags(live, numbers):
    live.send(*({"id": f"p{number}", "author": "zed", "text": f"BADWORD {number}"} for number in numbers))


def test_a_verdict_never_lands_on_what_its_moderator_has_not_seen(page, live):
    send_flags(live, range(1, 5))
    sign_in(page, live, "/#/review?order=time")
    page.keyboard.type("jt")
    expect(page.locator("blockquote")).to_have_text("BADWORD 4")
    live.send({"id": "p4", "author": "zed", "text": "hello" + "\n" * 60 + "fine " * 5000 + "BADWORD at last"})
    page.keyboard.press("r")
    expect(page.locator("#said")).to_contain_text("the post has changed")
    expect(page.locator(".passage mark")).to_be_in_viewport()

    live.moderator.post("/v1/decisions/3/reverse").raise_for_status()
    page.keyboard.type("jc")
    expect(page.locator("#said")).to_contain_text("has meanwhile been reversed by shared")
    page.locator("#flag-3 [data-verdict=confirm]").focus()
    live.send({"id": "p3", "deleted": True})
    refresh(page)
    expect(page.locator("#flag-3")).to_have_text("Decision 3 has been erased.")
    page.keyboard.type("JC")
    expect(page.locator("#flag-2")).to_contain_text("Confirmed by")
    assert [live.decision(post)["verdict"] for post in ("p4", "p2", "p1")] == [None, "confirmed", None]


def test_going_back_keeps_the_place_and_a_decisions_page_takes_keys(page, live):
    send_flags(live, range(1, 21))
    sign_in(page, live, "/#/review?order=time")
    page.keyboard.type("j" * 12 + "o")
    expect(page.get_by_role("heading", level=1)).to_have_text("Decision 9")
    page.keyboard.press("c")
    expect(page.get_by_role("button", name="Confirmed")).to_be_visible()
    send_flags(live, range(21, 45))
    page.go_back()
    expect(page.locator("#flags #flag-9")).to_be_focused()
    expect(page.locator("#flag-9")).to_be_in_viewport()
    page.keyboard.type("jo")
    expect(page.get_by_role("heading", level=1)).to_have_text("Decision 8")
    live.send({"id": "p8", "deleted": True})
    refresh(page)
    expect(page.get_by_text("This decision has been erased")).to_be_visible()

    page.get_by_role("link", name="Back to the review list").click()
    page.get_by_text("Flag a post that was missed").click()
    page.get_by_label("Its id").fill("missed")
    page.keyboard.press("Enter")
    expect(page.locator("#history")).to_contain_text("Confirmed by shared")


def test_an_open_page_follows_new_flags_on_a_dark_phone(page, live, story):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    sign_in(page, live, "/#/budget")
    story.post("ann", DAY, "BADWORD")
    live.tell(story)
    refresh(page)
    expect(page.locator("#answer")).to_contain_text("the latest 1 flagged post")
    assert page.evaluate("() => getComputedStyle(document.body).backgroundColor") == "rgb(18, 23, 30)"
    page.get_by_role("link", name="Review").click()
    expect(page.locator("article")).to_be_visible()
    heights = page.locator("#sections a, #view :is(a, button, summary):visible").evaluate_all(
        "targets => targets.map(target => target.getBoundingClientRect().height)"
    )
    assert min(heights) >= 44


@pytest.fixture(scope="module")
def nginx():
    """Without it the test is skipped before it has a page, which must be used."""
    return program("nginx")


def test_it_works_behind_a_tls_proxy(nginx, page, live, post, tmp_path):
    with behind_tls(nginx, live.address, tmp_path) as live.address:
        sign_in(page, live)
        assert page.evaluate("() => location.protocol") == "https:"
        page.keyboard.type("jt")
        expect(page.locator("mark")).to_have_text("BADWORD")
        page.get_by_label("Note on decision 1").fill("a quotation")
        page.get_by_role("button", name="Reverse").click()
        expect(page.get_by_role("button", name="Reversed")).to_be_visible()
        page.keyboard.press("o")
        expect(page.locator("#history")).to_contain_text("Reversed by shared: a quotation")


def test_the_proxy_gives_perspectives_client_its_own_address(nginx, live, tmp_path):
    with behind_tls(nginx, live.address, tmp_path) as address:
        assert live.platform.get(f"{address}/$discovery/rest").json()["rootUrl"] == f"{address}/"


@contextmanager
def another_site():
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_another_site_cannot_reverse_a_decision_or_frame_the_page(page, live, post):
    sign_in(page, live)
    reverse = f"{live.address}/v1/decisions/1/reverse"
    other = page.context.new_page()
    with another_site() as site:
        other.goto(site)
        send = "([address, options]) => fetch(address, {method: 'POST', ...options}).then(a => a.type, () => 'blocked')"
        assert other.evaluate(send, [reverse, {"mode": "no-cors", "credentials": "include"}]) == "opaque"
        with_token = {"headers": {"Authorization": f"Bearer {live.tokens['moderator']}"}}
        assert other.evaluate(send, [reverse, with_token]) == "blocked"
        with other.expect_console_message(lambda line: "frame-ancestors" in line.text):
            other.set_content(f'<iframe src="{live.address}/"></iframe><form method="post" action="{reverse}"><button>')
        with other.expect_response(reverse) as answer:
            other.click("button")
        assert answer.value.status == 401
    page.goto(f"{live.address}/#/decisions/1/text")  # a link cannot make the page fetch anything but a view
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    assert live.decision(post)["verdict"] is None


def test_the_adapt_button_says_what_it_lacks(page, live):
    sign_in(page, live, "/#/overview")
    page.get_by_role("button", name="Adapt the detector").click()
    expect(page.locator("#adaptation")).to_contain_text("Not adapted: there are no verdicts yet")
    refresh(page)
    expect(page.locator("#adaptation")).to_contain_text("Not adapted")
