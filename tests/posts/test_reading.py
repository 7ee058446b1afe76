import gzip
import io
import json
import sys
import tracemalloc
import zipfile

import pytest
from post_events import SAMPLES, comment, edges, status, texts, tweet

from sparseshield import InputError, inputs
from sparseshield.inputs import find_inputs, zstd
from sparseshield.posts import Decoder, ReadLog, is_archive, read_archive, read_batches
from sparseshield.posts.read import framing, piece_reader


def test_damaged_lines_are_named_once(read, caplog):
    archive, log = read(['r":1}', tweet(1, 1), "", '{"id_str": "2", "us', {"id_str": 3}, tweet(4, 1, created_at="?")])
    assert list(texts(archive)) == ["1"]
    assert [entry["line"] for entry in log.to_dict()["skipped"]] == [1, 4, 5, 6]
    assert len(caplog.records) == 1
    assert "line 4: cut off" in caplog.text
    assert "Skipped 4 damaged lines" in log.summary()


@pytest.mark.parametrize("spell", ["\n".join, lambda lines: f"[{','.join(lines)}]"], ids=["lines", "array"])
def test_characters_survive_any_split(spell):
    bodies = ['é日😀"}\\', "a\u2028b"]
    data = spell(
        [json.dumps(comment(str(i), "ann", "t3_s", body), ensure_ascii=False) for i, body in enumerate(bodies)]
    )

    class Trickle(io.BytesIO):
        def read(self, size):
            return super().read(1)

    decoder = Decoder()
    for lines in framing.json_lines(Trickle(data.encode()), data.encode()):
        decoder.feed(lines)
    assert (decoder.take().posts["text"].to_list(), decoder.file.skipped_count) == (bodies, 0)


def test_half_an_emoji_does_not_hide_a_post(read):
    assert texts(read([tweet(1, 1, "😀 \\ud83d \ud83d")])[0]) == {"1": "😀 \\ud83d \ufffd"}


def test_long_window_zstd_and_its_cut_copy(read):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    data = packer.compress(json.dumps(comment("a", "ann", "t3_s", created_utc="1420070400")).encode()) + packer.flush()
    assert read(data, "RC.zst")[0].posts["time"].to_list() == [1_420_070_400 * 10**6]
    with pytest.raises(InputError, match=r"RC\.zst.*cut off"):
        read(data[:-8], "RC.zst")


@pytest.mark.parametrize("cut", [1, 5])
def test_a_cut_array_is_reported(read, cut):
    _, log = read(json.dumps([tweet(1, 1), tweet(2, 1)])[:-cut])
    assert log.skipped_count == 1


