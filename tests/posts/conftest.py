import json

import pytest

from sparseshield.posts import ReadLog, read_archive


@pytest.fixture
def read(tmp_path):
    """Write events, lines or bytes to a file, and return its archive and log."""

    def write_and_read(content, name="archive.jsonl", **options):
        if isinstance(content, list):
            content = "".join((item if isinstance(item, str) else json.dumps(item)) + "\n" for item in content)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        log = ReadLog()
        return read_archive(path, log=log, **options), log

    return write_and_read
