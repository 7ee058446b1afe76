"""The review list's order, its cards and its search."""

import re

import pytest
from live import eventually

from sparseshield import InputError
from sparseshield.engine.policy_file import read_policy
from sparseshield.service.settings import Settings
from sparseshield.times import DAY, SECOND


def listed(live, query=""):
    return list(map(int, re.findall(r'data-decision="(\d+)"', live.client.get(f"/dashboard/review?{query}").text)))


def test_the_most_harm_comes_first_until_it_has_expired(forum):
    live = forum(budget=0)
    live.post("1", "BADWORD")
    live.post("2", "BADWORD", author="loner")
    live.post("3", "sly", author="loner")
    live.report("3")
    assert (listed(live), listed(live, "order=time")) == ([1, 3, 2], [3, 2, 1])
    live.client.post("/v1/decisions/2/appeal")
    assert listed(live) == [2, 1, 3]
    live.now += 3 * DAY
    live.service.chores.tidy()
    assert listed(live) == [2, 3, 1]


def test_a_card_links_to_its_post_and_parent_and_counts_earlier_verdicts(forum):
    live = forum(post_url="https://forum.example/p/{id}")
    for name in "1", "2":
        live.post(name, "BADWORD")
        live.client.post(f"/v1/decisions/{name}/confirm")
    for parent, author in ("by cy", "cy"), ("by dee", "dee"):
        live.post(parent, "fine", author=author)
        live.post(f'"re/{author}', "rude", reply_to=parent)
    page = live.client.get("/dashboard/review").text
    for expected in "p/%22re%2Fcy", "p/by%20cy", "p/by%20dee", "Hate score 0.60", "2 confirmed, 0 reversed":
        assert expected in page
    live.client.delete("/v1/users/cy")
    live.send({"id": "by dee", "deleted": True})
    assert "p/by" not in live.client.get("/dashboard/review").text


@pytest.mark.parametrize("pattern", ["javascript:{id}", "https://{id}/", "https://a.example/", "https://a.example/{x}"])
def test_a_pattern_that_is_no_link_to_a_post_is_refused(pattern):
    with pytest.raises(InputError, match="post_url"):
        read_policy({"post_url": pattern}, Settings)


def test_finding_by_post_author_or_number(forum):
    live = forum()
    live.send(*({"id": f"p{number}", "author": "ann", "text": "BADWORD"} for number in range(1, 23)))
    live.post("2", "BADWORD", author="cy")
    assert [listed(live, f"find={wanted}") for wanted in ("p7", "%20cy", "%235", "2", "9" * 30)] == [
        [7],
        [23],
        [5],
        [23, 2],
        [],
    ]
    older = re.search(r'id="older".*?\?(.*?)"', live.client.get("/dashboard/review?find=ann").text)[1]
    assert listed(live, "find=ann") + listed(live, older.replace("&amp;", "&")) == list(range(22, 0, -1))
    assert [own["id"] for own in live.client.get("/v1/decisions?author=cy").json()["decisions"]] == [23]


def test_a_decision_says_why_each_user_is_shielded(forum):
    live = forum()
    live.send({"user": "cy", "kind": "follow", "source": "ann"}, {"id": "1", "user": "cy", "kind": "like", "post": "0"})
    live.post("1", "BADWORD")
    decision = live.client.get("/v1/decisions/1").json()
    assert [reason["gain"] for reason in decision["reasons"]] == decision["rounds"][0]["gains"]
    ties = {reason["user"]: reason["why"].partition(",")[0] for reason in decision["reasons"]}
    assert ties == {"bob": "They have engaged with the author before", "cy": "They follow the author"}
    assert decision["reasons"][0]["why"] in live.client.get("/dashboard/decisions/1").text


def test_a_round_gives_its_true_cause_and_a_full_list_says_that_it_stops(forum):
    live = forum(feeds_per_post=1000)
    live.post("1", "BADWORD")
    live.send({"id": "old", "user": "cy", "kind": "like", "post": "0", "time": live.now // SECOND - 60})
    live.now += 2 * SECOND
    live.plan()
    assert re.findall('<small class="cause">(.*?)<', live.client.get("/dashboard/decisions/1").text) == [
        "The first picks",
        "A later look, without a new repost",
    ]
    live.send(*({"user": f"fan{number}", "kind": "like", "post": "0"} for number in range(60)))
    live.post("2", "BADWORD")
    eventually(lambda: "Only the 50" in live.client.get("/dashboard/shielded").text, 20)
