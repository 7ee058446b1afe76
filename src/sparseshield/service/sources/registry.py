"""Checking a service's sources before it starts, and setting them going."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from sparseshield.errors import InputError
from sparseshield.ledger import chunks
from sparseshield.ledger.database import Database
from sparseshield.ledger.sql import fact, set_fact
from sparseshield.service.intake import GENERATED, cursor_fact
from sparseshield.service.loops import Loops
from sparseshield.service.settings import Settings
from sparseshield.service.sources.follower import Follower
from sparseshield.service.sources.settings import DEMO, HISTORY, Webhook
from sparseshield.service.sources.webhooks import Receiver

Read = Callable[[Follower], None]

# Facts in the ledger.
_DEMO_RAN_LAST = "the demo ran last"
_DEMO_CHUNKS = "last chunk of the demo"


class SourceReaders:
    """The readers of a service's history and live sources.

    Making it raises `InputError` for whatever can be found wrong without a network. `make_room` is called after each
    batch of history, to keep the ledger within its limits.
    """

    def __init__(self, settings: Settings, make_room: Callable[[], None], *, demo: bool = False) -> None:
        self._is_demo = demo
        self._is_real = bool(settings.sources or settings.history or settings.follows)
        if demo and self._is_real:
            raise InputError("--demo plays generated events, so it cannot be combined with sources or a history")
        self._past: dict[str, Read] = {}
        self._live: dict[str, Read] = {}
        for source in settings.sources:
            if isinstance(source, Webhook):
                Receiver(source)  # only to check it: its route makes its own
            else:
                self._live[source.label] = import_module(f"{__package__}.{source.kind}").Reader(source)
        if settings.history or settings.follows:
            from sparseshield.service.sources.replay import Archives

            self._past[HISTORY] = Archives(
                settings.history, follows=settings.follows, text=False, after_batch=make_room
            )
        if demo:
            from sparseshield.service.sources.demo import Demo

            stream = Demo(settings.seed)
            self._live[DEMO] = stream
            self._past[DEMO] = stream.catch_up

    def claim(self, database: Database) -> None:
        """Keep the demo's invented events and real ones in separate ledgers."""
        db = database.reader
        folder = database.path.parent
        demo_ran_last = fact(db, _DEMO_RAN_LAST)
        last_chunk = chunks.last_number(db)
        has_real_events = not demo_ran_last and last_chunk != fact(db, _DEMO_CHUNKS, 0)
        if self._is_demo and has_real_events:
            raise InputError("this state folder holds real data; give --demo a folder of its own", file=folder)
        if self._is_real and fact(db, cursor_fact(DEMO)):
            raise InputError("this state folder holds the demo; give real sources a folder of their own", file=folder)
        if self._is_demo != bool(demo_ran_last):
            with database.writing() as db:
                set_fact(db, _DEMO_RAN_LAST, self._is_demo)
                set_fact(db, _DEMO_CHUNKS, last_chunk)
                set_fact(db, GENERATED, 1)

    def load_history(self, follower: Callable[[str], Follower]) -> None:
        for name, read in self._past.items():
            follower(name).run(read)

    def start(self, follower: Callable[[str], Follower], loops: Loops) -> None:
        for name, read in self._live.items():
            loops.start(f"source {name}", partial(follower(name).run, read))
