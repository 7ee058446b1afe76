"""What every format promises."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from post_events import SAMPLES

from sparseshield.posts import INTERACTIONS, POSTS, REMOVALS, Decoder, is_archive, merge
from sparseshield.posts.formats import all_formats

pytestmark = pytest.mark.parametrize("name", [format.name for format in all_formats()])
quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def assert_is_the_sample(archive):
    links = archive.interactions.select("source", "target", "passes_on").rows()
    assert links in ([("ann", "bob", True)], [("1", "2", True)])
    assert archive.posts.drop_nulls("text").select("author", "text").rows() == [(links[0][0], "héllo")]


def test_it_is_recognised_and_fills_the_schema(name, read, tmp_path):
    archive, log = read(SAMPLES[name])
    assert_is_the_sample(archive)
    assert (archive.posts.schema, archive.interactions.schema) == (POSTS, INTERACTIONS)
    assert archive.removals.schema == REMOVALS
    assert (log.files[0].format, log.event_count, log.skipped_count) == (name, len(SAMPLES[name]), 0)
    assert is_archive(tmp_path / "archive.jsonl")


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        lambda events: json.dumps(events, indent=2),
        lambda events: "\n".join(json.dumps(event, indent=1) for event in events),
        lambda events: "\ufeff" + "\r\n\r\n".join(json.dumps(event, ensure_ascii=False) for event in events),
        lambda events: "\n".join(json.dumps(event) for event in events[::-1] * 2),
        lambda events: "\r".join(map(json.dumps, events)),
        lambda events: "\r\n".join(json.dumps(event, ensure_ascii=False) for event in events).encode("utf-16"),
        lambda events: json.dumps({"meta": {"n": 2}, "tags": [{"a": 1}], "result": {"items": events}}),
        lambda events: '{"items": [\n' + ",\n".join(map(json.dumps, events)) + "\n]}",
        lambda events: json.dumps({"items": events}, indent=1).replace("\n", "\r"),
    ],
    ids=[
        "array",
        "indented array",
        "indented objects",
        "windows",
        "backwards and twice",
        "old mac",
        "utf-16",
        "wrapped",
        "wrapped by hand",
        "wrapped on an old mac",
    ],
)
def test_layout_changes_nothing(name, spell, read):
    archive, log = read(spell(SAMPLES[name]))
    clean, _ = read(SAMPLES[name])
    assert archive.posts.equals(clean.posts)
    assert archive.interactions.equals(clean.interactions)
    assert log.skipped_count == 0


def test_without_text_the_rest_is_the_same(name, read):
    full, _ = read(SAMPLES[name])
    lean, _ = read(SAMPLES[name], text=False, compact=True)
    assert lean.posts["text"].null_count() == full.posts.height
    assert lean.interactions.drop("id", "post", "via").rows() == full.interactions.drop("id", "post", "via").rows()
    assert lean.interactions["post"].is_in(lean.posts["id"].implode()).all()


def test_formats_can_share_a_file(name, read):
    others = [event for events in SAMPLES.values() for event in events]
    _, log = read(SAMPLES[name] + others)
    assert (log.skipped_count, log.files[0].format.count(",") + 1) == (0, len(SAMPLES))


def survives(name, damaged):
    """The line is either read or reported, and its neighbours are read."""
    good = b"".join(json.dumps(event).encode() + b"\n" for event in SAMPLES[name])
    decoder = Decoder()
    decoder.feed(good + damaged + b"\n" + good)
    archive = merge([decoder.take()])
    assert decoder.file.events + decoder.file.skipped_count == 2 * len(SAMPLES[name]) + bool(damaged.strip())
    assert [line for line, _ in decoder.file.skipped] in ([], [len(SAMPLES[name]) + 1])
    assert archive.posts.height
    assert not any(
        column.has_nulls() for column in (*archive.posts["id", "author"], *archive.interactions["id", "target"])
    )


@quick
@given(data=st.data())
def test_damaged_bytes(name, data):
    line = json.dumps(data.draw(st.sampled_from(SAMPLES[name]))).encode()
    start = data.draw(st.integers(0, len(line)))
    end = data.draw(st.integers(start, len(line)))
    survives(name, line[:start] + data.draw(st.binary(max_size=4)).replace(b"\n", b"") + line[end:])


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def test_every_value_of_a_wrong_kind(name):
    wrong = [None, True, -1, 10**30, 1e308, "", "nan", "0001-01-01T00:00+23:59", [], [None], {}]
    for event in copy.deepcopy(SAMPLES[name]):
        for number, (holder, key) in enumerate(list(_places(event))):
            original, lines = holder[key], []
            for holder[key] in wrong:
                lines.append(json.dumps(event).encode())
            holder[key] = original
            survives(name, lines[number % len(lines)])
            decoder = Decoder()
            decoder.feed(b"\n".join(lines))
            merge([decoder.take()])
            assert decoder.file.events + decoder.file.skipped_count == len(wrong)
