"""Getting each piece's batches: from here, from workers, or from the checkpoints of an earlier attempt."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import astuple
from functools import cached_property, partial
from itertools import chain

from sparseshield.errors import InputError
from sparseshield.execution import Checkpoints, Executor, Local, in_order
from sparseshield.posts.batch import PostBatch
from sparseshield.posts.read.packed_pieces import batches_in, part_reader
from sparseshield.posts.read.piece_reader import Advance, Reading, Tally
from sparseshield.posts.read.pieces import Piece

_BYTES_FOR_A_PROCESS = 400 << 20  # of plain input: one to two seconds of work, which is what starting one costs
_MOST_PACKED_BYTES = 16 << 30  # of plain input in one piece, whose batches travel and are kept as one
_COMPRESSION = 8
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zstd")


class Supply:
    """Call `batches` for each of the pieces, in their order."""

    def __init__(
        self,
        pieces: list[Piece],
        reading: Reading,
        executor: Executor,
        checkpoints: Checkpoints | None,
        advance: Advance,
        stack: ExitStack,
    ) -> None:
        self._reading, self._advance, self._threads = reading, advance, executor.threads
        files, treatment = [piece for piece in pieces if not _is_streamed(piece)], reading.treatment
        keys: list[object] = []
        if checkpoints and len(pieces) > 1 and (identity := treatment.identity if treatment else "") is not None:
            settings = [reading.text, sorted(reading.columns.items()), reading.details, reading.home_server, identity]
            keys = [[piece.identity(), settings, astuple(reading.extras)] for piece in files]
        found = {place for place, key in enumerate(keys) if checkpoints and checkpoints.load(key)}
        if found:
            logging.getLogger(__name__).warning("resuming: %d of %d files or pieces are done", len(found), len(files))
            advance(sum(files[place].size for place in found))
        places = [place for place in range(len(files)) if place not in found]
        if not treatment or treatment.is_light:
            work = sum(_plain_size(files[place]) for place in places)
            executor = executor.widened(min(len(places), work // _BYTES_FOR_A_PROCESS))
        is_here = isinstance(executor, Local)

        def fresh() -> Iterator[tuple[int, bytes]]:
            crew = stack.enter_context(executor.crew(partial(part_reader, reading, advance if is_here else None)))
            for done, part in crew(files[place].addressed(checked=not executor.shares_disk) for place in places):
                place = places[done]
                if checkpoints and keys:
                    checkpoints.save(keys[place], part)
                advance(0 if is_here else files[place].size)
                yield place, part

        def resumed() -> Iterator[tuple[int, bytes]]:
            for place in sorted(found):
                if not (checkpoints and (part := checkpoints.load(keys[place]))):
                    raise InputError("a checkpoint has vanished; give the same command again")
                yield place, part

        self._parts = in_order(chain(resumed(), fresh())) if keys or not is_here else None

    def batches(self, piece: Piece, tally: Tally) -> Iterator[PostBatch]:
        if self._parts and not _is_streamed(piece):
            return batches_in(next(self._parts), tally)
        return self._read_here(piece, tally, self._advance)

    @cached_property
    def _read_here(self) -> Callable[[Piece, Tally, Advance], Iterator[PostBatch]]:
        return self._reading.start(self._threads)


def _is_streamed(piece: Piece) -> bool:
    """Whether it is always read here, and never checkpointed."""
    return piece.is_pipe or _plain_size(piece) > _MOST_PACKED_BYTES


def _plain_size(piece: Piece) -> int:
    return piece.size * (_COMPRESSION if piece.source.name.lower().endswith(_COMPRESSED) else 1)
