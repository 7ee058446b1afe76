"""Timing, peak memory and verdicts for every benchmark."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
WORK = ROOT / "build" / "benchmarks"  # generated inputs, kept between runs

_missed: list[str] = []


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The quickest of several calls. Use the same repeats for us and for the peer."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def status_megabytes(pid: int, field: str) -> float:
    """One of the sizes that Linux gives for a process, or 0 once it has ended."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1e3
    return 0.0


class UnmappedPeak:
    """Samples a process's memory without its mapped files, whose pages the system can take back when it is short."""

    def __init__(self, pid: int) -> None:
        self.megabytes = 0.0
        threading.Thread(target=self._watch, args=(pid,), daemon=True).start()

    def _watch(self, pid: int) -> None:
        while megabytes := status_megabytes(pid, "RssAnon"):
            self.megabytes = max(self.megabytes, megabytes)
            time.sleep(0.5)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak, of the largest process
    written_megabytes: float = 0  # to disk; only `command_cost` measures it, and only on Linux
    unmapped_megabytes: float = 0  # likewise; see `UnmappedPeak`


def command_cost(*arguments: object, program: tuple[str, ...] = ("-m", "sparseshield")) -> Cost:
    """Of a command in a new process."""
    # A child's peak starts from its parent's size, so a small process stands in between.
    launcher = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL); print(child.pid, flush=True);"
        "child.wait() and sys.exit(f'failed: {sys.argv[1:]}');"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss, used.ru_oublock)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *program, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        unmapped = UnmappedPeak(int(process.stdout.readline()))
        seconds, cpu_seconds, peak, blocks = map(float, process.stdout.read().split())
    megabytes = peak / (1e6 if os.uname().sysname == "Darwin" else 1e3)
    return Cost(seconds, cpu_seconds, megabytes, blocks * 512 / 1e6, unmapped.megabytes)


def run_command(*arguments: object, program: tuple[str, ...] = ("-m", "sparseshield")) -> tuple[float, float]:
    """Seconds and peak megabytes of a command in a new process."""
    cost = command_cost(*arguments, program=program)
    return cost.seconds, cost.megabytes


def report(name: str, figures: str, *, met: bool | None = None) -> None:
    """Print one result, with a verdict where it has a target."""
    print(f"{ {True: 'ok', False: 'MISSED', None: ''}[met]:6} {name}: {figures}", flush=True)
    if met is False:
        _missed.append(name)


def finish() -> None:
    """Exit 1 if any target was missed."""
    sys.exit(f"missed: {'; '.join(_missed)}" if _missed else 0)
