"""Dask's own commands on loopback. They are killed at the end, since a graceful close can wait without limit."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from typing import NamedTuple

from live import eventually

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Scheduler(NamedTuple):
    address: str
    process: subprocess.Popen


@contextmanager
def _command(name, *arguments, env=None):
    command = [sys.executable, "-m", f"distributed.cli.dask_{name}", *_LOOPBACK, *arguments]
    with subprocess.Popen(command, env=os.environ | (env or {}), start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def scheduler(folder):
    file = folder / "scheduler.json"

    def address():
        with suppress(OSError, ValueError):  # it is not written yet
            return json.loads(file.read_text())["address"]

    with _command("scheduler", "--port", "0", "--scheduler-file", file) as process:
        yield Scheduler(eventually(address), process)


def workers(address, count, *options, env=None):
    sizes = ["--nworkers", str(count), "--nthreads", "1", "--memory-limit", "0"]
    return _command("worker", address, *sizes, *options, env=env)
