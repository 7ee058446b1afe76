"""The main job on a generated stream."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sparseshield.jobs.archive_run.result import Run
from sparseshield.jobs.archive_run.run import run
from sparseshield.posts.generate import generate_stream

STREAM_FILE = "generated-stream.jsonl"


def demo(out: str | PathLike[str] | None = None, *, seed: int = 0, **options: Any) -> Run:
    """Generate a stream of invented accounts, and `run` on it.

    It takes some seconds. Savings on a real platform are much smaller than on this stream; `backtest` measures them
    on your own history.

    Args:
        out: A folder for the stream and for the files of `run`.
        seed: The random seed of the stream and of the decisions.
        **options: The other options of `run`.

    Returns:
        The result of `run`.

    Examples:
        >>> demo("results", feeds_per_post=10).outcomes  # doctest: +SKIP
    """
    with TemporaryDirectory() as scratch:
        stream = Path(scratch if out is None else out, STREAM_FILE)
        generate_stream(stream, seed=seed)
        return run(stream, out=out, seed=seed, **options)
