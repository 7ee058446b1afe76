"""`serve`: the service behind an HTTP server."""

import gc
import logging
import os
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import uvicorn

from sparseshield import pseudonyms
from sparseshield.detect.loading import DetectorSource
from sparseshield.engine.policy_file import PolicySource, read_policy
from sparseshield.errors import InputError
from sparseshield.ledger.folder import DEFAULT_STATE
from sparseshield.service.core import Service
from sparseshield.service.http.app import create_app
from sparseshield.service.http.connections import Connection
from sparseshield.service.settings import Settings
from sparseshield.service.tokens import Tokens

DEMO_STATE, DEFAULT_PORT = "sparseshield-demo", 8000
_DEMO_EVENTS = 300_000  # some hours of it, which keeps its ledger small however long it runs
_DEMO_CAP = 10_000  # its few users would all reach the usual one within hours
_SWITCH_SECONDS = 0.0005  # a request needs the GIL several times, and by default waits 5 ms for it each time


def serve(
    state: str | os.PathLike[str] | None = None,
    *,
    policy: PolicySource | None = None,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    token: str | None = None,
    enforce: bool = False,
    demo: bool = False,
    history: Sequence[str | os.PathLike[str]] = (),
    follows: Sequence[str | os.PathLike[str]] = (),
    detector: DetectorSource = None,
    threads: int | None = None,
    on_start: Callable[[Service, str], None] | None = None,
) -> None:
    """Run the live service until it is interrupted.

    `policy` is the path of a TOML file, or its contents as a mapping. `token` is the platform's. `demo` plays a
    generated stream and enforces. `history` and `follows` add files to the policy's. `on_start` is given the
    service and its address once that is open.
    """
    if pseudonyms.in_use():
        raise InputError("the service acts on real ids; use pseudonyms when you export its ledger")
    settings = read_policy(policy or {}, Settings)
    if enforce or demo:
        settings = msgspec.structs.replace(settings, mode="enforce")
    for name, given in ("history", history), ("follows", follows):
        paths = [given] if isinstance(given, str | os.PathLike) else given or ()
        settings = msgspec.structs.replace(settings, **{name: [*getattr(settings, name), *map(Path, paths)]})
    if demo:
        limits = msgspec.structs.replace(settings.limits, events=min(settings.limits.events, _DEMO_EVENTS))
        cap = _DEMO_CAP if settings.daily_cap == Settings().daily_cap else settings.daily_cap
        settings = msgspec.structs.replace(settings, limits=limits, daily_cap=cap)
    folder = Path(state or (DEMO_STATE if demo else DEFAULT_STATE))
    with (
        Service(folder, settings, detector=detector, threads=threads, demo=demo) as service,
        _listening(host, port) as listener,
    ):
        server = http_server(service, Tokens(folder, token))
        if on_start:
            on_start(service, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        sys.setswitchinterval(_SWITCH_SECONDS)
        threading.Thread(target=_freeze_when_ready, args=(service,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run([listener])


def http_server(service: Service, tokens: Tokens) -> uvicorn.Server:
    """Requests are not logged, since an address may hold a token or a user."""
    logging.getLogger("uvicorn.access").disabled = True  # else any handler that is put on it turns it back on
    config = uvicorn.Config(
        create_app(service, tokens),
        access_log=False,
        log_config=None,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        http=Connection,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


def _freeze_when_ready(service: Service) -> None:
    """A full garbage collection would hold the GIL for a tenth of a second over what the libraries have loaded."""
    service.ready.wait()
    gc.freeze()


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
