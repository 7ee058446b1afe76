import csv
import json
import re
from datetime import UTC, date, datetime, timedelta

import pytest
from live import running
from stories import HOUR, did

import sparseshield as ss
from sparseshield.detect.labels import read_labelled
from sparseshield.engine.case import Case, Status, Verdict
from sparseshield.engine.policy import Policy
from sparseshield.ledger import exports
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.times import machine_time

FORMULA = '=HYPERLINK("x") BADWORD,\n"more"'
GROUNDS = {"clause": "Terms, section 4", "explanation": "It attacks people for who they are."}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def fill(folder, texts):
    """A ledger with a pending decision for each text."""
    folder.mkdir(exist_ok=True)
    database = Database(folder, create=True)
    scores = {"hate": 1, "offensive": None, "detector": "mine", "threshold": 0.5, "language": None}
    with database.writing() as db:
        for number, text in enumerate(texts):
            case = Case(post_id=f"00{number}", author="-ann", posted=0, text=text, version=0, digest=0, **scores)
            Cases(db).add(case.flagged(machine_time(), None, Policy()))
    return database


def test_decisions_are_exported_while_the_service_runs(live, story, tmp_path, cli):
    kept, deleted = story.post("ann", 5 * HOUR, FORMULA), story.post("ann", 5 * HOUR, "BADWORD gone")
    live.tell(story)
    story.delete(6 * HOUR, deleted)
    live.tell(story)
    done = cli("ledger", "export", "--state", live.folder, "--format", "csv", "--out", "all.csv", "--text", "--json")
    assert json.loads(done.stdout)["row_count"] == 1
    assert (tmp_path / "all.csv").stat().st_mode & 0o077 == 0
    with (tmp_path / "all.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    decision = live.decision(kept)
    assert (row["post_id"], row["text"], json.loads(row["users"])) == (kept, "'" + FORMULA, decision["users"])
    assert float(row["saved"]) == decision["estimate"]["saved"] > 0
    assert live.moderator.get("/v1/export?format=csv&text=true").content == (tmp_path / "all.csv").read_bytes()
    assert live.platform.get("/v1/export").status_code == 403
    for query in "format=xml", "format=dsa", "since=soon":
        assert live.moderator.get(f"/v1/export?{query}").status_code == 400

    with ss.open_ledger(live.folder) as ledger:
        ledger.export(tmp_path / "all.jsonl")
        assert lines(tmp_path / "all.jsonl") == [decision] == json.loads(json.dumps(list(ledger.decisions())))
        assert ledger.to_polars(text=True).select("post_id", "text").rows() == [(kept, FORMULA)]
    for format in "csv", "jsonl":
        assert "BADWORD" not in live.moderator.get("/v1/export", params={"format": format}).text


def test_statements_cover_what_was_really_demoted(tmp_path, story):
    state, out, today = tmp_path / "state", tmp_path / "dsa.jsonl", datetime.now(UTC).date()
    with running(state, mode="shadow", expiry_hours=240) as live:
        shadow = story.post("ann", 5 * HOUR, "BADWORD")
        live.tell(story)
        assert live.moderator.get("/v1/export", params={"format": "dsa"} | GROUNDS).content == b""
        live.moderator.post(f"/v1/decisions/{live.decision(shadow)['id']}/reverse").raise_for_status()
    with running(state, expiry_hours=240) as live, ss.open_ledger(state) as ledger:
        active = story.post("ann", 6 * HOUR, "BADWORD", createdAt="1970-01-02T00:00:00Z")
        reversed_, cleared = (story.post("ann", 6 * HOUR + number, "BADWORD") for number in (1, 2))
        edit = {"id": cleared, "author": story.events[-1]["did"], "text": "sorry", "edited_at": "2026-03-02T07:00:00Z"}
        story.post("loner", 6 * HOUR, "BADWORD")
        live.tell(story)
        live.moderator.post(f"/v1/decisions/{live.decision(reversed_)['id']}/reverse").raise_for_status()
        live.send(edit)
        ids = [live.decision(post)["id"] for post in (active, reversed_, cleared)]
        assert ledger.export(out, format="dsa", grounds=ss.Grounds(**GROUNDS)) == 3
        query = GROUNDS | {"format": "dsa", "illegal": True, "territory": ["de", "AT"]}
        illegal = json.loads(live.moderator.get("/v1/export", params=query).text.splitlines()[0])

    found = lines(out)
    assert [int(statement["puid"].rpartition("-")[2]) for statement in found] == ids
    assert [statement["content_date"] for statement in found] == ["2000-01-01", "2026-03-02", "2026-03-02"]
    for statement, days in zip(found, (10, 0, 0), strict=True):
        start, end = (
            date.fromisoformat(statement[key]) for key in ("application_date", "end_date_visibility_restriction")
        )
        assert {(start - today).days, (end - today).days - days} <= {0, 1}  # midnight may pass
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,500}", statement["puid"])
        assert 0 < len(statement["decision_facts"]) <= 5000
        assert len(statement["territorial_scope"]) == 30
        assert statement["decision_visibility"] == ["DECISION_VISIBILITY_CONTENT_DEMOTED"]
        assert statement["decision_ground"] == "DECISION_GROUND_INCOMPATIBLE_CONTENT"
        assert [statement[f"incompatible_content_{key}"] for key in ("ground", "explanation")] == [*GROUNDS.values()]
    assert not re.search(f"{did('')}|BADWORD|at://", out.read_text())
    assert (illegal["illegal_content_legal_ground"], illegal["territorial_scope"]) == (GROUNDS["clause"], ["AT", "DE"])
    assert illegal["decision_ground"] == "DECISION_GROUND_ILLEGAL_CONTENT"


