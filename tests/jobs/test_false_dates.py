"""Formats other than Bluesky's have only the date that a post states."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from post_events import comment, status, tweet
from stories import bad_word

import sparseshield as ss
from sparseshield.posts import read_archive

START, FUTURE, ZERO = (datetime(year, 1, 1, tzinfo=UTC) for year in (2024, 2099, 1970))


def mastodon(name, user, time, text, original):
    return status(name, user, text, created_at=time.isoformat(), reblog=original and mastodon(*original))


def twitter(name, user, time, text, original):
    more = {"retweeted_status": twitter(*original)} if original else {}
    return tweet(name, user, text, created_at=time.strftime("%a %b %d %H:%M:%S +0000 %Y"), **more)


def reddit(name, user, time, text, original):
    return comment(name, user, f"t1_{original[0]}" if original else "t3_s", text, created_utc=int(time.timestamp()))


def table(name, user, time, text, original):
    return {"id": name, "author": user, "time": time.isoformat(), "text": text, "repost_of": original and original[0]}


def habit(start=START):
    for hour in range(4):
        yield (post := (f"p{hour}", "ann", start + timedelta(hours=hour), "hi", None))
        yield f"r{hour}", "bob", post[2] + timedelta(minutes=20), "ok", post


@pytest.fixture(params=[mastodon, twitter, reddit, table])
def written(request, tmp_path):
    def write(*events):
        (tmp_path / "a.jsonl").write_text("".join(json.dumps(request.param(*event)) + "\n" for event in events))
        return tmp_path / "a.jsonl"

    return write


@pytest.mark.parametrize("date", [FUTURE, ZERO])
def test_a_false_date_neither_empties_the_window_nor_hides_a_post(written, date):
    other = "other", "xi", FUTURE, "hi", None
    path = written(*habit(), ("bad", "ann", date, "BADWORD", None), other, ("again", "yu", FUTURE, "ok", other))
    run = ss.run(path, detector=bad_word)
    assert [(decision.users, decision.posted_at) for decision in run.decisions] == [(["bob"], None)]
    assert "dates in the future" in run.log.summary()


def test_a_post_is_no_later_than_its_first_repost(written):
    bad = "bad", "ann", START + timedelta(days=365), "BADWORD", None
    path = written(*habit(), bad, ("first", "cy", START + timedelta(hours=6), "ok", bad))
    (decision,) = ss.run(path, detector=bad_word).decisions
    assert (decision.users, decision.decided_at) == (["bob"], "2024-01-01T06:01:00Z")


@pytest.mark.parametrize("start", [FUTURE, ZERO + timedelta(seconds=1)])
def test_a_simulated_archive_keeps_its_dates(written, start):
    assert not read_archive(written(*habit(start))).interactions["time"].has_nulls()


def test_many_false_dates_fade_no_more_than_one(tmp_path):
    def chance(years):
        rows = [f"ann,bob,2024-01-{day:02}" for day in range(1, 29)] + [f"xi,yu,{year}-01-01" for year in years]
        (tmp_path / "e.csv").write_text("\n".join(["source,target,time", *rows]))
        return ss.read_graph(tmp_path / "e.csv", probability="learned").to_polars().filter(source="ann")["probability"]

    assert chance(range(2099, 2119)).item() == chance([2099] * 20).item()


def test_a_simulation_may_run_on_into_the_future(written):
    times = [datetime.now(UTC) + timedelta(hours=hour) for hour in range(-240, 120, 12)]
    path = written(*((f"p{place}", "ann", time, "hi", None) for place, time in enumerate([*times, FUTURE])))
    assert read_archive(path).posts["time"].null_count() == 1


def test_a_stray_late_date_leaves_an_undated_post_its_window(written, tmp_path):
    other = "other", "xi", START + timedelta(days=365), "hi", None
    path = written(*habit(), other, ("again", "yu", other[2], "ok", other))
    (undated := tmp_path / "undated.csv").write_text("id,author,text\nbad,ann,BADWORD\n")
    (decision,) = ss.run([path, undated], detector=bad_word).decisions
    assert decision.users == ["bob"]


def test_an_undated_post_follows_the_window_past_a_long_pause(tmp_path):
    days = {"bob": "2023-01", "cy": "2024-01"}
    rows = [
        f"{user}{day},{user},,{month}-0{day},ann,p{month}{day}" for user, month in days.items() for day in range(1, 5)
    ]
    header = "id,author,text,time,repost_of_user,repost_of"
    (path := tmp_path / "a.csv").write_text("\n".join([header, *rows, "bad,ann,BADWORD,,,"]))
    (decision,) = ss.run(path, detector=bad_word).decisions
    assert decision.users == ["cy"]
