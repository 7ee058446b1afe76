import gzip

import pytest

from sparseshield.posts.generate import generate_stream


@pytest.fixture(scope="session")
def stream(tmp_path_factory):
    """The lines of a generated archive, with some damage."""
    generate_stream(path := tmp_path_factory.mktemp("stream") / "all.jsonl", events=3000, users=60)
    lines = path.read_bytes().splitlines(keepends=True)
    for place in 5, 1400, 2900:
        lines.insert(place, b'{"did": "cut\n')
    return lines


@pytest.fixture
def archives(stream, tmp_path):
    """Four files that overlap, one of them compressed, and a note."""
    (folder := tmp_path / "archives").mkdir()
    for number in range(4):
        content = b"".join(stream[760 * number : 760 * number + 800])
        name, content = ("1.jsonl.gz", gzip.compress(content)) if number == 1 else (f"{number}.jsonl", content)
        (folder / name).write_bytes(content)
    (folder / "README.md").write_text("# Posts\n\nCollected in May.\n")
    return folder