def test_verdicts_train_a_detector_as_they_are(tmp_path, cli):
    texts = [FORMULA, "# BADWORD", *(f"they are {('vile BADWORD', 'kind')[n % 2]} on day {n}" for n in range(118))]
    labels = ["BADWORD" in text for text in texts]
    with fill(tmp_path / "state", [*texts, "not judged", None]).writing() as db:
        for record_id, label in [*enumerate(labels, 1), (len(texts) + 2, True)]:
            case = Cases(db).get(record_id)
            Cases(db).save(case, case.judged(Verdict.CONFIRMED if label else Verdict.REVERSED, 1, Policy()), 1)
    with ss.open_ledger(tmp_path / "state") as ledger:
        assert ledger.export(tmp_path / "verdicts.csv", format="verdicts") == len(texts)
    assert read_labelled(tmp_path / "verdicts.csv").rows() == list(zip(texts, labels, strict=True))
    done = cli("detector", "train", "verdicts.csv", "--out", "mine", "--threads", 1)
    assert done.returncode == 0, done.stderr
    assert ss.load_detector(tmp_path / "mine").score([texts[2], texts[3]]).flagged.tolist() == [True, False]


def test_no_read_stays_open_between_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "_PAGE", 3)
    database = fill(tmp_path, "abcdefghij")
    with ss.open_ledger(tmp_path) as ledger:
        decisions = ledger.decisions()
        assert next(decisions)["id"] == 1
        with database.writing() as db:
            for case in Cases(db).find("id IN (4, 5, 6, 8)"):
                Cases(db).save(case, case.erased(1), 1)
        assert database.empty_log()
        assert [decision["id"] for decision in decisions] == [2, 3, 7, 9, 10]
        assert ledger.to_polars()["post_id"].to_list() == ["000", "001", "002", "006", "008", "009"]
        later = datetime.now(UTC).date() + timedelta(1)
        assert [ledger.to_polars(since=later).height, ledger.to_polars(before=str(later)).height] == [0, 6]


@pytest.mark.parametrize(
    ("out", "options", "cause"),
    [
        ("a.csv", {"format": "xml"}, "unknown format"),
        ("a.csv", {"format": "jsonl"}, "ends in .jsonl"),
        ("a.parquet", {}, "ends in .csv"),
        ("a.jsonl", {"format": "dsa"}, "needs grounds"),
        ("a.jsonl", {"format": "dsa", "text": True, "grounds": ss.Grounds(**GROUNDS)}, "never hold"),
        ("a.csv", {"since": "31/1/27"}, "not a day"),
        ("state/ledger.sqlite", {}, "outside the state folder"),
    ],
)
def test_mistakes_leave_no_file(tmp_path, out, options, cause):
    fill(tmp_path / "state", "a")
    with ss.open_ledger(tmp_path / "state") as ledger, pytest.raises(ss.InputError, match=cause):
        ledger.export(tmp_path / out, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


@pytest.mark.parametrize(
    "change",
    [{"clause": " "}, {"clause": "a" * 501}, {"territories": ["GB"]}, {"reference_url": "terms"}, {"category": "x"}],
)
def test_grounds_that_the_database_would_refuse(change):
    with pytest.raises(ss.InputError):
        ss.Grounds(**GROUNDS | change)


def test_an_edit_after_a_reversal_does_not_move_the_end_of_the_demotion(tmp_path):
    reversed_ = Cases(fill(tmp_path, "a").reader).get(1).judged(Verdict.REVERSED, 5, Policy())
    assert reversed_.ended(Status.CLEARED, 9).ended_at == 5
