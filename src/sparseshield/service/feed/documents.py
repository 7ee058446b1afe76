"""Fetching DID documents. A did:web names any host that a stranger likes, so that fetch is fenced in."""

import asyncio
import ipaddress
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress

import httpx

from sparseshield.service.feed.tokens import Failure, UnverifiedError

WEB = "did:web:"
LOOKUP_SECONDS = 3.0  # Bluesky waits ten seconds for a page
MAX_BYTES = 64 << 10
_HTTPS_PORT = 443
_NAME_THREADS = 8
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")  # leaves out the ranges that map or translate to IPv4
_HEADERS = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "sparseshield"}


class Documents:
    """Fetches DID documents over bare transports, which know nothing of redirects, proxies or cookies."""

    def __init__(self, directory: str) -> None:
        self._directory = directory.rstrip("/")
        trust = httpx.create_ssl_context()
        self._to_directory = httpx.AsyncHTTPTransport(trust)
        # A connection that was kept would serve another name at the same address without checking its certificate.
        self._to_strangers = httpx.AsyncHTTPTransport(trust, limits=httpx.Limits(max_keepalive_connections=0))
        self._resolver = ThreadPoolExecutor(_NAME_THREADS, "did:web")  # a name that hangs holds up nothing else

    async def fetch(self, did: str) -> bytes:
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                if did.startswith(WEB):
                    return await self._from_host(did.removeprefix(WEB))
                request = httpx.Request("GET", f"{self._directory}/{did}", headers=_HEADERS)
                return await _body(self._to_directory, request)
        except (OSError, httpx.HTTPError, httpx.InvalidURL, UnicodeError):
            raise UnverifiedError(Failure.UNREACHABLE) from None

    async def _from_host(self, host: str) -> bytes:
        """Fetch from an address that was checked, since the name may lead elsewhere a moment later."""
        addresses = await asyncio.get_running_loop().run_in_executor(self._resolver, addresses_of, host)
        if not all(map(is_public, addresses)):
            raise UnverifiedError(Failure.PRIVATE_ADDRESS)
        for address in addresses:
            url = httpx.URL(scheme="https", host=address, port=_HTTPS_PORT, path="/.well-known/did.json")
            request = httpx.Request("GET", url, headers=_HEADERS | {"Host": host}, extensions={"sni_hostname": host})
            with suppress(httpx.ConnectError):
                return await _body(self._to_strangers, request)
        raise UnverifiedError(Failure.UNREACHABLE)


def addresses_of(host: str) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def is_public(address: str) -> bool:
    """Tell whether an address is on the public internet, and is no disguise for one that is not."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address) and (ip not in _GLOBAL_UNICAST or ip.sixtofour or ip.teredo):
        return False
    return ip.is_global and not ip.is_multicast


async def _body(transport: httpx.AsyncHTTPTransport, request: httpx.Request) -> bytes:
    async with aclosing(await transport.handle_async_request(request)) as response:
        if response.status_code != httpx.codes.OK:
            is_gone = response.status_code in (httpx.codes.NOT_FOUND, httpx.codes.GONE)
            raise UnverifiedError(Failure.NO_KEY if is_gone else Failure.UNREACHABLE)
        body = bytearray()
        async for part in response.aiter_raw():
            body += part
            if len(body) > MAX_BYTES:
                raise UnverifiedError(Failure.NO_KEY)
        return bytes(body)
