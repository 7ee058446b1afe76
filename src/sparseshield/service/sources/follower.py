"""What every source needs: batching, waiting for the intake, noticing silence, trying again, and showing all that."""

import logging
import random
import ssl
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from sparseshield.posts import Decoder, PostBatch, ReadLog
from sparseshield.service.health import FAILURES, Health, Loops
from sparseshield.service.intake import Delivery, Intake, NotStoredError, Stored
from sparseshield.service.metrics import Metrics

BATCH_SECONDS, BATCH_EVENTS = 0.1, 3000
TICK_SECONDS = 0.05  # the longest that a reader waits before it yields
_BATCH_BYTES = 16 << 20
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 30
_GAP_SECONDS = 600  # for which a gap shows in the health
_log = logging.getLogger(__name__)

_Message = TypeVar("_Message")
# The messages that have come. None if nothing has; an empty list if the far end says that it has nothing to send.
Arrivals = Generator[list[_Message] | None, None, None]


class SourceError(Exception):
    """Its message shows in the health, so it holds nothing of the far end's address or words."""


class StoppingError(Exception):
    pass


class Parcel(NamedTuple):
    events: PostBatch
    event_count: int
    cursor: str | None
    as_of: float | None  # the source has sent everything up to this Unix time
    skipped_count: int = 0
    generated: bool = False

    @classmethod
    def of(cls, events: PostBatch, log: ReadLog, cursor: str | None, as_of: float | None) -> "Parcel":
        return cls(events, log.event_count, cursor, as_of, log.skipped_count, log.generated)


def decode_lines(
    messages: list[bytes], *, text: bool = True, resyncs: dict[str, str] | None = None
) -> tuple[PostBatch, ReadLog]:
    """Each message is one event. A decoder for each batch never stops to compile a kernel."""
    decoder = Decoder(text=text, resyncs=resyncs)
    decoder.feed(b"\n".join([message.replace(b"\n", b" ") for message in messages]))
    return decoder.take(), decoder.log


