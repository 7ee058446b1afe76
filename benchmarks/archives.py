"""Reading archives: against bare decoding, against a json and NetworkX loop, without the fast path, and in memory.

python benchmarks/archives.py [formats] [graph] [graph-twitter] [fast-path] [memory] [small-files]
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

os.environ.setdefault("POLARS_MAX_THREADS", "1")  # Polars reads it once, on import

import msgspec
import networkx as nx
from harness import SHARED, WORK, best_seconds, finish, report, run_command

import sparseshield as ss
from sparseshield.inputs import find_input
from sparseshield.outputs import replacing
from sparseshield.posts import ReadLog, read_archive
from sparseshield.posts.formats import jetstream
from sparseshield.posts.generate import generate_stream

# Real samples, and where an id ends in them.
_LONG_NUMBER = rb'(?<=")\d{7,}(?=")'
SAMPLES = {
    "Twitter v1.1": ("twitter_v1/three_minutes_tweets.json.zip", rb'id_str":"\d+'),
    "Twitter v2 pages": ("twitter_v2/tweets.jsonl", _LONG_NUMBER),
    "Twitter v2 flattened": ("twitter_v2/flat.jsonl", _LONG_NUMBER),
    "Jetstream v1": ("bluesky/expected_v1.jsonl", rb"did:plc:\w+"),
    "Mastodon": ("mastodon/climatechange_replies.derived.jsonl.gz", _LONG_NUMBER),
    "Reddit": ("reddit/RC_2006-02.bz2", rb'(?:"id"|"parent_id"|"author"):"\w+'),
}
SAMPLE_BYTES = 100_000_000


def generated(events: int, format: str = "jetstream") -> Path:
    path = WORK / f"{format}-{events}.jsonl"
    if not path.exists():
        generate_stream(path, events=events, format=format)
    return path


def enlarged(sample: str, id_pattern: bytes) -> Path:
    """A real sample many times over, with new ids in each copy."""
    path = WORK / f"enlarged-{Path(sample).name.split('.')[0]}.jsonl"
    if not path.exists():
        with find_input(SHARED / "data" / "streams" / sample).open() as stream:
            pieces = re.sub(id_pattern, lambda match: match[0] + b"\0", stream.read().rstrip() + b"\n").split(b"\0")
        with replacing(path) as file:
            for copy in range(SAMPLE_BYTES // sum(map(len, pieces))):
                file.write((b"%04d" % copy).join(pieces))
    return path


def decode_only(path: Path) -> None:
    decode = msgspec.json.Decoder().decode
    with path.open("rb", buffering=1 << 18) as file:
        for line in file:
            if len(line) > 2:
                decode(line)


def formats() -> None:
    paths = {name: enlarged(*sample) for name, sample in SAMPLES.items()}
    paths["Jetstream v2 (generated)"] = generated(200_000, "jetstream-v2")
    for name, path in paths.items():
        log = ReadLog()
        read_archive(path, log=log)
        peer = best_seconds(partial(decode_only, path))
        ours = best_seconds(partial(read_archive, path))
        figures = f"{log.event_count / ours:,.0f} events/s, {peer / ours:.2f} of the speed of decoding alone"
        report(name, figures, met=peer / ours >= 0.5 and not log.skipped_count)


def add_edge(graph: nx.DiGraph, source: str, target: str, kind: str) -> None:
    if not graph.has_edge(source, target):
        graph.add_edge(source, target)
    counts = graph[source][target]
    counts[kind] = counts.get(kind, 0) + 1


def jetstream_loop(path: Path) -> nx.DiGraph:
    """The usual script. It does less than we do: no repeats, deletes, times or probabilities."""
    graph = nx.DiGraph()
    with path.open(encoding="utf-8") as file:
        for line in file:
            event = json.loads(line)
            record = event.get("commit", {}).get("record", {})
            kind = record.get("$type")
            if kind in ("app.bsky.feed.like", "app.bsky.feed.repost"):
                add_edge(graph, record["subject"]["uri"].split("/")[2], event["did"], kind)
            elif kind == "app.bsky.feed.post":
                if "reply" in record:
                    add_edge(graph, record["reply"]["parent"]["uri"].split("/")[2], event["did"], "reply")
                if "record" in record.get("embed", {}):
                    add_edge(graph, record["embed"]["record"]["uri"].split("/")[2], event["did"], "quote")
                for facet in record.get("facets", ()):
                    for feature in facet["features"]:
                        if "did" in feature:
                            add_edge(graph, feature["did"], event["did"], "mention")
    return graph


def twitter_loop(path: Path) -> nx.DiGraph:
    graph = nx.DiGraph()
    with path.open(encoding="utf-8") as file:
        for line in file:
            tweet = json.loads(line)
            if "user" not in tweet:
                continue
            user = tweet["user"]["id_str"]
            if "retweeted_status" in tweet:
                add_edge(graph, tweet["retweeted_status"]["user"]["id_str"], user, "repost")
                continue
            if "quoted_status" in tweet:
                add_edge(graph, tweet["quoted_status"]["user"]["id_str"], user, "quote")
            if tweet.get("in_reply_to_user_id_str"):
                add_edge(graph, tweet["in_reply_to_user_id_str"], user, "reply")
            for mention in tweet["entities"]["user_mentions"]:
                add_edge(graph, mention["id_str"], user, "mention")
    return graph


def to_graph(format: str, loop: Callable[[Path], nx.DiGraph], repeats: int) -> None:
    path = generated(1_000_000, format)
    ss.read_graph(generated(1000))  # compiles
    peer = best_seconds(partial(loop, path), repeats)
    ours = best_seconds(partial(ss.read_graph, path, threads=1), repeats)
    figures = f"{ours:.2f} s; json and NetworkX {peer:.2f} s: {peer / ours:.1f}x"
    report(f"1M {format} events to a graph", figures, met=peer / ours >= 5)
    counted = best_seconds(partial(ss.read_graph, path, probability="weighted-cascade", threads=1), repeats)
    report("  without learning probabilities", f"{counted:.2f} s: {peer / counted:.1f}x")
    timing = (
        "import sys, timeit, sparseshield as ss; ss.read_graph(sys.argv[1]);"
        f"print(min(timeit.repeat(lambda: ss.read_graph(sys.argv[2], threads=2), number=1, repeat={repeats})))"
    )
    command = [sys.executable, "-c", timing, generated(1000), path]
    on_two = float(subprocess.check_output(command, env=os.environ | {"POLARS_MAX_THREADS": "2"}))
    report("  on two cores", f"{on_two:.2f} s: {peer / on_two:.1f}x")


def fast_path() -> None:
    """Our own parser of likes and reposts is kept only while it saves a fifth of the time that msgspec alone takes."""
    without_fast_path = (replace(jetstream.FORMAT, make_fast_path=None),)
    ss.read_graph(generated(200_000))  # compiles
    for format in "jetstream", "jetstream-v2":
        read = partial(ss.read_graph, generated(1_000_000, format), threads=1)
        ours = best_seconds(read)
        with patch("sparseshield.posts.read.decoder.all_formats", return_value=without_fast_path):
            plain = best_seconds(read)
        saved = 1 - ours / plain
        figures = f"{ours:.2f} s; with msgspec alone {plain:.2f} s: {saved:.0%} less"
        report(f"1M {format} events to a graph, by the fast path", figures, met=saved >= 0.2)


def memory() -> None:
    program = ("-c", "import sys, sparseshield as ss; ss.read_graph(sys.argv[1], threads=1)")
    os.environ["POLARS_MAX_THREADS"] = "2"
    ss.read_graph(generated(1_000_000))  # compiles
    seconds, megabytes = run_command(generated(10_000_000), program=program)
    report("10M jetstream events to a graph", f"{megabytes:,.0f} MB, {seconds:.1f} s", met=megabytes < 2000)


def small_files() -> None:
    """One real tweet in each, against the same in one file."""
    folder, whole = WORK / "small-files", WORK / "small-files.jsonl"
    with enlarged(*SAMPLES["Twitter v1.1"]).open("rb") as file:
        lines = list(islice((line for line in file if line.strip()), 5000))
    folder.mkdir(exist_ok=True)
    whole.write_bytes(b"".join(lines))
    for number, line in enumerate(lines):
        (folder / f"{number}.json").write_bytes(line)
    apart, together = (min(run_command("graph", path)[0] for _ in range(3)) for path in (folder, whole))
    report("`graph` on 5,000 small files", f"{apart:.2f} s; on one {together:.2f} s", met=apart <= 2 * together)


PARTS = {
    "formats": formats,
    "graph": partial(to_graph, "jetstream", jetstream_loop, 3),
    "graph-twitter": partial(to_graph, "twitter-v1", twitter_loop, 1),
    "fast-path": fast_path,
    "memory": memory,
    "small-files": small_files,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
    finish()
