"""Progress bars for long work. The library is silent until the command line turns them on."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_QUIET_SECONDS = 0.5
_bars: "ContextVar[Progress | None]" = ContextVar("bars", default=None)
_console: "Console | None" = None


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draw the tasks of this block on standard error."""
    from rich.console import Console
    from rich.progress import Progress

    global _console  # kernels compile on worker threads too, which do not share the context
    _console = Console(stderr=True)
    token = _bars.set(Progress(console=_console, transient=True, redirect_stdout=False))
    try:
        yield
    finally:
        _bars.reset(token)
        _console = None


def notice(text: str) -> None:
    """Say why nothing seems to happen, wherever bars are shown."""
    if _console:
        _console.print(text, style="dim")


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar. Only the outermost task is drawn, and only once it proves slow."""
    bars = _bars.get()
    if bars is None:
        yield lambda amount: None
        return
    from rich.markup import escape

    bar = bars.add_task(escape(description), total=total)
    show_at = time.monotonic() + _QUIET_SECONDS

    def advance(amount: float) -> None:
        bars.advance(bar, amount)
        if time.monotonic() > show_at:
            bars.start()

    token = _bars.set(None)
    try:
        yield advance
    finally:
        _bars.reset(token)
        if bars.live.is_started:
            bars.stop()
        bars.remove_task(bar)
