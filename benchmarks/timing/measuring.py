"""One case in a process of its own: `python -m timing.measuring NAME [INPUT...]` prints its costs as JSON."""

import json
import logging
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from harness import Cost

from timing.cases import CASES, Case

_SHORT_SECONDS, _REPEATS = 0.1, 3


def helpers_cpu_seconds(process: psutil.Process) -> float:
    """Of its child processes, ended or not."""
    total = sum(process.cpu_times()[2:4])
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


def reset_peak(pid: int | str = "self") -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def _peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def _cost(work: Callable[[Path], object]) -> Cost:
    with TemporaryDirectory() as out:
        reset_peak()
        helpers = helpers_cpu_seconds(psutil.Process())
        started, used = time.perf_counter(), time.process_time()
        work(Path(out))
        seconds, used = time.perf_counter() - started, time.process_time() - used
        return Cost(seconds, used + helpers_cpu_seconds(psutil.Process()) - helpers, _peak_megabytes())


def _steady_cost(work: Callable[[Path], object]) -> Cost:
    costs = [_cost(work)]
    while len(costs) < _REPEATS and costs[0].cpu_seconds < _SHORT_SECONDS:
        costs.append(_cost(work))
    return min(costs, key=lambda cost: cost.cpu_seconds)


def measure(case: Case, paths: list[Path]) -> dict[str, object]:
    """Start-up is all that the process has spent by the end of a first call, less what the same call takes again."""
    usual = case.load(paths[0]) if paths else None
    _cost(partial(case.call, usual))
    first = time.process_time() + helpers_cpu_seconds(psutil.Process())
    costs = [_steady_cost(partial(case.call, usual))]
    costs += [_steady_cost(partial(case.call, case.load(path))) for path in paths[1:]]
    peer = None
    if case.peer:
        work = case.peer[1](usual)
        peer = _steady_cost(lambda _: work()).cpu_seconds
    jit = sys.modules.get("sparseshield.jit")
    compiled = bool(jit and jit._announce_compiling.cache_info().currsize)
    return {"costs": costs, "start_up": first - costs[0].cpu_seconds, "peer": peer, "compiled": compiled}


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    (chosen,) = (case for case in CASES if case.name == sys.argv[1])
    print(json.dumps(measure(chosen, list(map(Path, sys.argv[2:])))))
