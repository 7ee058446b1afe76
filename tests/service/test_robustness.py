"""Idle connections, long posts, and files that others could read."""

import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import pytest
from live import running
from stories import bad_word

from sparseshield.service.http import connections


def test_idle_connections_are_closed_and_keep_nobody_out(live, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 20)
    monkeypatch.setattr(connections, "HEAD_SECONDS", 1)
    port = int(live.address.rpartition(":")[2])
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", port), 20)) for _ in range(30)]
        idle[-1].sendall(b"GET /health HTTP/1.1\r\nX-Slow: ")
        assert live.rerank("bob", ["a"]) == ["a"]
        assert [connection.recv(1) for connection in idle] == [b""] * 30


def test_a_post_that_is_slow_to_score_holds_up_no_other(tmp_path):
    began, may_end = threading.Event(), threading.Event()

    def detector(texts):
        if "long" in texts:
            began.set()
            may_end.wait(60)
        return bad_word(texts)

    with running(tmp_path, detector=detector) as live:
        slow = threading.Thread(target=live.send, args=({"id": "1", "author": "ann", "text": "long"},))
        slow.start()
        began.wait(60)
        live.send({"id": "2", "author": "ann", "text": "BADWORD"})
        assert live.decision("2") and slow.is_alive()
        may_end.set()
        slow.join()


def test_a_restored_ledger_is_for_its_owner_alone(tmp_path):
    with running(tmp_path / "first") as live:
        live.send({"id": "1", "author": "ann", "text": "BADWORD"})
        (restored := tmp_path / "restored").mkdir()
        with closing(sqlite3.connect(restored / "ledger.sqlite")) as copy:
            live.service.database.reader.backup(copy)
    (restored / "platform.token").write_text("copied")
    for file in restored.iterdir():
        file.chmod(0o644)
    ledger = "ledger.sqlite", "ledger.sqlite-wal", "ledger.sqlite-shm"
    with running(restored) as live:
        assert live.decision("1")
        assert {file.name: file.stat().st_mode & 0o077 for file in restored.glob("*.*")} == dict.fromkeys(
            [*ledger, "writing.lock", "platform.token", "moderator.token"], 0
        )


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_no_text_behind(tmp_path, how):
    if how == signal.SIGKILL and sys.platform != "linux":
        pytest.skip("only Linux has files without a name")
    command = [sys.executable, "-m", "sparseshield", "score", "-", "--detector", "compact", "--out", "scored.csv"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0
    ) as process:
        process.stdin.write(b"text\n" + b"a few private words of some length\n" * 400_000)  # returns once most is read
        process.send_signal(how)
    assert process.returncode
    assert list(tmp_path.iterdir()) == []
