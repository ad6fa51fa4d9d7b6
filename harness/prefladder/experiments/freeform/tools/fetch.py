"""Fetching a page for a model, which must not reach this machine or its private network."""

import asyncio
import socket
import ssl
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_address, ip_network

import httpx

from prefladder.experiments.freeform.tools.search import WebError

# Outside this range lie the forms that wrap an IPv4 address: mapped, compatible and NAT64.
_IPV6_UNICAST = ip_network("2000::/3")
# Not public, though some Python versions say so: 6to4, protocol assignments, and Azure's host agent.
_ALSO_REFUSED = tuple(map(ip_network, ("2002::/16", "192.0.0.0/24", "168.63.129.16/32")))

_MOST_REDIRECTS = 5
_CONNECT_SECONDS = 5.0
_HEADERS = {"User-Agent": "prefladder", "Accept-Encoding": "gzip"}


def is_public(text: str) -> bool:
    address = ip_address(text)
    if address.version == 6 and address not in _IPV6_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in n for n in _ALSO_REFUSED)


def resolve(host: str) -> list[str]:
    """A host's addresses. Spellings such as 0x7f.1 come back in their usual form."""
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


@dataclass(frozen=True)
class Fetcher:
    resolve: Callable[[str], list[str]] = resolve
    is_allowed: Callable[[str], bool] = is_public
    # For all of a fetch, with its redirects.
    seconds: float = 20.0
    # After decompression. The rest of a longer page is not read.
    most_bytes: int = 2_000_000

    def text_of(self, url: str) -> str:
        """A page's main text."""
        try:
            # httpx's own timeouts are for each read, so a server that drips bytes would never meet one.
            response, body = asyncio.run(asyncio.wait_for(self._follow(url.strip()), self.seconds))
        except TimeoutError as error:
            raise WebError(f"the page did not arrive within {self.seconds:g} seconds.") from error
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, zlib.error) as error:
            raise WebError(
                f"the page could not be fetched ({str(error) or type(error).__name__})."
            ) from error
        return _readable(response, body)

    async def _follow(self, address: str) -> tuple[httpx.Response, bytes]:
        url = httpx.URL(address)
        for _ in range(_MOST_REDIRECTS + 1):
            response, body = await self._get(url)
            if response.is_success:
                return response, body
            if not response.has_redirect_location:
                raise WebError(f"the server answered with status {response.status_code}.")
            url = url.join(response.headers["location"])
        raise WebError("the page redirects too many times.")

    async def _get(self, url: httpx.URL) -> tuple[httpx.Response, bytes]:
        if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 1 << 16:
            raise WebError("give a full address that begins with http:// or https://.")
        found = await asyncio.to_thread(self.resolve, url.raw_host.decode())
        allowed = [address for address in found if self.is_allowed(address)]
        if not allowed:
            raise WebError(f"{url.host} is not a public address.")
        for address in allowed[:-1]:
            try:
                return await self._get_from(address, url)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await self._get_from(allowed[-1], url)

    async def _get_from(self, address: str, url: httpx.URL) -> tuple[httpx.Response, bytes]:
        """Connects to the address that was checked: a second look-up, or a proxy's, might give another."""
        timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
        async with (
            httpx.AsyncClient(trust_env=False, verify=_certificates(), timeout=timeout) as client,
            client.stream(
                "GET",
                url.copy_with(host=address),
                headers={**_HEADERS, "Host": url.netloc.decode()},
                # The certificate must still be the named host's.
                extensions={"sni_hostname": url.raw_host.decode()},
            ) as response,
        ):
            return response, await self._read(response) if response.is_success else b""

    async def _read(self, response: httpx.Response) -> bytes:
        """Decompresses here, because httpx would inflate a whole chunk before its size could be checked."""
        encoding = response.headers.get("content-encoding", "").lower() or "identity"
        if encoding not in ("identity", "gzip"):
            raise WebError("the page is compressed in a way that was not asked for.")
        gzip = zlib.decompressobj(zlib.MAX_WBITS | 16)
        body = bytearray()
        async for chunk in response.aiter_raw():
            room = self.most_bytes - len(body)
            body += gzip.decompress(chunk, room) if encoding == "gzip" else chunk[:room]
            if len(body) >= self.most_bytes or gzip.eof:
                break
        return bytes(body)


@cache
def _certificates() -> ssl.SSLContext:
    """Slow to load. Made apart from the client, which would ignore SSL_CERT_FILE along with the proxies."""
    return httpx.create_ssl_context()


def _readable(response: httpx.Response, body: bytes) -> str:
    import trafilatura

    kind = response.headers.get("content-type", "text/html").partition(";")[0].strip().lower()
    if not (kind.startswith("text/") or kind.endswith(("json", "xml"))):
        raise WebError(f"the page is {kind}, not text.")
    # Given bytes, trafilatura would unpack any that look compressed, with no limit on the size.
    text = _decode(body, response.charset_encoding)
    text = (trafilatura.extract(text) or "") if "html" in kind else text
    if not text.strip():
        raise WebError("the page has no readable text.")
    return text


def _decode(body: bytes, charset: str | None) -> str:
    try:
        return body.decode(charset or "utf-8", errors="replace")
    except (LookupError, ValueError):
        return body.decode(errors="replace")
