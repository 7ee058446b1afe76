"""What all streaming sources share: batching, waiting for the intake, noticing silence and retrying."""

import logging
import random
import ssl
import time
from collections.abc import Callable, Generator, Sized
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

import msgspec

from sparseshield.posts import Decoder, PostBatch, ReadLog
from sparseshield.service.backoff import Backoff
from sparseshield.service.health import FAILURES, Health
from sparseshield.service.intake import Delivery, Intake, NotStoredError, Stored
from sparseshield.service.loops import Loops
from sparseshield.service.metrics import Metrics

# A batch closes when it reaches any of these.
BATCH_SECONDS = 0.1
BATCH_EVENTS = 3000
_BATCH_BYTES = 16 << 20

TICK_SECONDS = 0.05  # the longest that a reader waits before it yields
JSON_ERRORS = (ValueError, msgspec.DecodeError, RecursionError)  # what decoding a damaged message may raise
_GAP_SECONDS = 600  # for which a gap shows in the health
_MIN_JITTER = 0.75  # of a pause, so that sources which failed together do not retry together
_log = logging.getLogger(__name__)

_Message = TypeVar("_Message", bound=Sized)
# A reader yields the messages that have come, None if nothing has, or an empty list for a heartbeat: a sign from the
# server that it is alive and has nothing to send.
Arrivals = Generator[list[_Message] | None, None, None]


class SourceError(Exception):
    """A source has failed. The message shows in the health, so it neither names the server nor quotes it."""


class StoppingError(Exception):
    """The service is stopping, so the reader has to end."""


class SourceBatch(NamedTuple):
    """Decoded events from a source, and the cursor to resume from once they are stored."""

    events: PostBatch
    event_count: int
    cursor: str | None
    as_of: float | None  # the source has sent everything up to this Unix time
    skipped_count: int = 0
    generated: bool = False

    @classmethod
    def of(cls, events: PostBatch, log: ReadLog, cursor: str | None, as_of: float | None) -> "SourceBatch":
        return cls(events, log.event_count, cursor, as_of, log.skipped_count, log.generated)


class _Submitted(NamedTuple):
    batch: SourceBatch
    stored: Future[Stored]


def decode_lines(
    messages: list[bytes], *, text: bool = True, resyncs: dict[str, str] | None = None
) -> tuple[PostBatch, ReadLog]:
    """Decode messages that hold one event each."""
    # A new decoder for each batch never sees enough input to stop and compile a kernel.
    decoder = Decoder(text=text, resyncs=resyncs)
    decoder.feed(b"\n".join([message.replace(b"\n", b" ") for message in messages]))
    return decoder.take(), decoder.log


