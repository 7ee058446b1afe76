"""Timing, peak memory and verdicts for every benchmark."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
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


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak, of the largest process
    written_megabytes: float = 0  # to disk; only `command_cost` measures it, and only on Linux


def command_cost(*arguments: object, program: tuple[str, ...] = ("-m", "sparseshield")) -> Cost:
    """Of a command in a new process."""
    # A child's peak starts from its parent's size, so a small process stands in between.
    launcher = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss, used.ru_oublock)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *program, *map(str, arguments)]
    seconds, cpu_seconds, peak, blocks = map(float, subprocess.check_output(command).split())
    return Cost(seconds, cpu_seconds, peak / (1e6 if os.uname().sysname == "Darwin" else 1e3), blocks * 512 / 1e6)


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
