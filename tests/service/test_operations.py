"""Backups, totals, and the files in deploy/."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from conftest import program

import sparseshield as ss
from sparseshield.ledger.backup import back_up, restore

DEPLOY = Path(__file__).parents[2] / "deploy"


def puids(live):
    return re.findall(r'"puid":"(.*?)"', live.client.get("/v1/export?format=dsa&clause=1&explanation=hate").text)


def test_the_version(cli):
    assert cli("--version").stdout == f"sparseshield {ss.__version__}\n"


def test_a_backup_of_a_running_service_is_restored_and_served(forum, tmp_path, cli):
    live = forum()
    backup = tmp_path / "ledger.backup"
    live.post("1", "BADWORD")
    live.client.post("/v1/decisions/1/confirm", json={"note": "plain to see"})
    before = live.client.get("/v1/decisions/1").json()
    assert cli("ledger", "backup", "--state", live.folder, "--out", backup).returncode == 0
    assert backup.stat().st_mode & 0o077 == 0
    live.post("lost", "BADWORD")
    exported = puids(live)
    cursor = live.client.get("/v1/decisions").json()["next"]
    live.close()
    with pytest.raises(ss.InputError, match="a ledger here already"):
        restore(backup, live.folder)

    shutil.rmtree(live.folder)
    assert cli("ledger", "restore", backup, "--state", live.folder).returncode == 0
    live.restart(probability=0.9)
    assert live.client.get("/v1/decisions/1").json() == before
    live.post("2", "BADWORD")
    assert [live.is_last(post) for post in ("1", "2", "lost")] == [True, True, False]
    assert [puid in exported for puid in puids(live)] == [True, False]
    assert [own["post_id"] for own in live.client.get(f"/v1/decisions?after={cursor}").json()["decisions"]] == ["2"]

    for damaged in backup.read_bytes()[:20_000], b"hello", b"":
        (tmp_path / "damaged").write_bytes(damaged)
        with pytest.raises(ss.InputError, match="no backup"):
            restore(tmp_path / "damaged", tmp_path / "other")


def test_a_backup_from_before_an_upgrade_keeps_its_format_and_is_converted_when_restored(shared, tmp_path):
    released = shared / "released/578a226"
    (tmp_path / "old").mkdir()
    shutil.copyfile(released / "state/ledger.sqlite", tmp_path / "old/ledger.sqlite")
    back_up(tmp_path / "old", tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "new")
    for file in "old/ledger.sqlite", "backup":
        with closing(sqlite3.connect(tmp_path / file)) as db:
            assert db.execute("PRAGMA user_version").fetchone() == (1,)
    expected = [json.loads(line)["users"] for line in (released / "decisions.jsonl").read_text().splitlines()]
    with ss.open_ledger(tmp_path / "new") as ledger:
        assert [decision["users"] for decision in ledger.decisions()] == expected


def test_totals_outlive_a_restart(forum):
    live = forum()
    for count, name in enumerate("123", 1):
        live.post(name, "BADWORD")
        live.is_last(name)
        live.restart(probability=0.9)
        page = live.client.get("/dashboard/overview").text
        assert f"flagged: {count} post" in page
        assert re.search(f"{count} feeds? re-ranked", page)


def test_the_systemd_unit(tmp_path):
    unit = (
        (DEPLOY / "sparseshield.service").read_text().replace("/opt/sparseshield/bin", str(Path(sys.executable).parent))
    )
    (file := tmp_path / "sparseshield.service").write_text(unit)
    checked = subprocess.run([program("systemd-analyze"), "verify", file], capture_output=True, text=True, check=False)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_each_alert_fires_on_its_trouble_and_reads_real_metrics(forum, tmp_path):
    rules = (DEPLOY / "alerts.yml").read_text()
    metrics = forum().client.get("/metrics").text
    assert all(f"# TYPE {name} " in metrics for name in re.findall(r"sparseshield_\w+", rules))
    series = {  # when all is well, and when it is not
        'up{job="sparseshield"}': ("1x90", "0x90"),
        "sparseshield_problems": ("0x90", "1x90"),
        'sparseshield_lag_seconds{source="kafka"}': ("3x90", "900x90"),
        "sparseshield_posts_total": ("0+1x90", "7x90"),
        "sparseshield_notices_waiting": ("0x90", "4x90"),
        'sparseshield_evicted_total{what="decisions"}': ("0x90", "0+1x90"),
    }
    tests = []
    for trouble in None, *zip(series, re.findall(r"alert: (\w+)", rules), strict=True):
        name, alert = trouble or (None, None)
        given = [{"series": own, "values": values[own == name]} for own, values in series.items()]
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
        check = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "80m",
            "exp_samples": firing,
        }
        tests.append({"interval": "1m", "input_series": given, "promql_expr_test": [check]})
    (file := tmp_path / "tests.json").write_text(
        json.dumps({"rule_files": [str(DEPLOY / "alerts.yml")], "tests": tests})
    )
    checked = subprocess.run([program("promtool"), "test", "rules", file], capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout + checked.stderr
