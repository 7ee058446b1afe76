"""Named moderators, and the history of their verdicts."""

import csv
import io

import pytest

from sparseshield import InputError
from sparseshield.service.moderators import Moderators


def test_a_token_is_made_and_revoked_while_the_service_runs(forum, cli):
    live = forum()
    live.post("1", "BADWORD")
    token = cli("moderators", "add", "Zoë", "--state", live.folder).stdout.strip()
    zoe = {"Authorization": f"Bearer {token}"}
    for _ in range(2):
        answer = live.client.post("/v1/decisions/1/reverse", json={"note": "=a quotation"}, headers=zoe)
    assert answer.json()["judged_by"] == "Zoë"
    assert "as <b>Zoë</b>" in live.client.get("/dashboard/status", headers=zoe).text
    assert not any(token.encode() in file.read_bytes() for file in live.folder.rglob("*.*"))
    assert cli("moderators", "revoke", "zoë", "--state", live.folder).returncode == 0
    assert live.client.post("/v1/decisions/1/confirm", headers=zoe).status_code == 401
    assert live.client.post("/v1/decisions/1/confirm").json()["judged_by"] == "shared"

    history = live.client.get("/v1/decisions/1").json()["history"]
    said = [(entry["action"], entry["moderator"], entry["note"]) for entry in history]
    assert said == [("reversed", "Zoë", "=a quotation"), ("confirmed", "shared", None)]
    rows = list(csv.DictReader(io.StringIO(live.client.get("/v1/export?format=history").text)))
    assert [(row["post_id"], row["time"]) for row in rows] == [("1", entry["time"]) for entry in history]
    assert rows[0]["note"] == "'=a quotation"
    assert live.client.get("/v1/export?format=history&since=2100-01-01").text.count("\n") == 1
    live.client.delete("/v1/users/ann")
    assert "quotation" not in live.client.get("/v1/export?format=history").text


def test_names_and_folders_that_are_refused(forum, tmp_path):
    moderators = Moderators(forum().folder)
    moderators.add("ida")
    for name in "Ida", "shared", "", " x", "a\nb", "../x":
        with pytest.raises(InputError):
            moderators.add(name)
    with pytest.raises(InputError, match="no moderator"):
        moderators.revoke("jo")
    with pytest.raises(InputError, match="no ledger"):
        Moderators(tmp_path / "mistyped").add("jo")
    assert moderators.names() == ["ida"]


def test_a_verdict_on_what_has_changed_is_refused(forum):
    live = forum()

    def reverse(stamp):
        return live.client.post("/v1/decisions/1/reverse", json={"seen": stamp})

    live.post("1", "rude")
    stamp = live.decisions()["1"]["stamp"]
    live.post("1", "BADWORD")
    assert "the post has changed" in reverse(stamp).text
    stamp = live.decisions()["1"]["stamp"]
    live.client.post("/v1/decisions/1/confirm", headers=live.as_moderator("ida"))
    assert (reverse(stamp).status_code, "confirmed by ida" in reverse(stamp).text) == (409, True)
    assert live.is_last("1")
    assert reverse(live.decisions()["1"]["stamp"]).status_code == 200
