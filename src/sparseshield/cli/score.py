"""The `score` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sparseshield import __version__
from sparseshield.cli.common import AsJson, SchedulerAddress, Threads, show
from sparseshield.cli.detector_options import DetectorName, ReviewThreshold, TextColumn, Threshold, unscored_lines


def score(
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT", help="Read this table, archive or text file of one post a line, or - for standard input."
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="Write the scores to this file: .csv, .tsv, .jsonl or .parquet.")
    ],
    text_column: TextColumn = None,
    detector_name: DetectorName = "default",
    threshold: Threshold = None,
    review_threshold: ReviewThreshold = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add the words behind each flag.")] = False,
    threads: Threads = None,
    scheduler: SchedulerAddress = None,
    as_json: AsJson = False,
) -> None:
    """Score each post for hate and offence."""
    from sparseshield.detect import load_detector
    from sparseshield.detect.files import score_file

    detector = load_detector(detector_name, threshold=threshold, review_threshold=review_threshold)
    counts = score_file(
        source, out, detector=detector, text_column=text_column, explain=explain, threads=threads, scheduler=scheduler
    )
    lines = [
        f"Flagged {counts.flagged_count:,} of {counts.post_count:,} posts (hate score {detector.threshold:g} or more).",
    ]
    if counts.suspected_count:
        lines.append(f"Suspected, for a person to review: {counts.suspected_count:,}.")
    lines += [*unscored_lines(counts.unscored_count, may_be_unanswered=detector.is_slow), f"Wrote {out}."]
    settings = {
        "detector": detector.name,
        "threshold": detector.threshold,
        "review_threshold": detector.review_threshold,
        "out": str(out),
        "version": __version__,
    }
    show(asdict(counts) | settings, "\n".join(lines), as_json=as_json)
