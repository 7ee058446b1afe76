import bz2
import gzip
import io
import lzma
import os
import random
import sys
import threading
import zipfile
from types import SimpleNamespace

import pytest

from sparseshield.errors import InputError
from sparseshield.inputs import HEAD_BYTES, find_input, find_inputs, zstd

CONTENT = random.Random(0).randbytes(HEAD_BYTES).hex().encode()


def long_window_zstd(data):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(data) + compressor.flush()


COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, long_window_zstd]


def content(location):
    with find_input(location).open() as stream:
        return stream.read()


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compression_is_found_without_a_suffix_and_every_part_is_read(tmp_path, compress):
    (tmp_path / "data").write_bytes(compress(CONTENT) + compress(b"end"))
    source, steps = find_input(tmp_path / "data"), []
    with source.open(steps.append) as stream:
        assert stream.read() == CONTENT + b"end"
    assert sum(steps) == source.size


def test_the_long_window_is_beyond_a_default_decoder():
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(long_window_zstd(CONTENT))


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_cut_off_file_is_named(tmp_path, compress):
    (tmp_path / "data").write_bytes(compress(CONTENT)[:-8])
    with pytest.raises(InputError, match=r"data: .*cut off"):
        content(tmp_path / "data")


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_damaged_file_is_named(tmp_path, compress):
    (tmp_path / "data").write_bytes(compress(CONTENT)[:10] + b"\xff" * 200)
    with pytest.raises(InputError, match=r"data: .*(damaged|cut off)"):
        content(tmp_path / "data")


def test_folders_globs_and_zips(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("a[1].csv", "sub/b.CSV.gz", ".hidden"):
        (tmp_path / name).write_text("x")
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        for name in ("inner.json", "__MACOSX/inner.json", ".DS_Store"):
            archive.writestr(name, name)
    found = find_inputs([tmp_path, tmp_path / "*.csv", tmp_path / "a[1].csv"])
    assert [os.path.relpath(source.name, tmp_path) for source in found] == [
        "a[1].csv",
        "c.zip/inner.json",
        "sub/b.CSV.gz",
    ]
    assert [source.suffix for source in found] == [".csv", ".json", ".csv"]
    assert content(tmp_path / "c.zip") == b"inner.json"
    with pytest.raises(InputError, match="3 files"):
        find_input(tmp_path)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a", None, "no such"),
        ("a", b"", "empty"),
        ("a.gz", gzip.compress(b"", mtime=0), "empty"),
        ("a.zip", b"PK", "damaged"),
    ],
)
def test_unusable_files(tmp_path, name, data, cause):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        content(tmp_path / name)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_standard_input_can_be_sniffed_and_then_read(monkeypatch, compress):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(compress(CONTENT))))
    source = find_input("-")
    assert source.head() == source.head() == CONTENT[:HEAD_BYTES]
    assert content(source) == CONTENT


@pytest.mark.filterwarnings("error")
def test_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[CONTENT], daemon=True).start()
    source = find_input(tmp_path / "pipe")
    assert source.head() == CONTENT[:HEAD_BYTES]
    assert content(source) == CONTENT