def test_a_line_past_the_limit_is_not_held(tmp_path, monkeypatch):
    monkeypatch.setattr(framing, "MAX_LINE_BYTES", 2 << 20)
    path = tmp_path / "long.jsonl"
    path.write_text("\n".join(map(json.dumps, [tweet(1, 1), tweet(2, 1, "x" * 40_000_000), tweet(3, 1), {}])))
    Decoder()
    tracemalloc.start()
    archive = read_archive(path, log=(log := ReadLog()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(texts(archive)) == ["1", "3"]
    assert [line for line, _ in log.files[0].skipped] == [2, 4]
    assert peak < 12_000_000


@pytest.mark.parametrize("opening", ['"x":[{', '"id_str":"1","user":{"id_str":"1"},"quoted_status":{'])
def test_deep_nesting_is_refused(read, opening):
    archive, log = read([tweet(1, 1), "{" + opening * 200_000])
    assert (archive.posts.height, log.files[0].skipped) == (1, [(2, "nested too deeply")])


def test_batches_are_bounded(read, tmp_path, monkeypatch):
    read([tweet(number, 1) for number in range(1000)])
    monkeypatch.setattr(framing, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(piece_reader, "_BATCH_ROWS", 100)
    sizes = [batch.posts.height for batch in read_batches(tmp_path)]
    assert (sum(sizes), max(sizes) < 130) == (1000, True)


@pytest.mark.parametrize(
    "content", ["a,b\nc,d\n", "source,target\na,b\n", '{"name": "x"}\n', '{"cut', "<html></html>", b"\x89PNG\0\xff" * 9]
)
def test_a_wrong_file_is_named(read, content):
    with pytest.raises(InputError, match=r"archive\.jsonl"):
        read(content)


def test_notes_in_a_folder_are_passed_over(read, tmp_path, caplog):
    read(SAMPLES["Reddit"])
    (tmp_path / "README.md").write_text("# Posts\n\nOne for each user, by author.\nCollected in May.\n")
    assert read_archive(tmp_path).posts.height == 2
    assert "README.md" in caplog.text
    with pytest.raises(InputError, match="README"):
        read_archive(sorted(tmp_path.iterdir()))


@pytest.mark.parametrize(
    "data",
    [json.dumps(tweet(1, 1)) + "\n" * 300_000, "id,author,text\n" + '1,ann,"two\nlines"\n' * 30_000],
    ids=["events", "table"],
)
def test_standard_input_survives_a_look(data, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data.encode())))
    sources = find_inputs("-")
    assert is_archive(sources)
    assert read_archive(sources, log=(log := ReadLog())).posts["id"].to_list() == ["1"]
    assert log.event_count in (1, 30_000)


@pytest.mark.parametrize("spell", [str, float])
def test_numbers_as_exports_spell_them(read, spell):
    event = SAMPLES["Bluesky Jetstream"][0]
    assert read([event | {"time_us": spell(event["time_us"])}])[0].posts["seen"].to_list() == [event["time_us"]]


POSTS = [{"id": number, "author": "ann", "text": "x" * 300} for number in range(1000)]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "wrapper",
    [
        {"data": POSTS},
        {"title": "Export", "user": "admin", "gone": [{"id": 1, "deleted": True}], "forum": {"posts": POSTS}},
        {"account": {"id": 1}, "statuses": [], "favourites": [status(number, 1, "x" * 300) for number in range(1000)]},
    ],
    ids=["like Twitter's", "like a post", "Mastodon"],
)
def test_a_list_inside_an_object_longer_than_any_line(read, monkeypatch, wrapper, indent):
    monkeypatch.setattr(framing, "MAX_LINE_BYTES", 1000)
    monkeypatch.setattr(framing, "_BLOCK_BYTES", 100_000)
    archive, log = read(json.dumps(wrapper, indent=indent))
    assert (archive.posts.height, log.event_count, log.skipped_count) == (1000, 1000, 0)


@pytest.mark.parametrize("size", [1, 30_000])
def test_a_whole_file_of_an_unknown_shape_is_not_called_damaged(read, size):
    with pytest.raises(InputError, match="one JSON object, with lists under 'rows'"):
        read(json.dumps({"rows": [{"colour": "red"}] * size}, indent=1))


SMALL_FILES = {
    "events": lambda number: json.dumps(tweet(number, number, in_reply_to_user_id_str="0")),
    "plain events": lambda number: json.dumps([{"id": number // 2, "author": "ann", "text": f"version {number}"}]),
    "tables": lambda number: f'id,author,text,parent\r\n{number},u{number},"a\nb",0\r\n',
}


@pytest.mark.parametrize("odd_one", [None, "id,author,text,parent\r\n70,,a,\r\n71,u,b,\r\n", "A note.\n"])
@pytest.mark.parametrize("kind", SMALL_FILES)
def test_small_files_read_together_as_they_do_apart(tmp_path, monkeypatch, kind, odd_one):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for number in range(20):
            content = odd_one if odd_one and number == 9 else SMALL_FILES[kind](number)
            archive.writestr(f"{number:02}", gzip.compress(content.encode()) if number == 3 else content)
    together = read_archive(tmp_path, log=(log := ReadLog()))
    monkeypatch.setattr(inputs, "SMALL_BYTES", 0)
    apart = read_archive(tmp_path, log=(own_log := ReadLog()))
    assert (together.posts.rows(), edges(together)) == (apart.posts.rows(), edges(apart))
    assert log.to_dict() == own_log.to_dict()