class Follower:
    """Stands between one source and the intake. The source reads one batch while the one before is being stored."""

    def __init__(
        self, name: str, cursor: str | None, intake: Intake, health: Health, metrics: Metrics, loops: Loops
    ) -> None:
        self.name, self._part = name, f"source {name}"
        self._intake, self._health, self._metrics, self._stopping = intake, health, metrics, loops.stopping
        self._held: tuple[Parcel, Delivery, Future[Stored]] | None = None
        self._cursor = cursor
        self._retry = _RETRY_SECONDS
        self._as_of: float | None = None
        self._started_at, self._is_done = time.time(), False

    @property
    def cursor(self) -> str | None:
        """Where to resume, once all that was handed over is stored."""
        self.settle()
        return self._cursor

    def lag(self) -> float:
        """Worked out when asked, so that it grows while the source is stalled."""
        return 0.0 if self._is_done else max(time.time() - (self._as_of or self._started_at), 0.0)

    def run(self, read: Callable[["Follower"], None]) -> None:
        """Call `read` again after each failure, until it returns or the service stops."""
        self._started_at = time.time()
        self._metrics.lag.labels(self.name).set_function(self.lag)
        with suppress(StoppingError):
            while error := self._attempt(read):
                if cause := _cause(error):
                    if self._health.problems.get(self._part) != cause and (detail := error.__cause__):
                        _log.warning("%s: %s", self._part, detail)
                    self._health.report(self._part, cause)
                else:
                    self._health.report_error(self._part, error)
                self.sleep(self._retry * random.uniform(0.75, 1))
                self._retry = min(2 * self._retry, _LONGEST_RETRY_SECONDS)
            self._health.resolve(self._part)
            self._is_done = True

    def follow(
        self,
        arrivals: Arrivals[_Message],
        pack: Callable[[list[_Message]], Parcel],
        silence_seconds: float,
        size: Callable[[_Message], int] = len,  # type: ignore[assignment]
    ) -> None:
        """Store the messages in batches, until they end, fail or fall silent."""
        batch: list[_Message] = []
        heard_at = opened_at = time.monotonic()
        byte_count = 0
        with closing(arrivals):
            while True:
                try:
                    messages = next(arrivals)
                except Exception as error:
                    if batch:
                        self.hand_over(pack(batch))
                    if isinstance(error, StopIteration):
                        return
                    raise
                now = time.monotonic()
                if messages:
                    if not batch:
                        opened_at, byte_count = now, 0
                    batch += messages
                    byte_count += sum(map(size, messages))
                is_full = len(batch) >= BATCH_EVENTS or byte_count >= _BATCH_BYTES
                if batch and (is_full or now - opened_at >= BATCH_SECONDS or messages == []):
                    self.hand_over(pack(batch))
                    batch, heard_at = [], time.monotonic()  # waiting for the intake is not the source's silence
                if messages == []:
                    self._note_heartbeat()
                if messages is not None:
                    heard_at = time.monotonic()
                elif not batch and now - heard_at > silence_seconds:
                    raise SourceError(f"silent for {silence_seconds:g} seconds")
                self.sleep(0)

    def hand_over(self, parcel: Parcel) -> None:
        """Waits until the parcel before is stored, so that no cursor passes an event that is not."""
        delivery = Delivery(self.name, parcel.events, parcel.event_count, parcel.cursor, parcel.generated)
        self.settle()
        self._held = parcel, delivery, self._intake.submit(delivery)

    def settle(self) -> None:
        """Wait until what was handed over is stored, however often that fails."""
        retry = _RETRY_SECONDS
        while self._held:
            parcel, delivery, stored = self._held
            while not wait([stored], TICK_SECONDS).done:
                self._pause(0)
            try:
                stored.result()
            except NotStoredError:  # the intake has shown why
                self._pause(retry)
                retry = min(2 * retry, _LONGEST_RETRY_SECONDS)
                self._held = parcel, delivery, self._intake.submit(delivery)
            else:
                self._held = None
                self._note_stored(parcel)

    def sleep(self, seconds: float) -> None:
        """Raises `StoppingError` if the service stops."""
        until = time.monotonic() + seconds
        if self._held and (seconds or self._held[2].done()):
            self.settle()
        self._pause(until - time.monotonic())

    def reached(self, as_of: float) -> None:
        """All that the source sent up to this Unix time is stored."""
        self._as_of = max(as_of, self._as_of or as_of)

    def report_gap(self, cause: str, seconds: float = _GAP_SECONDS) -> None:
        """Events were missed, and no retry will bring them."""
        self._health.report(f"gap in {self.name}", cause, seconds)

    def _attempt(self, read: Callable[["Follower"], None]) -> BaseException | None:
        failure = None
        try:
            read(self)
        except StoppingError:
            raise
        except FAILURES as error:
            failure = error
        self.settle()
        return failure

    def _pause(self, seconds: float) -> None:
        if self._stopping.wait(seconds) if seconds > 0 else self._stopping.is_set():
            raise StoppingError

    def _note_stored(self, parcel: Parcel) -> None:
        self._metrics.skipped.labels(self.name).inc(parcel.skipped_count)
        if parcel.as_of is not None:
            self.reached(parcel.as_of)
        if parcel.cursor not in (None, self._cursor):  # a stuck server still repeats its last events to each caller
            self._cursor = parcel.cursor
            self._note_recovery()

    def _note_heartbeat(self) -> None:
        heard_at = time.time()
        self.settle()
        self.reached(heard_at)
        self._note_recovery()

    def _note_recovery(self) -> None:
        self._retry = _RETRY_SECONDS
        self._health.resolve(self._part)


def _cause(error: BaseException) -> str | None:
    """In words that name no host."""
    if isinstance(error, SourceError):
        return str(error)
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({getattr(error, 'reason', None) or type(error).__name__})"
    return f"connection failed: {error.strerror or 'timed out'}" if isinstance(error, OSError) else None
