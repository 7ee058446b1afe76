"""Checkpoints, pieces of large files, and processes on one machine."""

import json
import os
import stat

import polars as pl
import pytest
from post_events import tweet
from stories import DAY, Story, bad_word

import sparseshield as ss
from sparseshield.execution import Checkpoints, checkpoints, local
from sparseshield.jobs.archive_run import run as running
from sparseshield.posts import ReadLog, read_archive
from sparseshield.posts.read import piece_reader, piece_supply, pieces


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that are decoded. Reading one named in `fatal` is like pressing Ctrl-C."""

    class Reads(list):
        fatal = None

    names, batches = Reads(), piece_reader._PieceReader._file

    def noted(self, piece, *others):
        if piece.source.path.name == names.fatal:
            names.clear()
            names.fatal = None
            raise KeyboardInterrupt
        names.append(piece.source.path.name)
        return batches(self, piece, *others)

    monkeypatch.setattr(piece_reader._PieceReader, "_file", noted)
    return names


@pytest.fixture
def job(archives, tmp_path, reads):
    """A run that was interrupted after two of its files. Calling it runs it again."""
    texts = read_archive(archives).posts["text"]
    threshold = float(pl.Series(ss.load_detector("compact").score(texts).hate).drop_nans().quantile(0.95))

    def run(threshold=threshold, **options):
        return ss.run(archives, detector=ss.load_detector("compact", threshold=threshold), **options)

    run.folder, run.out = tmp_path / "out" / ".run.checkpoints", tmp_path / "out"
    reads.fatal = "2.jsonl"
    with pytest.raises(KeyboardInterrupt):
        run(out=run.out)
    return run


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr(running, "write_results", lambda result, out: None)


def test_a_job_resumes_to_the_same_result_and_cleans_up(job, reads):
    assert {stat.S_IMODE(path.stat().st_mode) for path in job.folder.iterdir()} == {0o600}
    assert stat.S_IMODE(job.folder.stat().st_mode) == 0o700
    resumed = job(out=job.out)
    assert reads == ["2.jsonl", "3.jsonl", "README.md"]
    assert resumed.decisions and resumed == job()
    assert not job.folder.exists()


@pytest.mark.parametrize("change", ["file", "damage", "setting", "version"])
def test_a_stale_or_damaged_checkpoint_is_not_used(job, reads, archives, monkeypatch, change):
    if change == "file":  # of the same size and date
        before = (path := archives / "0.jsonl").stat()
        path.write_bytes(path.read_bytes().replace(b"did:", b"DID:", 1))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "damage":
        for path in job.folder.iterdir():
            path.write_bytes(path.read_bytes()[:-1])
    elif change == "version":
        monkeypatch.setattr(checkpoints, "versions", lambda: {"sparseshield": "99"})
    job(out=job.out, **({"threshold": 1} if change == "setting" else {}))
    assert "0.jsonl" in reads
    assert ("1.jsonl.gz" in reads) == (change != "file")
    assert not job.folder.exists()


def test_a_function_may_have_changed_so_its_scores_are_not_kept(archives, tmp_path, reads):
    reads.fatal = "2.jsonl"
    with pytest.raises(KeyboardInterrupt):
        ss.run(archives, detector=bad_word, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_only_flagged_text_is_kept(tmp_path, monkeypatch):
    written, write = [], pl.DataFrame.write_ipc_stream

    def plainly(frame, file, compression):
        write(frame, file)
        written.append(file.getvalue())

    monkeypatch.setattr(pl.DataFrame, "write_ipc_stream", plainly)
    texts = ["I had a quiet breakfast in the garden", "What a lovely walk we had this morning"]
    detector = ss.load_detector("compact")
    kept, dropped = sorted(texts, key=lambda text: -detector.score([text]).hate[0])
    for name in "ab":
        lines = [json.dumps(tweet(number, 1) | {"text": text}) for number, text in enumerate(texts)]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    detector = ss.load_detector(detector, threshold=detector.score([kept]).hate[0])
    ss.run(sorted(tmp_path.iterdir()), detector=detector, out=tmp_path / "out")
    assert kept.encode() in b"".join(written)
    assert dropped.encode() not in b"".join(written)


def test_a_table_s_warnings_come_again_from_its_checkpoint(tmp_path, caplog, reads):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"id,author,text\n{name}1,ann,hello\n{name}2,,nobody's\n")
    for _ in range(2):
        caplog.clear()
        read_archive(tmp_path, checkpoints=Checkpoints(tmp_path / ".kept"))
        assert sum("line 3: no author" in message for message in caplog.messages) == 2
    assert reads == ["a.csv", "b.csv"]


def test_the_job_goes_on_where_checkpoints_cannot_be_written(archives, tmp_path, caplog):
    (tmp_path / "file").touch()
    graph = ss.read_graph(archives, checkpoints=tmp_path / "file" / "folder")
    assert graph.fingerprint == ss.read_graph(archives).fingerprint
    assert caplog.text.count("without checkpoints") == 1


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_file_read_in_pieces_is_the_same(stream, tmp_path, monkeypatch, line_end, reads):
    (path := tmp_path / "all.jsonl").write_bytes(b"".join(stream).replace(b"\n", line_end).rstrip())
    whole = read_archive(path, log=(log := ReadLog()))
    monkeypatch.setattr(pieces, "PIECE_BYTES", 100_000)
    pieced = read_archive(path, log=(pieced_log := ReadLog()))
    assert len(reads) > 8
    assert pieced.posts.equals(whole.posts) and pieced.interactions.equals(whole.interactions)
    assert pieced_log == log
    assert [line for line, _ in log.files[0].skipped] == [6, 1401, 2901]


def test_much_input_is_read_by_several_processes(archives, monkeypatch, reads):
    monkeypatch.setattr(piece_supply, "_BYTES_FOR_A_PROCESS", 1000)
    graph = ss.read_graph(archives, threads=2)
    assert not reads
    assert graph.to_polars().equals(ss.read_graph(archives, threads=1).to_polars())


@pytest.mark.parametrize(("limit", "value"), [("_FORECAST_POSTS_FOR_A_PROCESS", 1), ("_EVENTS_FOR_A_PROCESS", 100)])
def test_a_backtest_on_many_posts_or_events_is_the_same_in_several_processes(archives, monkeypatch, limit, value):
    pools, original = [], local.Processes.worker_pool
    monkeypatch.setattr(local.Processes, "worker_pool", lambda *own: pools.append(own) or original(*own))
    monkeypatch.setattr(f"sparseshield.jobs.backtesting.backtest.{limit}", value)
    options = {"all_posts": True, "sample": 0.05, "methods": ["min-spread", "degree"]}
    alone, shared = (ss.backtest(archives, threads=threads, **options).to_dict() for threads in (1, 2))
    assert len(pools) == 1
    assert shared | {"seconds": 0} == alone | {"seconds": 0}


def test_a_killed_process_is_named():
    with (
        pytest.raises(ss.InputError, match="killed"),
        local.Processes(1, 1).worker_pool(lambda threads: os._exit) as worker_pool,
    ):
        list(worker_pool([1]))


def test_an_undated_post_is_decided_before_a_late_one_ages_the_graph(tmp_path):
    """A post long after the last interaction would age the graph past its window."""
    story = Story()
    story.habit("ann", ["bob", "cy"])
    story.post("ann", 30 * DAY, "BADWORD")
    (table := tmp_path / "undated.csv").write_text("id,author,text\nlate,did:example:ann,BADWORD\n")
    decisions = ss.run([story.write(tmp_path), table], detector=bad_word).decisions
    assert [(decision.posted_at is None, len(decision.users)) for decision in decisions] == [(True, 2), (False, 0)]
