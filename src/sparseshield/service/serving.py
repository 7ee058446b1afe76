"""`serve`: the service behind an HTTP server."""

import os
import socket
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import uvicorn

from sparseshield.detect.loading import DetectorSource
from sparseshield.errors import InputError
from sparseshield.service.engine import Service
from sparseshield.service.http.app import create_app
from sparseshield.service.settings import Settings, read_settings, settings_from
from sparseshield.service.state import Tokens

DEFAULT_STATE, DEMO_STATE, DEFAULT_PORT = "sparseshield-state", "sparseshield-demo", 8000
MAX_CONNECTIONS = 1000
_SWITCH_SECONDS = 0.0005  # a request needs the GIL several times, and by default waits 5 ms for it each time


def serve(
    state: str | os.PathLike[str] | None = None,
    *,
    policy: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    token: str | None = None,
    enforce: bool = False,
    demo: bool = False,
    detector: DetectorSource = None,
    threads: int | None = None,
    on_start: Callable[[Service, str], None] | None = None,
) -> None:
    """Run the live service until it is interrupted.

    `policy` is the path of a TOML file, or its contents as a mapping. `token` is the platform's. `demo` plays a
    generated stream and enforces. `on_start` is given the service and its address once that is open.
    """
    settings = (
        settings_from(dict(policy)) if isinstance(policy, Mapping) else read_settings(policy) if policy else Settings()
    )
    if enforce or demo:
        settings = msgspec.structs.replace(settings, mode="enforce")
    folder = Path(state or (DEMO_STATE if demo else DEFAULT_STATE))
    with Service(folder, settings, detector=detector, threads=threads) as service, _listening(host, port) as listener:
        server = http_server(service, Tokens(folder, token))
        if on_start:
            on_start(service, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        sys.setswitchinterval(_SWITCH_SECONDS)
        with suppress(KeyboardInterrupt):
            server.run([listener])


def http_server(service: Service, tokens: Tokens) -> uvicorn.Server:
    """Requests are not logged, since an address may hold a token or a user."""
    config = uvicorn.Config(
        create_app(service, tokens),
        access_log=False,
        log_config=None,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
