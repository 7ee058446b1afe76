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
    """Generate a stream of invented accounts and `run` on it with these options. With `out`, the stream stays there."""
    with TemporaryDirectory() as scratch:
        stream = Path(scratch if out is None else out, STREAM_FILE)
        generate_stream(stream, seed=seed)
        return run(stream, out=out, seed=seed, **options)