class Follower:
    """Stands between one source and the intake. The source reads one batch while the one before is being stored."""

    def __init__(
        self, name: str, cursor: str | None, intake: Intake, health: Health, metrics: Metrics, loops: Loops
    ) -> None:
        self.name = name
        self._part = f"source {name}"
        self._intake = intake
        self._health = health
        self._metrics = metrics
        self._stopping = loops.stopping
        self._cursor = cursor
        self._submitted: _Submitted | None = None
        self._backoff = Backoff()
        self._as_of: float | None = None
        self._started_at = time.time()
        self._is_done = False

    @property
    def cursor(self) -> str | None:
        """Where to resume. Reading it waits until all that was submitted is stored."""
        self._flush()
        return self._cursor

    def lag(self) -> float:
        """Return the seconds by which the stored events are behind. That keeps growing while the source is stalled."""
        if self._is_done:
            return 0.0
        return max(time.time() - (self._as_of or self._started_at), 0.0)

    def run(self, read: Callable[["Follower"], None]) -> None:
        """Call `read` again after each failure, until it returns or the service stops."""
        self._started_at = time.time()
        self._metrics.lag.labels(self.name).set_function(self.lag)
        with suppress(StoppingError):
            while error := self._attempt(read):
                self._report_failure(error)
                self.sleep(self._backoff.next_pause() * random.uniform(_MIN_JITTER, 1))
            self._health.resolve(self._part)
            self._is_done = True

    def follow(
        self, arrivals: Arrivals[_Message], decode: Callable[[list[_Message]], SourceBatch], silence_seconds: float
    ) -> None:
        """Store the messages in batches, until they end, fail or fall silent."""
        batch: list[_Message] = []
        byte_count = 0
        heard_at = opened_at = time.monotonic()
        with closing(arrivals):
            while True:
                try:
                    messages = next(arrivals)
                except Exception as error:
                    if batch:
                        self.submit(decode(batch))
                    if isinstance(error, StopIteration):
                        return
                    raise
                now = time.monotonic()
                is_heartbeat = messages == []
                if messages:
                    if not batch:
                        opened_at = now
                    batch += messages
                    byte_count += sum(map(len, messages))
                is_full = len(batch) >= BATCH_EVENTS or byte_count >= _BATCH_BYTES
                if batch and (is_full or now - opened_at >= BATCH_SECONDS or is_heartbeat):
                    self.submit(decode(batch))
                    batch = []
                    byte_count = 0
                    heard_at = time.monotonic()  # waiting for the intake is not the source's silence
                if is_heartbeat:
                    self._note_heartbeat()
                if messages is not None:
                    heard_at = time.monotonic()
                elif not batch and now - heard_at > silence_seconds:
                    raise SourceError(f"silent for {silence_seconds:g} seconds")
                self.sleep(0)

    def submit(self, batch: SourceBatch) -> None:
        """Start storing a batch, once the one before is stored. So no cursor passes an event that is not on disk."""
        self._flush()
        self._start_storing(batch)

    def sleep(self, seconds: float) -> None:
        """Wait, and raise `StoppingError` if the service stops. With 0 it only checks, and notes a stored batch."""
        until = time.monotonic() + seconds
        if self._submitted and (seconds or self._submitted.stored.done()):
            self._flush()
        self._pause(until - time.monotonic())

    def reached(self, as_of: float) -> None:
        """Note that all which the source sent up to this Unix time is stored."""
        self._as_of = max(as_of, self._as_of or as_of)

    def report_gap(self, cause: str, seconds: float = _GAP_SECONDS) -> None:
        """Show in the health that events were missed, and that no retry will bring them."""
        self._health.report(f"gap in {self.name}", cause, seconds)

    def _start_storing(self, batch: SourceBatch) -> None:
        delivery = Delivery(self.name, batch.events, batch.event_count, batch.cursor, batch.generated)
        self._submitted = _Submitted(batch, self._intake.submit(delivery))

    def _flush(self) -> None:
        """Wait until the submitted batch is stored, however often that fails."""
        backoff = Backoff()
        while self._submitted:
            batch, stored = self._submitted
            while not wait([stored], TICK_SECONDS).done:
                self._pause(0)
            try:
                stored.result()
            except NotStoredError:  # the intake has shown why
                self._pause(backoff.next_pause())
                self._start_storing(batch)
            else:
                self._submitted = None
                self._note_stored(batch)

    def _attempt(self, read: Callable[["Follower"], None]) -> BaseException | None:
        failure = None
        try:
            read(self)
        except StoppingError:
            raise
        except FAILURES as error:
            failure = error
        self._flush()
        return failure

    def _report_failure(self, error: BaseException) -> None:
        cause = _public_cause(error)
        if not cause:
            self._health.report_error(self._part, error)
            return
        if error.__cause__ and self._health.problems.get(self._part) != cause:
            _log.warning("%s: %s", self._part, error.__cause__)
        self._health.report(self._part, cause)

    def _pause(self, seconds: float) -> None:
        if seconds > 0:
            self._stopping.wait(seconds)
        if self._stopping.is_set():
            raise StoppingError

    def _note_stored(self, batch: SourceBatch) -> None:
        self._metrics.skipped.labels(self.name).inc(batch.skipped_count)
        if batch.as_of is not None:
            self.reached(batch.as_of)
        if batch.cursor not in (None, self._cursor):  # a stuck server still repeats its last events to each caller
            self._cursor = batch.cursor
            self._note_recovery()

    def _note_heartbeat(self) -> None:
        heard_at = time.time()
        self._flush()
        self.reached(heard_at)
        self._note_recovery()

    def _note_recovery(self) -> None:
        self._backoff.reset()
        self._health.resolve(self._part)


def _public_cause(error: BaseException) -> str | None:
    """Describe a failure without naming a host. Return None for an error that no network explains."""
    if isinstance(error, SourceError):
        return str(error)
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({getattr(error, 'reason', None) or type(error).__name__})"
    if isinstance(error, OSError):
        return f"connection failed: {error.strerror or 'timed out'}"
    return None
