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

import uvicorn
from msgspec.structs import replace

from sparseshield import pseudonyms
from sparseshield.detect.loading import DetectorSource
from sparseshield.engine.policy_file import PolicySource, read_policy
from sparseshield.errors import InputError
from sparseshield.ledger.folder import DEFAULT_STATE
from sparseshield.service.core import Service
from sparseshield.service.http.app import create_app
from sparseshield.service.http.connections import HttpConnection
from sparseshield.service.settings import Settings
from sparseshield.service.tokens import Tokens

DEMO_STATE = "sparseshield-demo"
DEFAULT_PORT = 8000
_SHUTDOWN_SECONDS = 5  # that open requests get to finish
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

    It takes events, decides about harmful posts, re-ranks feeds and serves the dashboard. Memory grows with the
    stored events, up to the policy's limit; allow 6 GB at the default.

    Args:
        state: The folder for the ledger and the tokens. The default is `sparseshield-state`, or with `demo`
            `sparseshield-demo`.
        policy: The path of a TOML file, or its contents as a mapping.
        host: The address to listen on.
        port: The port to listen on. 0 takes any free one.
        token: The platform's token, in place of the one that the first start makes.
        enforce: Change feeds. Otherwise the policy's `mode` applies, which by default only records decisions.
        demo: Play a generated stream, and enforce.
        history: Archives that the graph starts from, besides those in the policy.
        follows: Lists of who follows whom, besides those in the policy.
        detector: A detector, its name or folder, or a function, in place of the policy's.
        threads: How many threads score posts. The default is one for each core.
        on_start: Called with the service and its URL, once the port is open.

    Examples:
        >>> import sparseshield as ss
        >>> ss.serve("state", policy={"feeds_per_post": 10}, enforce=True)  # doctest: +SKIP
    """
    if pseudonyms.in_use():
        raise InputError("the service acts on real ids; use pseudonyms when you export its ledger")
    settings = read_policy(policy or {}, Settings)
    settings = replace(
        settings,
        mode="enforce" if enforce or demo else settings.mode,
        history=[*settings.history, *_paths(history)],
        follows=[*settings.follows, *_paths(follows)],
    )
    if demo:
        settings = _for_demo(settings)
    if not state:
        state = DEMO_STATE if demo else DEFAULT_STATE
    folder = Path(state)
    with (
        Service(folder, settings, detector=detector, threads=threads, demo=demo) as service,
        _listening(host, port) as listener,
    ):
        server = http_server(service, Tokens(folder, token))
        if on_start:
            url_host = f"[{host}]" if ":" in host else host
            on_start(service, f"http://{url_host}:{listener.getsockname()[1]}")
        sys.setswitchinterval(_SWITCH_SECONDS)
        threading.Thread(target=_freeze_when_ready, args=(service,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run([listener])


def http_server(service: Service, tokens: Tokens) -> uvicorn.Server:
    """Make the HTTP server. It logs no requests, since an address may hold a token or a user."""
    logging.getLogger("uvicorn.access").disabled = True  # else any handler that is put on it turns it back on
    config = uvicorn.Config(
        create_app(service, tokens),
        access_log=False,
        log_config=None,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        http=HttpConnection,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


def _paths(given: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Take a single path too, where a list is expected."""
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    return [Path(path) for path in given or ()]


def _for_demo(settings: Settings) -> Settings:
    limits = replace(settings.limits, events=min(settings.limits.events, _DEMO_EVENTS))
    has_default_cap = settings.daily_cap == Settings().daily_cap
    return replace(settings, limits=limits, daily_cap=_DEMO_CAP if has_default_cap else settings.daily_cap)


def _freeze_when_ready(service: Service) -> None:
    """Exempt what is loaded from garbage collection, which would hold the GIL for a tenth of a second over it."""
    service.ready.wait()
    gc.freeze()


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
