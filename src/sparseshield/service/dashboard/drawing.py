"""Figures are drawn in a second process, which starts with the first one and ends with the service, however that ends.

In a thread, Matplotlib's garbage sets off collections that stop re-ranking for a tenth of a second. A pool's process
would be forked from gigabytes, and outlive a killed service.
"""

import logging
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

_Drawn = TypeVar("_Drawn")
_lock = threading.Lock()


class NotDrawnError(Exception):
    """The drawing failed, or its process died."""


def draw_in_subprocess(draw: Callable[..., _Drawn], *arguments: Any) -> _Drawn:
    """Call `draw` in the drawing process, which imports its module, so keep that light."""
    with _lock:
        if _process().poll() is not None:
            _process.cache_clear()
        process = _process()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(pickle.dumps((draw, arguments)))
            process.stdin.flush()
            is_drawn, drawn = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            process.kill()
            process.communicate()
            is_drawn = False
    if not is_drawn:
        raise NotDrawnError("the figure could not be drawn; the service's log may say why")
    return drawn


@cache
def _process() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", __name__]  # -P: import nothing from the working folder
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def _serve() -> None:
    answers = sys.stdout.buffer
    sys.stdout = sys.stderr  # so that nothing printed gets among the answers
    while True:
        draw, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = True, draw(*arguments)
        except Exception:
            logging.getLogger(__name__).exception("drawing failed")
            answer = False, None
        answers.write(pickle.dumps(answer))
        answers.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _serve()
