"""The sieve against the ordinary decoder."""

import json
import random

import pytest

from sparseshield.posts import Decoder
from sparseshield.posts.generate import generate_stream


def compare(lines):
    """Returns how many lines the sieve took."""
    results = []
    for bulk in False, True:
        decoder = Decoder(bulk=bulk)
        for start in range(0, len(lines), 25):
            decoder.feed(b"\n".join(lines[start : start + 25]) + b"\n" * (start % 2))
        sifted = len(decoder._sieve or ())
        batch = decoder.take()
        results.append((batch.interactions.sort("*").rows(), batch.posts.rows(), decoder.log.to_dict()))
    assert results[0] == results[1]
    return sifted


@pytest.mark.parametrize("format", ["jetstream", "jetstream-v2"])
def test_sound_and_damaged_lines(format, tmp_path):
    generate_stream(path := tmp_path / "stream", events=2000, format=format)
    lines = path.read_bytes().splitlines()
    assert compare(lines) > 1000
    assert compare([json.dumps(json.loads(line), sort_keys=True).encode() + b"\r" for line in lines]) > 1000
    chance = random.Random(0)
    pieces = [b"", b'"', b"\\", b"/", b"0", b"9", b"3", b"\t", b"\0", b"\xff", "é".encode(), b"\\u0041", b"}", b"\n"]

    def damaged(line):
        at = chance.randrange(len(line))
        return line[:at] + chance.choice(pieces) + line[at + chance.choice([0, 1, 1, 1, 30, 900]) :]

    assert compare(lines[:500] + [damaged(line) for line in lines * 8]) > 1000


def test_real_lines(shared):
    assert compare((shared / "data/streams/bluesky/expected_v1.jsonl").read_bytes().splitlines() * 10) > 1000
