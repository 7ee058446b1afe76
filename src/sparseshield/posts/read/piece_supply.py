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
from sparseshield.posts.read.packed_pieces import batches_in, piece_packer
from sparseshield.posts.read.piece_reader import Advance, Reading, Tally
from sparseshield.posts.read.pieces import Piece

_BYTES_FOR_A_PROCESS = 400 << 20  # of plain input: one to two seconds of work, which is what starting one costs
_MAX_PACKED_BYTES = 16 << 30  # of plain input in one piece, whose batches travel and are kept as one
_COMPRESSION = 8  # how many times larger a compressed file's content is taken to be
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zstd")


class Supply:
    """Supplies the batches of each piece. Call `batches` once for each of the pieces, in their order."""

    def __init__(
        self,
        pieces: list[Piece],
        reading: Reading,
        executor: Executor,
        checkpoints: Checkpoints | None,
        advance: Advance,
        stack: ExitStack,
    ) -> None:
        self._reading = reading
        self._advance = advance
        self._threads = executor.threads
        self._pieces = [piece for piece in pieces if not _is_streamed(piece)]  # known by their number from here on
        self._checkpoints = None
        self._keys: list[object] = []
        if checkpoints and len(pieces) > 1:
            identity = reading.treatment.identity if reading.treatment else ""
            if identity is not None:
                self._checkpoints = checkpoints
                self._keys = [_checkpoint_key(piece, reading, identity) for piece in self._pieces]

        done = self._find_checkpoints()
        to_read = sorted(set(range(len(self._pieces))) - set(done))
        if not reading.treatment or reading.treatment.is_light:
            work = sum(_plain_size(self._pieces[number]) for number in to_read)
            executor = executor.with_processes(min(len(to_read), work // _BYTES_FOR_A_PROCESS))
        self._packed: Iterator[bytes] | None = None  # without workers or checkpoints, nothing needs packing
        if self._keys or not isinstance(executor, Local):
            self._packed = in_order(chain(self._resumed(done), self._read_and_packed(to_read, executor, stack)))

    def batches(self, piece: Piece, tally: Tally) -> Iterator[PostBatch]:
        if self._packed and not _is_streamed(piece):
            return batches_in(next(self._packed), tally)
        return self._read_here(piece, tally, self._advance)

    @cached_property
    def _read_here(self) -> Callable[[Piece, Tally, Advance], Iterator[PostBatch]]:
        return self._reading.start(self._threads)

    def _find_checkpoints(self) -> list[int]:
        """Return the numbers of the pieces that an earlier attempt finished, and count them as progress."""
        done = [number for number in range(len(self._keys)) if self._load(number)]
        if done:
            message = "resuming: %d of %d files or pieces are done"
            logging.getLogger(__name__).warning(message, len(done), len(self._pieces))
            self._advance(sum(self._pieces[number].size for number in done))
        return done

    def _load(self, number: int) -> bytes | None:
        return self._checkpoints.load(self._keys[number]) if self._checkpoints else None

    def _resumed(self, numbers: list[int]) -> Iterator[tuple[int, bytes]]:
        for number in numbers:
            packed = self._load(number)
            if not packed:
                raise InputError("a checkpoint has vanished; give the same command again")
            yield number, packed

    def _read_and_packed(self, numbers: list[int], executor: Executor, stack: ExitStack) -> Iterator[tuple[int, bytes]]:
        """Have the executor read these pieces, and yield each with its number as it is finished."""
        is_here = isinstance(executor, Local)  # then progress is shown within a piece too
        setup = partial(piece_packer, self._reading, self._advance if is_here else None)
        workers = stack.enter_context(executor.worker_pool(setup))
        pieces = (self._pieces[number].addressed(checked=not executor.shares_disk) for number in numbers)
        for finished, packed in workers(pieces):
            number = numbers[finished]
            if self._checkpoints:
                self._checkpoints.save(self._keys[number], packed)
            if not is_here:
                self._advance(self._pieces[number].size)
            yield number, packed


def _checkpoint_key(piece: Piece, reading: Reading, treatment_identity: object) -> object:
    """Return all that a piece's batches depend on."""
    settings = [reading.text, sorted(reading.columns.items()), reading.details, reading.home_server, treatment_identity]
    return [piece.identity(), settings, astuple(reading.extras)]


def _is_streamed(piece: Piece) -> bool:
    """Tell whether a piece is always read here, and never checkpointed."""
    return piece.is_pipe or _plain_size(piece) > _MAX_PACKED_BYTES


def _plain_size(piece: Piece) -> int:
    return piece.size * (_COMPRESSION if piece.source.name.lower().endswith(_COMPRESSED) else 1)
