"""Jetstream's fast path against the ordinary decoder, and the kernels that read outside bytes against their bounds.

For a long run of the fuzzer, give it a number of rounds:

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python tests/posts/test_jetstream_fast_path.py 2000
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from sparseshield.posts import Decoder
from sparseshield.posts.formats import _jetstream_scanner as scanner
from sparseshield.posts.generate import generate_stream
from sparseshield.posts.read.unnesting import Unnester

FORMATS = ["jetstream", "jetstream-v2"]
PIECES = [b"", b'"', b"\\", b"/", b"0", b"9", b"3", b"\t", b"\0", b"\xff", "é".encode(), b"\\u0041", b"}", b"\n"]
ODD_VALUES = [
    *(b"", b"x", b"x" * 5000, b"/", b"at://", b"at:///", b"at://x", b"at://x/", b"at://x/app.bsky.feed.post/"),
    *(b"at://" + b"x" * 5000 + b"/app.bsky.feed.post/1", b"0", b"1", b"9" * 17, b"9" * 18, b"9" * 40),
    *(f"{day}T23:59:59.999999Z".encode() for day in ("0000-00-00", "1969-12-31", "2199-12-31", "2200-01-01")),
    *(f"{day}T00:00:00.000000Z".encode() for day in ("1970-01-01", "2026-02-29", "2026-13-01", "9999-99-99")),
]
VALUE = re.compile(rb'(?<=:")[^"]*(?=")|(?<=":)[0-9]+')


def compare_blocks(blocks, *, with_logs=True):
    """Returns how many lines the fast path took."""
    results = []
    for bulk in False, True:
        decoder = Decoder(bulk=bulk)
        for block in blocks:
            decoder.feed(block)
        extracted = len(decoder._fast_path or ())
        batch = decoder.take()
        rows = [frame.rows() for frame in (batch.interactions.sort("*"), batch.posts, batch.removals, batch.follows)]
        results.append((rows, decoder.log.to_dict() if with_logs else None))
    assert results[0] == results[1]
    return extracted


def compare(lines):
    starts = range(0, len(lines), 25)
    return compare_blocks([b"\n".join(lines[start : start + 25]) + b"\n" * (start % 2) for start in starts])


def damaged(line, chance):
    at = chance.randrange(len(line) or 1)
    return line[:at] + chance.choice(PIECES) + line[at + chance.choice([0, 1, 1, 1, 30, 900]) :]


def generated_lines(format, folder):
    path = Path(folder, format)
    generate_stream(path, events=2000, format=format)
    return path.read_bytes().splitlines()


@pytest.mark.parametrize("format", FORMATS)
def test_sound_and_damaged_lines(format, tmp_path):
    lines = generated_lines(format, tmp_path)
    assert compare(lines) > 1000
    assert compare([json.dumps(json.loads(line), sort_keys=True).encode() + b"\r" for line in lines]) > 1000
    chance = random.Random(0)
    assert compare(lines[:500] + [damaged(line, chance) for line in lines * 8]) > 1000


def test_real_lines(shared):
    assert compare((shared / "data/streams/bluesky/expected_v1.jsonl").read_bytes().splitlines() * 10) > 1000


def test_no_kernel_crosses_a_bound(tmp_path):
    """Numba's cache does not know of the setting, so the checked kernels get a process and a cache of their own."""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, __file__, "10"], env=environment, check=True)


def with_odd_value(line, chance):
    start, end = chance.choice([value.span() for value in VALUE.finditer(line)] or [(0, 0)])
    return line[:start] + chance.choice(ODD_VALUES) + line[end:]


def in_another_layout(value, chance):
    """With its keys shuffled, and some left out."""
    if not isinstance(value, dict):
        return value
    keys = [key for key in value if chance.random() < (0.5 if key in ("cid", "rev", "createdAt", "$type") else 0.98)]
    chance.shuffle(keys)
    return {key: in_another_layout(value[key], chance) for key in keys}


def fuzzed_blocks(lines, chance):
    """Blocks are short, since the end of a buffer is where a bound is crossed."""
    usual = chance.sample(lines, 10)
    unusual = [
        json.dumps(in_another_layout(json.loads(line), chance), separators=(",", ":")).encode() for line in usual
    ]
    blocks = [line + b"\n" for line in usual + unusual]
    for _ in range(500):
        block = chance.choices(usual + unusual, k=chance.choice([1, 1, 3]))
        for change in chance.choices([damaged, with_odd_value, with_odd_value], k=chance.randrange(3)):
            block[-1] = change(block[-1], chance)
        whole = b"\n".join(block) + b"\n"
        blocks.append(whole if chance.random() < 0.7 else whole[: chance.randrange(len(whole))])
    return blocks


def fuzz(rounds):
    with tempfile.TemporaryDirectory() as folder:
        streams = [generated_lines(format, folder)[1:] for format in FORMATS]
    chance = random.Random(0)
    extracted = 0
    for number in range(rounds):
        # What the log calls a very odd line depends on the shape of the line that the decoder saw before it.
        extracted += compare_blocks(fuzzed_blocks(streams[number % len(streams)], chance), with_logs=False)
        unnest = Unnester()
        for _ in range(500):
            unnest(bytes(chance.choices(b'{}{}[]",\\\n x', k=chance.randrange(6))))
    assert extracted > 100 * rounds
    sys.stdout.write(f"The fast path took {extracted:,} lines.\n")

    # The checks are really on: a view that stops short of the padding is caught.
    words = scanner._words
    scanner._words = lambda data: words(data[: max(len(data) - scanner._PADDING, 8)])
    with pytest.raises(IndexError):
        compare_blocks(fuzzed_blocks(streams[0], chance), with_logs=False)


if __name__ == "__main__":
    fuzz(int(sys.argv[1]))
