"""Every public function, command and HTTP route, on Linux: `python benchmarks/everything.py [WORD...]`.

Words choose the cases whose names hold them, such as `chain`, `/v1/events` or `first`. Verdicts go by CPU time, so they
hold on a busy machine. A table of all figures comes last.
"""

import compileall
import inspect
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import typer
from harness import Cost, command_cost, finish, report
from timing import inputs, routes
from timing.cases import CASES, Case

import sparseshield as ss
from sparseshield.cli import app

MAX_GROWTH = 2  # beyond the job's own: sorting, and data that has outgrown the processor's caches
MIN_SECONDS = 0.01  # of a call; below this, growth is noise
MIN_REQUEST_SECONDS = 0.003
_HEADER = "| {} | Usual size | Time | At ten times | CPU time | Peak MB | {} |\n|---|--:|--:|--:|--:|--:|--:|"


def untimed() -> list[str]:
    """The public functions, commands and routes that no case runs."""
    called = {name for case in CASES for name in case.call.__code__.co_names} | {"serve"}
    functions = [name for home in (ss, ss.users) for name in home.__all__ if inspect.isfunction(getattr(home, name))]
    lines = [f"{case.command} " for case in CASES] + ["serve "]
    return [
        *(name for name in functions if name not in called),
        *(name for name in _commands(typer.main.get_command(app)) if not any(line.startswith(name) for line in lines)),
        *sorted(routes.served_routes() - {route.name for route in routes.ROUTES}),
    ]


def _commands(group: Any) -> Iterator[str]:
    for name, command in group.commands.items():
        yield from (f"{name} {rest}" for rest in (_commands(command) if hasattr(command, "commands") else [""]))


def _time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.{int(seconds < 0.01)}f} ms"


def _row(name: str, size: str, costs: list[Cost], beside: str = "", *, met: bool | None = None) -> str:
    times = [*(_time(cost.seconds) for cost in costs), ""][:2]
    cpu, peaks = ", ".join(_time(cost.cpu_seconds) for cost in costs), ", ".join(f"{c.megabytes:,.0f}" for c in costs)
    report(name, f"{' and '.join(filter(None, times))}; CPU {cpu}; {peaks} MB; {beside}".removesuffix("; "), met=met)
    return f"| {' | '.join([name + ' (missed)' * (met is False), size, *times, cpu, peaks, beside])} |"


def _grows_in_step(usual: Cost, large: Cost, growth: int, least_seconds: float) -> bool:
    most_seconds = MAX_GROWTH * growth * max(usual.cpu_seconds, least_seconds)
    return large.cpu_seconds <= most_seconds and large.megabytes <= 10 * usual.megabytes


@cache
def _help_cost() -> Cost:
    return min(command_cost("--help") for _ in range(3))


def _command_cost(line: str, path: Path | None) -> Cost:
    with TemporaryDirectory() as out:
        return command_cost(*(word.format(path, out) for word in line.split()))


def _measured(case: Case, paths: list[Path]) -> dict[str, Any]:
    command = [sys.executable, "-m", "timing.measuring", case.name, *paths]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))


def time_case(case: Case) -> Iterator[str]:
    paths = [getattr(inputs, case.input)(case.size * scale) for scale in (1, 10)] if case.input else []
    if (found := _measured(case, paths))["compiled"]:
        found = _measured(case, paths)
    calls, size = [Cost(*cost) for cost in found["costs"]], f"{case.size:,} {case.unit}" if paths else ""
    peer = f"{found['peer'] / calls[0].cpu_seconds:.1f}x {case.peer[0]}" if case.peer else ""
    yield _row(case.name, size, calls, peer, met=_grows_in_step(*calls, case.growth, MIN_SECONDS) if paths else None)
    if case.command:
        costs = [_command_cost(case.command, path) for path in paths or [None]]
        start_up = found["start_up"] + _help_cost().cpu_seconds
        met = costs[-1].cpu_seconds <= 2 * calls[-1].cpu_seconds + start_up
        name = case.command.partition(" {")[0].partition(" --")[0].removesuffix(" reader")
        yield _row(f"`sparseshield {name}`", size, costs, f"starts in {_time(start_up)}", met=met)


def time_routes(chosen: list[routes.Route]) -> Iterator[str]:
    costs, empty = routes.time_routes(chosen)
    for route, (usual, large) in zip(chosen, costs, strict=True):
        met = _grows_in_step(usual, large, route.growth, MIN_REQUEST_SECONDS)
        beside = f"{usual.seconds / empty.seconds:.1f} empty routes"
        yield _row(f"`{route.name}`", f"{route.size:,} {route.unit}", [usual, large], beside, met=met)


def _first_use(cost: Callable[[], Cost]) -> Cost:
    with TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        return cost()


STARTS: dict[str, Callable[[], Cost]] = {
    "`sparseshield --help`": _help_cost,
    "`sparseshield serve`, until ready": lambda: min(routes.start_cost() for _ in range(2)),
    "`sparseshield serve`, first use": partial(_first_use, routes.start_cost),
    "`sparseshield demo`, first use": partial(_first_use, partial(_command_cost, "demo --out {1}", None)),
}


def main(words: list[str]) -> None:
    def is_chosen(name: str) -> bool:
        return not words or any(word in name for word in words)

    compileall.compile_dir(Path(ss.__file__).parent, quiet=1)  # as pip does
    if not words and (missing := untimed()):
        report("without a case", ", ".join(missing), met=False)
    rows = [row for case in CASES if is_chosen(case.name) for row in time_case(case)]
    rows += [_row(name, "", [cost()]) for name, cost in STARTS.items() if is_chosen(name)]
    if chosen := [route for route in routes.ROUTES if is_chosen(route.name)]:
        rows += time_routes(chosen)
    if not rows:
        sys.exit(f"no case is named like {' or '.join(words)}")
    print("", _HEADER.format("Work", "Beside"), *rows, sep="\n")
    finish()


if __name__ == "__main__":
    main(sys.argv[1:])
