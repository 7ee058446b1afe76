"""A piece once it has been read, as bytes: for the way back from a worker, and for a checkpoint. There is no pickle."""

import io
import json
from collections.abc import Callable, Iterator

import msgspec
import polars as pl

from sparseshield.execution.relaying import held_warnings, repeat_warnings
from sparseshield.posts.batch import PostBatch, with_fresh_texts
from sparseshield.posts.details import Details
from sparseshield.posts.read.piece_reader import Advance, Reading, Tally
from sparseshield.posts.read.pieces import Piece


class _Packed(msgspec.Struct):
    batches: list[list[memoryview]]  # the frames of each, in Arrow's format
    notes: bytes  # the tally and the warnings, as JSON


def piece_packer(reading: Reading, advance: Advance | None, threads: int) -> Callable[[Piece], bytes]:
    """Return a function that reads a piece, and packs its batches, tally and warnings."""
    read = reading.start(threads)

    def read_and_pack(piece: Piece) -> bytes:
        piece.check_shared()
        tally = Tally()
        with held_warnings() as warnings:
            batches = [_frames(batch) for batch in read(piece, tally, advance or (lambda amount: None))]
        return msgspec.msgpack.encode(_Packed(batches, _notes(tally, warnings)))

    return read_and_pack


def batches_in(content: bytes, tally: Tally) -> Iterator[PostBatch]:
    """Unpack a piece as if it were being read here: give its warnings, fill in the tally and yield its batches."""
    packed = msgspec.msgpack.decode(content, type=_Packed)
    found, warnings = msgspec.convert(json.loads(packed.notes), tuple[Tally, list[str]])
    vars(tally).update(vars(found))
    repeat_warnings(warnings)
    for frames in packed.batches:
        posts, interactions, removals, follows, *details = (pl.read_ipc_stream(bytes(frame)) for frame in frames)
        yield PostBatch(posts, interactions, removals, Details(*details) if details else None, follows)


def _notes(tally: Tally, warnings: list[str]) -> bytes:
    # Unlike msgspec, the standard library can write a file's name that is not UTF-8.
    return json.dumps([msgspec.to_builtins(tally), warnings]).encode()


def _frames(batch: PostBatch) -> list[memoryview]:
    # Whatever the treatment did, no text that was dropped may reach a checkpoint.
    frames = [with_fresh_texts(batch.posts), batch.interactions, batch.removals, batch.follows]
    if batch.details:
        frames += vars(batch.details).values()
    buffers = [io.BytesIO() for _ in frames]
    for frame, buffer in zip(frames, buffers, strict=True):
        frame.write_ipc_stream(buffer, compression="lz4")
    return [buffer.getbuffer() for buffer in buffers]
